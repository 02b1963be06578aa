//! How a job enters its queue, and what it releases when it ends: unique keys and lane turns.

use compact_str::CompactString;
use drover_core::{JobId, State};
use foldhash::HashMap;
use rusqlite::Row;

use super::session::Session;
use crate::place::Place;
use crate::{Admission, BATCH_JOBS, Enqueue, Enqueued, Entry, Limits, Pushed, Result, Stamp};

/// What a job holds while it is unfinished.
#[derive(Debug, Clone)]
pub(super) struct Holds {
    unique: Option<CompactString>,
    lane: Option<CompactString>,
}

impl Holds {
    /// From the columns `unique_key` and `lane`, the first of which is at `column`.
    pub fn read(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<Box<Self>>> {
        let text = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str_or_null()?.map(CompactString::from));
        let holds = Self { unique: text(column)?, lane: text(column + 1)? };
        Ok((holds.unique.is_some() || holds.lane.is_some()).then(|| Box::new(holds)))
    }
}

/// Of a lane's unfinished jobs: how many have their turn, and how many wait for one.
#[derive(Default, Clone, Copy)]
struct Lane {
    turns: u64,
    blocked: u64,
}

/// The lanes that a call has changed, which are written when it ends.
#[derive(Default)]
pub(super) struct Lanes {
    changed: HashMap<CompactString, Lane>,
    /// Those that may have a turn to give, in the order of their release.
    released: Vec<CompactString>,
}

