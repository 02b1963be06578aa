//! Starting children.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, mpsc};

use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{self, Pid, Resource, Rlimit};
use tokio::net::unix::pipe;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::guard::{Guard, LINEAGE};
use crate::output::Drain;
use crate::{Child, Launch, Output, os};

/// The limit on open files that this process was given, and which its children get in turn.
static GIVEN_FILE_LIMIT: LazyLock<Rlimit> = LazyLock::new(|| process::getrlimit(Resource::Nofile));

type Order = (Command, oneshot::Sender<io::Result<Child>>);

/// Starts children that cannot outlive it.
#[derive(Clone)]
pub struct Supervisor {
    orders: mpsc::Sender<Order>,
    guard: Guard,
    drain: Arc<Drain>,
}

/// A long-running child, with the pipes that it knows as descriptors 3 and 4.
pub struct Resident {
    pub child: Child,
    pub to_child: pipe::Sender,
    pub from_child: pipe::Receiver,
    pub output: Output,
}

/// A child whose three standard streams are the caller's.
pub struct Piped {
    pub child: Child,
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

impl Supervisor {
    /// Needs a Tokio runtime, which then waits for the children.
    pub fn start() -> io::Result<Self> {
        // Each child takes four descriptors, and the usual soft limit is 1,024.
        let _ = process::setrlimit(Resource::Nofile, Rlimit { current: GIVEN_FILE_LIMIT.maximum, ..*GIVEN_FILE_LIMIT });

        // A fork takes milliseconds, and the parent-death signal fires when the forking thread ends: so one thread
        // does all the forking, and lives as long as the supervisor.
        let (orders, inbox) = mpsc::channel::<Order>();
        let (guard, runtime) = (Guard::start(), Handle::current());
        let supervisor = Self { orders, guard: guard.clone(), drain: Arc::new(Drain::start()?) };
        std::thread::Builder::new().name("spawner".into()).spawn(move || {
            let _context = runtime.enter();
            for (command, answer) in inbox.iter().filter(|(_, answer)| !answer.is_closed()) {
                let _ = answer.send(fork(command, &guard));
            }
        })?;
        Ok(supervisor)
    }

    /// `on_lines` gets one or more whole lines at a time, on the output thread. While it blocks, the child waits.
    pub async fn spawn_resident(
        &self,
        launch: &Launch,
        on_lines: impl FnMut(&str) + Send + 'static,
    ) -> io::Result<Resident> {
        let (reads, to_child) = io::pipe()?;
        let (from_child, writes) = io::pipe()?;
        let (output, prints) = io::pipe()?;
        let mut command = launch.command();
        command.stdin(Stdio::null()).stdout(prints.try_clone()?).stderr(prints);
        let descriptors = [(reads.into(), 3), (writes.into(), 4)];
        command
            .fd_mappings(descriptors.map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd }).into())
            .map_err(io::Error::other)?;
        Ok(Resident {
            child: self.spawn(command).await?,
            to_child: pipe::Sender::from_owned_fd(to_child.into())?,
            from_child: pipe::Receiver::from_owned_fd(from_child.into())?,
            output: self.drain.follow(output, on_lines),
        })
    }

    pub async fn spawn_piped(&self, launch: &Launch) -> io::Result<Piped> {
        let (reads, stdin) = io::pipe()?;
        let (stdout, prints) = io::pipe()?;
        let (stderr, complains) = io::pipe()?;
        let mut command = launch.command();
        command.stdin(reads).stdout(prints).stderr(complains);
        Ok(Piped {
            child: self.spawn(command).await?,
            stdin: pipe::Sender::from_owned_fd(stdin.into())?,
            stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
            stderr: pipe::Receiver::from_owned_fd(stderr.into())?,
        })
    }

    /// Ends whatever any child has left running.
    pub async fn close(&self) {
        self.guard.close().await;
    }

    async fn spawn(&self, command: Command) -> io::Result<Child> {
        let (answer, spawned) = oneshot::channel();
        let _ = self.orders.send((command, answer));
        spawned.await.map_err(io::Error::other)?
    }
}

fn fork(mut command: Command, guard: &Guard) -> io::Result<Child> {
    let lineage = guard.new_lineage();
    let (parent, file_limit) = (process::getpid(), *GIVEN_FILE_LIMIT);
    command.env(LINEAGE, &lineage);
    // SAFETY: only system calls are made between fork and exec.
    unsafe {
        command.pre_exec(move || {
            process::setsid()?;
            process::setrlimit(Resource::Nofile, file_limit)?;
            // Last, because a change of user clears it.
            os::die_with_parent(parent)
        });
    }
    let process = tokio::process::Command::from(command).spawn()?;
    let pid = process.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
    Ok(Child::new(process, pid, guard.watch(pid, lineage)))
}
