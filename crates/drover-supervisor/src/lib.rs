//! Child processes: starting them, keeping them alive, reading their output and making sure that they end.
//!
//! A [`Supervisor`] turns a [`Launch`] into a [`Child`]. A [`Herd`] keeps a number of children going, by the
//! decisions of one synchronous state machine. Nothing here knows what the children are for.

mod child;
mod guard;
mod herd;
mod init;
mod launch;
mod meter;
mod os;
mod output;
mod supervisor;

pub use child::{Child, Exit, StopSignal};
pub use guard::enter;
pub use herd::{Departure, Ending, Herd, Keeper, Member, Phase, Post, Request};
pub use init::reap_orphans_as_pid_1;
pub use launch::{Account, Launch, Unlaunchable};
pub use meter::{Meter, Usage, own_memory};
pub use output::Output;
pub use supervisor::{Piped, Resident, Supervisor};
