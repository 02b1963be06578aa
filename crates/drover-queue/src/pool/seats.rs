//! The seats of a pool, and how much each has been given.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use crate::runner::{Capacity, Order};

/// A worker that has been silent for this long is in a slow job, and nothing is written behind that.
const SILENCE: Duration = Duration::from_millis(20);

pub(super) struct SeatState {
    capacity: Capacity,
    orders: mpsc::UnboundedSender<Order>,
    /// Jobs given to it and not yet reported.
    pub given: usize,
    pub retired: bool,
    /// It has given a job back, and gets none ahead until it is idle.
    pub stalled: bool,
    pub active_at: Instant,
}

impl SeatState {
    pub fn free(&self) -> usize {
        if self.retired { 0 } else { self.capacity.slots.saturating_sub(self.given) }
    }

    /// How many more jobs to write ahead, if that many are worth a write.
    pub fn room_ahead(&self, depth: usize, now: Instant) -> usize {
        let willing = self.capacity.ahead && !self.retired && !self.stalled && now - self.active_at < SILENCE;
        let room = (depth + self.capacity.slots).saturating_sub(self.given);
        if willing && room * 2 >= depth { room } else { 0 }
    }

    pub fn order(&self, order: Order) {
        // A seat that has been dropped is about to say so.
        let _ = self.orders.send(order);
    }
}

/// In the order of joining.
#[derive(Default)]
pub(super) struct Seats(pub BTreeMap<u64, SeatState>);

impl Seats {
    pub fn join(&mut self, id: u64, capacity: Capacity, orders: mpsc::UnboundedSender<Order>, now: Instant) {
        self.0.insert(id, SeatState { capacity, orders, given: 0, retired: false, stalled: false, active_at: now });
    }

    pub fn retire(&mut self, id: u64) {
        self.0.entry(id).and_modify(|seat| seat.retired = true);
        self.close_if_drained(id);
    }

    pub fn retire_all(&mut self) {
        self.0.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.retire(id));
    }

    /// One of the seat's jobs has been reported.
    pub fn reported(&mut self, id: u64, unstarted: bool, now: Instant) {
        let Some(seat) = self.0.get_mut(&id) else { return };
        seat.given -= 1;
        seat.stalled = (seat.stalled || unstarted) && seat.given > 0;
        seat.active_at = now;
        if seat.retired {
            self.close_if_drained(id);
        }
    }

    /// Dropping its sender is what tells the runner.
    fn close_if_drained(&mut self, id: u64) {
        if self.0.get(&id).is_some_and(|seat| seat.given == 0) {
            self.0.remove(&id);
        }
    }

    pub fn order(&self, id: u64, order: Order) {
        if let Some(seat) = self.0.get(&id) {
            seat.order(order);
        }
    }

    pub fn slots(&self) -> usize {
        self.0.values().filter(|seat| !seat.retired).map(|seat| seat.capacity.slots).sum()
    }

    pub fn free(&self) -> usize {
        self.0.values().map(SeatState::free).sum()
    }
}
