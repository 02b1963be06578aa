//! The node's side of `docs/worker-protocol.md`, which workers and processes share.

mod frame;
mod inbox;
mod link;
mod outbox;

pub(crate) use frame::{Frame, Op};
pub(crate) use link::{Link, Remains, Signal};
pub(crate) use outbox::Outbox;

pub(crate) const VERSION: u32 = 1;
