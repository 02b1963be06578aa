//! Numbering jobs, so that those which run one after another share pages.
//!
//! Jobs are numbered as they come within a range. There is one for each priority, and for each moment that jobs are due
//! in. Lanes take turns, so the jobs of one that is pushed in a row are dealt out over ranges by their depth in it.

use drover_core::State;

use super::session::Session;
use crate::place::Place;
use crate::{Precedence, Result};

/// For a range that may never be empty again, and so never starts afresh.
const LASTING_RANGE: i64 = 1 << 47;
const MOMENT_RANGE: i64 = 1 << 33;
/// Few enough jobs can run in this time that their slots fill only a few hundred pages.
const MOMENT_MILLIS: u64 = 128;
/// After this many, which take a year, the ranges are used again.
const MOMENTS: u64 = 1 << 28;
const DEPTHS_PER_RANGE: u64 = 4;
/// The last one takes all deeper jobs.
const DEPTH_RANGES: u64 = 1 << 13;
const FIRST_DEPTH_RANGE: i64 = i64::MIN + MOMENTS.cast_signed() * MOMENT_RANGE;

impl Session<'_> {
    /// For a job that has been admitted to `place`. `depth` is given if it follows one of its own lane in its push.
    pub fn next_job_number(&mut self, place: &Place, precedence: Precedence, depth: Option<u64>) -> Result<i64> {
        let (first, length) = range(place, precedence, depth);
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
fn range(place: &Place, precedence: Precedence, depth: Option<u64>) -> (i64, i64) {
    let nth = |first: i64, length: i64, index: u64| (first + index.cast_signed() * length, length);
    match (place.state, depth, precedence.level()) {
        (State::Scheduled | State::Retrying, ..) => {
            nth(i64::MIN, MOMENT_RANGE, place.time().0 / MOMENT_MILLIS % MOMENTS)
        }
        (State::Blocked, Some(depth), _) => {
            nth(FIRST_DEPTH_RANGE, LASTING_RANGE, (depth / DEPTHS_PER_RANGE).min(DEPTH_RANGES - 1))
        }
        (.., Precedence::DEFAULT_LEVEL) => (0, LASTING_RANGE),
        (.., level) => ((i64::from(level) + 1) * -LASTING_RANGE, LASTING_RANGE),
    }
}

#[cfg(test)]
mod tests {
    use drover_core::{Job, Time};

    use super::*;

    #[test]
    fn the_outermost_ranges_of_each_kind_do_not_overlap() {
        let priority = |priority| Precedence::of(&Job::default().priority(priority));
        let plain = Precedence::of(&Job::default());
        let due = |at| range(&Place::timed(State::Scheduled, Time(at), 1, plain, 0), plain, None);
        let deep = |depth| range(&Place::blocked("lane", 1, Time(0), plain, 0), plain, Some(depth));
        let ready = |precedence| range(&Place::ready(precedence, 1, Time(0), 0), precedence, None);
        let rising = [
            due(MOMENTS * MOMENT_MILLIS),
            due(MOMENTS * MOMENT_MILLIS - 1),
            deep(0),
            deep(u64::MAX),
            ready(priority(10_000)),
            ready(priority(-10_000)),
            ready(plain),
        ];
        assert!(rising.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0), "{rising:?}");
    }
}
