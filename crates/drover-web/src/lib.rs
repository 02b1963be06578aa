//! Drover's HTTP API, metrics and dashboard: thin layers on the [`Operator`], and the sockets that they are served on.

mod access;
mod body;
mod dashboard;
mod job_list;
mod metrics;
mod openapi;
mod params;
mod reply;
mod routes;
mod server;
pub mod socket;
mod table;

use std::time::Duration;

use drover_node::operator::Operator;

pub use reply::ApiError;
pub use server::{BindError, Listeners};

/// How long a client may take to send its headers, to send its body or to read on, and how long it may stay idle.
const PATIENCE: Duration = Duration::from_secs(30);

/// The way by which requests come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entrance {
    /// Anybody may knock, so a token is needed.
    Public,
    /// Only the node's own user can get here, and is an admin without a token.
    Control,
}

#[derive(Clone)]
struct Api {
    operator: Operator,
    entrance: Entrance,
}

pub fn router(operator: Operator, entrance: Entrance) -> axum::Router {
    routes::all().with_state(Api { operator, entrance })
}
