//! Small named values that nodes share, such as cursors, locks and signs of life.
//!
//! A record belongs to a scope: a queue, whose guarded pushes can swap it, or a [`QueueName::internal`].

use std::sync::Arc;

use bytes::Bytes;
use drover_core::QueueName;
use drover_store::{BATCH_JOBS, Enqueue, Enqueued, Swap};

use crate::{Drover, Guarded, Result};

impl Drover {
    pub async fn record(&self, scope: &QueueName, key: &str) -> Result<Option<Bytes>> {
        Ok(self.store().record(scope, key).await?)
    }

    /// All of a scope's records, by key.
    pub async fn records(&self, scope: &QueueName) -> Result<Vec<(String, Bytes)>> {
        let mut all: Vec<(String, Bytes)> = Vec::new();
        loop {
            let page = self.store().records(scope, all.last().map_or("", |(key, _)| key), BATCH_JOBS).await?;
            let last = page.len() < BATCH_JOBS;
            all.extend(page);
            if last {
                return Ok(all);
            }
        }
    }

    /// Sets or removes a record if it still has the expected value. It works in a full Redis too.
    pub async fn swap(&self, scope: &QueueName, swap: Swap) -> Result<Guarded<()>> {
        self.commit(Enqueue { guard: Some(swap), essential: true, ..self.enqueue_to(scope) }).await
    }

    /// For an enqueue whose entries need no answer of their own.
    pub(crate) async fn commit(&self, call: Enqueue) -> Result<Guarded<()>> {
        Ok(match self.store().enqueue(Arc::new(call)).await? {
            Enqueued::Passed(_) => Guarded::Passed(()),
            Enqueued::Refused(current) => Guarded::Refused(current),
        })
    }
}
