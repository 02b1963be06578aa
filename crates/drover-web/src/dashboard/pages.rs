//! One module for each page.

pub(super) mod batches;
pub(super) mod failures;
pub(super) mod job;
pub(super) mod jobs;
pub(super) mod logs;
pub(super) mod nodes;
pub(super) mod overview;
pub(super) mod push;
pub(super) mod queue;
pub(super) mod schedules;
pub(super) mod sources;
mod timeline;
pub(super) mod types;
