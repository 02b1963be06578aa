//! A running child, which stands for everything that it starts.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::str::FromStr;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::guard::Ward;
use crate::os;

const FOLLOWER_POLL: Duration = Duration::from_millis(50);

const SIGNALS: [(&str, Signal); 15] = [
    ("TERM", Signal::TERM),
    ("INT", Signal::INT),
    ("QUIT", Signal::QUIT),
    ("HUP", Signal::HUP),
    ("USR1", Signal::USR1),
    ("USR2", Signal::USR2),
    ("WINCH", Signal::WINCH),
    ("KILL", Signal::KILL),
    ("ABRT", Signal::ABORT),
    ("ALRM", Signal::ALARM),
    ("BUS", Signal::BUS),
    ("FPE", Signal::FPE),
    ("ILL", Signal::ILL),
    ("PIPE", Signal::PIPE),
    ("SEGV", Signal::SEGV),
];

/// The leader of a session and process group of its own. Dropping it kills them all.
pub struct Child {
    process: tokio::process::Child,
    pid: Pid,
    ward: Ward,
}

impl Child {
    pub(crate) fn new(process: tokio::process::Child, pid: Pid, ward: Ward) -> Self {
        Self { process, pid, ward }
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    /// The memory of the leader alone, which is cheap enough to read between jobs.
    pub fn own_memory(&self) -> Option<u64> {
        os::reading(self.pid).map(|reading| reading.resident_bytes)
    }

    /// Signals the whole group.
    pub fn signal(&self, signal: StopSignal) {
        // The one likely failure is that the group has already gone.
        let _ = kill_process_group(self.pid, signal.0);
    }

    pub fn kill(&self) {
        self.signal(StopSignal(Signal::KILL));
    }

    /// Waits for the leader to end. Safe to cancel and to repeat.
    pub async fn wait(&mut self) -> Exit {
        Exit(self.process.wait().await.ok())
    }

    /// Waits for the leader and all that it started: a shell wrapper dies of a signal at once, while the program
    /// under it is still tidying up.
    pub async fn wait_for_all(&mut self) -> Exit {
        let exit = self.wait().await;
        while self.has_followers() {
            tokio::time::sleep(FOLLOWER_POLL).await;
        }
        exit
    }

    /// Whether anything in its group is still running. While something is, this reads the whole process table.
    pub fn has_followers(&self) -> bool {
        rustix::process::test_kill_process_group(self.pid).is_ok() && os::has_followers(self.pid)
    }

    /// Lets whatever has left its group live on, until the node ends.
    pub fn release(mut self) {
        self.ward.spare();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// How a child ended. Displays as the rest of a sentence: "exited with code 1".
#[derive(Clone, Copy, Debug)]
pub struct Exit(Option<ExitStatus>);

impl Exit {
    pub fn success(self) -> bool {
        self.0.is_some_and(|status| status.success())
    }

    /// Whether it was ended from outside, as by `kill` or the kernel's out-of-memory killer.
    pub fn was_killed(self) -> bool {
        matches!(self.0.and_then(|status| status.signal()), Some(libc::SIGKILL | libc::SIGTERM))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.map(|status| (status.code(), status.signal())) {
            Some((Some(code), _)) => write!(f, "exited with code {code}"),
            Some((_, Some(number))) => match SIGNALS.iter().find(|(_, signal)| signal.as_raw() == number) {
                Some((name, _)) => write!(f, "was killed by signal {number} (SIG{name})"),
                None => write!(f, "was killed by signal {number}"),
            },
            _ => f.write_str("ended"),
        }
    }
}

/// A signal that asks a child to stop, parsed from a name such as `TERM` or `SIGINT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StopSignal(Signal);

impl StopSignal {
    pub const TERM: Self = Self(Signal::TERM);
}

impl FromStr for StopSignal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let upper = text.trim().to_ascii_uppercase();
        let wanted = upper.strip_prefix("SIG").unwrap_or(&upper);
        SIGNALS.iter().find(|(name, _)| *name == wanted).map(|(_, signal)| Self(*signal)).ok_or_else(|| {
            format!("`{text}` is not a signal's name; use one of {}", SIGNALS.map(|(name, _)| name).join(", "))
        })
    }
}
