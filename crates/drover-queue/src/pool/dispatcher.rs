//! Decides what a pool does: which held job goes to which seat, and when it has to act next.
//!
//! It never waits, and is told the time. `runs.rs` adds what happens to a job on a seat, and `turns.rs` and `wants.rs`
//! what is asked of the store.

use std::time::{Duration, Instant};

use drover_core::Time;
use drover_store::{Holder, Wake};
use foldhash::HashMap;

use super::line::{Line, Supply};
use super::rotation::Rotation;
use super::runs::{Doom, Run};
use super::seats::Seats;
use super::turns::Schedule;
use super::{Event, Load, Plan};
use crate::runner::{Order, Ticket};
use crate::{Drover, Upkeep};

/// How long an interrupted pool waits for its jobs to end and for the store to hear of it.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// The moment of one round of decisions, by both clocks.
#[derive(Debug, Clone, Copy)]
pub(super) struct Now {
    pub instant: Instant,
    /// The store's.
    pub time: Time,
}

pub(super) struct Dispatcher {
    pub drover: Drover,
    pub holder: Holder,
    pub now: Now,
    pub plan: Plan,
    /// Every queue that it has ever served, so that an index stays good.
    pub lines: Vec<Line>,
    /// The lines that it serves now, in the plan's order.
    pub served: Vec<usize>,
    pub claiming: Rotation,
    giving: Rotation,
    pub seats: Seats,
    pub runs: HashMap<Ticket, Run>,
    next_ticket: Ticket,
    /// No run's deadline is earlier.
    pub first_deadline: Option<Instant>,
    pub worked: Duration,
    pub schedule: Schedule,
    stopping: bool,
    give_up_at: Option<Instant>,
    upkeep: Option<Upkeep>,
}

impl Dispatcher {
    pub fn new(drover: Drover, plan: Plan, now: Now) -> Self {
        let mut dispatcher = Self {
            drover,
            holder: Holder::generate(),
            now,
            plan: plan.clone(),
            lines: Vec::new(),
            served: Vec::new(),
            claiming: Rotation::default(),
            giving: Rotation::default(),
            seats: Seats::default(),
            runs: HashMap::default(),
            next_ticket: 1,
            first_deadline: None,
            worked: Duration::ZERO,
            schedule: Schedule::new(now.instant),
            stopping: false,
            give_up_at: None,
            upkeep: None,
        };
        dispatcher.replan(plan);
        dispatcher
    }

    pub fn on_event(&mut self, event: Event) {
        match event {
            Event::Report(report) => self.on_report(report),
            // Dropping its sender tells a latecomer that the pool is stopping.
            Event::Join(..) | Event::Replan(_) if self.stopping => {}
            Event::Join(seat, capacity, orders) => self.seats.join(seat, capacity, orders, self.now.instant),
            Event::Retire(seat) => self.seats.retire(seat),
            Event::RetireAll => self.seats.retire_all(),
            Event::Leave(seat) => self.on_seat_left(seat),
            Event::Replan(plan) => self.replan(plan),
            Event::Load(reply) => drop(reply.send(self.load())),
            Event::Stop => self.stop(),
            Event::Interrupt(Some(seat)) => {
                self.seats.retire(seat);
                self.doom_where(Doom::Interrupted, |run| run.seat == seat);
            }
            Event::Interrupt(None) => {
                self.stop();
                self.give_up_at.get_or_insert(self.now.instant + LAST_CHANCE);
                self.doom_where(Doom::Interrupted, |_| true);
            }
        }
    }

    pub fn on_wake(&mut self, wake: &Wake) {
        match wake {
            Wake::Ready(queue) => self.lines.iter_mut().filter(|line| line.queue == *queue).for_each(Line::wake),
            Wake::Cancel(queue) => {
                if let Some(index) = self.lines.iter().position(|line| line.queue == *queue) {
                    // A held job that is to be cancelled is refused on its way back, and ends then.
                    self.lines[index].hand_back_held();
                    self.check_runs(|run| run.line == index);
                }
            }
            Wake::Missed => {
                self.lines.iter_mut().for_each(Line::wake);
                self.schedule.beat_now(self.now.instant);
            }
            Wake::Due(_) | Wake::FollowUps(_) => {}
        }
    }

