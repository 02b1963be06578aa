//! Drover's vocabulary: what a job is, when it is valid, how it is stored, and what each outcome leads to.
//!
//! Nothing here does I/O.

mod backoff;
mod body;
mod filter;
mod id;
mod invalid;
mod job;
mod json;
pub mod limits;
mod name;
mod outcome;
mod policy;
mod scalar;
#[cfg(feature = "schema")]
mod schema;
mod seal;
mod settings;
mod size;
mod state;
mod story;
mod time;
mod view;

pub use backoff::{Backoff, BackoffStep};
pub use body::{Body, Lineage};
pub use filter::{Filter, Moment};
pub use id::JobId;
pub use invalid::{Invalid, nearest, suggest_spelling};
pub use job::{Job, parse_json};
pub use json::Json;
pub use name::{QueueName, check_name};
pub use outcome::{Failure, Interruption, Outcome, Retry, Run, Verdict};
pub use policy::{Policy, Retries, Timeout};
pub use seal::Damaged;
pub use settings::{Breaker, Keep, QueueSettings, Rate};
pub use size::Size;
pub use state::{Counts, State};
pub use story::{Attempt, Ending, LogLine, Note, Progress, Story};
pub use time::{Span, Time};
pub use view::JobView;
