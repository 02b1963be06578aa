//! Queues that are not moving: `wait`, `unserved` and `breaker`.

use std::time::Duration;

use drover_core::{Span, State};

use super::settings::Event;
use super::sighting::{Look, Nature, Sighting, Subject};
use super::survey::Survey;
use crate::operator::{Cause, QueueReport};

/// Long enough for a node to restart.
const UNSERVED_PATIENCE: Duration = Duration::from_secs(15);

pub(super) fn find(survey: &Survey, max_wait: Span, look: &mut Look) {
    for queue in &survey.queues {
        let (name, ready) = (&queue.status.name, queue.status.counts[State::Ready]);
        let wait = Span::clamped(queue.status.wait);
        let stands = |causes: &[Cause]| queue.reasons.iter().any(|reason| causes.contains(&reason.code));
        let mut see = |event, patience, since, summary, advice: String| {
            let (subject, nature) = (Subject::new(event, name), Nature::State(patience));
            // Whoever paused it knows.
            if queue.status.paused {
                look.lingering.push(subject);
            } else {
                look.sightings.push(Sighting { subject, nature, since, summary, detail: describe(queue), advice });
            }
        };
        if wait > max_wait {
            let summary = format!("jobs in queue {name} have waited for more than {max_wait}");
            let advice = "Remove what holds it up, or add workers with `drover scale`; `drover status` shows both.";
            see(Event::Wait, Duration::ZERO, survey.now - wait.0, summary, advice.into());
        }
        if ready > 0 && stands(&[Cause::Unserved, Cause::CannotBoot]) {
            let advice = "Get a pool to serve it; `drover status` shows the pools. Its jobs wait, and lose no attempt.";
            see(Event::Unserved, UNSERVED_PATIENCE, survey.now, format!("nothing serves queue {name}"), advice.into());
        }
        if stands(&[Cause::Breaker]) {
            let advice =
                format!("Fix what `drover jobs --queue {name} --count-by error` shows. It closes when a job succeeds.");
            see(Event::Breaker, Duration::ZERO, survey.now, format!("the breaker of queue {name} is open"), advice);
        }
        // While one job is being tried, the breaker holds nothing and has not closed either.
        let breaker = survey.drover.queue_settings(name).breaker;
        if breaker.is_some_and(|breaker| queue.status.failures_in_a_row >= u64::from(breaker.failures)) {
            look.lingering.push(Subject::new(Event::Breaker, name));
        }
    }
}

fn describe(QueueReport { status, reasons }: &QueueReport) -> String {
    let (ready, running) = (status.counts[State::Ready], status.counts[State::Running]);
    let figures = format!("{ready} ready, {running} running; the longest wait is {}", Span::secs(status.wait as u64));
    reasons.iter().fold(figures, |text, reason| format!("{text}\n{}", reason.message))
}
