//! What the store keeps of the past: how queues have changed, and how each type's runs went.
//!
//! A queue's figures are differences between readings of the store's own totals, so they include the work of programs
//! that embed the library. A queue that has not changed is not written, and its level is told by what came next.

use std::collections::BTreeMap;
use std::time::Duration;

use drover::{Drover, Guarded, QueueStatus, Result, Swap, Totals};
use drover_core::{QueueName, State, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::slots::{self, Slot, decode, encode};
use super::{ByType, Range};

const LATEST: &str = "latest";
const MINUTE: Duration = Duration::from_mins(1);

/// About how long a record takes to make, and how far two readings of one waiting job's age may differ.
const LEEWAY: Duration = Duration::from_secs(1);

/// Jobs that are due and have not started.
pub(crate) fn backlog_of(queue: &QueueStatus) -> u64 {
    queue.counts[State::Ready] + queue.counts[State::Blocked]
}

/// How a queue stands.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
struct Level {
    backlog: u64,
    /// When the oldest ready job became ready. Unlike its wait, this stands still in a queue that does.
    oldest: Option<Time>,
}

impl Level {
    fn of(queue: &QueueStatus, now: Time) -> Self {
        let oldest = (queue.counts[State::Ready] > 0).then(|| now - Duration::from_secs_f64(queue.wait));
        Self { backlog: backlog_of(queue), oldest }
    }

    fn wait_at(self, time: Time) -> Duration {
        self.oldest.map_or(Duration::ZERO, |oldest| time.since(oldest))
    }
}

/// The latest reading that differed from the one before it. The node that replaces it records the difference.
#[derive(Default, Serialize, Deserialize)]
struct Reading {
    at: Time,
    queues: BTreeMap<QueueName, (Totals, Level)>,
}

impl Reading {
    fn totals_since(&self, queue: &QueueStatus) -> Totals {
        let before = self.queues.get(&queue.name).map(|(totals, _)| *totals).unwrap_or_default();
        let Totals { done, failed } = queue.totals;
        Totals { done: done.saturating_sub(before.done), failed: failed.saturating_sub(before.failed) }
    }

    fn change_of(&self, queue: &QueueStatus, now: Time) -> Option<Change> {
        let opening = self.queues.get(&queue.name).map(|(_, level)| *level).unwrap_or_default();
        let (runs, level) = (self.totals_since(queue), Level::of(queue, now));
        let peak = Peak { backlog: level.backlog, wait: level.wait_at(now) };
        let is_still = level.backlog == opening.backlog && peak.wait.abs_diff(opening.wait_at(now)) < LEEWAY;
        (runs != Totals::default() || !is_still).then_some(Change { runs, opening, peak })
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Peak {
    pub backlog: u64,
    pub wait: Duration,
}

impl Peak {
    fn max(self, other: Self) -> Self {
        Self { backlog: self.backlog.max(other.backlog), wait: self.wait.max(other.wait) }
    }
}

/// What happened to a queue in one slot.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Change {
    runs: Totals,
    opening: Level,
    peak: Peak,
}

#[derive(Default, Serialize, Deserialize)]
struct Changes(BTreeMap<QueueName, Change>);

impl Slot for Changes {
    const SCOPES: [&'static str; 3] = ["charts-5m", "charts-1h", "charts-1d"];

    fn absorb(&mut self, later: &Self) {
        for (name, later) in &later.0 {
            let change = self.0.entry(name.clone()).or_insert(Change { runs: Totals::default(), ..*later });
            change.runs += later.runs;
            change.peak = change.peak.max(later.peak);
        }
    }
}

impl Slot for ByType {
    const SCOPES: [&'static str; 3] = ["types-5m", "types-1h", "types-1d"];

    fn absorb(&mut self, later: &Self) {
        Self::absorb(self, later);
    }
}

fn scope() -> QueueName {
    QueueName::internal("charts")
}

async fn latest(drover: &Drover) -> Result<Reading> {
    Ok(decode(drover.record(&scope(), LATEST).await?.as_ref()).unwrap_or_default())
}

pub(super) async fn add_types(drover: &Drover, moment: Time, types: &ByType) -> Result<()> {
    if types.0.is_empty() { Ok(()) } else { slots::add(drover, moment, types).await }
}

/// Records how the queues have changed, unless another node has just done so. Returns whether they have.
pub(super) async fn add_changes(drover: &Drover, moment: Time) -> Result<bool> {
    let expect = drover.record(&scope(), LATEST).await?;
    let before: Reading = decode(expect.as_ref()).unwrap_or_default();
    if before.at == moment {
        return Ok(true);
    }
    let (queues, now) = (drover.queues().await?, drover.now());
    let changes = queues.iter().filter_map(|queue| Some((queue.name.clone(), before.change_of(queue, now)?)));
    let changes = Changes(changes.collect());
    if changes.0.is_empty() {
        return Ok(false);
    }
    let queues = queues.iter().map(|queue| (queue.name.clone(), (queue.totals, Level::of(queue, now)))).collect();
    let swap = Swap { key: LATEST.into(), expect, value: encode(&Reading { at: moment, queues }) };
    if let Guarded::Passed(()) = drover.swap(&scope(), swap).await? {
        slots::add(drover, moment, &changes).await?;
    }
    Ok(true)
}

/// One slot, over one queue or all of them: backlogs add up, and the longest wait counts.
#[derive(Default)]
pub(crate) struct Period {
    pub start: Time,
    /// The last may be shorter than the others.
    pub length: Duration,
    pub runs: Totals,
    pub peak: Peak,
}

/// The slots of a range as far as they have been recorded, oldest first.
pub(crate) async fn periods(drover: &Drover, range: Range, only: Option<&QueueName>) -> Result<Vec<Period>> {
    let latest = latest(drover).await?;
    let tick = Duration::from_millis(1);
    let recorded_to = Range::FINEST.slot_of((drover.now() - LEEWAY).max(latest.at + tick));
    let starts: Vec<_> = range.slots(recorded_to - tick, range.length()).collect();
    let mut slots = slots::read::<Changes>(drover, range, &starts).await?;
    let is_wanted = |name: &QueueName| only.is_none_or(|only| only == name);
    let levels = latest.queues.into_iter().filter(|(name, _)| is_wanted(name));
    let mut closing: BTreeMap<_, _> = levels.map(|(name, (_, level))| (name, level)).collect();

    let newest_first = starts.into_iter().map(|start| {
        let (changes, end) = (slots.remove(&start).unwrap_or_default().0, recorded_to.min(start + range.step()));
        let mut period = Period { start, length: end.since(start), ..Period::default() };
        for (name, level) in &mut closing {
            let mut peak = Peak { backlog: level.backlog, wait: level.wait_at(end) };
            if let Some(change) = changes.get(name) {
                (peak, *level) = (peak.max(change.peak), change.opening);
                period.runs += change.runs;
            }
            period.peak = Peak { backlog: period.peak.backlog + peak.backlog, ..period.peak.max(peak) };
        }
        period
    });
    let mut periods: Vec<_> = newest_first.collect();
    periods.reverse();
    Ok(periods)
}

/// A queue's runs in the last minute.
#[derive(Clone, Copy)]
pub(crate) struct Recent {
    pub runs: Totals,
    /// For how much of the minute it has been at work.
    pub span: Duration,
}

/// For each of these fresh readings, in their order.
pub(crate) async fn last_minute(drover: &Drover, queues: &[&QueueStatus]) -> Result<Vec<Recent>> {
    let (range, now) = (Range::FINEST, drover.now());
    let starts: Vec<_> = range.slots(now + range.step() / 2, MINUTE + range.step()).collect();
    let (latest, slots) = tokio::try_join!(latest(drover), slots::read::<Changes>(drover, range, &starts))?;
    let recent = |queue: &&QueueStatus| {
        let (mut runs, mut began) = (latest.totals_since(queue), range.slot_of(now));
        for (start, changes) in &slots {
            if let Some(change) = changes.0.get(&queue.name).filter(|change| change.runs != Totals::default()) {
                runs += change.runs;
                began = began.min(*start);
            }
        }
        Recent { runs, span: now.since(began).max(LEEWAY) }
    };
    Ok(queues.iter().map(recent).collect())
}

/// The runs of a range's slots, oldest first.
pub(crate) async fn types(drover: &Drover, range: Range) -> Result<Vec<ByType>> {
    let starts: Vec<_> = range.slots(drover.now(), range.length()).collect();
    let mut slots = slots::read::<ByType>(drover, range, &starts).await?;
    Ok(starts.iter().rev().map(|start| slots.remove(start).unwrap_or_default()).collect())
}
