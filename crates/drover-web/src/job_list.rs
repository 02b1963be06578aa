use std::fmt;

use drover_core::Job;
use drover_core::limits::BULK_JOBS;
use schemars::JsonSchema;
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};

/// For the chains of one request together.
const MOST_STEPS: usize = 10 * BULK_JOBS;

/// The jobs of one request. Parsing stops at the limit, since a parsed job takes a hundred times the room of `{}`.
#[derive(JsonSchema)]
pub(crate) struct JobList(pub Vec<Job>);

impl<'de> Deserialize<'de> for JobList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for JobList {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of jobs")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut jobs: A) -> Result<Self, A::Error> {
        let mut steps = 0;
        while let Some(job) = jobs.next_element::<Job>()? {
            steps += job.then.len();
            if self.0.len() == BULK_JOBS {
                return Err(de::Error::custom(format!("is over the limit of {BULK_JOBS} jobs; split the list")));
            }
            if steps > MOST_STEPS {
                return Err(de::Error::custom(format!(
                    "is over the limit of {MOST_STEPS} chain steps; split the list"
                )));
            }
            self.0.push(job);
        }
        Ok(self)
    }
}
