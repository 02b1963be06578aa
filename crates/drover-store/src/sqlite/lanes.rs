//! Lane turns.
//!
//! Each lane's blocked places lie on pages of their own, so deleting one at every turn would write a page for each job.
//! A lane instead notes how far it has come, and the places that it has passed are deleted many at a time.
//!
//! Reading those pages is dear too, so lanes that take turns stay in memory, with the jobs that come next in them.

use compact_str::CompactString;
use drover_core::State;
use foldhash::HashMap;
use rusqlite::Row;

use super::places::Placed;
use super::session::Session;
use crate::place::Place;
use crate::{BATCH_JOBS, Limits, Result, Stamp};

const MOST_PASSED: u64 = 64;
/// Lanes that a queue keeps in memory, and the jobs that each reads ahead: about 5 MiB in all.
const MOST_KNOWN: usize = 4_096;
const READ_AHEAD: usize = 15;

#[derive(Default)]
pub(super) struct Lane {
    /// Unfinished jobs that have their turn.
    turns: u64,
    /// Jobs that wait for one.
    blocked: u64,
    /// Places that are still stored although their jobs have been let through.
    passed: u64,
    /// No blocked job has a lower sequence number.
    next: u64,
    /// The first few blocked jobs, last first. `None` until the lane has given a turn, as it may never give another.
    ahead: Option<Vec<Placed>>,
}

/// The lanes that a call has changed, which are written when it ends.
#[derive(Default)]
pub(super) struct Lanes {
    changed: HashMap<CompactString, Lane>,
    /// Those that may have a turn to give, in the order of their release.
    released: Vec<CompactString>,
}

impl Session<'_> {
    /// Says whether the job has its turn at once.
    pub fn join_lane(&mut self, name: &str, limits: Limits) -> Result<bool> {
        let lane = self.lane(name)?;
        let has_turn = lane.blocked == 0 && lane.turns < limits.lane_concurrency.into();
        *(if has_turn { &mut lane.turns } else { &mut lane.blocked }) += 1;
        Ok(has_turn)
    }

    pub fn blocked_in(&mut self, name: &str) -> Result<u64> {
        Ok(self.lane(name)?.blocked)
    }

    pub fn leave_lane(&mut self, name: CompactString, state: State) -> Result<()> {
        let lane = self.lane(&name)?;
        if state == State::Blocked {
            (lane.blocked, lane.ahead) = (lane.blocked - 1, None);
        } else {
            lane.turns -= 1;
        }
        if lane.blocked > 0 {
            self.lanes.released.push(name);
        }
        Ok(())
    }

    /// Ends a call that has admitted or released jobs.
    pub fn flush_lanes(&mut self, stamp: Stamp, limits: Limits) -> Result<()> {
        for name in std::mem::take(&mut self.lanes.released) {
            self.fill_lane(&name, stamp, limits)?;
        }
        std::mem::take(&mut self.lanes.changed).into_iter().try_for_each(|(name, lane)| self.save_lane(name, lane))
    }

    /// Gives a lane's free turns to the jobs that have waited longest.
    fn fill_lane(&mut self, name: &str, stamp: Stamp, limits: Limits) -> Result<()> {
        let mut lane = std::mem::take(self.lane(name)?);
        let free = u64::from(limits.lane_concurrency).saturating_sub(lane.turns).min(lane.blocked) as usize;
        for left in (1..=free.min(BATCH_JOBS)).rev() {
            if lane.ahead.as_ref().is_none_or(Vec::is_empty) {
                let [from, to] = [lane.next, u64::MAX].map(|sequence| Place::in_lane(name, sequence));
                let count = left + if lane.ahead.is_some() { READ_AHEAD } else { 0 };
                lane.ahead.insert(self.range(State::Blocked, &from, &to, count)?).reverse();
            }
            let Some((job, blocked)) = lane.ahead.as_mut().and_then(Vec::pop) else { break };
            let place = self.line_up(State::Scheduled, blocked.time(), blocked.precedence(), blocked.size());
            self.relocate(job, &place, stamp)?;
            self.queue.meta.counts[State::Blocked as usize] -= 1;
            (lane.turns, lane.blocked) = (lane.turns + 1, lane.blocked - 1);
            (lane.passed, lane.next) = (lane.passed + 1, blocked.sequence() + 1);
        }
        *self.lane(name)? = lane;
        Ok(())
    }

    fn lane(&mut self, name: &str) -> Result<&mut Lane> {
        let mut saved = None;
        if !self.lanes.changed.contains_key(name) {
            let select = "SELECT turns, blocked, passed, next FROM lanes WHERE queue = ? AND lane = ?";
            let read = |row: &Row<'_>| {
                let (turns, blocked, passed, next) = row.try_into()?;
                Ok(Lane { turns, blocked, passed, next, ahead: None })
            };
            saved = match self.queue.known_lanes.remove(name) {
                None => self.select_one(select, (self.queue.number, name), read)?,
                known => known,
            };
        }
        Ok(self.lanes.changed.entry(name.into()).or_insert(saved.unwrap_or_default()))
    }

    fn save_lane(&mut self, name: CompactString, mut lane: Lane) -> Result<()> {
        if lane.passed >= MOST_PASSED || (lane.passed > 0 && lane.blocked == 0) {
            let [from, to] = [0, lane.next].map(|sequence| self.key(State::Blocked, &Place::in_lane(&name, sequence)));
            self.execute("DELETE FROM places WHERE key >= ? AND key < ?", (&*from, &*to))?;
            lane.passed = 0;
        }
        let queue = self.queue.number;
        if lane.turns + lane.blocked == 0 {
            self.execute("DELETE FROM lanes WHERE queue = ? AND lane = ?", (queue, &*name))?;
        } else {
            let upsert = "INSERT INTO lanes VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                          ON CONFLICT DO UPDATE SET turns = ?3, blocked = ?4, passed = ?5, next = ?6";
            self.execute(upsert, (queue, &*name, lane.turns, lane.blocked, lane.passed, lane.next))?;
        }
        if lane.blocked > 0 && lane.ahead.is_some() && self.queue.known_lanes.len() < MOST_KNOWN {
            self.queue.known_lanes.insert(name, lane);
        }
        Ok(())
    }
}
