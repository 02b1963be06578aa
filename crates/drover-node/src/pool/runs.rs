//! The jobs that one worker has been given, from the pool's order to the report. This is the hot path.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drover::Record;
use drover::runner::{Report, Seat, Ticket};
use drover_core::{JobId, Json, Note, Outcome, Retry, Span};

use crate::protocol::{Frame, Op, Outbox};

/// Two clocks drift, so an older reading of the worker's is not built on.
const CLOCK_LIFE: Duration = Duration::from_secs(1);

/// Covers that drift, and a worker's clock that ticks coarsely.
const CLOCK_MARGIN: Duration = Duration::from_millis(5);

struct Run {
    ticket: Ticket,
    job: Arc<Record>,
    start_by: Option<Instant>,
    taken: bool,
}

pub(super) struct Runs {
    pub seat: Seat,
    /// In the outbox or beyond it, oldest first.
    written: VecDeque<Run>,
    /// Waiting for a fresh reading of the worker's clock.
    unwritten: VecDeque<Run>,
    /// The worker's clock in microseconds, and a moment that is not before it was read.
    clock: Option<(u64, Instant)>,
    /// A job has been given back, so those written ahead after it must go back too.
    skipping: bool,
    pub finished: u64,
    /// `max_jobs`.
    quota: u64,
}

impl Runs {
    pub fn new(seat: Seat, quota: u64) -> Self {
        let (written, unwritten) = Default::default();
        Self { seat, written, unwritten, clock: None, skipping: false, finished: 0, quota }
    }

    /// Whether it has been given all the jobs that it may ever run.
    pub fn is_spent(&self) -> bool {
        self.finished + (self.written.len() + self.unwritten.len()) as u64 >= self.quota
    }

    pub fn current(&self) -> Option<&JobId> {
        self.written.iter().find(|run| run.taken).map(|run| &run.job.id)
    }

    pub fn is_with_worker(&self, ticket: Ticket) -> bool {
        self.position(ticket).is_some()
    }

    pub fn add(&mut self, ticket: Ticket, job: Arc<Record>, start_by: Option<Instant>) {
        self.skipping = (self.skipping && start_by.is_some()) || self.is_spent();
        if self.skipping {
            self.seat.report(Report::Unstarted(ticket));
        } else {
            self.unwritten.push_back(Run { ticket, job, start_by, taken: false });
        }
    }

    pub fn write(&mut self, outbox: &mut Outbox, now: Instant) {
        let clock = self.clock.filter(|(_, read_at)| now - *read_at < CLOCK_LIFE);
        while let Some(run) = self.unwritten.pop_front_if(|run| run.start_by.is_none() || clock.is_some()) {
            let start_by = run.start_by.zip(clock).map(|(deadline, (reading, read_at))| {
                let left = deadline.saturating_duration_since(read_at + CLOCK_MARGIN);
                reading.saturating_add(left.as_micros() as u64)
            });
            outbox.job(run.ticket, &run.job, start_by);
            self.written.push_back(run);
        }
    }

    pub fn cancel(&mut self, ticket: Ticket, outbox: &mut Outbox) {
        if self.is_with_worker(ticket) {
            outbox.cancel(ticket);
        } else {
            self.give_back(|_| false);
        }
    }

    /// Takes in a frame about a job, which was read by `now`. One about a job that has gone back is dropped.
    pub fn on_frame(&mut self, mut frame: Frame<'_>, now: Instant) -> Result<(), String> {
        let ticket = frame.reference.ok_or("it wrote a frame about a job with no `ref`")?;
        if let Some(reading) = frame.clock {
            self.clock = Some((reading, now));
        }
        let Some(at) = self.position(ticket) else { return Ok(()) };
        if !std::mem::replace(&mut self.written[at].taken, true) {
            self.seat.report(Report::Started(ticket));
        }
        let note = |note| {
            self.seat.report(Report::Note(ticket, note));
            Ok(())
        };
        let outcome = match frame.op {
            Op::Done => Some(Outcome::Done(match (frame.result, frame.note) {
                (Some(result), _) => Json::from_raw(result).map_err(|why| format!("it {why}")),
                (None, Some(note)) => Err(note.into()),
                (None, None) => Ok(Json::NULL),
            })),
            Op::Failed => Some(Outcome::Failed(frame.failure(), retry_of(&frame))),
            Op::Snooze => Some(Outcome::Snoozed(Span::clamped(frame.seconds.unwrap_or(0.0)).0)),
            Op::Skipped => None,
            Op::Progress => {
                let (percent, message) = (frame.percent.unwrap_or(0.0), frame.message.map(String::from));
                return note(Note::Progress { percent, message });
            }
            Op::Log => return note(Note::Log(frame.message.map(String::from).unwrap_or_default())),
            Op::Taking | Op::Ready | Op::Reply | Op::Fatal => return Ok(()),
        };
        self.written.remove(at);
        self.finished += u64::from(outcome.is_some());
        self.seat.report(outcome.map_or(Report::Unstarted(ticket), |outcome| Report::Finished(ticket, outcome)));
        Ok(())
    }

    /// When the first job that is waiting its turn has to go back.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.written.iter().chain(&self.unwritten).filter(|run| !run.taken).find_map(|run| run.start_by)
    }

    /// Gives back the jobs that are too late at `now`. All that the worker had written by then must have been read.
    pub fn expire(&mut self, now: Instant) {
        if self.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.give_back(|run| !run.taken && run.start_by.is_some_and(|deadline| deadline <= now));
        }
    }

    /// For a worker that has gone: gives back the jobs that it had not taken, unless the pool aborted one.
    pub fn give_back_untaken(&mut self, aborted: Option<Ticket>) {
        self.give_back(|run| !run.taken && Some(run.ticket) != aborted);
    }

    /// Ends the jobs that are left, and returns how many there were.
    pub fn end_all(self, outcome: &Outcome) -> usize {
        self.written.iter().for_each(|run| self.seat.report(Report::Finished(run.ticket, outcome.clone())));
        self.written.len()
    }

    /// Gives back the written jobs that are `chosen`, and all that are unwritten.
    fn give_back(&mut self, chosen: impl Fn(&Run) -> bool) {
        let (back, kept): (VecDeque<_>, _) = self.written.drain(..).partition(chosen);
        self.written = kept;
        for run in back.into_iter().chain(self.unwritten.drain(..)) {
            self.skipping = true;
            self.seat.report(Report::Unstarted(run.ticket));
        }
    }

    fn position(&self, ticket: Ticket) -> Option<usize> {
        self.written.iter().position(|run| run.ticket == ticket)
    }
}

fn retry_of(frame: &Frame<'_>) -> Retry {
    match (frame.give_up, frame.retry_in) {
        (Some(true), _) => Retry::Never,
        (_, Some(seconds)) => Retry::In(Span::clamped(seconds).0),
        _ => Retry::Backoff,
    }
}
