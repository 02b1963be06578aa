//! What goes wrong with schedules. Each such event is told through [`Mishap::report`], once, on the node that met it.

use drover_core::{JobId, Time};

use super::{Missed, Schedule};
use crate::alerts::report_missed_ticks;

pub(super) enum Mishap<'a> {
    /// The ticks from this one until a minute ago did not fire in time.
    Missed(Time),
    /// A tick cannot be pushed. It is tried again until it can be, and told only the first time.
    Unpushed(&'a drover::Error),
    /// A run of its command has failed, with this error, and will not be retried.
    Failed(&'a JobId, &'a str),
}

impl Mishap<'_> {
    pub fn report(&self, schedule: &Schedule) {
        let name = &schedule.name;
        match self {
            Self::Missed(first) => {
                let sequel = if schedule.missed == Missed::Once { "it runs now" } else { "they are skipped" };
                tracing::warn!(name, "the schedule has missed its ticks from {first} on; {sequel}");
                report_missed_ticks(name, &format!("It missed its ticks from {first} on; {sequel}."));
            }
            Self::Unpushed(error) => tracing::warn!(name, "the schedule's tick waits for the store: {error}"),
            Self::Failed(id, error) => tracing::error!(name, %id, "the schedule's run has failed: {error}"),
        }
    }
}
