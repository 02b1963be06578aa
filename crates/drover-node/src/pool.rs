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
use drover_core::Verdict;
pub use settings::PoolSettings;
use tokio::sync::watch;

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

pub(crate) fn plan(name: &str, settings: &PoolSettings, log_jobs: bool) -> Plan {
    let name = name.to_owned();
    let observer: Observer = Arc::new(move |run| log_run(&name, run));
    Plan { queues: settings.queues.clone(), strict: settings.strict, observer: log_jobs.then_some(observer) }
}

fn log_run(name: &str, run: &RunReport<'_>) {
    let outcome = match run.verdict {
        Verdict::Done => "done",
        Verdict::Retry(_) => "failed",
        Verdict::Snooze(_) => "snoozed",
        Verdict::Again => "interrupted",
        Verdict::Dead => "dead",
        Verdict::Cancelled => "cancelled",
    };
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
