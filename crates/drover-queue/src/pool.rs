//! A pool: the queues that it serves, and the seats that run their jobs.
//!
//! The [`dispatcher`] decides everything, synchronously; the [`driver`] does its I/O.

mod dispatcher;
mod driver;
mod line;
mod pace;
mod rotation;
mod runs;
mod seats;
mod turns;
mod wants;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use drover_core::{Failure, QueueName, Verdict};
use tokio::sync::{mpsc, oneshot, watch};

use crate::runner::{Capacity, Order, Report, Reporter, Seat};
use crate::{Drover, Record};

/// What a pool serves.
#[derive(Clone)]
pub struct Plan {
    pub queues: Vec<QueueName>,
    /// Serves the queues in their order, instead of sharing fairly.
    pub strict: bool,
    pub observer: Option<Observer>,
}

/// Hears of each run as it ends. It is called on the hot path, and must be quick.
pub type Observer = Arc<dyn Fn(&RunReport<'_>) + Send + Sync>;

#[derive(Debug)]
pub struct RunReport<'a> {
    pub job: &'a Record,
    pub verdict: Verdict,
    /// If this run failed.
    pub error: Option<&'a Failure>,
    /// From becoming ready to being claimed.
    pub waited: Duration,
    pub ran: Duration,
}

/// How busy a pool is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    /// Of the seats that still take jobs.
    pub slots: usize,
    pub busy: usize,
    /// The time that its finished runs have taken, in all.
    pub worked: Duration,
    /// How long the first in line has waited, of the jobs that another worker could start now.
    pub wait: Option<Duration>,
}

pub(crate) enum Event {
    Join(u64, Capacity, mpsc::UnboundedSender<Order>),
    Retire(u64),
    RetireAll,
    Leave(u64),
    Report(Report),
    Replan(Plan),
    Load(oneshot::Sender<Load>),
    Stop,
    /// One seat, or the whole pool.
    Interrupt(Option<u64>),
}

/// A handle on a running pool. Dropping the last one interrupts the pool.
#[derive(Clone)]
pub struct Pool(Arc<Handle>);

struct Handle {
    events: mpsc::UnboundedSender<Event>,
    seats: AtomicU64,
    /// Its sender is dropped when the pool has ended.
    backlog: watch::Receiver<bool>,
}

impl Pool {
    /// Starts a pool with no seats. It claims nothing until it has one.
    pub fn start(drover: &Drover, plan: Plan) -> Self {
        let (events, inbox) = mpsc::unbounded_channel();
        let (announce, backlog) = watch::channel(false);
        tokio::spawn(driver::drive(drover.clone(), plan, inbox, announce));
        Self(Arc::new(Handle { events, seats: AtomicU64::new(0), backlog }))
    }

    /// Adds a booted worker. When several are free, the one that joined first gets the job.
    pub fn seat(&self, capacity: Capacity) -> Seat {
        let seat = self.0.seats.fetch_add(1, Ordering::Relaxed);
        let (sender, orders) = mpsc::unbounded_channel();
        self.0.send(Event::Join(seat, capacity, sender));
        Seat { reporter: Reporter { seat, events: self.0.events.clone() }, orders }
    }

    /// Changes what it serves. Running jobs go on.
    pub fn replan(&self, plan: Plan) {
        self.0.send(Event::Replan(plan));
    }

    /// Retires every seat and changes what it serves, for seats that are about to join with newer code.
    pub fn hand_over(&self, plan: Plan) {
        self.0.send(Event::RetireAll);
        self.replan(plan);
    }

    pub async fn load(&self) -> Load {
        let (reply, load) = oneshot::channel();
        self.0.send(Event::Load(reply));
        load.await.unwrap_or_default()
    }

    /// Whether there are jobs that another worker could start now.
    pub fn backlog(&self) -> watch::Receiver<bool> {
        self.0.backlog.clone()
    }

    /// Claims no more, and retires every seat. Running jobs finish.
    pub fn stop(&self) {
        self.0.send(Event::Stop);
    }

    /// Stops, and aborts the running jobs, which will run again. It then waits only a few seconds for the store.
    pub fn interrupt(&self) {
        self.0.send(Event::Interrupt(None));
    }

    /// Waits until it has stopped and the store has every outcome.
    pub async fn stopped(&self) {
        let _ = self.backlog().wait_for(|_| false).await;
    }
}

impl Handle {
    fn send(&self, event: Event) {
        // A pool that has ended has nothing left to be told.
        let _ = self.events.send(event);
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.send(Event::Interrupt(None));
    }
}
