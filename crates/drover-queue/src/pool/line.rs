//! One queue, as a pool that serves it sees it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::{QueueName, QueueSettings, Time};
use drover_store::{Ask, Move, To};

use super::pace::Pace;
use crate::Record;
use crate::runner::Ticket;

/// A held job that has not started by then goes back, so that a slow job never traps quick ones.
pub(super) const HOLD_LIMIT: Duration = Duration::from_millis(100);

/// What is known of the store's jobs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Supply {
    /// Nothing until a wake.
    Dry,
    /// A limit holds them until then.
    At(Instant),
    /// There may be some; the store has to be asked.
    Maybe,
    /// The first has been ready since then.
    Ready(Time),
}

pub(super) struct Held {
    pub job: Arc<Record>,
    pub start_by: Instant,
}

pub(super) struct Line {
    pub queue: QueueName,
    pub settings: Arc<QueueSettings>,
    /// False once the pool only finishes the jobs that it has of this queue.
    pub served: bool,
    pub supply: Supply,
    /// A wake has come since the turn in flight was sent, so what that turn says of the supply may be old.
    pub woken: bool,
    pub pace: Pace,
    /// Claimed, and not yet given to a seat.
    pub held: VecDeque<Held>,
    /// Given to seats, and not yet started.
    pub queued: usize,
    /// Given to seats, and not yet reported.
    pub runs: usize,
    /// For the next turn.
    pub moves: VecDeque<(Arc<Record>, Move)>,
    /// Runs whose claims are to be verified, and whose notes are to be stored, in the next turn.
    pub checks: VecDeque<Ticket>,
    /// Jobs are about to go back. Any claimed meanwhile stood behind them, and must not overtake.
    pub returning: bool,
    /// The last claim had a job that has seen a node die. If it is the cause, no bystander should be held beside it.
    pub wary: bool,
    pub failures_in_a_row: u64,
}

impl Line {
    pub fn new(queue: QueueName, settings: Arc<QueueSettings>) -> Self {
        Self {
            queue,
            settings,
            served: false,
            supply: Supply::Maybe,
            woken: false,
            pace: Pace::default(),
            held: VecDeque::new(),
            queued: 0,
            runs: 0,
            moves: VecDeque::new(),
            checks: VecDeque::new(),
            returning: false,
            wary: false,
            failures_in_a_row: 0,
        }
    }

    pub fn wake(&mut self) {
        self.woken = true;
        if !self.has_supply() {
            self.supply = Supply::Maybe;
        }
    }

    pub fn has_supply(&self) -> bool {
        matches!(self.supply, Supply::Maybe | Supply::Ready(_))
    }

    /// Whether a claim must be as good as a start.
    fn claims_only_for_idle_slots(&self) -> bool {
        let QueueSettings { rate, concurrency, at_most_once, .. } = *self.settings;
        self.wary || at_most_once || rate.is_some() || concurrency.is_some()
    }

    /// How many jobs to have in hand beyond those running.
    pub fn allowance(&self, slots: usize) -> usize {
        if self.claims_only_for_idle_slots() {
            return 0;
        }
        // No more than could fail before the breaker opens.
        let until_open =
            self.settings.breaker.map(|breaker| u64::from(breaker.failures).saturating_sub(self.failures_in_a_row));
        let until_open = until_open.map_or(usize::MAX, |failures| (failures as usize).saturating_sub(slots));
        self.pace.allowance(slots).min(until_open)
    }

    /// How many jobs to write ahead to one worker.
    pub fn depth(&self) -> usize {
        if self.claims_only_for_idle_slots() { 0 } else { self.pace.depth() }
    }

    /// An ask that is only a sign of life.
    pub fn beat(&self) -> Ask {
        Ask { queue: self.queue.clone(), moves: Vec::new(), want: 0, limits: (&*self.settings).into() }
    }

    pub fn in_hand(&self) -> usize {
        self.held.len() + self.queued
    }

    pub fn hand_back(&mut self, job: Arc<Record>) {
        let change = job.plain_move(To::Back);
        self.moves.push_back((job, change));
        self.returning = true;
    }

    pub fn hand_back_held(&mut self) {
        while let Some(held) = self.held.pop_front() {
            self.hand_back(held.job);
        }
    }

    pub fn is_settled(&self) -> bool {
        self.runs == 0 && self.held.is_empty() && self.moves.is_empty()
    }
}
