//! A node in the background: `start` runs `run --detached`, and listens to it until it has booted.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::RawFd;
use std::process::Stdio;

use anyhow::{Result, bail};
use drover_node::config::Config;
use rustix::stdio::{dup2_stderr, dup2_stdout};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use crate::exit::Exit;
use crate::terminal::note;

/// What a detached node tells `start`.
#[derive(Serialize, Deserialize)]
pub struct Booted {
    pub pid: u32,
    pub url: Option<String>,
    /// Why a worker or a process does not boot. The node goes on trying.
    pub error: Option<String>,
}

pub async fn launch(config: &Config, only: &[String]) -> Result<Booted> {
    let mut node = tokio::process::Command::new(std::env::current_exe()?)
        .args(["run", "--detached", "--config"])
        .arg(&config.path)
        .args(only.iter().map(|part| format!("--only={part}")))
        // A daemon must not keep a folder in use, least of all a release that is due to be deleted.
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (Some(mut stdout), Some(mut stderr)) = (node.stdout.take(), node.stderr.take()) else {
        unreachable!("both are piped")
    };
    let (mut report, mut complaint) = (Vec::new(), Vec::new());
    tokio::try_join!(stdout.read_to_end(&mut report), stderr.read_to_end(&mut complaint))?;
    if let Ok(booted) = serde_json::from_slice(&report) {
        return Ok(booted);
    }
    let status = node.wait().await?;
    match status.code().filter(|code| *code != 0 && !complaint.is_empty()) {
        Some(code) => {
            note(String::from_utf8_lossy(&complaint).trim_end());
            bail!(Exit(code as u8))
        }
        None => bail!("the node ended before it had booted ({status}); see `drover logs`"),
    }
}

/// Call it before this process has opened anything.
pub(super) fn leave_caller() -> io::Result<()> {
    rustix::process::setsid()?;
    // An inherited descriptor, such as that of a deploy script's `flock`, would be held for as long as the node runs.
    let open: Vec<_> = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    let inherited =
        open.iter().filter(|path| path.exists()).filter_map(|path| path.file_name()?.to_str()?.parse().ok());
    for descriptor in inherited.filter(|descriptor: &RawFd| *descriptor > 2) {
        // SAFETY: it is open, and nothing in this process owns it yet.
        unsafe { rustix::io::close(descriptor) };
    }
    Ok(())
}

/// Lets `start` return.
pub(super) fn report(booted: &Booted) -> io::Result<()> {
    // `start` may have been interrupted, which is no reason to stop.
    writeln!(io::stdout(), "{}", serde_json::to_string(booted)?).ok();
    let nowhere = File::options().write(true).open("/dev/null")?;
    dup2_stdout(&nowhere)?;
    Ok(dup2_stderr(&nowhere)?)
}
