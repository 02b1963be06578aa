//! What happens to a job on a seat: its start, notes, timeout, cancelling and end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::{Ending, Failure, Interruption, Outcome, Policy, Retry, Span, Story};
use drover_store::{Move, Moved, To};

use super::RunReport;
use super::dispatcher::Dispatcher;
use crate::Record;
use crate::runner::{Order, Report, Ticket};

/// How long a cancelled job has to end by itself.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

/// Why a run is being ended from outside.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Doom {
    TimedOut(Duration),
    Interrupted,
    /// Another node has taken the job back.
    Reclaimed,
}

pub(super) struct Run {
    pub job: Arc<Record>,
    pub line: usize,
    pub seat: u64,
    /// Until it starts, it stands behind another job, which an abort would hit instead.
    ahead: bool,
    started: Option<Instant>,
    deadline: Option<Instant>,
    /// The story, once the run has added to it.
    story: Option<Box<Story>>,
    /// It has notes that the store has not.
    pub unsaved: bool,
    /// It is among its line's checks.
    check_due: bool,
    cancelled: bool,
    doom: Option<Doom>,
}

impl Run {
    pub fn new(job: Arc<Record>, line: usize, seat: u64, ahead: bool) -> Self {
        let (started, deadline, story, doom) = Default::default();
        Self {
            job,
            line,
            seat,
            ahead,
            started,
            deadline,
            story,
            unsaved: false,
            check_due: false,
            cancelled: false,
            doom,
        }
    }

    /// The move that verifies its claim and stores its notes.
    pub fn check(&mut self) -> Move {
        self.check_due = false;
        let story = self.story.as_ref().filter(|_| std::mem::take(&mut self.unsaved));
        Move { story: story.map(|story| story.encode()).unwrap_or_default().into(), ..self.job.plain_move(To::Stay) }
    }

    /// What the run comes to, given what its runner reported; `None` if it is no longer this pool's to settle.
    fn judge(&self, reported: Outcome, max_payload: usize) -> Option<Outcome> {
        Some(match (self.doom, reported) {
            (Some(Doom::Reclaimed), _) => return None,
            _ if self.cancelled => Outcome::Cancelled,
            (_, Outcome::Done(Ok(result))) if result.as_bytes().len() > max_payload => {
                Outcome::oversized(result.as_bytes().len(), max_payload)
            }
            // A success that crossed the abort has had its effects.
            (None, reported) | (_, reported @ Outcome::Done(_)) => reported,
            (Some(Doom::Interrupted), _) => Outcome::Interrupted(Interruption::Stop),
            (Some(Doom::TimedOut(limit)), _) => {
                let message = format!("timeout: the job was still running after {}, and was killed", Span(limit));
                Outcome::Failed(Box::new(Failure::new(message)), Retry::Backoff)
            }
        })
    }
}

impl Dispatcher {
    pub fn begin_run(&mut self, ticket: Ticket, mut run: Run) {
        // From now already, in case the worker is stuck and never says that it has started.
        if !run.ahead {
            self.set_deadline(&mut run);
        }
        self.runs.insert(ticket, run);
    }

    fn set_deadline(&mut self, run: &mut Run) {
        run.deadline = self.timeout_of(run).map(|limit| self.now.instant + limit);
        self.first_deadline = self.first_deadline.into_iter().chain(run.deadline).min();
    }

    fn timeout_of(&self, run: &Run) -> Option<Duration> {
        if run.cancelled {
            Some(CANCEL_GRACE)
        } else {
            Policy::of(&run.job.body.job, &self.lines[run.line].settings).timeout.0
        }
    }

    pub fn on_report(&mut self, report: Report) {
        match report {
            Report::Started(ticket) => self.update(ticket, |this, run| this.on_start(ticket, run)),
            Report::Note(ticket, note) => self.update(ticket, |this, run| {
                run.story.get_or_insert_with(|| Box::new(run.job.story.clone())).add_note(note, this.now.time);
                run.unsaved = true;
                this.schedule.noted();
            }),
            Report::Finished(ticket, outcome) => self.end_run(ticket, Some(outcome)),
            Report::Unstarted(ticket) => self.end_run(ticket, None),
        }
    }

    fn update(&mut self, ticket: Ticket, change: impl FnOnce(&mut Self, &mut Run)) {
        let mut runs = std::mem::take(&mut self.runs);
        if let Some(run) = runs.get_mut(&ticket) {
            change(self, run);
        }
        self.runs = runs;
    }

    fn on_start(&mut self, ticket: Ticket, run: &mut Run) {
        if run.started.replace(self.now.instant).is_none() {
            self.lines[run.line].queued -= 1;
        }
        self.set_deadline(run);
        if std::mem::take(&mut run.ahead) && run.doom.is_some() {
            self.seats.order(run.seat, Order::Abort(ticket));
        }
    }

