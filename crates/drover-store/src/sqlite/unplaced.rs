//! Lone pushes that have yet to be placed.
//!
//! A push waits for every page that it touches. A plain job's row has all that its place, the index of ids and its
//! queue's counters need, so a lone one writes only that, and whatever call comes next writes the rest.

use std::collections::BTreeMap;

use drover_core::{Job, JobId, QueueName, State};
use rusqlite::Connection;

use super::memory::Queue;
use crate::place::Place;
use crate::{Admission, Enqueue, Result};

/// How many may wait, and so how many of the last rows have to be looked at when the file is opened.
const MOST: usize = 100;
/// Placing a job reads its row again, and a larger one takes pages of its own anyway.
const MOST_BYTES: usize = 4096;

/// They are the last rows of `jobs`, in order.
#[derive(Default)]
pub(super) struct Unplaced(pub Vec<LonePush>);

pub(super) struct LonePush {
    pub queue: QueueName,
    pub id: JobId,
    pub job: i64,
    pub place: Place,
}

impl Unplaced {
    pub fn can_take(&self, call: &Enqueue) -> bool {
        let [entry] = call.entries.as_slice() else { return false };
        let is_plain =
            entry.admission == Admission::of(&Job::default()) && entry.story.is_empty() && entry.arrives_as.is_none();
        let is_small = entry.size() <= MOST_BYTES;
        is_plain && is_small && call.guard.is_none() && call.follow_ups.is_empty() && self.0.len() < MOST
    }

    pub fn has(&self, queue: &QueueName, id: &JobId) -> bool {
        self.0.iter().any(|push| push.id == *id && push.queue == *queue)
    }

    /// Finds those of a file, and counts them in their queues.
    pub fn load(connection: &Connection, queues: &mut BTreeMap<QueueName, Queue>) -> Result<Self> {
        let mut select = connection.prepare(
            "SELECT job, id, queue, place FROM jobs
             WHERE job > (SELECT max(job) FROM jobs) - ? AND NOT placed ORDER BY job",
        )?;
        let rows = select.query_map([MOST], |row| <(i64, Vec<u8>, u32, Vec<u8>)>::try_from(row))?;
        let mut found = Vec::new();
        for (job, id, number, place) in rows.flatten() {
            if let Some(queue) = queues.values_mut().find(|queue| queue.number == number)
                && let Some((place, _)) = Place::split(State::Ready, &place)
            {
                queue.meta.sequence = queue.meta.sequence.max(place.sequence_at_back());
                queue.meta.counts[State::Ready as usize] += 1;
                found.push(LonePush { queue: queue.name.clone(), id: JobId::unpack(&id), job, place });
            }
        }
        Ok(Self(found))
    }
}
