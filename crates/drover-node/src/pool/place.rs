//! A place in a pool that keeps no worker, and does the work of one job after another: a command or a request.

use std::sync::Arc;

use drover::Record;
use drover::runner::{Capacity, Order, Report, Seat, Ticket};
use drover_core::Outcome;
use drover_supervisor::Request;

use super::Gate;
use crate::crew::Post;
use crate::recipe::Recipe;

pub(super) struct Place<'a> {
    pub recipe: &'a Recipe,
    pub post: &'a mut Post,
    pub seat: Seat,
    pub orders: Vec<Order>,
}

impl<'a> Place<'a> {
    /// Waits for the pool to open. `None` if the place is given up first.
    pub async fn take(recipe: &'a Recipe, gate: &Gate, post: &'a mut Post) -> Option<Self> {
        post.ready();
        let seat = tokio::select! {
            pool = super::opened(gate) => pool.seat(Capacity { slots: 1, ahead: false }),
            _ = post.request() => return None,
        };
        Some(Self { recipe, post, seat, orders: Vec::new() })
    }

    /// The next job, which counts as started. `None` once the place has retired.
    pub async fn start(&mut self) -> Option<(Ticket, Arc<Record>)> {
        loop {
            while !self.orders.is_empty() {
                if let Order::Start { ticket, job, .. } = self.orders.remove(0) {
                    self.seat.report(Report::Started(ticket));
                    self.post.show(Some(&job.id));
                    return Some((ticket, job));
                }
            }
            tokio::select! {
                request = self.post.request() => if let Request::Stop = request {
                    self.seat.retire();
                },
                open = self.seat.orders(&mut self.orders) => if !open {
                    return None;
                },
            }
        }
    }

    pub fn finish(&self, ticket: Ticket, outcome: Outcome) {
        self.post.show(None::<&str>);
        self.seat.report(Report::Finished(ticket, outcome));
    }
}
