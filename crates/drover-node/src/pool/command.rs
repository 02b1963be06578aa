//! The `command` runner: each place in the pool starts one process for each job.

use drover::Record;
use drover::runner::{Order, Report, Ticket};
use drover_core::{Interruption, Note, Outcome};
use drover_supervisor::{Child, Departure, Exit, Launch, Piped, Request, StopSignal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Gate;
use super::job_log::JobLog;
use super::place::Place;
use super::printed::Printed;
use crate::crew::Post;
use crate::pipes::{LARGE_READ, read_waiting};
use crate::recipe::Recipe;

/// Half of what the kernel allows one variable.
const LARGEST_PREVIOUS: usize = 64 << 10;

pub(crate) async fn keep(recipe: &Recipe, gate: &Gate, post: &mut Post) -> Departure {
    let Some(mut place) = Place::take(recipe, gate, post).await else { return Departure::planned() };
    while let Some((ticket, job)) = place.start().await {
        let outcome = place.run(ticket, &job).await;
        place.post.fill_with(None);
        place.finish(ticket, outcome);
    }
    Departure::planned()
}

impl Place<'_> {
    async fn run(&mut self, ticket: Ticket, job: &Record) -> Outcome {
        let Piped { mut child, stdin, mut stdout, mut stderr } =
            match self.recipe.supervisor.spawn_piped(&self.launch(job)).await {
                Ok(piped) => piped,
                Err(error) => return Outcome::failed(format!("the command {}", self.recipe.explain(&error))),
            };
        self.post.fill_with(Some(child.pid()));
        let mut feed = std::pin::pin!(async move {
            // A command is free not to read its payload.
            let _ = { stdin }.write_all(job.payload().as_bytes()).await;
        });
        let (mut result, mut log) = (Printed::new(self.recipe.max_payload), JobLog::new());
        let (mut feeding, mut printing, mut logging, mut killed) = (true, true, true, None);
        let exit = loop {
            killed = killed.or(self.obey(ticket, &child));
            let mut read = 0;
            tokio::select! {
                exit = child.wait() => break exit,
                () = &mut feed, if feeding => feeding = false,
                length = stdout.read_buf(&mut result.bytes), if printing => {
                    read = length.unwrap_or(0);
                    printing = read > 0;
                    result.trim();
                }
                () = log.due() => log.pass_on(false, |line| self.note(ticket, line)),
                length = stderr.read_buf(&mut log.bytes), if logging => {
                    read = length.unwrap_or(0);
                    logging = read > 0;
                    log.trim();
                }
                true = self.seat.orders(&mut self.orders) => {}
                request = self.post.request() => killed = killed.or(self.grant(request, &child)),
            }
            if read >= LARGE_READ {
                tokio::task::yield_now().await;
            }
        };
        drop(child);
        read_waiting(&stdout, &mut result.bytes);
        read_waiting(&stderr, &mut log.bytes);
        log.pass_on(true, |line| self.note(ticket, line));
        if exit.success() { result.into_outcome() } else { killed.unwrap_or_else(|| failure(exit, &log.last_line)) }
    }

    fn launch(&self, job: &Record) -> Launch {
        let mut launch = self.recipe.launch_for(self.post.index);
        launch.set("DROVER_JOB_ID", job.id.to_string());
        launch.set("DROVER_JOB_TYPE", job.kind());
        launch.set("DROVER_JOB_QUEUE", job.queue.as_str());
        launch.set("DROVER_JOB_ATTEMPT", job.attempt().to_string());
        let previous = job.body.previous().filter(|previous| previous.as_bytes().len() <= LARGEST_PREVIOUS);
        launch.environment.push(("DROVER_JOB_PREVIOUS".into(), previous.map(|previous| previous.to_string().into())));
        launch
    }

    /// Follows the pool's orders about the running job. Returns its outcome if it has been killed.
    fn obey(&mut self, ticket: Ticket, child: &Child) -> Option<Outcome> {
        let mut killed = None;
        for order in self.orders.drain(..) {
            match order {
                Order::Cancel(named) if named == ticket => child.signal(StopSignal::TERM),
                Order::Abort(named) if named == ticket => {
                    child.kill();
                    killed = Some(Outcome::Interrupted(Interruption::Stop));
                }
                _ => {}
            }
        }
        killed
    }

    /// Likewise for the herd's requests.
    fn grant<M>(&self, request: Request<M>, child: &Child) -> Option<Outcome> {
        match request {
            Request::Stop => self.seat.retire(),
            Request::Kill(reason) => {
                child.kill();
                return Some(Outcome::failed(format!("the command was killed: {reason}")));
            }
            Request::Message(_) => {}
        }
        None
    }

    fn note(&self, ticket: Ticket, line: String) {
        self.seat.report(Report::Note(ticket, Note::Log(line)));
    }
}

fn failure(exit: Exit, last_line: &str) -> Outcome {
    let colon = if last_line.is_empty() { "" } else { ": " };
    Outcome::failed(format!("the command {exit}{colon}{last_line}"))
}
