//! Putting a batch into the store exactly once.
//!
//! Each queue keeps a record of the last batch that it took from a key, and a push swaps it for the batch's token. A
//! repeat finds its own token there. A reader that slept through later batches is refused, because the value that it
//! expects was read before it last saw its batch held, and no value comes back.

use std::collections::BTreeMap;

use bytes::Bytes;
use drover::{Arrival, Drover, Error, Guarded, Result, StoreError, Swap};
use drover_core::QueueName;
use futures_util::future::join_all;

use super::format::Decoder;
use super::inlet::{Batch, Inlet};
use super::settings::Plan;

/// A queue, and the key of a record in it.
type Guard = (QueueName, String);

/// What one reader has last seen in the records of one key.
#[derive(Default)]
pub(super) struct Handover {
    seen: BTreeMap<Guard, Bytes>,
}

impl Handover {
    /// Returns whether all of the batch is stored. If not, take it afresh before trying again.
    pub async fn deliver(&mut self, drover: &Drover, plan: &Plan, inlet: &Inlet, batch: &Batch) -> Result<bool> {
        let (queue_settings, max_payload) = (&*drover.queue_settings(&batch.queue), drover.max_payload());
        let decoder = Decoder { plan, role: inlet.role, key: &inlet.key, queue_settings, max_payload };
        let mut by_queue = BTreeMap::<_, Vec<_>>::new();
        for (queue, arrival) in batch.entries.iter().map(|entry| decoder.decode(entry)) {
            by_queue.entry(queue.unwrap_or_else(|| batch.queue.clone())).or_default().push(arrival);
        }
        let key = format!("source:{}", batch.origin);
        let pushes = by_queue.into_iter().map(|(queue, arrivals)| ((queue, key.clone()), arrivals));
        let (mut complete, mut refused) = (true, BTreeMap::new());
        for answer in self.push(drover, plan, batch, pushes).await {
            match answer {
                Err(ref error @ Error::Store(StoreError::TooManyQueues(ref queue))) if plan.is_inbox() => {
                    refused.insert(queue.clone(), error.clone());
                }
                stored => complete &= stored?,
            }
        }
        if refused.is_empty() || !complete {
            return Ok(complete);
        }

        // One job for a queue too many must not hold up the inbox. No queue is ever removed, so a repeat agrees.
        let homeless = batch.entries.iter().filter_map(|entry| {
            let error = refused.get(decoder.decode(entry).0.as_ref().unwrap_or(&batch.queue))?;
            Some(decoder.refuse(entry, error))
        });
        let homeless: Vec<_> = homeless.collect();
        // They go to `default`, unless that cannot be made either.
        let others = drover.queues().await?.into_iter().map(|queue| queue.name);
        for shelter in std::iter::once(batch.queue.clone()).chain(others) {
            let push = ((shelter, format!("{key}:refused")), homeless.clone());
            match self.push(drover, plan, batch, [push]).await.pop() {
                Some(Err(Error::Store(StoreError::TooManyQueues(_)))) => {}
                stored => return stored.unwrap_or(Ok(true)),
            }
        }
        Ok(false)
    }

    /// Says of each push that had yet to be made whether it has been now.
    async fn push(
        &mut self,
        drover: &Drover,
        plan: &Plan,
        batch: &Batch,
        pushes: impl IntoIterator<Item = (Guard, Vec<Arrival>)>,
    ) -> Vec<Result<bool>> {
        let token = Bytes::from(batch.token.clone());
        let pending = pushes.into_iter().filter(|(guard, _)| self.seen.get(guard) != Some(&token));
        let answers = join_all(pending.map(|(guard, arrivals)| {
            let swap =
                Swap { key: guard.1.clone(), expect: self.seen.get(&guard).cloned(), value: Some(token.clone()) };
            async move { (drover.push_guarded(&guard.0, arrivals, swap, plan.on_the_store).await, guard) }
        }));
        let answers = answers.await.into_iter().map(|(answer, guard)| {
            let value = match answer? {
                Guarded::Passed(_) => Some(token.clone()),
                Guarded::Refused(value) => value,
            };
            let stored = value.as_ref() == Some(&token);
            match value {
                Some(value) => self.seen.insert(guard, value),
                None => self.seen.remove(&guard),
            };
            Ok(stored)
        });
        answers.collect()
    }
}
