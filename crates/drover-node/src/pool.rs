//! `[pool.X]`: the runners that give its jobs to child processes, and how many of those there are.

pub(crate) mod command;
pub(crate) mod execution;
mod job_log;
mod place;
mod printed;
mod runs;
pub(crate) mod scaling;
mod settings;
pub(crate) mod url;
pub(crate) mod worker;

use std::sync::Arc;

use drover::{Observer, Plan, Pool, RunReport};
pub use settings::PoolSettings;
use tokio::sync::watch;

use crate::statistics::{OUTCOMES, Statistics, outcome_of};

/// Holds the pool once it is open. Until then a booted worker takes no job, so a reload can still be called off.
pub(crate) type Gate = watch::Sender<Option<Pool>>;

pub(crate) async fn opened(gate: &Gate) -> Pool {
    let mut gate = gate.subscribe();
    loop {
        if let Some(pool) = &*gate.borrow_and_update() {
            return pool.clone();
        }
        // The sender is borrowed, so it cannot have gone.
        let _ = gate.changed().await;
    }
}

pub(crate) fn plan(name: &str, settings: &PoolSettings, log_jobs: bool, statistics: &Arc<Statistics>) -> Plan {
    let (name, statistics) = (name.to_owned(), statistics.clone());
    let observer: Observer = Arc::new(move |run| {
        statistics.count(run);
        if log_jobs {
            log_run(&name, run);
        }
    });
    Plan { queues: settings.queues.clone(), strict: settings.strict, observer: Some(observer) }
}

fn log_run(name: &str, run: &RunReport<'_>) {
    let outcome = OUTCOMES[outcome_of(run.verdict)];
    tracing::info!(
        name,
        id = %run.job.id,
        "type" = run.job.kind(),
        queue = run.job.queue.as_str(),
        attempt = run.job.attempt(),
        ms = run.ran.as_micros() as f64 / 1000.0,
        error = run.error.and_then(|error| error.message.lines().next()),
        "job {outcome}"
    );
}