    fn replan(&mut self, plan: Plan) {
        self.serve_nothing();
        for queue in &plan.queues {
            let index = self.lines.iter().position(|line| line.queue == *queue).unwrap_or_else(|| {
                self.lines.push(Line::new(queue.clone(), self.drover.queue_settings(queue)));
                self.lines.len() - 1
            });
            self.lines[index].wake();
            if !std::mem::replace(&mut self.lines[index].served, true) {
                self.served.push(index);
            }
        }
        self.upkeep = Some(self.drover.upkeep_of(&plan.queues));
        self.plan = plan;
    }

    fn serve_nothing(&mut self) {
        self.served.clear();
        for line in &mut self.lines {
            line.served = false;
            line.hand_back_held();
        }
    }

    fn stop(&mut self) {
        self.stopping = true;
        self.serve_nothing();
        self.seats.retire_all();
    }

    /// Whether all has been settled after a stop, but for any turn in flight.
    pub fn is_done(&self) -> bool {
        self.stopping && self.lines.iter().all(Line::is_settled)
    }

    pub fn has_given_up(&self) -> bool {
        self.give_up_at.is_some_and(|at| at <= self.now.instant)
    }

    /// Acts on whatever has fallen due.
    pub fn on_time(&mut self) {
        let now = self.now.instant;
        for line in &mut self.lines {
            if line.held.front().is_some_and(|held| held.start_by <= now) {
                line.hand_back_held();
                line.pace.misjudged();
            }
            if matches!(line.supply, Supply::At(at) if at <= now) {
                line.supply = Supply::Maybe;
            }
        }
        if self.first_deadline.is_some_and(|at| at <= now) {
            self.enforce_deadlines();
        }
    }

    /// When something next falls due. `may_turn` is false while a turn is in flight.
    pub fn next_alarm(&self, may_turn: bool) -> Option<Instant> {
        let of_lines = self.lines.iter().flat_map(|line| {
            let supply = if let Supply::At(at) = line.supply { Some(at) } else { None };
            [line.held.front().map(|held| held.start_by), supply]
        });
        let own = [self.first_deadline, self.give_up_at, may_turn.then(|| self.schedule.next_alarm())];
        of_lines.chain(own).flatten().min()
    }

    /// Gives held jobs to free slots, then writes more ahead.
    pub fn dispatch(&mut self) {
        let held: usize = self.lines.iter().map(|line| line.held.len()).sum();
        if held == 0 {
            return;
        }
        let free: Vec<_> = self
            .seats
            .0
            .iter()
            .filter(|(_, seat)| seat.free() > 0)
            .map(|(id, seat)| (*id, seat.free()))
            .take(held)
            .collect();
        let started: usize = free.into_iter().map(|(seat, count)| self.give(seat, count, false)).sum();

        let depth = self.lines.iter().filter(|line| !line.held.is_empty()).map(Line::depth).min().unwrap_or(0);
        if depth > 0 {
            let room = self.seats.0.iter().map(|(id, seat)| (*id, seat.room_ahead(depth, self.now.instant)));
            let room: Vec<_> = room.filter(|(_, room)| *room > 0).collect();
            let share = (held - started).div_ceil(room.len().max(1));
            for (seat, room) in room {
                self.give(seat, room.min(share), true);
            }
        }
    }

    /// Gives a seat up to `count` held jobs, and returns how many.
    fn give(&mut self, seat: u64, count: usize, ahead: bool) -> usize {
        for given in 0..count {
            let holding = self.giving.pick(&self.lines, &self.served, self.plan.strict, |line| !line.held.is_empty());
            let Some(index) = holding else { return given };
            let line = &mut self.lines[index];
            let (Some(held), Some(state)) = (line.held.pop_front(), self.seats.0.get_mut(&seat)) else { return given };
            let ticket = self.next_ticket;
            self.next_ticket += 1;
            line.queued += 1;
            line.runs += 1;
            state.given += 1;
            if !ahead {
                state.active_at = self.now.instant;
            }
            state.order(Order::Start { ticket, job: held.job.clone(), start_by: ahead.then_some(held.start_by) });
            self.begin_run(ticket, Run::new(held.job, index, seat, ahead));
        }
        count
    }

    /// When the oldest job that could be claimed became ready.
    pub fn backlog_since(&self) -> Option<Time> {
        let supplies = self.served.iter().map(|index| self.lines[*index].supply);
        supplies.filter_map(|supply| if let Supply::Ready(since) = supply { Some(since) } else { None }).min()
    }

    fn load(&self) -> Load {
        let (slots, wait) = (self.seats.slots(), self.backlog_since().map(|since| self.now.time.since(since)));
        Load { slots, busy: slots - self.seats.free(), worked: self.worked, wait }
    }
}
