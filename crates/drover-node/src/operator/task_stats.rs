//! The figures that clients of the common Swoole task server ask for.

use std::collections::BTreeMap;

use drover::Totals;
use drover_core::{QueueName, State};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Operator, Result};
use crate::{Kind, ProcessView};

#[derive(Debug, Serialize, JsonSchema)]
pub struct TaskStats {
    queues: BTreeMap<QueueName, QueueStats>,
    #[serde(flatten)]
    rates: Rates,
    workers: Vec<ProcessView>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct QueueStats {
    /// Jobs that are due and waiting.
    length: u64,
    delayed: u64,
    running: u64,
    dead: u64,
    #[serde(flatten)]
    rates: Rates,
}

/// Over the last minute.
#[derive(Debug, Serialize, JsonSchema)]
struct Rates {
    /// Attempts that ended, per second.
    rate: f64,
    /// The share of them that failed.
    failure_rate: f64,
}

impl Rates {
    fn of<'a>(minute: impl IntoIterator<Item = &'a Totals>) -> Self {
        let (done, failed) =
            minute.into_iter().fold((0, 0), |(done, failed), more| (done + more.done, failed + more.failed));
        Self { rate: (done + failed) as f64 / 60.0, failure_rate: failed as f64 / (done + failed).max(1) as f64 }
    }
}

impl Operator {
    pub async fn task_stats(&self) -> Result<TaskStats> {
        let (nodes, minute) = (self.live_nodes().await?, self.last_minute().await?);
        let queues = self.queues_of(&nodes).await?.into_iter().map(|queue| {
            let (name, counts) = (queue.status.name, queue.status.counts);
            let stats = QueueStats {
                length: counts[State::Ready] + counts[State::Blocked],
                delayed: counts[State::Scheduled] + counts[State::Retrying],
                running: counts[State::Running],
                dead: counts[State::Dead],
                rates: Rates::of(minute.get(&name)),
            };
            (name, stats)
        });
        let workers = nodes.into_iter().flat_map(|node| node.processes).filter(|child| child.kind != Kind::Process);
        Ok(TaskStats { queues: queues.collect(), rates: Rates::of(minute.values()), workers: workers.collect() })
    }
}
