//! The schedules that push to one queue. Their cursors are one of its records, so a single guarded push fires all
//! that are due. Every node tries; the store lets one through, and shows the others that the work is done.

use drover::{Drover, Result};
use drover_core::{QueueName, Time};

use super::RETRY_INTERVAL;
use super::controls::Controls;
use super::history::Fired;
use super::ledger::Ledger;
use super::timetable::{Cursor, Timetable};

pub(super) struct Book {
    pub timetable: Timetable,
    cursors: Ledger<Cursor>,
    /// After a failure, the time before which it does not try again.
    pub rest_until: Time,
}

impl Book {
    pub fn new(queue: QueueName, timetable: Timetable) -> Self {
        Self { timetable, cursors: cursors_of(queue), rest_until: Time(0) }
    }

    pub fn due(&self) -> Time {
        self.timetable.next().max(self.rest_until)
    }

    /// Pushes what is due, and returns the jobs that this node has added.
    pub async fn fire(&mut self, drover: &Drover, controls: &Controls) -> Vec<(String, Fired)> {
        let timetable = &self.timetable;
        let pushing = self.cursors.amend_and_push(drover, |cursors| {
            // The time is read after the cursors, or another node's progress could look like a clock set back.
            let plan = timetable.plan(cursors, controls, drover.now());
            let jobs = timetable.ticks(&plan).map(|(schedule, tick)| schedule.job_for(tick)).collect();
            (plan, jobs)
        });
        match pushing.await {
            Ok((plan, pushed)) => {
                let answers = timetable.ticks(&plan).zip(pushed);
                let added =
                    answers.filter_map(|((schedule, tick), job)| Some((schedule.name.clone(), Fired::new(tick, job)?)));
                let added = added.collect();
                self.timetable.commit(plan);
                added
            }
            Err(error) => {
                self.hold(&error, Some(controls), drover.now());
                Vec::new()
            }
        }
    }

    pub fn hold(&mut self, error: &drover::Error, controls: Option<&Controls>, now: Time) {
        self.timetable.hold(error, controls, now);
        self.rest_until = now + RETRY_INTERVAL;
    }
}

fn cursors_of(queue: QueueName) -> Ledger<Cursor> {
    Ledger::new(queue, "schedules")
}

/// Removes the queue's cursors that `is_stale` picks, and returns their names.
pub(super) async fn prune(
    drover: &Drover,
    queue: QueueName,
    is_stale: impl Fn(&str, &Cursor) -> bool,
) -> Result<Vec<String>> {
    let (mut ledger, mut removed) = (cursors_of(queue), Vec::new());
    ledger.read(drover).await?;
    let amending = ledger.amend(drover, |cursors| {
        removed = cursors.extract_if(.., |name, cursor| is_stale(name, cursor)).map(|(name, _)| name).collect();
    });
    amending.await.map(|()| removed)
}
