//! The guard: a second process that outlives the node just long enough to end what the node started.
//!
//! The node writes `+pid lineage` to the guard's standard input for each child, and `-pid lineage` once it is done
//! with it. The guard then kills whatever that child left behind. When the pipe ends, for whatever reason, it does
//! so for every child. A descendant is recognised by its group, by its session or, if it has left both, by the
//! lineage in its environment. After `-pid` with an empty lineage, what the child left lives until the pipe ends.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};

use crate::os;

pub(crate) const LINEAGE: &str = "DROVER_LINEAGE";

/// Set for the guard alone, to the start of its node's lineages.
const GUARDING: &str = "DROVER_GUARDING";

/// Children that end within this time share one pass over the machine's processes.
const SWEEP_PAUSE: Duration = Duration::from_millis(50);

/// On a crowded machine a pass is slow, and the pause is this many times as long, up to a limit.
const REST_RATIO: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A process may fork while it is being hunted, so passes repeat until one finds nothing.
const MOST_PASSES: usize = 50;
const PASS_PAUSE: Duration = Duration::from_millis(2);
const RESTART_PAUSE: Duration = Duration::from_millis(100);

static AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`. The guard is this same program run again, and in the guard the call never returns.
/// A program that does not call it gets no guard.
pub fn enter() {
    if let Ok(family) = std::env::var(GUARDING) {
        keep_watch(&family);
        std::process::exit(0);
    }
    AVAILABLE.store(true, Ordering::Relaxed);
}

fn keep_watch(family: &str) {
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    let mut input = BufReader::with_capacity(64 * 1024, io::stdin());
    let (mut living, mut ended) = (HashMap::new(), HashMap::new());
    let mut line = String::new();
    while input.read_line(&mut line).is_ok() && line.ends_with('\n') {
        match parse(&line) {
            Some(("+", pid, lineage)) => drop((ended.remove(&pid), living.insert(pid, lineage))),
            Some((_, pid, lineage)) if lineage.is_empty() => drop(living.remove(&pid)),
            Some((_, pid, lineage)) => drop((living.remove(&pid), ended.insert(pid, lineage))),
            None => {}
        }
        line.clear();
        if input.buffer().is_empty() && !ended.is_empty() {
            let began = Instant::now();
            sweep(&ended, |lineage| ended.values().any(|known| known == lineage));
            ended.clear();
            rest((began.elapsed() * REST_RATIO).clamp(SWEEP_PAUSE, LONGEST_PAUSE));
        }
    }
    for leader in living.keys() {
        let _ = kill_process_group(*leader, Signal::KILL);
    }
    living.extend(ended);
    sweep(&living, |lineage| lineage.starts_with(family));
}

/// Sleeps, but not past the node's end.
fn rest(pause: Duration) {
    let input = io::stdin();
    let _ = poll(&mut [PollFd::new(&input, PollFlags::HUP)], pause.try_into().ok().as_ref());
}

fn parse(line: &str) -> Option<(&str, Pid, String)> {
    let (sign, rest) = line.trim_end_matches('\n').split_at_checked(1)?;
    let (pid, lineage) = rest.split_once(' ')?;
    Some((sign, Pid::from_raw(pid.parse().ok()?)?, lineage.to_owned()))
}

fn sweep(leaders: &HashMap<Pid, String>, is_doomed: impl Fn(&str) -> bool) {
    for _ in 0..MOST_PASSES {
        let killed = os::processes()
            .filter(|(pid, session)| {
                leaders.contains_key(session) || os::variable_of(*pid, LINEAGE).is_some_and(|found| is_doomed(&found))
            })
            .filter(|(pid, _)| os::reading(*pid).is_some() && kill_process(*pid, Signal::KILL).is_ok())
            .count();
        if killed == 0 {
            return;
        }
        std::thread::sleep(PASS_PAUSE);
    }
}

enum Notice {
    Born(Pid, String),
    Ended(Pid, String),
    Close(oneshot::Sender<()>),
}

/// The node's end of the guard.
#[derive(Clone)]
pub(crate) struct Guard {
    family: String,
    notices: mpsc::UnboundedSender<Notice>,
}

/// Keeps a child on the guard's list until it is dropped.
pub(crate) struct Ward {
    pid: Pid,
    lineage: String,
    notices: mpsc::UnboundedSender<Notice>,
}

impl Guard {
    pub fn start() -> Self {
        let family = format!("{:016x}-", fastrand::u64(..));
        let (notices, inbox) = mpsc::unbounded_channel();
        if AVAILABLE.load(Ordering::Relaxed) {
            tokio::spawn(keep_posted(family.clone(), inbox));
        }
        Self { family, notices }
    }

    pub fn new_lineage(&self) -> String {
        format!("{}{:016x}", self.family, fastrand::u64(..))
    }

    pub fn watch(&self, pid: Pid, lineage: String) -> Ward {
        let _ = self.notices.send(Notice::Born(pid, lineage.clone()));
        Ward { pid, lineage, notices: self.notices.clone() }
    }

    /// Returns once the guard has ended all that was left, and gone.
    pub async fn close(&self) {
        let (done, closed) = oneshot::channel();
        let _ = self.notices.send(Notice::Close(done));
        let _ = closed.await;
    }
}

impl Ward {
    /// Its descendants are not to be killed when it is dropped.
    pub fn spare(&mut self) {
        self.lineage.clear();
    }
}

impl Drop for Ward {
    fn drop(&mut self) {
        let _ = self.notices.send(Notice::Ended(self.pid, std::mem::take(&mut self.lineage)));
    }
}

/// Starts the guard along with the first child, and again if it is killed.
async fn keep_posted(family: String, mut inbox: mpsc::UnboundedReceiver<Notice>) {
    let Some(Notice::Born(pid, lineage)) = inbox.recv().await else { return };
    let mut living = HashMap::from([(pid, lineage)]);
    loop {
        match spawn(&family) {
            Ok(guard) => match inform(guard, &mut living, &mut inbox).await {
                Ok(()) => return,
                Err(error) => tracing::warn!("the guard process is being replaced: {error}"),
            },
            Err(error) => {
                return tracing::error!("the guard cannot start, so a killed node may leave processes behind: {error}");
            }
        }
        tokio::time::sleep(RESTART_PAUSE).await;
    }
}

fn spawn(family: &str) -> io::Result<tokio::process::Child> {
    tokio::process::Command::new(os::own_program()?)
        .arg0("drover-guard")
        .env(GUARDING, family)
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

async fn inform(
    mut guard: tokio::process::Child,
    living: &mut HashMap<Pid, String>,
    inbox: &mut mpsc::UnboundedReceiver<Notice>,
) -> io::Result<()> {
    let line = |sign: char, pid: Pid, lineage: &str| format!("{sign}{} {lineage}\n", pid.as_raw_pid());
    let mut pipe = guard.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let mut news: String = living.iter().map(|(pid, lineage)| line('+', *pid, lineage)).collect();
    let _closing = loop {
        pipe.write_all(news.as_bytes()).await?;
        let notice = tokio::select! {
            notice = inbox.recv() => notice,
            status = guard.wait() => return Err(io::Error::other(status?.to_string())),
        };
        match notice {
            Some(Notice::Born(pid, lineage)) => {
                news = line('+', pid, &lineage);
                living.insert(pid, lineage);
            }
            Some(Notice::Ended(pid, lineage)) => {
                news = line('-', pid, &lineage);
                living.remove(&pid);
            }
            Some(Notice::Close(done)) => break Some(done),
            None => break None,
        }
    };
    drop(pipe);
    let _ = guard.wait().await;
    Ok(())
}
