//! Putting jobs in.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use drover_core::{
    Body, Failure, Job, JobId, Outcome, Policy, QueueName, QueueSettings, Retry, Run, State, Story, Time,
};
use drover_store::{Admission, BATCH_BYTES, BATCH_JOBS, Due, Enqueue, Enqueued, Entry, Swap};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::{Drover, Result};

const PAGE_BYTES: usize = 4096;

/// The answer to a push, which comes once the store has the job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Pushed {
    pub id: JobId,
    pub queue: QueueName,
    /// False if the queue already had a job with the id or the unique key; `id` is then that job's.
    pub created: bool,
}

/// A job that is handed over from somewhere else, such as a schedule or a Redis list.
#[derive(Debug, Clone)]
pub enum Arrival {
    Job(Job),
    /// It is stored as dead, with this error.
    Dead(Job, String),
    /// Bytes that are no job. They are stored as a dead job's payload, with this error.
    Unreadable(Bytes, String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Guarded<T> {
    Passed(T),
    /// Nothing was done, because the record has this value instead.
    Refused(Option<Bytes>),
}

impl Drover {
    pub async fn push(&self, job: Job) -> Result<Pushed> {
        self.push_as(job, |entry| entry).await
    }

    /// Stores a job that has run outside any queue, as it ended.
    pub async fn push_ended(&self, job: Job, story: Story, state: State) -> Result<Pushed> {
        self.push_as(job, |entry| ended_now(entry, &story, state)).await
    }

    async fn push_as(&self, job: Job, finish: impl FnOnce(Entry) -> Entry) -> Result<Pushed> {
        job.check(self.max_payload())?;
        let queue = job.destination();
        let entry = finish(new_entry(job, self.now(), &mut JobId::series()));
        let id = entry.id.clone();
        let stored = self.enqueue_gathered(queue.clone(), vec![entry]).await?;
        Ok(pushed(id, queue, stored.into_iter().next()))
    }

    /// Answers in the order given. One invalid job refuses them all.
    ///
    /// After any other error some of the jobs may be stored; with ids of your own, pushing them all again is safe.
    pub async fn push_many(&self, jobs: impl IntoIterator<Item = Job>) -> Result<Vec<Pushed>> {
        let (max_payload, now, mut ids) = (self.max_payload(), self.now(), JobId::series());
        let (mut by_queue, mut order) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (index, job) in jobs.into_iter().enumerate() {
            job.check(max_payload).map_err(|invalid| invalid.within(format_args!("jobs[{index}]")))?;
            let queue = job.destination();
            let entry = new_entry(job, now, &mut ids);
            order.push((entry.id.clone(), queue.clone()));
            by_queue.entry(queue).or_default().push(entry);
        }
        let stored = try_join_all(by_queue.into_iter().map(async |(queue, entries)| {
            Ok::<_, crate::Error>((queue.clone(), self.enqueue_gathered(queue, entries).await?.into_iter()))
        }));
        let mut stored: BTreeMap<_, _> = stored.await?.into_iter().collect();
        let answers = order.into_iter().map(|(id, queue)| {
            let answer = stored.get_mut(&queue).and_then(Iterator::next);
            pushed(id, queue, answer)
        });
        Ok(answers.collect())
    }

    /// Adds jobs to `queue`, whatever queue they name, and swaps one of its records, all or nothing.
    ///
    /// This is how something is handed over exactly once. It takes up to 1,000 jobs. With `essential`, a full Redis
    /// takes them too: that is for jobs whose origin is in the same Redis, and is dropped next.
    pub async fn push_guarded(
        &self,
        queue: &QueueName,
        arrivals: Vec<Arrival>,
        guard: Swap,
        essential: bool,
    ) -> Result<Guarded<Vec<Pushed>>> {
        assert!(arrivals.len() <= BATCH_JOBS, "a guarded push is one store call");
        let (max_payload, now, mut ids) = (self.max_payload(), self.now(), JobId::series());
        let entries = arrivals.into_iter().map(|arrival| {
            let (job, error) = match arrival {
                Arrival::Job(job) => (job.check(max_payload).map(|()| job)?, None),
                Arrival::Dead(job, error) => (job.check(max_payload).map(|()| job)?, Some(error)),
                Arrival::Unreadable(bytes, error) => (Body::unreadable(&bytes, now).job, Some(error)),
            };
            let entry = new_entry(job, now, &mut ids);
            Ok(error.into_iter().fold(entry, |entry, error| dead_on_arrival(entry, error, now)))
        });
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let ids: Vec<_> = entries.iter().map(|entry| entry.id.clone()).collect();
        let call = Enqueue { entries, guard: Some(guard), essential, ..self.enqueue_to(queue) };
        Ok(match self.store().enqueue(Arc::new(call)).await? {
            Enqueued::Refused(current) => Guarded::Refused(current),
            Enqueued::Passed(stored) => Guarded::Passed(
                ids.into_iter().zip(stored).map(|(id, answer)| pushed(id, queue.clone(), Some(answer))).collect(),
            ),
        })
    }

    /// Stores entries in order, in as many calls as they need.
    pub(crate) async fn enqueue(&self, queue: &QueueName, entries: Vec<Entry>) -> Result<Vec<drover_store::Pushed>> {
        let (count, mut stored) = (entries.len(), Vec::with_capacity(entries.len()));
        for entries in batches(entries, |entry| weight(entry.size(), &entry.id, &entry.admission)) {
            let call =
                Enqueue { more_follows: stored.len() + entries.len() < count, entries, ..self.enqueue_to(queue) };
            if let Enqueued::Passed(pushed) = self.store().enqueue(Arc::new(call)).await? {
                stored.extend(pushed);
            }
        }
        Ok(stored)
    }

    /// An enqueue with nothing in it yet.
    pub(crate) fn enqueue_to(&self, queue: &QueueName) -> Enqueue {
        Enqueue { queue: queue.clone(), limits: self.limits(queue), ..Enqueue::default() }
    }
}

/// The share of a call's bytes that storing a job stands for, so that a call holds the store for a few milliseconds.
pub(crate) fn weight(size: usize, id: &JobId, Admission { due, unique, lane, .. }: &Admission) -> usize {
    // Such a job lands somewhere inside an index, and may change a page of its own there.
    let lands_apart = *due != Due::NOW || unique.is_some() || lane.is_some() || !id.is_timed();
    // Bytes count double, since a push writes them where other calls only read them.
    (2 * size).max(if lands_apart { PAGE_BYTES } else { 0 })
}

/// Splits items, in order, into lists that each fit one store call.
pub(crate) fn batches<T>(
    items: impl IntoIterator<Item = T>,
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.into_iter();
    std::iter::from_fn(move || Some(next_batch(&mut items, &size)).filter(|batch| !batch.is_empty()))
}

/// Takes as many items as fit one store call.
pub(crate) fn next_batch<T>(items: &mut impl Iterator<Item = T>, size: impl Fn(&T) -> usize) -> Vec<T> {
    let (mut batch, mut bytes) = (Vec::with_capacity(items.size_hint().0.min(BATCH_JOBS)), 0);
    while batch.len() < BATCH_JOBS
        && bytes < BATCH_BYTES
        && let Some(item) = items.next()
    {
        bytes += size(&item);
        batch.push(item);
    }
    batch
}

/// Gives a job, and each step of its chain, an id. Returns the job's.
pub(crate) fn identify(job: &mut Job, ids: &mut impl Iterator<Item = JobId>) -> JobId {
    let mut next_id = || ids.next().unwrap_or_else(JobId::generate);
    let id = job.id.take().unwrap_or_else(&mut next_id);
    job.then.iter_mut().for_each(|step| step.id = Some(next_id()));
    id
}

fn new_entry(mut job: Job, now: Time, ids: &mut impl Iterator<Item = JobId>) -> Entry {
    let (id, admission) = (identify(&mut job, ids), Admission::of(&job));
    Entry { id, admission, body: Body::new(job, now).encode(), story: Vec::new(), arrives_as: None }
}

/// What lets a job that comes from another queue or store keep its state. The others follow from its admission.
pub(crate) fn arrives_as(state: State) -> Option<State> {
    (state.has_ended() || state == State::Retrying).then_some(state)
}

pub(crate) fn dead_on_arrival(mut entry: Entry, error: String, now: Time) -> Entry {
    let mut story = Story::decode(&std::mem::take(&mut entry.story).into()).unwrap_or_default();
    let outcome = Outcome::Failed(Box::new(Failure::new(error)), Retry::Never);
    let run = Run { node: None, started_at: now, finished_at: now };
    story.conclude(outcome, run, Policy::of(&Job::default(), &QueueSettings::default()));
    ended_now(entry, &story, State::Dead)
}

fn ended_now(mut entry: Entry, story: &Story, state: State) -> Entry {
    entry.admission.due = Due::NOW;
    Entry { story: story.encode(), arrives_as: Some(state), ..entry }
}

fn pushed(id: JobId, queue: QueueName, stored: Option<drover_store::Pushed>) -> Pushed {
    match stored {
        Some(drover_store::Pushed::Exists(holder)) => Pushed { id: holder, queue, created: false },
        _ => Pushed { id, queue, created: true },
    }
}
