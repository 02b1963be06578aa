//! Without /proc, a child is known by its process group alone, and its memory and CPU are not read.

use std::io;
use std::path::PathBuf;

use rustix::process::{self, Pid};

use super::Reading;

pub(crate) fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(crate) fn die_with_parent(_parent: Pid) -> io::Result<()> {
    Ok(())
}

pub(crate) fn processes() -> impl Iterator<Item = (Pid, Pid)> {
    std::iter::empty()
}

pub(crate) fn reading(_pid: Pid) -> Option<Reading> {
    None
}

pub(crate) fn variable_of(_pid: Pid, _name: &str) -> Option<String> {
    None
}

pub(crate) fn has_followers(leader: Pid) -> bool {
    process::test_kill_process_group(leader).is_ok()
}
