//! One running Drover: the pools and processes that its config describes, and the operator's view of them.

pub mod config;
pub mod logs;
mod pool;
mod process;
mod program;
mod view;

pub use drover_supervisor::{enter, reap_orphans_as_pid_1};
pub use pool::PoolSettings;
pub use process::ProcessSettings;
pub use view::{Kind, NodeView, PoolView, ProcessState, ProcessView};
