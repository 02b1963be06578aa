//! Promoting jobs that have fallen due, and trimming history.

use std::collections::BTreeSet;
use std::time::Duration;

use drover_core::limits::MIN_HISTORY_AGE;
use drover_core::{Keep, State};

use super::places::{Placed, fit_batch};
use super::session::{SMALL_BATCH, Session};
use crate::place::Place;
use crate::{Beat, Result, Stamp, Upkept};

const TIMED: [State; 2] = [State::Scheduled, State::Retrying];
const HISTORY: [State; 2] = [State::Done, State::Cancelled];

impl Session<'_> {
    pub fn maintain(&mut self, keep: Keep, full: bool) -> Result<Upkept> {
        self.promote()?;
        // A full disk has room for only a short transaction.
        let batch = if full { SMALL_BATCH } else { self.batch };
        // One job first: most calls have nothing to trim, and need not read a batch to learn that.
        let more_to_trim = self.trim(keep, full, 1)? && self.trim(keep, full, batch)?;
        let more_to_sweep = self.sweep_keys(batch / 2)?;
        let first_due = self.earliest(TIMED, &[], 1)?.pop().map(|(_, place)| place.time());
        let next = first_due.map(|due| (due + Duration::from_millis(1)).since(self.now));

        let queue = &self.queue;
        let holders: BTreeSet<_> =
            queue.turns.keys().copied().chain(queue.running.values().map(|job| job.holder)).collect();
        Ok(Upkept {
            next: if more_to_trim || more_to_sweep { Some(Duration::ZERO) } else { next },
            beats: holders.into_iter().map(|holder| Beat { holder, turn: queue.turns.get(&holder).copied() }).collect(),
            running: queue.running.len() as u64,
            has_follow_ups: queue.meta.follow_ups_added > queue.meta.follow_ups_dropped,
        })
    }

    /// A job is due once its millisecond has passed, so that rounding never makes one early.
    ///
    /// It takes half a batch, since jobs that fall due together may have been pushed far apart.
    fn promote(&mut self) -> Result<()> {
        let mut due = self.earliest(TIMED, &self.now.0.to_be_bytes()[2..], self.batch / 2)?;
        fit_batch(&mut due);
        self.leave_each(TIMED, &due)?;
        let stamp = Stamp::next();
        due.iter().try_for_each(|(job, timed)| {
            let place = Place::ready(timed.precedence(), self.next_sequence(), timed.time(), timed.size());
            self.relocate(*job, &place, stamp)
        })
    }

    /// Removes up to `limit` of the oldest jobs that are past the limits, and says whether it removed that many.
    fn trim(&mut self, keep: Keep, full: bool, limit: usize) -> Result<bool> {
        let meta = &self.queue.meta;
        let (mut count, mut size) =
            (HISTORY.iter().map(|state| meta.counts[*state as usize]).sum::<u64>(), meta.history_size);
        let oldest = self.earliest(HISTORY, &[], limit)?.into_iter();
        let expired: Vec<_> = oldest
            .take_while(|(_, place)| {
                let age = self.now.since(place.time());
                let over = age >= keep.age.0 || count > keep.count || size > keep.size.0;
                count -= 1;
                size -= place.size() as u64;
                full || (over && age >= MIN_HISTORY_AGE)
            })
            .collect();
        self.leave_each(HISTORY, &expired)?;
        // Jobs mostly end in about the order of their numbers, and a run of rows goes for little more than one does.
        let mut numbers: Vec<_> = expired.iter().map(|(job, _)| *job).collect();
        numbers.sort_unstable();
        numbers.chunk_by(|a, b| a + 1 == *b).try_for_each(|run| self.remove(run[0], run[run.len() - 1]))?;
        Ok(expired.len() == limit)
    }

    /// The first jobs of two states whose places start with a time, as one list.
    fn earliest(&self, states: [State; 2], before: &[u8], limit: usize) -> Result<Vec<Placed>> {
        let mut jobs = self.range(states[0], &[], before, limit)?;
        jobs.extend(self.range(states[1], &[], before, limit)?);
        jobs.sort_by_key(|(_, place)| (place.time(), place.sequence()));
        jobs.truncate(limit);
        Ok(jobs)
    }

    fn leave_each(&mut self, states: [State; 2], jobs: &[Placed]) -> Result<()> {
        let places = jobs.iter().map(|(_, place)| place);
        states.into_iter().try_for_each(|state| self.leave(places.clone().filter(|place| place.state == state)))
    }
}
