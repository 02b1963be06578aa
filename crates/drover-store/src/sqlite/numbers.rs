//! Numbering jobs, so that those which run one after another share pages.
//!
//! Jobs are numbered as they come within a range. There is one for each priority, for each moment that jobs are due in,
//! and for each few steps back in a lane, since lanes take turns.

use drover_core::State;

use super::session::Session;
use crate::place::Place;
use crate::{Admission, Precedence, Result};

const PRIORITY_RANGE: i64 = 1 << 47;
const WAITING_RANGE: i64 = 1 << 33;
/// Of moments, and as many of steps. Any further ones, such as next year's moments, use the same again.
const WAITING_RANGES: u64 = 1 << 28;
/// Few enough jobs can run in this time that their slots fill only a few hundred pages.
const MOMENT_MILLIS: u64 = 128;
const LANE_STEPS: u64 = 4;

impl Session<'_> {
    /// For a job that has been admitted to `place`.
    pub fn next_job_number(&mut self, place: &Place, admission: &Admission) -> Result<i64> {
        let (first, length) = self.number_range(place, admission)?;
        let mut stored = self.unplaced.as_ref().and_then(|unplaced| Some(unplaced.0.last()?.job));
        if stored.is_none() && !self.job_numbers.contains_key(&first) {
            let last = "SELECT job FROM jobs WHERE job >= ? AND job < ? ORDER BY job DESC LIMIT 1";
            stored = self.select_one(last, (first, first + length), |row| row.get(0))?;
        }
        let number = self.job_numbers.entry(first).or_insert(stored.unwrap_or(first));
        *number += 1;
        Ok(*number)
    }

    /// Its start and its length. Plain jobs have the highest, since SQLite appends fastest at a table's end.
    fn number_range(&mut self, place: &Place, admission: &Admission) -> Result<(i64, i64)> {
        let waiting = |index: u64| (i64::MIN + index.cast_signed() * WAITING_RANGE, WAITING_RANGE);
        Ok(match (place.state, &admission.lane, admission.precedence.level()) {
            (State::Scheduled | State::Retrying, ..) => waiting(place.time().0 / MOMENT_MILLIS % WAITING_RANGES),
            (State::Blocked, Some(lane), _) => {
                waiting(WAITING_RANGES + self.blocked_in(lane)? / LANE_STEPS % WAITING_RANGES)
            }
            (.., Precedence::DEFAULT_LEVEL) => (0, PRIORITY_RANGE),
            (.., level) => ((i64::from(level) + 1) * -PRIORITY_RANGE, PRIORITY_RANGE),
        })
    }
}