    /// With no outcome, the job never started.
    fn end_run(&mut self, ticket: Ticket, outcome: Option<Outcome>) {
        let Some(mut run) = self.runs.remove(&ticket) else { return };
        self.seats.reported(run.seat, outcome.is_none(), self.now.instant);
        let line = &mut self.lines[run.line];
        line.runs -= 1;
        line.queued -= usize::from(run.started.is_none());
        let Some(outcome) = outcome else {
            line.pace.misjudged();
            line.hand_back(run.job);
            return line.hand_back_held();
        };
        let ran = run.started.map_or(Duration::ZERO, |started| self.now.instant - started);
        line.pace.ran(ran);
        self.worked += ran;
        if let Some(outcome) = run.judge(outcome, self.schedule.max_payload) {
            let story = run.story.take().map_or_else(|| run.job.story.clone(), |story| *story);
            self.settle(run.line, run.job, story, outcome, ran);
        }
    }

    pub fn settle(&mut self, line: usize, job: Arc<Record>, story: Story, outcome: Outcome, ran: Duration) {
        let line = &mut self.lines[line];
        let run = drover_core::Run {
            node: Some(self.drover.0.node.clone()),
            started_at: job.at,
            finished_at: self.now.time.max(job.at),
        };
        let change = job.settle(story, outcome, run, &line.settings, |verdict, story| {
            if let Some(observer) = &self.plan.observer {
                let this_run = story.history.last().filter(|_| !matches!(verdict, drover_core::Verdict::Snooze(_)));
                let error = this_run.filter(|run| run.outcome != Ending::Done).and_then(|run| run.error.as_deref());
                let waited = job.claim.map_or(Duration::ZERO, |claim| job.at.since(claim.ready_since));
                observer(&RunReport { job: &job, verdict, error, waited, ran });
            }
        });
        line.returning |= change.to == To::Back;
        line.moves.push_back((job, change));
    }

    pub fn on_seat_left(&mut self, seat: u64) {
        let left = self.runs.iter().filter(|(_, run)| run.seat == seat);
        let left: Vec<_> = left.map(|(ticket, run)| (*ticket, run.started.is_some())).collect();
        for (ticket, started) in left {
            self.end_run(ticket, started.then_some(Outcome::Interrupted(Interruption::Stop)));
        }
        self.seats.0.remove(&seat);
    }

    /// Has the next turn verify the claims of the runs that are `chosen`, and store their notes.
    pub fn check_runs(&mut self, chosen: impl Fn(&Run) -> bool) {
        for (ticket, run) in self.runs.iter_mut().filter(|(_, run)| !run.check_due && chosen(run)) {
            run.check_due = true;
            self.lines[run.line].checks.push_back(*ticket);
        }
    }

    pub fn on_checked(&mut self, ticket: Ticket, moved: &Moved) {
        self.update(ticket, |this, run| match moved {
            Moved::CancelAsked if !run.cancelled => {
                run.cancelled = true;
                this.seats.order(run.seat, Order::Cancel(ticket));
                this.set_deadline(run);
            }
            Moved::Stale if run.doom != Some(Doom::Reclaimed) => {
                tracing::warn!(
                    "stopping the job {:?}, which another node took back while this one was cut off",
                    run.job.id
                );
                this.doom(ticket, run, Doom::Reclaimed);
            }
            // A job that is missing was lost by the store, and this run is all that is left of it.
            _ => {}
        });
    }

    fn doom(&mut self, ticket: Ticket, run: &mut Run, doom: Doom) {
        if run.doom.is_none() && !run.ahead {
            self.seats.order(run.seat, Order::Abort(ticket));
        }
        if run.doom.is_none() || doom == Doom::Reclaimed {
            run.doom = Some(doom);
        }
    }

    pub fn doom_where(&mut self, doom: Doom, chosen: impl Fn(&Run) -> bool) {
        for ticket in self.tickets_where(chosen) {
            self.update(ticket, |this, run| this.doom(ticket, run, doom));
        }
    }

    pub fn enforce_deadlines(&mut self) {
        let now = self.now.instant;
        for ticket in self.tickets_where(|run| run.deadline.is_some_and(|deadline| deadline <= now)) {
            self.update(ticket, |this, run| {
                run.deadline = None;
                this.doom(ticket, run, Doom::TimedOut(this.timeout_of(run).unwrap_or_default()));
            });
        }
        self.first_deadline = self.runs.values().filter_map(|run| run.deadline).min();
    }

    fn tickets_where(&self, chosen: impl Fn(&Run) -> bool) -> Vec<Ticket> {
        self.runs.iter().filter(|(_, run)| chosen(run)).map(|(ticket, _)| *ticket).collect()
    }
}
