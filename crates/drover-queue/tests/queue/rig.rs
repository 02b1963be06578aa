use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use drover::{
    Drover, Filter, Job, JobContext, JobError, JobId, JobView, PoolBuilder, QueueName, QueueStatus, Settings, State,
};
use drover_store::testing::RedisServer;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Rig {
    drover: Drover,
    pub home: Home,
}

pub enum Home {
    Folder(TempDir),
    Server(RedisServer),
}

impl Deref for Rig {
    type Target = Drover;

    fn deref(&self) -> &Drover {
        &self.drover
    }
}

pub fn job(kind: &str, payload: impl serde::Serialize) -> Job {
    Job::new(kind, &payload).unwrap()
}

pub fn queue(name: &str) -> QueueName {
    name.parse().unwrap()
}

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn in_state(state: State) -> Filter {
    Filter { state: Some(state), ..Filter::default() }
}

/// Runs a pool until the handle is dropped.
pub fn serve(pool: PoolBuilder) -> AbortOnDropHandle<drover::Result<()>> {
    AbortOnDropHandle::new(tokio::spawn(pool.run(std::future::pending::<()>())))
}

/// The payloads that a pool has handled, in order.
#[derive(Clone, Default)]
pub struct Seen(Arc<Mutex<Vec<Value>>>);

impl Seen {
    /// Handles every type that has no handler by noting its payload.
    pub fn by(&self, pool: PoolBuilder) -> PoolBuilder {
        let seen = self.clone();
        pool.fallback(move |payload: Value, _: JobContext| {
            seen.0.lock().push(payload);
            async { Ok::<_, JobError>(()) }
        })
    }

    pub fn all(&self) -> Vec<Value> {
        self.0.lock().clone()
    }
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    while !condition().await {
        tokio::time::sleep(millis(5)).await;
    }
}

impl Rig {
    pub async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let drover = Drover::open(&format!("sqlite://{}/jobs.db", folder.path().display())).await.unwrap();
        Self { drover, home: Home::Folder(folder) }
    }

    pub async fn redis() -> Self {
        let server = RedisServer::start();
        Self { drover: Drover::open(&server.url()).await.unwrap(), home: Home::Server(server) }
    }

    /// Gives the queue `default` these settings.
    pub fn set(&self, settings: Value) {
        let queues = [(QueueName::default(), serde_json::from_value(settings).unwrap())].into();
        self.configure(Settings { queues, ..Settings::default() }).unwrap();
    }

    pub async fn add(&self, job: Job) -> JobId {
        self.push(job).await.unwrap().id
    }

    pub async fn ended(&self, id: &JobId) -> JobView {
        self.wait(id, None, PATIENCE).await.unwrap()
    }

    /// Pushes a job and waits for its end.
    pub async fn run(&self, job: Job) -> JobView {
        self.ended(&self.add(job).await).await
    }

    pub async fn view(&self, id: &JobId) -> JobView {
        self.job(id, None).await.unwrap()
    }

    pub async fn reaches(&self, id: &JobId, state: State) -> JobView {
        until(async || self.job(id, None).await.is_ok_and(|job| job.state == state)).await;
        self.view(id).await
    }

    pub async fn status(&self) -> QueueStatus {
        self.queue(&QueueName::default()).await.unwrap()
    }

    pub async fn drained(&self) {
        until(async || self.queues().await.unwrap().iter().all(|queue| queue.counts.unfinished() == 0)).await;
    }

    /// Every match, through all the pages.
    pub async fn list(&self, filter: &Filter, limit: usize) -> Vec<JobView> {
        let (mut jobs, mut cursor) = (Vec::new(), None);
        loop {
            let page = self.jobs(filter, limit, cursor.as_deref()).await.unwrap();
            assert!(page.jobs.len() <= limit);
            jobs.extend(page.jobs);
            cursor = page.cursor;
            if cursor.is_none() {
                return jobs;
            }
        }
    }
}
