//! Whether work is keeping up and, if it is not, why.

use std::time::Duration;

use drover::Totals;
use drover_core::{QueueName, Span, State};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cause, Operator, QueueReport, Status};
use crate::statistics::journal::{Recent, backlog_of};

/// A queue is behind once its oldest ready job has waited this long.
const LONG_WAIT: Duration = Duration::from_mins(1);

/// A queue is failing once the last minute has had this many failures, and they are this share of its attempts.
const MANY_FAILURES: u64 = 5;
const HIGH_FAILURE_RATE: f64 = 0.1;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    /// The gravest first. Empty when all is clear.
    pub concerns: Vec<Concern>,
    pub queues: Vec<QueuePace>,
    /// How many nodes are alive.
    pub nodes: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Concern {
    pub severity: Severity,
    pub code: Topic,
    pub queue: Option<QueueName>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Work has stopped, and will not go on by itself.
    Problem,
    Warning,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Store,
    /// No pool serves the queue, its workers cannot boot, or its breaker is open.
    Stalled,
    /// One of the warnings of `status`.
    Node,
    Behind,
    Failing,
    Paused,
    Dead,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct QueuePace {
    #[serde(flatten)]
    pub report: QueueReport,
    /// Jobs that are due and have not started.
    pub backlog: u64,
    /// Over all nodes.
    pub last_minute: Totals,
    /// Seconds in which the backlog would be worked off at the recent pace. Unknown for a queue that stands still.
    pub clears_in: Option<f64>,
}

impl Operator {
    /// It answers whatever state the store is in.
    pub async fn overview(&self) -> Overview {
        let _reading = self.reading().await;
        let Status { store, nodes, queues, warnings, .. } = self.status().await;
        let recent = self.recent(queues.iter().map(|queue| &queue.status)).await;
        let trouble = store.error.or_else(|| Some(recent.as_ref().err()?.message.clone()));
        let queues: Vec<_> = queues.into_iter().zip(recent.unwrap_or_default()).map(QueuePace::of).collect();

        let general = |severity, code, message| Concern { severity, code, queue: None, message };
        let mut concerns = Vec::from_iter(trouble.map(|error| general(Severity::Problem, Topic::Store, error)));
        concerns.extend(warnings.into_iter().map(|warning| general(Severity::Warning, Topic::Node, warning)));
        concerns.extend(queues.iter().flat_map(QueuePace::concerns));
        concerns.sort_by_key(|concern| (concern.severity, concern.code));
        Overview { concerns, queues, nodes: nodes.len() }
    }
}

impl QueuePace {
    fn of((report, Recent { runs, span }): (QueueReport, Recent)) -> Self {
        let (backlog, attempts) = (backlog_of(&report.status), runs.done + runs.failed);
        let is_limited = report.reasons.iter().all(|reason| matches!(reason.code, Cause::Rate | Cause::Concurrency));
        let clears_in = (is_limited && attempts > 0).then(|| backlog as f64 * span.as_secs_f64() / attempts as f64);
        Self { report, backlog, last_minute: runs, clears_in: if backlog == 0 { Some(0.0) } else { clears_in } }
    }

    fn concerns(&self) -> Vec<Concern> {
        let (status, mut found) = (&self.report.status, Vec::new());
        let mut limit = "its workers are not keeping up";
        for reason in &self.report.reasons {
            match reason.code {
                Cause::Rate | Cause::Concurrency => limit = &reason.message,
                Cause::Paused => found.push((Topic::Paused, "is paused, so none of its jobs start".into())),
                _ => found.push((Topic::Stalled, format!("is not moving: {}", reason.message))),
            }
        }
        let wait = Span::secs(status.wait as u64);
        if found.is_empty() && wait.0 >= LONG_WAIT {
            found.push((Topic::Behind, format!("is behind: its oldest job has waited {wait}, and {limit}")));
        }
        let Totals { done, failed } = self.last_minute;
        if failed >= MANY_FAILURES && self.last_minute.failure_rate() >= HIGH_FAILURE_RATE {
            let attempts = done + failed;
            found.push((Topic::Failing, format!("is failing: {failed} of {attempts} attempts in the last minute")));
        }
        match status.counts[State::Dead] {
            0 => {}
            1 => found.push((Topic::Dead, "has a dead job".into())),
            dead => found.push((Topic::Dead, format!("has {dead} dead jobs"))),
        }
        let concern = |(code, message)| Concern {
            severity: if code == Topic::Stalled { Severity::Problem } else { Severity::Warning },
            code,
            queue: Some(status.name.clone()),
            message: format!("{} {message}", status.name),
        };
        found.into_iter().map(concern).collect()
    }
}
