//! The calls that only Linux has, and what stands in for them elsewhere.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;

use std::time::Duration;

#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::*;

/// What one process has used.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub resident_bytes: u64,
    pub cpu_time: Duration,
}
