use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{self, Pid, Signal};

use super::Reading;

/// This program, even after an upgrade has replaced its file.
pub(crate) fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Runs between fork and exec. The signal is tied to the thread that forked, not to its process.
pub(crate) fn die_with_parent(parent: Pid) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if process::getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// Every process on the machine, with the leader of its session.
pub(crate) fn processes() -> impl Iterator<Item = (Pid, Pid)> {
    // A /proc mounted for another pid namespace numbers strangers with what look like our pids.
    let is_ours = fs::read_link("/proc/self").is_ok_and(|own| own.as_os_str() == &*std::process::id().to_string());
    let entries = is_ours.then(|| fs::read_dir("/proc").ok()).flatten().into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        // SAFETY: a plain system call. Kernel threads answer 0, which rustix's wrapper does not expect.
        let session = unsafe { libc::getsid(pid.as_raw_pid()) };
        Some((pid, Pid::from_raw(session.max(0))?))
    })
}

/// Nothing for a process that has ended, reaped or not.
pub(crate) fn reading(pid: Pid) -> Option<Reading> {
    const USER_TIME: usize = 10;
    const RESIDENT_PAGES: usize = 6;

    let mut buffer = [0; 1024];
    let length = File::open(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?.read(&mut buffer).ok()?;
    // The name comes first, in brackets, and may itself hold any byte.
    let after_name = buffer[..length].rsplit(|byte| *byte == b')').next()?;
    let mut fields = str::from_utf8(after_name).ok()?.split_ascii_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    let mut numbers = fields.map(|field| field.parse::<u64>().unwrap_or(0)).skip(USER_TIME);
    // User and system time, its own and that of the children it has waited for.
    let ticks: u64 = numbers.by_ref().take(4).sum();
    Some(Reading {
        resident_bytes: numbers.nth(RESIDENT_PAGES)? * page_size() as u64,
        cpu_time: Duration::from_millis(ticks * 1000 / clock_ticks_per_second()),
    })
}

/// A variable of the environment that the process was started with.
pub(crate) fn variable_of(pid: Pid, name: &str) -> Option<String> {
    let environment = fs::read(format!("/proc/{}/environ", pid.as_raw_pid())).ok()?;
    let mut entries = environment.split(|byte| *byte == 0);
    let value = entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    String::from_utf8(value.to_vec()).ok()
}

/// Whether anything that `leader` started still runs. Zombies do not count: in a container nobody may ever reap them.
pub(crate) fn has_followers(leader: Pid) -> bool {
    processes().any(|(pid, session)| session == leader && reading(pid).is_some())
}
