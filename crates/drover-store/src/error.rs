use drover_core::QueueName;
use drover_core::limits::QUEUES;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The call may or may not have taken effect.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    #[error("the store is full: {0}")]
    Full(String),
    #[error("cannot add the queue `{0}`: the limit is {QUEUES} queues; use lanes to keep customers or orders apart")]
    TooManyQueues(QueueName),
    /// Waiting will not help: somebody has to change something.
    #[error("{0}")]
    Unusable(String),
    /// There is no store, and the caller asked for none to be made.
    #[error("{0}")]
    Absent(String),
    #[error("{0}")]
    Locked(String),
}

impl Error {
    pub(crate) fn newer_format(store: impl std::fmt::Display, found: u32) -> Self {
        let known = crate::FORMAT;
        Self::Unusable(format!("{store} has format {found}, and this Drover reads up to {known}; upgrade Drover"))
    }
}
