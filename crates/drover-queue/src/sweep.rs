//! Acting on every job that matches a filter, in bounded steps beside whatever else is going on.

use drover_core::{Filter, Invalid, QueueName, State};
use drover_store::BATCH_JOBS;
use serde::{Deserialize, Serialize};

use crate::walk::Walk;
use crate::{Action, Drover, Record, Result};

/// What a sweep, or a step of one, has done.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Swept {
    /// Jobs looked at, out of [`Drover::sweep_size`].
    pub scanned: u64,
    pub matched: u64,
    /// The other matches had moved on meanwhile, or clashed with another job's id or unique key.
    pub changed: u64,
    /// Where the next step starts; `None` when the sweep is complete.
    pub cursor: Option<String>,
}

impl Swept {
    /// Adds a later step.
    pub fn absorb(&mut self, step: Self) {
        self.scanned += step.scanned;
        self.matched += step.matched;
        self.changed += step.changed;
        self.cursor = step.cursor;
    }
}

impl Drover {
    /// Acts on every job that matches and that the action applies to. Jobs pushed or ended after it began are spared.
    ///
    /// An interrupted sweep can simply be run again.
    pub async fn sweep(&self, filter: &Filter, action: &Action, dry_run: bool) -> Result<Swept> {
        let mut swept = self.sweep_step(filter, action, dry_run, None).await?;
        while let Some(cursor) = swept.cursor.take() {
            swept.absorb(self.sweep_step(filter, action, dry_run, Some(&cursor)).await?);
        }
        Ok(swept)
    }

    /// Removes a queue's jobs that have yet to run.
    pub async fn purge(&self, queue: &QueueName) -> Result<Swept> {
        self.sweep(&Filter { queue: Some(queue.clone()), ..Filter::default() }, &Action::Purge, false).await
    }

    /// How many jobs a sweep would have to look at.
    pub async fn sweep_size(&self, filter: &Filter, action: &Action) -> Result<u64> {
        let mut size = 0;
        for queue in self.queues_matching(filter).await?.iter().filter(|queue| !is_destination(action, queue)) {
            let counts = self.store().stats(queue, self.limits(queue)).await?.counts;
            let states = action.states().iter().filter(|state| filter.state.is_none_or(|wanted| wanted == **state));
            size += states.map(|state| counts[*state]).sum::<u64>();
        }
        Ok(size)
    }

    /// A fraction of a second of [`Drover::sweep`], from the cursor that the step before gave.
    pub async fn sweep_step(
        &self,
        filter: &Filter,
        action: &Action,
        dry_run: bool,
        cursor: Option<&str>,
    ) -> Result<Swept> {
        if let Some(state) = filter.state.filter(|state| !action.states().contains(state)) {
            return Err(Invalid::new("state", format!("is {state}, but {}", action.refusal())).into());
        }
        if dry_run && cursor.is_none() && filter.is_by_place_alone() {
            let size = self.sweep_size(filter, action).await?;
            return Ok(Swept { scanned: size, matched: size, ..Swept::default() });
        }
        let mut walk = Walk::resume(self, filter, action.states(), false, cursor).await?;
        let (mut swept, began) = (Swept::default(), walk.began());
        // Half of what a call may take, since a move from outside costs the store more than a holder's.
        while let Some(page) = walk.page(BATCH_JOBS / 2).await? {
            let (mut cursors, mut records): (Vec<_>, Vec<_>) = page.into_iter().unzip();
            let is_later = |record: &Record| record.state.has_ended() && record.at > began;
            let done_with_state =
                records.last().is_some_and(|last| is_later(last) || is_destination(action, &last.queue));
            records.retain(|record| !is_later(record) && !is_destination(action, &record.queue));
            swept.scanned += records.len() as u64;
            records.retain(|record| record.body.created_at <= began && self.matches(filter, record, began));
            swept.matched += records.len() as u64;

            if let Some(queue) = records.first().map(|record| record.queue.clone()).filter(|_| !dry_run) {
                let has_turn = |job: &Record| job.body.job.lane.is_some() && job.state < State::Blocked;
                let passes_turns = matches!(action, Action::Move { .. }) && records.iter().any(has_turn);
                if matches!(action, Action::Retry { .. }) {
                    // In push order, as a lane wants them, and not that of their ending.
                    records.sort_by(|a, b| (a.body.created_at, &a.id).cmp(&(b.body.created_at, &b.id)));
                }
                let changed = self.act_on(&queue, records, action).await?.iter().flatten().count() as u64;
                swept.changed += changed;
                if passes_turns && changed > 0 {
                    walk.look_again_before_blocked();
                }
                self.deliver_if_possible(&queue).await;
                // Jobs that got their turn just now stand behind the end that the page saw.
                cursors.pop().into_iter().for_each(|last| walk.go_on_after(last));
            }
            if done_with_state {
                walk.skip_rest_of_state();
            }
            if walk.step_is_over() {
                break;
            }
        }
        Ok(Swept { cursor: walk.cursor().await?, ..swept })
    }
}

fn is_destination(action: &Action, queue: &QueueName) -> bool {
    matches!(action, Action::Move { to } if to == queue)
}
