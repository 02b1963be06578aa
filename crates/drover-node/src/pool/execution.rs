//! One run of a command as a job: its input fed, its output gathered, and its exit read as an outcome.

use drover_core::{JobId, Json, Outcome, QueueName};
use drover_supervisor::{Child, Exit, Launch, Piped};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use super::job_log::JobLog;
use super::printed::Printed;
use crate::pipes::{LARGE_READ, read_waiting};
use crate::recipe::Recipe;

/// Half of what the kernel allows one variable.
const LARGEST_PREVIOUS: usize = 64 << 10;

/// What a command is told of its job.
pub(crate) struct Facts<'a> {
    pub id: &'a JobId,
    pub kind: &'a str,
    pub queue: &'a QueueName,
    pub attempt: u32,
    pub previous: Option<&'a Json>,
    /// For its standard input.
    pub input: &'a [u8],
}

impl Facts<'_> {
    fn launch(&self, recipe: &Recipe, index: usize) -> Launch {
        let mut launch = recipe.launch_for(index);
        launch.set("DROVER_JOB_ID", self.id.to_string());
        launch.set("DROVER_JOB_TYPE", self.kind);
        launch.set("DROVER_JOB_QUEUE", self.queue.as_str());
        launch.set("DROVER_JOB_ATTEMPT", self.attempt.to_string());
        let previous = self.previous.filter(|previous| previous.as_bytes().len() <= LARGEST_PREVIOUS);
        launch.environment.push(("DROVER_JOB_PREVIOUS".into(), previous.map(|previous| previous.to_string().into())));
        launch
    }
}

/// Dropping it kills the command, and all that it has started.
pub(crate) struct Execution<'a> {
    pub child: Child,
    /// For the job's log. The caller takes them after each step.
    pub lines: Vec<String>,
    input: &'a [u8],
    stdin: Option<pipe::Sender>,
    stdout: pipe::Receiver,
    stderr: pipe::Receiver,
    printing: bool,
    logging: bool,
    result: Printed,
    log: JobLog,
}

impl<'a> Execution<'a> {
    pub async fn start(recipe: &Recipe, index: usize, job: &Facts<'a>) -> Result<Self, Outcome> {
        let spawned = recipe.supervisor.spawn_piped(&job.launch(recipe, index)).await;
        let Piped { child, stdin, stdout, stderr } =
            spawned.map_err(|error| Outcome::failed(format!("the command {}", recipe.explain(&error))))?;
        let (stdin, result) = ((!job.input.is_empty()).then_some(stdin), Printed::new(recipe.max_payload));
        let (lines, input, log) = (Vec::new(), job.input, JobLog::new());
        Ok(Self { child, lines, input, stdin, stdout, stderr, printing: true, logging: true, result, log })
    }

    /// Waits for the next thing that the command does, and returns its exit if that was it. It is safe to cancel.
    pub async fn step(&mut self) -> Option<Exit> {
        let mut read = 0;
        tokio::select! {
            exit = self.child.wait() => {
                read_waiting(&self.stdout, &mut self.result.bytes);
                read_waiting(&self.stderr, &mut self.log.bytes);
                self.log.pass_on(true, |line| self.lines.push(line));
                return Some(exit);
            }
            // A command is free not to read its input.
            Some(written) = async { Some(self.stdin.as_mut()?.write(self.input).await.unwrap_or(self.input.len())) } => {
                self.input = &self.input[written..];
                self.stdin.take_if(|_| self.input.is_empty());
            }
            length = self.stdout.read_buf(&mut self.result.bytes), if self.printing => {
                read = length.unwrap_or(0);
                self.printing = read > 0;
                self.result.trim();
            }
            () = self.log.due() => self.log.pass_on(false, |line| self.lines.push(line)),
            length = self.stderr.read_buf(&mut self.log.bytes), if self.logging => {
                read = length.unwrap_or(0);
                self.logging = read > 0;
                self.log.trim();
            }
        }
        if read >= LARGE_READ {
            tokio::task::yield_now().await;
        }
        None
    }

    pub fn outcome(&mut self, exit: Exit) -> Outcome {
        if exit.success() {
            return std::mem::take(&mut self.result).into_outcome();
        }
        let colon = if self.log.last_line.is_empty() { "" } else { ": " };
        Outcome::failed(format!("the command {exit}{colon}{}", self.log.last_line))
    }

    /// Adds standard output to the log, for a run that has no result to show it.
    pub fn log_output(&mut self) {
        let mut output = JobLog::new();
        output.bytes = std::mem::take(&mut self.result.bytes);
        output.trim();
        output.pass_on(true, |line| self.lines.push(line));
    }

    /// For a command that has exited, and whose children may go on: its process group, and the pipes that they hold.
    pub fn into_remains(self) -> (Child, [pipe::Receiver; 2]) {
        (self.child, [self.stdout, self.stderr])
    }
}
