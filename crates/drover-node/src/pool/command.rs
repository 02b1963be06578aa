//! The `command` runner: each place in the pool starts one process for each job.

use drover::Record;
use drover::runner::{Order, Report, Ticket};
use drover_core::{Interruption, Note, Outcome};
use drover_supervisor::{Child, Departure, Request, StopSignal};

use super::Gate;
use super::execution::{Execution, Facts};
use super::place::Place;
use crate::crew::Post;
use crate::recipe::Recipe;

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
        let (id, kind, queue, input) = (&job.id, job.kind(), &job.queue, job.payload().as_bytes());
        let facts = Facts { id, kind, queue, attempt: job.attempt(), previous: job.body.previous(), input };
        let mut run = match Execution::start(self.recipe, self.post.index, &facts).await {
            Ok(run) => run,
            Err(failure) => return failure,
        };
        self.post.fill_with(Some(run.child.pid()));
        let mut killed = None;
        loop {
            killed = killed.or(self.obey(ticket, &run.child));
            let mut exit = None;
            tokio::select! {
                ended = run.step() => exit = ended,
                true = self.seat.orders(&mut self.orders) => {}
                request = self.post.request() => killed = killed.or(self.grant(request, &run.child)),
            }
            run.lines.drain(..).for_each(|line| self.seat.report(Report::Note(ticket, Note::Log(line))));
            if let Some(exit) = exit {
                return killed.filter(|_| !exit.success()).unwrap_or_else(|| run.outcome(exit));
            }
        }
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
}
