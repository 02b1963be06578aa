//! `[schedule.X]`: jobs that are pushed, and commands that are run, at set times.
//!
//! There is no leader. Every node wakes at each tick, by the store's clock, and pushes the job together with the
//! schedule's cursor in one guarded call, which succeeds for one of them.

mod book;
mod commands;
pub(crate) mod controls;
mod cron;
pub(crate) mod history;
mod ledger;
mod local;
mod mishap;
mod rule;
mod settings;
mod timer;
mod timetable;

use std::sync::Arc;
use std::time::Duration;

use drover::Drover;
use drover_supervisor::Supervisor;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::commands::pool_view;
pub(crate) use self::cron::CronRule;
pub(crate) use self::settings::ScheduleSettings;
pub use self::settings::{Missed, Overlap, Schedule, Scope};
use crate::config::Config;
use crate::program::DEFAULT_GRACE;
use crate::statistics::Statistics;

/// Between tries at a store that is in trouble.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// A node's part in schedules.
pub(crate) struct Scheduler {
    drover: Drover,
    supervisor: Supervisor,
    /// Where commands reach the node.
    url: Option<String>,
    configs: watch::Receiver<Arc<Config>>,
    statistics: Arc<Statistics>,
    stopping: CancellationToken,
    interrupted: CancellationToken,
    asked: Notify,
    /// Of the commands with `scope = "node"`.
    runs: TaskTracker,
    /// One task for each command that has ended and left children behind.
    background: TaskTracker,
}

impl Scheduler {
    pub fn new(
        drover: Drover,
        supervisor: Supervisor,
        url: Option<String>,
        configs: watch::Receiver<Arc<Config>>,
        statistics: Arc<Statistics>,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        let (interrupted, asked, runs, background) = Default::default();
        Arc::new(Self { drover, supervisor, url, configs, statistics, stopping, interrupted, asked, runs, background })
    }

    /// Follows the config until the node is stopping, and then waits for the commands that are running.
    pub async fn run(self: Arc<Self>) {
        tokio::join!(self.interrupted.run_until_cancelled(timer::run(self.clone())), self.serve_commands());
        self.runs.close();
        self.runs.wait().await;
        self.background.close();
        // What a command has left behind may be a daemon, which would never end.
        let _ = tokio::time::timeout(DEFAULT_GRACE, self.background.wait()).await;
        self.interrupt();
        self.background.wait().await;
    }

    /// Kills the commands that are running.
    pub fn interrupt(&self) {
        self.interrupted.cancel();
    }

    /// Makes the node look at once for runs that an operator has asked of every node.
    pub fn look_for_requests(&self) {
        self.asked.notify_one();
    }
}
