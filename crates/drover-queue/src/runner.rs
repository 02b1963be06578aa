//! The seam between a [`Pool`](crate::Pool), which decides what runs when, and a runner, which runs it.
//!
//! A runner takes a [`Seat`] for each booted worker, follows the [`Order`]s that come to it, and answers each
//! `Start` with exactly one `Finished` or `Unstarted`.

mod tasks;

use std::sync::Arc;
use std::time::Instant;

pub use drover_core::{Note, Outcome};
use tokio::sync::mpsc;

pub use self::tasks::{JobContext, TaskRunner};
use crate::Record;
use crate::pool::Event;

/// Names one run of one job, within its pool.
pub type Ticket = u64;

#[derive(Debug)]
pub enum Order {
    /// With `start_by`, the job is written ahead: the seat is busy, and the job is [`Report::Unstarted`] unless it
    /// starts by then. Once one is, so are all with a `start_by` that follow, until a job comes without.
    Start { ticket: Ticket, job: Arc<Record>, start_by: Option<Instant> },
    /// Ask the job to end soon.
    Cancel(Ticket),
    /// End it by force, then report it as usual. The pool knows why, and replaces the outcome.
    Abort(Ticket),
}

#[derive(Debug)]
pub enum Report {
    Started(Ticket),
    Note(Ticket, Note),
    /// For a job that was lost with its worker through no fault of its own, give `Interrupted(Stop)`.
    Finished(Ticket, Outcome),
    /// It has not run, and never will here.
    Unstarted(Ticket),
}

/// How much a seat can take.
#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    /// Jobs at once.
    pub slots: usize,
    /// Whether it honours `start_by`.
    pub ahead: bool,
}

/// A booted worker's place in a pool.
///
/// Dropping it gives up the place: jobs that it had started count as interrupted, and the others go back.
pub struct Seat {
    pub(crate) reporter: Reporter,
    pub(crate) orders: mpsc::UnboundedReceiver<Order>,
}

/// The sending half of a [`Seat`].
#[derive(Clone)]
pub(crate) struct Reporter {
    pub seat: u64,
    pub events: mpsc::UnboundedSender<Event>,
}

impl Reporter {
    fn send(&self, event: Event) {
        // A pool that has ended needs no reports.
        let _ = self.events.send(event);
    }
}

impl Seat {
    /// Waits for orders and appends all that there are. It is safe to cancel.
    ///
    /// Returns false once the seat is retired, or the pool is stopping, and every job has been reported.
    pub async fn orders(&mut self, orders: &mut Vec<Order>) -> bool {
        self.orders.recv_many(orders, usize::MAX).await > 0
    }

    pub fn report(&self, report: Report) {
        self.reporter.send(Event::Report(report));
    }

    /// Asks for no more jobs. Some may already be on their way, and are to be run as usual.
    pub fn retire(&self) {
        self.reporter.send(Event::Retire(self.reporter.seat));
    }

    /// Retires the seat, and aborts its jobs as interrupted.
    pub fn interrupt(&self) {
        self.reporter.send(Event::Interrupt(Some(self.reporter.seat)));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.reporter.send(Event::Leave(self.reporter.seat));
    }
}
