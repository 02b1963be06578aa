//! Being a container's first process.

use std::io;
use std::mem::MaybeUninit;

use rustix::process::{self, Pid, WaitOptions};

const HANDLED: [libc::c_int; 5] = [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGQUIT, libc::SIGHUP];

/// As PID 1, forks: the call returns in the child, while the parent reaps orphans and passes signals on until the
/// child exits. Reaping in the node itself would steal the exit statuses that it is waiting for.
///
/// Call it before any thread has been started. It does nothing in any other process.
pub fn reap_orphans_as_pid_1() -> io::Result<()> {
    if !process::getpid().is_init() {
        return Ok(());
    }
    // SAFETY: the set is initialised before it is read, and a process with one thread may do anything after a fork.
    unsafe {
        let mut signals = MaybeUninit::uninit();
        libc::sigemptyset(signals.as_mut_ptr());
        for signal in HANDLED {
            libc::sigaddset(signals.as_mut_ptr(), signal);
        }
        let signals = signals.assume_init();
        libc::sigprocmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => libc::sigprocmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut()),
            node => std::process::exit(serve_as_init(node, &signals)),
        };
    }
    // In the terminal's own group, one Ctrl-C would arrive twice and interrupt running jobs.
    process::setsid()?;
    Ok(())
}

fn serve_as_init(node: libc::pid_t, signals: &libc::sigset_t) -> i32 {
    loop {
        let mut signal = 0;
        // SAFETY: plain system calls on valid references.
        unsafe {
            if libc::sigwait(signals, &mut signal) == 0 && signal != libc::SIGCHLD {
                libc::kill(node, signal);
            }
        }
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if Some(pid) == Pid::from_raw(node) {
                return status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0));
            }
        }
    }
}
