//! How a job enters its queue, and what it releases when it ends: unique keys and lane turns.

use drover_core::{JobId, State};

use super::session::Session;
use crate::place::Place;
use crate::{Admission, BATCH_JOBS, Enqueue, Enqueued, Entry, Limits, Pushed, Result, Stamp};

/// Of a lane's unfinished jobs: how many have their turn, and how many wait for one.
#[derive(Default)]
struct Lane {
    turns: u64,
    blocked: u64,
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
        let pushed = call.entries.iter().map(|entry| self.add(entry, stamp, call.limits));
        pushed.collect::<Result<_>>().map(Enqueued::Passed)
    }

    fn add(&mut self, entry: &Entry, stamp: Stamp, limits: Limits) -> Result<Pushed> {
        let Entry { id, admission, .. } = entry;
        let holds = entry.ended.is_none() && (admission.unique.is_some() || admission.lane.is_some());
        // A plain job takes nothing that would have to be given back, so the insert itself can look for its id.
        let exists = "SELECT 1 FROM jobs WHERE id = ? AND queue = ?";
        if holds && self.select_one(exists, (id.packed(), self.queue.number), |_| Ok(()))?.is_some() {
            return Ok(Pushed::Exists(id.clone()));
        }
        let place = match entry.ended {
            Some(state) => self.ended_place(state, entry.size()),
            None => match self.admit(id, admission, entry.size(), limits)? {
                Ok(place) => place,
                Err(holder) => return Ok(Pushed::Exists(holder)),
            },
        };
        let row =
            (id.packed(), self.queue.number, place.state as u8, place.as_bytes(), stamp.0.cast_signed(), &entry.body);
        if self.execute("INSERT OR IGNORE INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)? == 0 {
            return Ok(Pushed::Exists(id.clone()));
        }
        let job = self.connection.last_insert_rowid();
        if holds {
            self.hold(job, admission)?;
        }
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
            let mut lane = self.lane(name)?;
            let must_wait = lane.blocked > 0 || lane.turns >= limits.lane_concurrency.into();
            *(if must_wait { &mut lane.blocked } else { &mut lane.turns }) += 1;
            self.save_lane(name, &lane)?;
            if must_wait {
                return Ok(Ok(Place::blocked(name, self.next_sequence(), due, admission.precedence, size)));
            }
        }
        Ok(Ok(self.line_up(State::Scheduled, due, admission.precedence, size)))
    }

    /// Notes what an admitted job will have to release.
    pub fn hold(&mut self, job: i64, admission: &Admission) -> Result<()> {
        let (key, lane) = (admission.unique.as_deref(), admission.lane.as_deref());
        if key.is_some() || lane.is_some() {
            self.execute("INSERT INTO holds VALUES (?, ?, ?)", (job, key, lane))?;
            self.queue.meta.holds += 1;
        }
        Ok(())
    }

    /// Gives back what an unfinished job in `state` holds. Returns its lane, if others wait in it.
    pub fn release(&mut self, job: i64, state: State) -> Result<Option<String>> {
        let select = "SELECT unique_key, lane FROM holds WHERE job = ?";
        let held =
            if self.queue.meta.holds == 0 { None } else { self.select_one(select, [job], |row| row.try_into())? };
        let Some((key, name)): Option<(Option<String>, Option<String>)> = held else { return Ok(None) };
        self.execute("DELETE FROM holds WHERE job = ?", [job])?;
        self.queue.meta.holds -= 1;
        if let Some(key) = key {
            self.execute("DELETE FROM uniques WHERE queue = ? AND unique_key = ?", (self.queue.number, key))?;
        }
        let Some(name) = name else { return Ok(None) };
        let mut lane = self.lane(&name)?;
        *(if state == State::Blocked { &mut lane.blocked } else { &mut lane.turns }) -= 1;
        self.save_lane(&name, &lane)?;
        Ok((lane.blocked > 0).then_some(name))
    }

    /// Gives a lane's free turns to the jobs that have waited longest.
    pub fn fill_lane(&mut self, name: &str, stamp: Stamp, limits: Limits) -> Result<()> {
        let mut lane = self.lane(name)?;
        let free = u64::from(limits.lane_concurrency).saturating_sub(lane.turns).min(lane.blocked);
        if free == 0 {
            return Ok(());
        }
        let [from, to] = [0, 1].map(|end| [name.as_bytes(), &[end]].concat());
        let next = self.range(State::Blocked, &from, &to, BATCH_JOBS.min(free as usize))?;
        self.leave(next.iter().map(|(_, place)| place))?;
        for (job, blocked) in &next {
            let place = self.line_up(State::Scheduled, blocked.time(), blocked.precedence(), blocked.size());
            self.relocate(*job, &place, stamp)?;
            lane.turns += 1;
            lane.blocked -= 1;
        }
        self.save_lane(name, &lane)
    }

    fn lane(&self, name: &str) -> Result<Lane> {
        let select = "SELECT turns, blocked FROM lanes WHERE queue = ? AND lane = ?";
        let read = |row: &rusqlite::Row<'_>| Ok(Lane { turns: row.get(0)?, blocked: row.get(1)? });
        Ok(self.select_one(select, (self.queue.number, name), read)?.unwrap_or_default())
    }

    fn save_lane(&self, name: &str, lane: &Lane) -> Result<()> {
        let queue = self.queue.number;
        if lane.turns + lane.blocked == 0 {
            self.execute("DELETE FROM lanes WHERE queue = ? AND lane = ?", (queue, name))?;
        } else {
            self.execute("INSERT OR REPLACE INTO lanes VALUES (?, ?, ?, ?)", (queue, name, lane.turns, lane.blocked))?;
        }
        Ok(())
    }
}
