//! What each kind of failure prints, and the exit code that it gives.

use std::process::ExitCode;

use drover_core::Invalid;
use drover_node::config::ConfigError;
use drover_node::operator::Refusal;

use crate::terminal::{note, plain_lines};

const BAD_USAGE: u8 = 2;
pub const NOT_RUNNING: u8 = 3;

/// A command line that cannot be carried out as it is.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// Ends the program with this code. All that there is to say has been said.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
pub struct Exit(pub u8);

pub fn code_for(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if let Some(Exit(code)) = error.downcast_ref() {
        return ExitCode::from(*code);
    }
    note(format_args!("error: {}", plain_lines(&format!("{error:#}"))));
    let refused = error.downcast_ref().is_some_and(Refusal::is_bad_input);
    if refused || error.is::<Usage>() || error.is::<Invalid>() || error.is::<ConfigError>() {
        ExitCode::from(BAD_USAGE)
    } else {
        ExitCode::FAILURE
    }
}
