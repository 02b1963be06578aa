use drover_core::{Invalid, JobId, QueueName};

use crate::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Nothing was stored.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("{0}")]
    NotFound(String),
    #[error("the id {id:?} is in more than one queue ({}); name the queue", names(queues))]
    Ambiguous { id: JobId, queues: Vec<QueueName> },
    /// The job's state does not allow what was asked.
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Error {
    pub(crate) fn no_job(id: &JobId) -> Self {
        Self::NotFound(format!("there is no job {id:?}; finished jobs are kept only as long as their queue's `keep`"))
    }
}

fn names(queues: &[QueueName]) -> String {
    queues.iter().map(QueueName::as_str).collect::<Vec<_>>().join(", ")
}
