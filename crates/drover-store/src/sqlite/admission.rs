//! How a job enters its queue, and what it releases when it ends: unique keys and lane turns.

use compact_str::CompactString;
use drover_core::{JobId, State};
use rusqlite::Row;

use super::session::Session;
use super::unplaced::LonePush;
use crate::place::Place;
use crate::{Admission, Enqueue, Enqueued, Entry, Limits, Pushed, Result, Stamp};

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

impl Session<'_> {
    pub fn enqueue(&mut self, call: &Enqueue) -> Result<Enqueued> {
        if let Some(guard) = &call.guard {
            let current = self.record(&guard.key)?;
            let is_there = call.unless_there.iter().try_fold(false, |any, id| self.has(id).map(|has| any || has))?;
            if current != guard.expect || is_there {
                return Ok(Enqueued::Refused(current));
            }
            self.set_record(&guard.key, guard.value.as_deref())?;
        }
        self.add_follow_ups(&call.follow_ups)?;
        let stamp = Stamp::next();
        let mut lane_before = None;
        let pushed = call.entries.iter().map(|entry| {
            let lane = entry.admission.lane.as_deref();
            let same_lane = std::mem::replace(&mut lane_before, lane).filter(|before| Some(*before) == lane);
            let depth = same_lane.map(|lane| self.blocked_in(lane)).transpose()?;
            self.add(entry, depth, stamp, call.limits)
        });
        let pushed = pushed.collect::<Result<_>>()?;
        self.flush_lanes(stamp, call.limits)?;
        Ok(Enqueued::Passed(pushed))
    }

    fn has(&self, id: &JobId) -> Result<bool> {
        let select = "SELECT 1 FROM jobs WHERE id = ? AND queue = ? AND placed";
        Ok(self.unplaced.as_ref().is_some_and(|unplaced| unplaced.has(&self.queue.name, id))
            || self.select_one(select, (id.packed(), self.queue.number), |_| Ok(()))?.is_some())
    }

    fn add(&mut self, entry: &Entry, depth: Option<u64>, stamp: Stamp, limits: Limits) -> Result<Pushed> {
        let Entry { id, admission, .. } = entry;
        let ended = entry.arrives_as.filter(|state| state.has_ended());
        let holds = ended.is_none() && (admission.unique.is_some() || admission.lane.is_some());
        let placed = self.unplaced.is_none();
        // A plain job takes nothing that would have to be given back, so the index can look for its id as it goes in.
        if (holds || !placed) && self.has(id)? {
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
        let job = self.next_job_number(&place, admission.precedence, depth)?;
        let row = (
            job,
            id.packed(),
            self.queue.number,
            state,
            place.as_bytes(),
            version,
            &admission.unique,
            &admission.lane,
            placed,
            &entry.body,
        );
        let insert = "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                      ON CONFLICT (id, queue) WHERE placed DO NOTHING";
        if self.execute(insert, row)? == 0 {
            return Ok(Pushed::Exists(id.clone()));
        }
        if let Some(unplaced) = &mut self.unplaced {
            unplaced.0.push(LonePush { queue: self.queue.name.clone(), id: id.clone(), job, place: place.clone() });
            self.count_in(&place);
        } else if entry.story.is_empty() {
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
            && let Some(holder) = self.take_key(key, id)?
        {
            return Ok(Err(holder));
        }
        let due = admission.due.at(self.now);
        if let Some(lane) = admission.lane.as_deref()
            && !self.join_lane(lane, limits)?
        {
            return Ok(Ok(Place::blocked(lane, self.next_sequence(), due, admission.precedence, size)));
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
        if holds.unique.is_some() {
            self.release_key();
        }
        holds.lane.map_or(Ok(()), |lane| self.leave_lane(lane, state))
    }
}
