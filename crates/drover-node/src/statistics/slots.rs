//! Time cut into slots, each a record in the store. A range's keys form a ring, so nothing has to be trimmed.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use drover::{Drover, Guarded, Result, Swap};
use drover_core::{QueueName, Time};
use futures_util::future::try_join_all;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// How often to try a slot that other nodes are writing too.
const TRIES: usize = 32;

/// How far back to look.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Range {
    #[default]
    #[serde(rename = "5m")]
    Minutes,
    #[serde(rename = "1h")]
    Hour,
    #[serde(rename = "1d")]
    Day,
}

impl Range {
    pub const ALL: [Self; 3] = [Self::Minutes, Self::Hour, Self::Day];
    pub(crate) const FINEST: Self = Self::Minutes;

    pub fn as_str(self) -> &'static str {
        ["5m", "1h", "1d"][self as usize]
    }

    pub fn length(self) -> Duration {
        [Duration::from_mins(5), Duration::from_hours(1), Duration::from_hours(24)][self as usize]
    }

    pub(crate) fn step(self) -> Duration {
        [Duration::from_secs(5), Duration::from_mins(1), Duration::from_mins(15)][self as usize]
    }

    /// When the slot that holds `time` starts.
    pub(crate) fn slot_of(self, time: Time) -> Time {
        Time(time.0 - time.0 % self.step().as_millis() as u64)
    }

    /// The starts of the slots that cover `length` and end with the one that holds `last`, newest first.
    pub(crate) fn slots(self, last: Time, length: Duration) -> impl Iterator<Item = Time> {
        let count = length.div_duration_f64(self.step()) as u32;
        (0..count).map(move |back| self.slot_of(last) - self.step() * back)
    }

    /// The ring has a spare place for the slot that is being filled.
    fn key(self, slot: Time) -> String {
        let places = self.length().as_secs() / self.step().as_secs() + 1;
        (slot.0 / self.step().as_millis() as u64 % places).to_string()
    }
}

/// What a slot holds.
pub(crate) trait Slot: Default + Serialize + DeserializeOwned {
    /// One for each range.
    const SCOPES: [&'static str; 3];

    fn absorb(&mut self, later: &Self);
}

fn scope<S: Slot>(range: Range) -> QueueName {
    QueueName::internal(S::SCOPES[range as usize])
}

pub(super) fn encode(value: &impl Serialize) -> Option<Bytes> {
    postcard::to_stdvec(value).ok().map(Bytes::from)
}

/// A damaged record is a gap in a chart, and is soon written over.
pub(super) fn decode<T: DeserializeOwned>(record: Option<&Bytes>) -> Option<T> {
    postcard::from_bytes(record?).ok()
}

/// Adds to the slot that holds `moment`, in every range.
pub(super) async fn add<S: Slot>(drover: &Drover, moment: Time, more: &S) -> Result<()> {
    try_join_all(Range::ALL.map(|range| add_to(drover, range, range.slot_of(moment), more))).await.map(drop)
}

async fn add_to<S: Slot>(drover: &Drover, range: Range, start: Time, more: &S) -> Result<()> {
    let (scope, key) = (scope::<S>(range), range.key(start));
    let mut expect = drover.record(&scope, &key).await?;
    for _ in 0..TRIES {
        let kept = decode::<(Time, S)>(expect.as_ref()).filter(|(kept, _)| *kept == start);
        let mut slot = kept.map(|(_, slot)| slot).unwrap_or_default();
        slot.absorb(more);
        match drover.swap(&scope, Swap { key: key.clone(), expect, value: encode(&(start, slot)) }).await? {
            Guarded::Passed(()) => break,
            Guarded::Refused(current) => expect = current,
        }
    }
    Ok(())
}

/// Those of the `wanted` slots that have anything, by their start.
pub(super) async fn read<S: Slot>(drover: &Drover, range: Range, wanted: &[Time]) -> Result<BTreeMap<Time, S>> {
    let records = drover.records(&scope::<S>(range)).await?;
    let is_wanted = |record: &&Bytes| decode(Some(record)).is_some_and(|start: Time| wanted.contains(&start));
    Ok(records.iter().map(|(_, record)| record).filter(is_wanted).filter_map(|record| decode(Some(record))).collect())
}
