use std::fmt::Display;

use drover::{Error, StoreError};
use drover_core::Invalid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::NodeError;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Why a call was not carried out: a fixed code for programs, and a sentence for people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
pub struct Refusal {
    pub code: Code,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Invalid,
    /// A reload found the config broken.
    Config,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    /// The request was too slow in coming.
    Timeout,
    /// The id is in several queues.
    Ambiguous,
    Conflict,
    TooLarge,
    Failed,
    /// A push that gets this may have been stored.
    Unavailable,
    Full,
    NotRunning,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn not_running() -> Self {
        Self::new(Code::NotRunning, "the node is not running; start it with `drover start` or `drover run`")
    }

    /// Whether what was sent is at fault, so that sending it again cannot help.
    pub fn is_bad_input(&self) -> bool {
        matches!(self.code, Code::Invalid | Code::TooLarge | Code::Config)
    }

    pub(super) fn failed(what: &str, cause: impl Display) -> Self {
        Self::new(Code::Failed, format!("{what}: {cause}"))
    }
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        let has_size = invalid.field.ends_with("payload") || invalid.field == "jobs";
        let too_large = has_size && invalid.message.contains("over the limit");
        Self::new(if too_large { Code::TooLarge } else { Code::Invalid }, invalid.to_string())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Invalid(invalid) => return invalid.clone().into(),
            Error::Store(StoreError::TooManyQueues(_)) => Code::Invalid,
            Error::NotFound(_) => Code::NotFound,
            Error::Ambiguous { .. } => Code::Ambiguous,
            Error::Conflict(_) => Code::Conflict,
            Error::Store(StoreError::Full(_)) => Code::Full,
            Error::Store(StoreError::Absent(why)) => {
                return Self::new(Code::Conflict, format!("{why}; `drover run` or `drover start` makes it"));
            }
            Error::Store(_) => Code::Unavailable,
        };
        Self::new(code, error.to_string())
    }
}

impl From<NodeError> for Refusal {
    fn from(error: NodeError) -> Self {
        let code = match &error {
            NodeError::Config(_) => Code::Config,
            NodeError::NotFound(_) => Code::NotFound,
            NodeError::Boot(_) | NodeError::Refused(_) | NodeError::Stopping => Code::Conflict,
            NodeError::Io(_) => Code::Failed,
        };
        Self::new(code, error.to_string())
    }
}
