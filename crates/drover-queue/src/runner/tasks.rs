//! The runner whose jobs are async tasks: Rust handlers, commands and HTTP calls.

use std::any::Any;
use std::sync::Arc;

use drover_core::{Interruption, JobId, Json, QueueName};
use foldhash::HashMap;
use tokio::task::{AbortHandle, JoinError, JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::{Capacity, Note, Order, Outcome, Report, Reporter, Seat, Ticket};
use crate::pool::Event;
use crate::{Pool, Record};

/// A running job, as its handler sees it.
#[derive(Clone)]
pub struct JobContext {
    job: Arc<Record>,
    ticket: Ticket,
    reporter: Reporter,
    cancel: CancellationToken,
}

impl JobContext {
    pub fn id(&self) -> &JobId {
        &self.job.id
    }

    /// The job's `type`.
    pub fn kind(&self) -> &str {
        self.job.kind()
    }

    pub fn queue(&self) -> &QueueName {
        &self.job.queue
    }

    /// From 1.
    pub fn attempt(&self) -> u32 {
        self.job.attempt()
    }

    /// The payload as it was sent.
    pub fn payload(&self) -> &Json {
        self.job.payload()
    }

    /// The result of the step before in a chain, or the tally of the batch that this job is a callback of.
    pub fn previous(&self) -> Option<&Json> {
        self.job.body.previous()
    }

    pub fn progress(&self, percent: f64, message: Option<&str>) {
        self.note(Note::Progress { percent, message: message.map(String::from) });
    }

    /// Adds a line to the job's log.
    pub fn log(&self, message: impl Into<String>) {
        self.note(Note::Log(message.into()));
    }

    /// Whether an operator has cancelled the job. It then has 5 s to return before its future is dropped.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Waits until an operator cancels the job.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    fn note(&self, note: Note) {
        self.reporter.send(Event::Report(Report::Note(self.ticket, note)));
    }
}

/// A seat whose jobs run as tasks. Dropping the handle leaves it running until its pool stops.
pub struct TaskRunner {
    reporter: Reporter,
    task: JoinHandle<()>,
}

impl TaskRunner {
    /// Runs up to `slots` jobs at once. To abort a job is to drop its future; a panic fails only that job.
    pub fn start<F>(pool: &Pool, slots: usize, run: impl Fn(JobContext) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let seat = pool.seat(Capacity { slots, ahead: false });
        Self { reporter: seat.reporter.clone(), task: tokio::spawn(serve(seat, run)) }
    }

    /// Takes no more jobs.
    pub fn retire(&self) {
        self.reporter.send(Event::Retire(self.reporter.seat));
    }

    /// Retires the seat, and aborts its jobs as interrupted.
    pub fn interrupt(&self) {
        self.reporter.send(Event::Interrupt(Some(self.reporter.seat)));
    }

    /// Waits until it has been retired or its pool has stopped, and its last job has ended. It is safe to cancel.
    pub async fn finished(&mut self) {
        if !self.task.is_finished() {
            let _ = (&mut self.task).await;
        }
    }
}

async fn serve<F>(mut seat: Seat, run: impl Fn(JobContext) -> F)
where
    F: Future<Output = Outcome> + Send + 'static,
{
    let mut tasks = JoinSet::new();
    let mut running = HashMap::<Ticket, (AbortHandle, CancellationToken)>::default();
    let mut orders = Vec::new();
    loop {
        tokio::select! {
            open = seat.orders(&mut orders) => if !open {
                return;
            },
            Some(first) = tasks.join_next() => {
                for ended in std::iter::once(first).chain(std::iter::from_fn(|| tasks.try_join_next())) {
                    if let Some((ticket, outcome)) = ended.map_or_else(|error| blame(&running, error), Some) {
                        running.remove(&ticket);
                        seat.report(Report::Finished(ticket, outcome));
                    }
                }
            }
        }
        for order in orders.drain(..) {
            match order {
                Order::Start { ticket, job, .. } => {
                    seat.report(Report::Started(ticket));
                    let cancel = CancellationToken::new();
                    let future =
                        run(JobContext { job, ticket, reporter: seat.reporter.clone(), cancel: cancel.clone() });
                    running.insert(ticket, (tasks.spawn(async move { (ticket, future.await) }), cancel));
                }
                Order::Cancel(ticket) => running.get(&ticket).into_iter().for_each(|(_, cancel)| cancel.cancel()),
                Order::Abort(ticket) => running.get(&ticket).into_iter().for_each(|(task, _)| task.abort()),
            }
        }
    }
}

/// The job whose task panicked or was aborted, and its outcome.
fn blame(running: &HashMap<Ticket, (AbortHandle, CancellationToken)>, error: JoinError) -> Option<(Ticket, Outcome)> {
    let (ticket, _) = running.iter().find(|(_, (task, _))| task.id() == error.id())?;
    let outcome = match error.try_into_panic() {
        Ok(panic) => Outcome::failed(format!("the handler panicked: {}", panic_text(&*panic))),
        Err(_) => Outcome::Interrupted(Interruption::Stop),
    };
    Some((*ticket, outcome))
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<&str>().copied();
    text.or_else(|| panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("with no message")
}