impl Session<'_> {
    pub fn enqueue(&mut self, call: &Enqueue) -> Result<Enqueued> {
        if let Some(guard) = &call.guard {
            let current = self.record(&guard.key)?;
            if current != guard.expect {
                return Ok(Enqueued::Refused(current));
            }
            self.set_record(&guard.key, guard.value.as_deref())?;
        }
        self.add_follow_ups(&call.follow_ups)?;
        let stamp = Stamp::next();
        let pushed = call.entries.iter().map(|entry| self.add(entry, stamp, call.limits)).collect::<Result<_>>()?;
        self.flush_admissions(stamp, call.limits)?;
        Ok(Enqueued::Passed(pushed))
    }

    fn add(&mut self, entry: &Entry, stamp: Stamp, limits: Limits) -> Result<Pushed> {
        let Entry { id, admission, .. } = entry;
        let ended = entry.arrives_as.filter(|state| state.has_ended());
        let holds = ended.is_none() && (admission.unique.is_some() || admission.lane.is_some());
        // A plain job takes nothing that would have to be given back, so the insert itself can look for its id.
        let exists = "SELECT 1 FROM jobs WHERE id = ? AND queue = ?";
        if holds && self.select_one(exists, (id.packed(), self.queue.number), |_| Ok(()))?.is_some() {
            return Ok(Pushed::Exists(id.clone()));
        }
        let mut place = match ended {
            Some(state) => self.ended_place(state, admission.due.at(self.now).min(self.now), entry.size()),
            None => match self.admit(id, admission, entry.size(), limits)? {
                Ok(place) => place,
                Err(holder) => return Ok(Pushed::Exists(holder)),
            },
        };
        if (place.state, entry.arrives_as) == (State::Scheduled, Some(State::Retrying)) {
            place.state = State::Retrying;
        }
        let (state, version) = (place.state as u8, stamp.0.cast_signed());
        let row = (
            id.packed(),
            self.queue.number,
            state,
            place.as_bytes(),
            version,
            &admission.unique,
            &admission.lane,
            &entry.body,
        );
        if self.execute("INSERT OR IGNORE INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)? == 0 {
            return Ok(Pushed::Exists(id.clone()));
        }
        let job = self.connection.last_insert_rowid();
        if entry.story.is_empty() {
            self.enter(job, &place)?
        } else {
            self.set_slot(job, &place, stamp, &entry.story)?
        }
        Ok(Pushed::Created)
    }

    /// Takes the job's key and its place in its lane. The inner error is the id of the job that has the key.
    pub fn admit(
        &mut self,
        id: &JobId,
        admission: &Admission,
        size: usize,
        limits: Limits,
    ) -> Result<Result<Place, JobId>> {
        if let Some(key) = admission.unique.as_deref()
            && self.execute("INSERT OR IGNORE INTO uniques VALUES (?, ?, ?)", (self.queue.number, key, id.packed()))?
                == 0
        {
            let select = "SELECT id FROM uniques WHERE queue = ? AND unique_key = ?";
            let holder = self.select_one(select, (self.queue.number, key), |row| row.get::<_, Vec<u8>>(0))?;
            return Ok(Err(JobId::unpack(&holder.unwrap_or_default())));
        }
        let due = admission.due.at(self.now);
        if let Some(name) = admission.lane.as_deref() {
            let lane = self.lane(name)?;
            let must_wait = lane.blocked > 0 || lane.turns >= limits.lane_concurrency.into();
            *(if must_wait { &mut lane.blocked } else { &mut lane.turns }) += 1;
            if must_wait {
                return Ok(Ok(Place::blocked(name, self.next_sequence(), due, admission.precedence, size)));
            }
        }
        Ok(Ok(self.line_up(State::Scheduled, due, admission.precedence, size)))
    }

    /// For a job that is admitted again. What it takes differs from its push only if its body has been damaged.
    pub fn note_holds(&self, job: i64, admission: &Admission) -> Result<()> {
        let update = "UPDATE jobs SET unique_key = ?2, lane = ?3 WHERE job = ?1 AND (unique_key, lane) IS NOT (?2, ?3)";
        self.execute(update, (job, &admission.unique, &admission.lane)).map(|_| ())
    }

    /// Gives back what an unfinished job in `state` holds.
    pub fn release(&mut self, holds: Holds, state: State) -> Result<()> {
        if let Some(key) = holds.unique {
            self.execute("DELETE FROM uniques WHERE queue = ? AND unique_key = ?", (self.queue.number, &*key))?;
        }
        if let Some(name) = holds.lane {
            let lane = self.lane(&name)?;
            *(if state == State::Blocked { &mut lane.blocked } else { &mut lane.turns }) -= 1;
            if lane.blocked > 0 {
                self.lanes.released.push(name);
            }
        }
        Ok(())
    }

    /// Ends a call that has admitted or released jobs.
    pub fn flush_admissions(&mut self, stamp: Stamp, limits: Limits) -> Result<()> {
        for name in std::mem::take(&mut self.lanes.released) {
            self.fill_lane(&name, stamp, limits)?;
        }
        for (name, Lane { turns, blocked }) in std::mem::take(&mut self.lanes.changed) {
            let (queue, name) = (self.queue.number, name.as_str());
            if turns + blocked == 0 {
                self.execute("DELETE FROM lanes WHERE queue = ? AND lane = ?", (queue, name))?;
            } else {
                self.execute("INSERT OR REPLACE INTO lanes VALUES (?, ?, ?, ?)", (queue, name, turns, blocked))?;
            }
        }
        Ok(())
    }

    /// Gives a lane's free turns to the jobs that have waited longest.
    fn fill_lane(&mut self, name: &str, stamp: Stamp, limits: Limits) -> Result<()> {
        let Lane { turns, blocked } = *self.lane(name)?;
        let free = u64::from(limits.lane_concurrency).saturating_sub(turns).min(blocked);
        if free == 0 {
            return Ok(());
        }
        let [from, to] = [0, 1].map(|end| [name.as_bytes(), &[end]].concat());
        let next = self.range(State::Blocked, &from, &to, BATCH_JOBS.min(free as usize))?;
        self.leave(next.iter().map(|(_, place)| place))?;
        for (job, blocked) in &next {
            let place = self.line_up(State::Scheduled, blocked.time(), blocked.precedence(), blocked.size());
            self.relocate(*job, &place, stamp)?;
        }
        *self.lane(name)? = Lane { turns: turns + next.len() as u64, blocked: blocked - next.len() as u64 };
        Ok(())
    }

    fn lane(&mut self, name: &str) -> Result<&mut Lane> {
        let mut saved = None;
        if !self.lanes.changed.contains_key(name) {
            let select = "SELECT turns, blocked FROM lanes WHERE queue = ? AND lane = ?";
            let read = |row: &Row<'_>| Ok(Lane { turns: row.get(0)?, blocked: row.get(1)? });
            saved = self.select_one(select, (self.queue.number, name), read)?;
        }
        Ok(self.lanes.changed.entry(name.into()).or_insert(saved.unwrap_or_default()))
    }
}
