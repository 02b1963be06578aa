//! Delivering follow-ups exactly once.
//!
//! Each receiver keeps the number of the last follow-up that it took from each queue, and advances it in the same
//! transition. So a page may be delivered again after a crash, or by two nodes at once, to no further effect.

use std::collections::BTreeMap;

use bytes::Bytes;
use drover_core::{Body, JobId, QueueName, State, Story};
use drover_store::{Admission, BATCH_JOBS, Due, Enqueue, Entry, Swap, To};

use crate::follow_up::{FollowUp, Parcel};
use crate::push::dead_on_arrival;
use crate::{Drover, Guarded, Record, Result, batch};

const KEY_HELD: &str = "it was moved here while another job held its unique key";

/// A follow-up's number and its jobs.
type Shipment = (u64, Vec<Parcel>);

impl Drover {
    /// Delivers at once what a call has just left to do, so that its caller sees the effect. Upkeep stands behind it.
    pub(crate) async fn deliver_if_possible(&self, source: &QueueName) {
        // A bounded number of pages, since a busy queue's follow-ups never end.
        for _ in 0..16 {
            if self.deliver(source).await != Ok(true) {
                break;
            }
        }
    }

    /// Delivers a page of a queue's follow-ups, and says whether there are more.
    pub(crate) async fn deliver(&self, source: &QueueName) -> Result<bool> {
        let page = self.store().follow_ups(source, 0).await?;
        let Some(last) = page.last().map(|follow_up| follow_up.number) else { return Ok(false) };
        let mut shipments = BTreeMap::<QueueName, Vec<Shipment>>::new();
        let mut tallies = BTreeMap::<JobId, Vec<(u64, State)>>::new();
        let mut cancelled = Vec::new();
        for drover_store::FollowUp { number, content } in page {
            match FollowUp::decode(&content) {
                Some(FollowUp::Push { queue, parcels }) => shipments.entry(queue).or_default().push((number, parcels)),
                Some(FollowUp::Tally { batch, state }) => tallies.entry(batch).or_default().push((number, state)),
                Some(FollowUp::CancelBatch { batch }) => cancelled.push(batch),
                None => {
                    let parcel = Parcel { id: JobId::generate(), body: content, past: None };
                    shipments.entry(fallback_queue(source)).or_default().push((number, vec![parcel]));
                }
            }
        }
        for (queue, shipments) in &shipments {
            match self.ship(source, queue, shipments).await {
                // Rather than hold up all the follow-ups behind them.
                Err(crate::Error::Store(refusal @ crate::StoreError::TooManyQueues(_))) => {
                    self.ship_dead(source, queue, shipments, &refusal.to_string()).await?;
                }
                shipped => shipped?,
            }
        }
        for (batch, endings) in &tallies {
            self.tally(batch, source, endings).await?;
        }
        for batch in &cancelled {
            for queue in self.cancel_members(batch).await? {
                Box::pin(self.deliver_if_possible(&queue)).await;
            }
        }
        Ok(!self.store().follow_ups(source, last).await?.is_empty())
    }

    async fn ship(&self, source: &QueueName, queue: &QueueName, shipments: &[Shipment]) -> Result<()> {
        let clashing = self.clashing_ids(queue, shipments).await?;
        let unpack = |parcel: &Parcel| match parcel.past.as_ref().filter(|_| clashing.contains(&parcel.id)) {
            Some(past) => {
                let why = format!("it was moved here as {:?} while another job took that id", parcel.id);
                Entry { id: JobId::generate(), ..self.unpack_dead(parcel, &past.story, why) }
            }
            None => self.unpack(parcel),
        };
        self.hand_over(queue, &format!("after:{source}"), shipments, unpack).await?;
        self.admit_moved_unique_jobs(queue, shipments).await
    }

    /// The ids of moved jobs that other jobs of the queue have taken since the move was allowed.
    async fn clashing_ids(&self, queue: &QueueName, shipments: &[Shipment]) -> Result<Vec<JobId>> {
        let moved: Vec<_> =
            shipments.iter().flat_map(|(_, parcels)| parcels).filter(|parcel| parcel.past.is_some()).collect();
        if moved.is_empty() {
            return Ok(Vec::new());
        }
        let ids: Vec<_> = moved.iter().map(|parcel| parcel.id.clone()).collect();
        let there = self.store().jobs(queue, &ids).await?.into_iter().zip(moved);
        Ok(there.filter_map(|(job, parcel)| job.filter(|job| job.body != parcel.body)).map(|job| job.id).collect())
    }

