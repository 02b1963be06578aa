//! What a run's outcome leads to. Every route by which a run ends comes through [`Story::conclude`].

use std::time::Duration;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::limits::{self, ERROR_BYTES, KEY_BYTES, NODE_DEATHS};
use crate::{Attempt, Ending, Json, Policy, Retries, Size, Span, Story, Time};

/// How a run ended.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// With the result, or the reason that it cannot be kept.
    Done(Result<Json, String>),
    Failed(Box<Failure>, Retry),
    Snoozed(Duration),
    Interrupted(Interruption),
    Cancelled,
}

impl Outcome {
    /// An ordinary failure, retried by the job's backoff.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Box::new(Failure::new(message)), Retry::Backoff)
    }

    /// Success with a result of `size` bytes, which is over `max_payload`.
    pub fn oversized(size: usize, max_payload: usize) -> Self {
        Self::Done(Err(format!("it is {size} bytes, over the max_payload of {}", Size(max_payload as u64))))
    }
}

/// What a failed run asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    Backoff,
    In(Duration),
    Never,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interruption {
    /// Drover cut the run short on purpose, through no fault of the job.
    Stop,
    NodeDeath,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Failure {
    pub message: String,
    pub class: Option<String>,
    pub trace: Option<String>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), class: None, trace: None }
    }

    fn cut(mut self: Box<Self>) -> Box<Self> {
        let parts = [
            (Some(&mut self.message), ERROR_BYTES),
            (self.trace.as_mut(), ERROR_BYTES),
            (self.class.as_mut(), KEY_BYTES),
        ];
        for (text, limit) in parts {
            if let Some(text) = text {
                limits::cut(text, limit);
            }
        }
        self
    }
}

/// Where and when a run took place.
#[derive(Debug, Clone)]
pub struct Run {
    pub node: Option<CompactString>,
    pub started_at: Time,
    pub finished_at: Time,
}

/// Where the job goes next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Done,
    Retry(Duration),
    Snooze(Duration),
    /// Back to its old place among the ready jobs.
    Again,
    Dead,
    Cancelled,
}

impl Story {
    /// Writes a run's outcome into the story, and decides what follows.
    pub fn conclude(&mut self, outcome: Outcome, run: Run, policy: Policy<'_>) -> Verdict {
        let attempt = self.attempts.saturating_add(1);
        let (ending, error, verdict) = match outcome {
            Outcome::Snoozed(wait) => return Verdict::Snooze(wait.min(Span::MAX)),
            Outcome::Done(result) => {
                self.attempts = attempt;
                match result {
                    Ok(result) => self.result = Some(result).filter(|result| !result.is_null()),
                    Err(mut why) => {
                        limits::cut(&mut why, ERROR_BYTES);
                        self.note = Some(format!("the result was not kept: {why}"));
                    }
                }
                (Ending::Done, None, Verdict::Done)
            }
            Outcome::Failed(failure, retry) => {
                self.attempts = attempt;
                (Ending::Failed, Some(failure.cut()), after_failure(attempt, retry, policy))
            }
            Outcome::Interrupted(cause) => {
                let fatal = self.interrupt(cause, policy).map(|why| Box::new(Failure::new(why)));
                let verdict = if fatal.is_some() { Verdict::Dead } else { Verdict::Again };
                (Ending::Interrupted, fatal, verdict)
            }
            Outcome::Cancelled => (Ending::Cancelled, None, Verdict::Cancelled),
        };
        let Run { node, started_at, finished_at } = run;
        self.remember(Attempt { attempt, outcome: ending, node, started_at, finished_at, error });
        verdict
    }

    /// Counts an interruption, and says why if the job must not run again.
    fn interrupt(&mut self, cause: Interruption, policy: Policy<'_>) -> Option<String> {
        self.node_deaths = self.node_deaths.saturating_add(u8::from(cause == Interruption::NodeDeath));
        if policy.at_most_once {
            Some("the run was interrupted, and its queue is at_most_once".into())
        } else {
            (self.node_deaths >= NODE_DEATHS).then(|| format!("its node died {NODE_DEATHS} times while it was running"))
        }
    }
}

fn after_failure(attempt: u32, retry: Retry, policy: Policy<'_>) -> Verdict {
    let spent = matches!(policy.max_retries, Retries::Times(allowed) if attempt > allowed);
    match retry {
        Retry::Backoff if !spent => Verdict::Retry(policy.backoff.wait(attempt).min(Span::MAX)),
        Retry::In(wait) if !spent => Verdict::Retry(wait.min(Span::MAX)),
        _ => Verdict::Dead,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Job, QueueSettings};

    const SECOND: Duration = Duration::from_secs(1);

    fn live(job: &Job, queue: &QueueSettings, outcomes: Vec<Outcome>) -> (Story, Vec<Verdict>) {
        let mut story = Story::default();
        let run = Run { node: None, started_at: Time(1), finished_at: Time(2) };
        let verdicts = outcomes.into_iter().map(|outcome| story.conclude(outcome, run.clone(), Policy::of(job, queue)));
        let verdicts = verdicts.collect();
        (story, verdicts)
    }

    #[test]
    fn only_failures_spend_retries_and_the_jobs_own_limit_wins() {
        let queue = QueueSettings { max_retries: Some(5.into()), backoff: Some(SECOND.into()), ..Default::default() };
        let outcomes = vec![
            Outcome::Snoozed(SECOND),
            Outcome::Interrupted(Interruption::NodeDeath),
            Outcome::failed("first"),
            Outcome::failed("second"),
        ];
        let (story, verdicts) = live(&Job::default().max_retries(1), &queue, outcomes);
        assert_eq!(verdicts, [Verdict::Snooze(SECOND), Verdict::Again, Verdict::Retry(SECOND), Verdict::Dead]);
        assert_eq!((story.attempts, story.error().unwrap().message.as_str()), (2, "second"));
    }

    #[test]
    fn the_tenth_node_death_is_fatal_and_so_is_the_first_in_an_at_most_once_queue() {
        let deaths = |count| vec![Outcome::Interrupted(Interruption::NodeDeath); count];
        let (_, verdicts) = live(&Job::default(), &QueueSettings::default(), deaths(10));
        assert_eq!(verdicts[8..], [Verdict::Again, Verdict::Dead]);
        let strict = QueueSettings { at_most_once: true, ..Default::default() };
        assert_eq!(live(&Job::default(), &strict, deaths(1)).1, [Verdict::Dead]);
    }

    #[test]
    fn history_keeps_the_first_and_the_last_twenty() {
        let mut outcomes = vec![Outcome::failed("x".repeat(20_000)); 29];
        outcomes.push(Outcome::Done(Ok(Json::NULL)));
        let (story, _) = live(&Job::default().max_retries(Retries::Forever), &QueueSettings::default(), outcomes);
        let numbers: Vec<_> = story.history.iter().map(|run| run.attempt).collect();
        assert_eq!(numbers, [1].into_iter().chain(11..=30).collect::<Vec<_>>());
        assert_eq!(story.history[0].error.as_ref().unwrap().message.len(), ERROR_BYTES);
        assert_eq!(story.error(), None);
    }
}
