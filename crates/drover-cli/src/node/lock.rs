//! One node for each data folder.
//!
//! A record lock decides. The kernel drops it with its process and says who holds it, so a stale pid file misleads
//! nobody, and asking never gets in the way of a node that is starting.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::{fmt, mem, process};

use anyhow::{Context, Result, bail};
use drover_node::config::DataDir;
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, Pid, fcntl_getlk};

/// The node that holds a data folder. One in another container has no pid here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Holder(pub Option<Pid>);

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(pid) => write!(f, "the node with pid {pid}"),
            None => f.write_str("a node in another container"),
        }
    }
}

/// Not for the node itself: closing any descriptor of the file would drop its lock.
pub fn holder(data_dir: &DataDir) -> Result<Option<Holder>> {
    let path = data_dir.lock_file();
    match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => holder_of(&file.with_context(|| format!("cannot read {}", path.display()))?),
    }
}

fn holder_of(file: &File) -> Result<Option<Holder>> {
    Ok(fcntl_getlk(file, &Flock::from(FlockType::WriteLock))?.map(|lock| Holder(lock.pid)))
}

/// The pid file, which is for other tools to read. It goes when this is dropped.
pub struct PidFile(PathBuf);

/// Takes the data folder until this process has exited.
pub fn acquire(data_dir: &DataDir) -> Result<PidFile> {
    let unusable = || format!("cannot use the data folder {}; set another `data_dir`", data_dir.display());
    data_dir.create().with_context(unusable)?;
    let file =
        File::options().create(true).append(true).mode(0o600).open(data_dir.lock_file()).with_context(unusable)?;
    while let Err(error) = fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
        if ![Errno::AGAIN, Errno::ACCESS].contains(&error) {
            return Err(error).with_context(unusable);
        }
        if let Some(holder) = holder_of(&file)? {
            bail!("already running: {holder} has the data folder {}", data_dir.display());
        }
    }
    mem::forget(file);
    fs::write(data_dir.pid_file(), format!("{}\n", process::id())).with_context(unusable)?;
    Ok(PidFile(data_dir.pid_file()))
}

impl Drop for PidFile {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}