    fn unpack_dead(&self, parcel: &Parcel, story: &Bytes, why: String) -> Entry {
        dead_on_arrival(self.unpack(parcel), Story::decode(story).unwrap_or_default(), why, self.now())
    }

    async fn ship_dead(
        &self,
        source: &QueueName,
        meant_for: &QueueName,
        shipments: &[Shipment],
        why: &str,
    ) -> Result<()> {
        let unpack = |parcel: &Parcel| self.unpack_dead(parcel, &Bytes::new(), why.into());
        self.hand_over(&fallback_queue(source), &format!("after:{source}:for:{meant_for}"), shipments, unpack).await
    }

    /// Enqueues the shipments that the queue's cursor has not passed.
    async fn hand_over(
        &self,
        queue: &QueueName,
        cursor: &str,
        shipments: &[Shipment],
        unpack: impl Fn(&Parcel) -> Entry,
    ) -> Result<()> {
        let (mut saved, mut confirmed) = (self.record(queue, cursor).await?, false);
        loop {
            let taken = saved.as_deref().and_then(|text| str::from_utf8(text).ok()?.parse().ok()).unwrap_or(0);
            let (mut entries, mut last) = (Vec::new(), None);
            for (number, parcels) in shipments.iter().filter(|(number, _)| *number > taken) {
                if last.is_some() && entries.len() + parcels.len() > BATCH_JOBS {
                    break;
                }
                entries.extend(parcels.iter().map(&unpack));
                last = Some(number);
            }
            // A cursor that was only read may yet be lost in a failover, so it is written back before it is relied on.
            if std::mem::replace(&mut confirmed, true) && last.is_none() {
                return Ok(());
            }
            let value = Bytes::from(last.unwrap_or(&taken).to_string());
            let guard = Some(Swap { key: cursor.into(), expect: saved, value: Some(value.clone()) });
            saved = match self.commit(Enqueue { entries, guard, essential: true, ..self.enqueue_to(queue) }).await? {
                Guarded::Passed(()) => Some(value),
                Guarded::Refused(current) => current,
            };
        }
    }

    fn unpack(&self, parcel: &Parcel) -> Entry {
        let job = Body::decode(&parcel.body).map(|body| body.job).unwrap_or_default();
        let (id, body, admission) = (parcel.id.clone(), parcel.body.to_vec(), Admission::of(&job));
        let mut entry = Entry { id, body, story: Vec::new(), admission, arrives_as: None };
        let Some(past) = &parcel.past else { return entry };
        entry.story = past.story.to_vec();
        entry.admission.due = Due::At(past.due);
        entry.arrives_as = Some(past.state).filter(|state| state.has_ended());
        // A push that finds its key held adds nothing, but a moved job must not vanish. So it arrives dead, and is
        // admitted next.
        if entry.arrives_as.is_none() && job.unique.is_some() {
            entry = dead_on_arrival(entry, Story::decode(&past.story).unwrap_or_default(), KEY_HELD.into(), self.now());
        }
        entry
    }

    async fn admit_moved_unique_jobs(&self, queue: &QueueName, shipments: &[Shipment]) -> Result<()> {
        let has_key = |parcel: &&Parcel| Body::decode(&parcel.body).is_ok_and(|body| body.job.unique.is_some());
        let parcels = shipments.iter().flat_map(|(_, parcels)| parcels);
        let waiting = parcels.filter(|parcel| parcel.past.as_ref().is_some_and(|past| !past.state.has_ended()));
        let (ids, pasts): (Vec<_>, Vec<_>) =
            waiting.filter(has_key).filter_map(|parcel| Some((parcel.id.clone(), parcel.past.clone()?))).unzip();
        if ids.is_empty() {
            return Ok(());
        }
        let arrived = self.store().jobs(queue, &ids).await?.into_iter().zip(pasts).filter_map(|(job, past)| {
            let job = Record::new(queue, job?);
            let admission = Admission { due: Due::At(past.due), ..Admission::of(&job.body.job) };
            let untouched =
                job.state == State::Dead && job.story.error().is_some_and(|error| error.message == KEY_HELD);
            untouched
                .then(|| drover_store::Move { story: past.story, ..job.plain_move(To::Admitted(Box::new(admission))) })
        });
        self.store().apply(queue, arrived.collect(), self.limits(queue)).await?;
        Ok(())
    }
}

/// Where jobs that cannot reach their own queue are kept, as dead ones.
fn fallback_queue(source: &QueueName) -> QueueName {
    if *source == batch::scope() { QueueName::default() } else { source.clone() }
}
