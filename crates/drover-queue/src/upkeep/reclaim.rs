//! Taking back the jobs of a holder whose heartbeat has stopped.

use std::collections::BTreeMap;
use std::time::Duration;

use drover_core::{Interruption, Outcome, QueueName, Run, State};
use drover_store::{Beat, Holder, Move, Moved, Scan};
use tokio::time::Instant;

use crate::{Drover, Record, Result};

/// How long a heartbeat must be seen to stand still.
const SILENCE: Duration = Duration::from_secs(10);
/// A longer gap between two looks means that this node was the one that stood still.
const LONGEST_GAP: Duration = Duration::from_secs(2);

/// Measures silence in this node's own connected, monotonic time, so neither an outage nor a clock step counts.
#[derive(Default)]
pub(super) struct Watch {
    silences: BTreeMap<Beat, Duration>,
    looked_at: Option<Instant>,
}

impl Watch {
    /// Returns the holders that have died.
    pub fn observe(&mut self, beats: &[Beat], now: Instant) -> Vec<Beat> {
        let gap = self.looked_at.replace(now).map_or(Duration::ZERO, |before| LONGEST_GAP.min(now - before));
        let silence = |beat| self.silences.get(beat).map_or(Duration::ZERO, |silence| *silence + gap);
        self.silences = beats.iter().map(|beat| (*beat, silence(beat))).collect();
        self.silences
            .iter()
            .filter(|(beat, silence)| beat.turn.is_none() || **silence >= SILENCE)
            .map(|(beat, _)| *beat)
            .collect()
    }
}

impl Drover {
    pub(super) async fn reclaim(&self, queue: &QueueName, dead: Beat) -> Result<()> {
        let mut scan = Some(Scan::of(State::Running));
        while let Some(held) = self.next_held_by(queue, dead.holder, &mut scan).await? {
            let moves: Vec<_> = held.iter().map(|job| self.abandon(job, Interruption::NodeDeath)).collect();
            if moves.is_empty() {
                continue;
            }
            let moved = self.store().apply(queue, moves, self.limits(queue)).await?;
            match moved.iter().filter(|moved| **moved == Moved::Applied).count() {
                0 => {}
                count => tracing::warn!("took back {count} job(s) of the queue {queue} from a node that has died"),
            }
            // The heartbeat stays, and brings the next visit back to this job.
            if moved.contains(&Moved::CancelAsked) {
                return Ok(());
            }
        }
        // Only now: if this node dies too, the silent heartbeat is what leads another to the jobs.
        Ok(self.store().forget(queue, dead).await?)
    }

    /// The holder's jobs on the next page of a scan of running jobs; `None` after the last page.
    pub(crate) async fn next_held_by(
        &self,
        queue: &QueueName,
        holder: Holder,
        scan: &mut Option<Scan>,
    ) -> Result<Option<Vec<Record>>> {
        let Some(this) = scan.take() else { return Ok(None) };
        let page = self.store().scan(queue, this.clone()).await?;
        *scan = page.next.map(|after| Scan { after: Some(after), ..this });
        let held = page.jobs.into_iter().filter(|(_, job)| job.claim.is_some_and(|claim| claim.holder == holder));
        Ok(Some(held.map(|(_, job)| Record::new(queue, job)).collect()))
    }

    /// The move for a running job that nobody is running.
    pub(crate) fn abandon(&self, job: &Record, cause: Interruption) -> Move {
        let cancelled = job.claim.is_some_and(|claim| claim.cancel_asked);
        let outcome = if cancelled { Outcome::Cancelled } else { Outcome::Interrupted(cause) };
        let run = Run { node: None, started_at: job.at, finished_at: self.now() };
        job.settle(job.story.clone(), outcome, run, &self.queue_settings(&job.queue), |_, _| {})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_death(looks: impl Iterator<Item = (u64, Option<u64>)>) -> Option<u64> {
        let (mut watch, holder, epoch) = (Watch::default(), Holder::generate(), Instant::now());
        let mut deaths = looks.filter(|(second, turn)| {
            !watch.observe(&[Beat { holder, turn: *turn }], epoch + Duration::from_secs(*second)).is_empty()
        });
        deaths.next().map(|(second, _)| second)
    }

    #[test]
    fn a_holder_is_dead_after_ten_seconds_without_a_new_turn() {
        assert_eq!(first_death((0..60).map(|second| (second, Some(second / 9)))), None);
        assert_eq!(first_death((0..60).map(|second| (second, Some(second.min(5))))), Some(15));
        assert_eq!(first_death([(0, None)].into_iter()), Some(0));
    }

    #[test]
    fn the_watchers_own_pause_is_not_the_holders_silence() {
        assert_eq!(first_death([(0, Some(1)), (600, Some(1)), (601, Some(2))].into_iter()), None);
    }
}
