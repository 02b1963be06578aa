//! Entering, leaving and reading the `places` table.

use drover_core::{State, Time};
use rusqlite::types::FromSqlError;
use smallvec::SmallVec;

use super::session::Session;
use crate::place::{Budget, Place};
use crate::{Precedence, Result, Stamp, Wake};

/// The queue's number and the state, before each place.
const PREFIX: usize = 5;

pub(super) type Key = SmallVec<[u8; 24]>;

/// A job's number, and where it stands.
pub(super) type Placed = (i64, Place);

impl Session<'_> {
    pub fn key(&self, state: State, place: &[u8]) -> Key {
        let mut key = Key::from_slice(&self.queue.number.to_be_bytes());
        key.push(state as u8);
        key.extend_from_slice(place);
        key
    }

    /// Sorts after every key of `state`, and before those of the next.
    pub fn end_key(&self, state: State) -> Key {
        let mut key = self.key(state, &[]);
        key[PREFIX - 1] += 1;
        key
    }

    pub fn next_sequence(&mut self) -> u64 {
        self.queue.meta.sequence += 1;
        self.queue.meta.sequence
    }

    /// A place among the ready jobs if the job is due, and among those `waiting` if not.
    pub fn line_up(&mut self, waiting: State, due: Time, precedence: Precedence, size: usize) -> Place {
        let sequence = self.next_sequence();
        if due <= self.now {
            Place::ready(precedence, sequence, self.now, size)
        } else {
            Place::timed(waiting, due, sequence, precedence, size)
        }
    }

    pub fn ended_place(&mut self, state: State, at: Time, size: usize) -> Place {
        Place::timed(state, at, self.next_sequence(), Precedence(0), size)
    }

    pub fn write_place(&self, job: i64, place: &Place) -> Result<()> {
        self.execute("INSERT INTO places VALUES (?, ?)", (&*self.key(place.state, place.as_bytes()), job)).map(|_| ())
    }

    pub fn enter(&mut self, job: i64, place: &Place) -> Result<()> {
        self.write_place(job, place)?;
        self.count_in(place);
        Ok(())
    }

    pub fn count_in(&mut self, place: &Place) {
        let meta = &mut self.queue.meta;
        meta.counts[place.state as usize] += 1;
        match place.state {
            State::Ready if meta.counts[State::Ready as usize] == 1 => self.wake(Wake::Ready),
            State::Scheduled | State::Retrying => self.wake(Wake::Due),
            State::Done | State::Cancelled => meta.history_size += place.size() as u64,
            _ => {}
        }
    }

    /// Takes out places that are next to each other and in order.
    pub fn leave<'p>(&mut self, places: impl IntoIterator<Item = &'p Place>) -> Result<()> {
        let mut range = None;
        for place in places {
            let meta = &mut self.queue.meta;
            meta.counts[place.state as usize] -= 1;
            if matches!(place.state, State::Done | State::Cancelled) {
                meta.history_size -= place.size() as u64;
            }
            range.get_or_insert((place, place)).1 = place;
        }
        if let Some((first, last)) = range {
            let [first, last] = [first, last].map(|place| self.key(place.state, place.as_bytes()));
            // SQLite deletes by a range in two passes, which for one row costs twice as much.
            if first == last {
                self.execute("DELETE FROM places WHERE key = ?", [&*first])?;
            } else {
                self.execute("DELETE FROM places WHERE key BETWEEN ? AND ?", (&*first, &*last))?;
            }
        }
        Ok(())
    }

    /// Moves a job to a place, with this story.
    pub fn set_slot(&mut self, job: i64, place: &Place, stamp: Stamp, story: &[u8]) -> Result<()> {
        let slot = (job, place.state as u8, place.as_bytes(), stamp.0.cast_signed(), story);
        self.execute("INSERT OR REPLACE INTO slots VALUES (?, ?, ?, ?, ?)", slot)?;
        self.enter(job, place)
    }

    /// Moves a job to a place, with the story that it has.
    pub fn relocate(&mut self, job: i64, place: &Place, stamp: Stamp) -> Result<()> {
        let upsert = "INSERT INTO slots VALUES (?1, ?2, ?3, ?4, x'')
                      ON CONFLICT DO UPDATE SET state = ?2, place = ?3, version = ?4";
        self.execute(upsert, (job, place.state as u8, place.as_bytes(), stamp.0.cast_signed()))?;
        self.enter(job, place)
    }

    /// The first jobs of `state` whose places lie in `from..to`; to the state's end if `to` is empty.
    pub fn range(&self, state: State, from: &[u8], to: &[u8], limit: usize) -> Result<Vec<Placed>> {
        if self.queue.meta.counts[state as usize] == 0 {
            return Ok(Vec::new());
        }
        let end = if to.is_empty() { self.end_key(state) } else { self.key(state, to) };
        let select = "SELECT job, key FROM places WHERE key >= ? AND key < ? ORDER BY key LIMIT +?";
        self.select_all(select, (&*self.key(state, from), &*end, limit), |row| read_placed(state, row))
    }

    pub fn first(&self, state: State) -> Result<Option<Place>> {
        Ok(self.range(state, &[], &[], 1)?.pop().map(|(_, place)| place))
    }
}

/// Reads a row that starts with a job's number and its key.
pub(super) fn read_placed(state: State, row: &rusqlite::Row<'_>) -> rusqlite::Result<Placed> {
    let place = row.get_ref(1)?.as_blob()?.get(PREFIX..).and_then(|place| Place::split(state, place));
    Ok((row.get(0)?, place.ok_or(FromSqlError::InvalidType)?.0))
}

/// Cuts a list of jobs to the size of a batch, and says whether it did.
pub(super) fn fit_batch(jobs: &mut Vec<Placed>) -> bool {
    let (mut budget, count) = (Budget::default(), jobs.len());
    jobs.retain(|(_, place)| budget.admits(place.size()));
    jobs.len() < count
}
