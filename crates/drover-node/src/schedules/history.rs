//! Which job each schedule pushed last. The job itself tells how that went.

use std::collections::BTreeMap;

use drover::{Drover, Pushed, Result};
use drover_core::{JobId, QueueName, Time};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::ledger::{Entries, Ledger};

/// Spread over this many records, so that a schedule which ticks often does not rewrite the entries of all the others.
const RECORDS: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Fired {
    pub at: Time,
    pub queue: QueueName,
    pub id: JobId,
}

impl Fired {
    /// `None` if the push added nothing, because the last run is unfinished.
    pub fn new(at: Time, Pushed { id, queue, created }: Pushed) -> Option<Self> {
        created.then_some(Self { at, queue, id })
    }
}

pub(crate) struct History([Ledger<Fired>; RECORDS]);

impl History {
    pub fn new() -> Self {
        Self(std::array::from_fn(|index| Ledger::common(format!("last.{index}"))))
    }

    pub async fn read(&mut self, drover: &Drover) -> Result<Entries<Fired>> {
        let records = try_join_all(self.0.iter_mut().map(|ledger| ledger.read(drover))).await?;
        Ok(records.into_iter().flatten().collect())
    }

    /// Sets entries, or with `None` removes them. The jobs are safe by now, so a failure is only logged.
    pub async fn note(&mut self, drover: &Drover, runs: impl IntoIterator<Item = (String, Option<Fired>)>) {
        let mut changes = [const { BTreeMap::new() }; RECORDS];
        for (name, run) in runs {
            changes[crc32fast::hash(name.as_bytes()) as usize % RECORDS].insert(name, run);
        }
        let changed = self.0.iter_mut().zip(&changes).filter(|(_, changes)| !changes.is_empty());
        let writes: Vec<_> = changed.map(|(ledger, changes)| ledger.amend(drover, |all| apply(changes, all))).collect();
        if let Err(error) = try_join_all(writes).await {
            tracing::debug!("the last run of a schedule could not be noted: {error}");
        }
    }
}

fn apply(changes: &BTreeMap<String, Option<Fired>>, entries: &mut Entries<Fired>) {
    for (name, run) in changes {
        match run {
            Some(run) => entries.insert(name.clone(), run.clone()),
            None => entries.remove(name),
        };
    }
}
