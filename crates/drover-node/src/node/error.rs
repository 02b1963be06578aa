use std::io;

use drover_core::Invalid;

use crate::config::ConfigError;

#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A child failed to boot. The text has its last lines of output.
    #[error("{0}")]
    Boot(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Refused(String),
    #[error("the node is stopping")]
    Stopping,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<Invalid> for NodeError {
    fn from(invalid: Invalid) -> Self {
        Self::Refused(invalid.to_string())
    }
}
