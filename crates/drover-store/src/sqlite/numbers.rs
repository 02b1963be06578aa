//! Numbering jobs, so that those which run one after another share pages.
//!
//! Jobs are numbered as they come within a range: one for each priority, and one for each moment that jobs are due in.

use drover_core::State;

use super::session::Session;
use crate::place::Place;
use crate::{Precedence, Result};

const PRIORITY_RANGE: i64 = 1 << 47;
const MOMENT_RANGE: i64 = 1 << 34;
/// Few enough jobs can run in this time that their slots fill only a few hundred pages.
const MOMENT_MILLIS: u64 = 128;
/// After this many, which take a year, the ranges are used again.
const MOMENTS: u64 = 1 << 28;

impl Session<'_> {
    pub fn next_job_number(&mut self, place: &Place, precedence: Precedence) -> Result<i64> {
        let (first, length) = range(place, precedence);
        let mut stored = self.unplaced.as_ref().and_then(|unplaced| Some(unplaced.0.last()?.job));
        if stored.is_none() && !self.job_numbers.contains_key(&first) {
            let last = "SELECT job FROM jobs WHERE job >= ? AND job < ? ORDER BY job DESC LIMIT 1";
            stored = self.select_one(last, (first, first + length), |row| row.get(0))?;
        }
        let number = self.job_numbers.entry(first).or_insert(stored.unwrap_or(first));
        *number += 1;
        Ok(*number)
    }
}

/// Its start and its length. Plain jobs have the highest, since SQLite appends fastest at a table's end.
fn range(place: &Place, precedence: Precedence) -> (i64, i64) {
    if matches!(place.state, State::Scheduled | State::Retrying) {
        let moment = place.time().0 / MOMENT_MILLIS % MOMENTS;
        (i64::MIN + moment.cast_signed() * MOMENT_RANGE, MOMENT_RANGE)
    } else if precedence.level() == Precedence::DEFAULT_LEVEL {
        (0, PRIORITY_RANGE)
    } else {
        ((i64::from(precedence.level()) + 1) * -PRIORITY_RANGE, PRIORITY_RANGE)
    }
}
