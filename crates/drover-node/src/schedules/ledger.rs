//! What the store remembers of schedules: records that each hold an entry for many of them, by name.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use bytes::Bytes;
use drover::{Arrival, Drover, Guarded, Pushed, Result, Swap};
use drover_core::{Job, QueueName};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) type Entries<V> = BTreeMap<String, V>;

/// One such record, and its value when it was last seen. While that is still its value, a change is one store call.
pub(super) struct Ledger<V> {
    scope: QueueName,
    key: String,
    seen: Option<Bytes>,
    entries: PhantomData<V>,
}

impl<V: Serialize + DeserializeOwned> Ledger<V> {
    pub fn new(scope: QueueName, key: impl Into<String>) -> Self {
        Self { scope, key: key.into(), seen: None, entries: PhantomData }
    }

    /// One that belongs to no queue.
    pub fn common(key: impl Into<String>) -> Self {
        Self::new(QueueName::internal("schedules"), key)
    }

    pub async fn read(&mut self, drover: &Drover) -> Result<Entries<V>> {
        self.seen = drover.record(&self.scope, &self.key).await?;
        Ok(decode(self.seen.as_deref()))
    }

    /// Applies `change`, again if another node got there first. One that changes nothing in the value last seen is
    /// taken to be done.
    pub async fn amend(&mut self, drover: &Drover, mut change: impl FnMut(&mut Entries<V>)) -> Result<()> {
        let no_jobs = |entries: &mut Entries<V>| (change(entries), Vec::new());
        self.amend_and_push(drover, no_jobs).await.map(drop)
    }

    /// Likewise, and pushes the jobs that `change` gives to the record's queue, all or nothing.
    pub async fn amend_and_push<T>(
        &mut self,
        drover: &Drover,
        mut change: impl FnMut(&mut Entries<V>) -> (T, Vec<Job>),
    ) -> Result<(T, Vec<Pushed>)> {
        loop {
            let mut entries = decode(self.seen.as_deref());
            let (outcome, jobs) = change(&mut entries);
            let value = (!entries.is_empty()).then(|| encode(&entries).into());
            if value == self.seen && jobs.is_empty() {
                return Ok((outcome, Vec::new()));
            }
            let swap = Swap { key: self.key.clone(), expect: self.seen.clone(), value: value.clone() };
            let adds_no_job = jobs.is_empty();
            let arrivals = jobs.into_iter().map(Arrival::Job).collect();
            match drover.push_guarded(&self.scope, arrivals, swap, adds_no_job).await? {
                Guarded::Refused(current) => self.seen = current,
                Guarded::Passed(pushed) => {
                    self.seen = value;
                    return Ok((outcome, pushed));
                }
            }
        }
    }
}

/// A damaged record counts as empty, so its schedules start again as new ones.
pub(super) fn decode<V: DeserializeOwned>(record: Option<&[u8]>) -> Entries<V> {
    record.and_then(|bytes| postcard::from_bytes(bytes).ok()).unwrap_or_default()
}

pub(super) fn encode<V: Serialize>(entries: &Entries<V>) -> Vec<u8> {
    postcard::to_stdvec(entries).expect("entries have only numbers and strings")
}
