//! Looking at jobs and counts.

use bytes::Bytes;
use drover_core::{JobId, State};
use rusqlite::Row;
use rusqlite::types::{FromSqlError, ValueRef};

use super::admission::Holds;
use super::places::{fit_batch, read_placed};
use super::session::Session;
use crate::place::Place;
use crate::store::{PRIORITIES_SAMPLED, page_of_running};
use crate::{BATCH_JOBS, Claim, Cursor, Limits, Page, Result, Scan, Stamp, Stats, Stored};

macro_rules! select_job {
    ($condition:literal) => {
        concat!(
            "SELECT jobs.job, id, coalesce(slots.state, jobs.state), coalesce(slots.place, jobs.place),
                    coalesce(slots.version, jobs.version), body, story, unique_key, lane
             FROM jobs LEFT JOIN slots USING (job) WHERE ",
            $condition
        )
    };
}

pub(super) const JOB_BY_NUMBER: &str = select_job!("jobs.job = ?");
pub(super) const JOB_BY_ID: &str = select_job!("id = ? AND queue = ? AND placed");

/// A job as the file has it, which for a running one is as it was before its claim.
pub(super) struct Found {
    pub job: i64,
    pub id: JobId,
    pub place: Place,
    pub version: Stamp,
    pub holds: Option<Box<Holds>>,
    body: Bytes,
    story: Bytes,
}

impl Found {
    pub fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let place = State::from_number(row.get(2)?).zip(row.get_ref(3)?.as_blob().ok());
        Ok(Self {
            job: row.get(0)?,
            id: JobId::unpack(&read_bytes(row, 1)?),
            place: place.and_then(|(state, place)| Place::split(state, place)).ok_or(FromSqlError::InvalidType)?.0,
            version: Stamp(row.get::<_, i64>(4)?.cast_unsigned()),
            body: read_bytes(row, 5)?,
            story: read_bytes(row, 6)?,
            holds: Holds::read(row, 7)?,
        })
    }
}

/// Takes a value of any type, so that a damaged record becomes a dead job and does not stop its queue.
pub(super) fn read_bytes(row: &Row<'_>, column: usize) -> rusqlite::Result<Bytes> {
    Ok(match row.get_ref(column)? {
        ValueRef::Blob(bytes) | ValueRef::Text(bytes) => Bytes::copy_from_slice(bytes),
        _ => Bytes::new(),
    })
}

impl Session<'_> {
    pub fn job(&self, id: &JobId) -> Result<Option<Stored>> {
        Ok(self
            .select_one(JOB_BY_ID, (id.packed(), self.queue.number), Found::from_row)?
            .map(|found| self.stored(found)))
    }

    fn stored(&self, Found { id, place, version, body, story, .. }: Found) -> Stored {
        let mut job = Stored { id, state: place.state, version, at: place.time(), body, story, claim: None };
        if let Some(running) = self.queue.running.get(&job.id) {
            (job.state, job.version, job.at) = (State::Running, running.stamp, running.since);
            job.claim = Some(Claim {
                holder: running.holder,
                ready_since: running.place.time(),
                cancel_asked: running.cancel_asked,
            });
        }
        job
    }

    pub fn scan(&self, scan: &Scan) -> Result<Page> {
        let (state, after, limit) = (scan.state, scan.after.as_ref(), scan.limit.clamp(1, BATCH_JOBS));
        if state == State::Running {
            let running = self.queue.running.iter().map(|(id, running)| (id.clone(), running.place.size()));
            let (ids, next) = page_of_running(running, after, limit);
            let jobs =
                ids.into_iter().filter_map(|(cursor, id)| Some(self.job(&id).transpose()?.map(|job| (cursor, job))));
            return Ok(Page { jobs: jobs.collect::<Result<_>>()?, next });
        }

        let (mut from, mut to) = (self.key(state, &[]), self.end_key(state));
        if let Some(Cursor(place)) = after {
            *(if scan.backwards { &mut to } else { &mut from }) = self.key(state, place);
        }
        let select = if scan.backwards {
            "SELECT job, key FROM places WHERE key > ? AND key < ? ORDER BY key DESC LIMIT +?"
        } else {
            "SELECT job, key FROM places WHERE key > ? AND key < ? ORDER BY key LIMIT +?"
        };
        let mut places = self.select_all(select, (&*from, &*to, limit), |row| read_placed(state, row))?;
        let more = fit_batch(&mut places) || places.len() == limit;

        let mut page = Page::default();
        for (job, place) in places {
            let cursor = Cursor(place.as_bytes().to_vec());
            page.next = more.then(|| cursor.clone());
            // A lane leaves its passed places behind for a while.
            let found = self.select_one(JOB_BY_NUMBER, [job], Found::from_row)?.filter(|found| found.place == place);
            page.jobs.extend(found.map(|found| (cursor, self.stored(found))));
        }
        Ok(page)
    }

    pub fn stats(&self, limits: Limits) -> Result<Stats> {
        let (mut since, mut from) = (Vec::new(), [0; 2]);
        while since.len() < PRIORITIES_SAMPLED
            && let Some((_, first)) = self.range(State::Ready, &from, &[], 1)?.pop()
        {
            since.push(first.time());
            from = first.next_priority();
        }
        let meta = &self.queue.meta;
        Ok(Stats {
            counts: self.queue.counts(),
            done: meta.done,
            failed: meta.failed,
            failures_in_a_row: meta.failures_in_a_row,
            oldest_ready: since.into_iter().min(),
            hold: self.allowance(limits, 1)?.err().map(|(hold, _)| hold),
        })
    }
}
