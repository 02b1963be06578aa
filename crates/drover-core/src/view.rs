use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{
    Attempt, Backoff, Failure, Job, JobId, Json, LogLine, Progress, QueueName, Retries, Span, State, Time, Timeout,
};

/// A job as it is read back. Every field is present in its JSON, `null` when unset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct JobView {
    pub id: JobId,
    pub queue: QueueName,
    #[serde(rename = "type")]
    pub kind: CompactString,
    pub state: State,
    pub payload: Json,
    pub priority: i32,
    pub front: bool,
    pub delay: Option<Span>,
    /// When a waiting job is next due; otherwise the time that its push asked for.
    pub run_at: Option<Time>,
    /// This and the next two are the values in force: the job's own, its queue's or the defaults.
    pub max_retries: Retries,
    pub backoff: Backoff,
    pub timeout: Timeout,
    pub unique: Option<Box<str>>,
    pub lane: Option<Box<str>>,
    /// The steps still to come in its chain, with the ids that they will have.
    pub then: Option<Vec<Job>>,
    /// The id of the step before it in its chain.
    pub after: Option<JobId>,
    pub batch: Option<JobId>,
    /// Runs that have counted against `max_retries` so far.
    pub attempts: u32,
    pub created_at: Time,
    /// When its latest run began.
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub progress: Option<Progress>,
    pub result: Json,
    /// Why a done job has no result.
    pub note: Option<String>,
    pub error: Option<Failure>,
    pub history: Vec<Attempt>,
    pub log: Vec<LogLine>,
}
