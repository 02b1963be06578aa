//! Running jobs with async Rust functions.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use drover_core::{Failure, Invalid, Json, Outcome, Retry};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::runner::TaskRunner;
use crate::{Drover, JobContext, Plan, Pool, Result};

/// Why a handler did not succeed. `?` turns any error into an ordinary failure, retried by the job's backoff.
#[derive(Debug)]
pub struct JobError(Outcome);

impl JobError {
    pub fn new(message: impl fmt::Display) -> Self {
        Self::failure(message, Retry::Backoff)
    }

    /// Fails, and runs again after `wait` instead of the backoff, if retries are left.
    pub fn retry_in(wait: Duration, message: impl fmt::Display) -> Self {
        Self::failure(message, Retry::In(wait))
    }

    /// Makes the job dead at once.
    pub fn give_up(message: impl fmt::Display) -> Self {
        Self::failure(message, Retry::Never)
    }

    /// Runs again after `wait`, at no cost in attempts.
    pub fn snooze(wait: Duration) -> Self {
        Self(Outcome::Snoozed(wait))
    }

    fn failure(message: impl fmt::Display, retry: Retry) -> Self {
        Self(Outcome::Failed(Box::new(Failure::new(message.to_string())), retry))
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for JobError {
    fn from(error: E) -> Self {
        let error = error.into();
        let causes: Vec<_> = std::iter::successors(error.source(), |cause| cause.source())
            .map(|cause| format!("caused by: {cause}"))
            .collect();
        let trace = Some(causes.join("\n")).filter(|trace| !trace.is_empty());
        let failure = Failure { message: error.to_string(), class: Some(std::any::type_name::<E>().into()), trace };
        Self(Outcome::Failed(Box::new(failure), Retry::Backoff))
    }
}

type Handler = Box<dyn Fn(JobContext) -> BoxFuture<'static, Outcome> + Send>;

/// A pool of Rust handlers, from [`Drover::pool`].
#[must_use = "a pool does nothing until it is run"]
pub struct PoolBuilder {
    drover: Drover,
    queues: Vec<String>,
    strict: bool,
    concurrency: usize,
    handlers: BTreeMap<String, Handler>,
    fallback: Option<Handler>,
}

impl Drover {
    /// Begins a pool that serves `queue`, one job at a time unless it is given more `concurrency`.
    pub fn pool(&self, queue: &str) -> PoolBuilder {
        let (drover, queues) = (self.clone(), vec![queue.into()]);
        PoolBuilder { drover, queues, strict: false, concurrency: 1, handlers: BTreeMap::new(), fallback: None }
    }
}

impl PoolBuilder {
    /// Serves another queue too. The queues share the pool fairly.
    pub fn queue(mut self, queue: &str) -> Self {
        self.queues.push(queue.into());
        self
    }

    /// Serves a queue only while those before it have nothing ready.
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// How many jobs may run at once.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// Runs jobs of a type. The handler takes the decoded payload, and what it returns is the job's result.
    pub fn handle<P, R, F>(mut self, kind: &str, handler: impl Fn(P, JobContext) -> F + Send + Sync + 'static) -> Self
    where
        P: DeserializeOwned + Send,
        R: Serialize,
        F: Future<Output = Result<R, JobError>> + Send,
    {
        self.handlers.insert(kind.into(), erase(handler));
        self
    }

    /// Runs jobs whose type has no handler of its own.
    pub fn fallback<P, R, F>(self, handler: impl Fn(P, JobContext) -> F + Send + Sync + 'static) -> Self
    where
        P: DeserializeOwned + Send,
        R: Serialize,
        F: Future<Output = Result<R, JobError>> + Send,
    {
        Self { fallback: Some(erase(handler)), ..self }
    }

    /// Runs jobs until `shutdown` completes, then lets the running ones finish.
    ///
    /// Dropping this future instead interrupts them, and they run again later.
    pub async fn run(self, shutdown: impl Future) -> Result<()> {
        let Self { drover, queues, strict, concurrency, handlers, fallback } = self;
        if concurrency == 0 {
            return Err(Invalid::new("concurrency", "0 would run no job; make it 1 or more").into());
        }
        let names = queues.iter().map(|queue| queue.parse().map_err(|why| Invalid::new("queue", why)));
        let pool = Pool::start(&drover, Plan { queues: names.collect::<Result<_, _>>()?, strict, observer: None });
        TaskRunner::start(&pool, concurrency, move |job| match handlers.get(job.kind()).or(fallback.as_ref()) {
            Some(handler) => handler(job),
            None => std::future::ready(no_handler(job.kind(), &handlers)).boxed(),
        });
        shutdown.await;
        pool.stop();
        pool.stopped().await;
        Ok(())
    }
}

fn erase<P, R, F>(handler: impl Fn(P, JobContext) -> F + Send + Sync + 'static) -> Handler
where
    P: DeserializeOwned + Send,
    R: Serialize,
    F: Future<Output = Result<R, JobError>> + Send,
{
    let handler = Arc::new(handler);
    // All of the user's code runs inside the job's own task, where a panic harms nothing else.
    Box::new(move |job| {
        let handler = handler.clone();
        Box::pin(async move {
            let payload = match job.payload().decode() {
                Ok(payload) => payload,
                Err(error) => return Outcome::failed(format!("the payload does not fit the handler: {error}")),
            };
            match handler(payload, job).await {
                Ok(result) => Outcome::Done(Json::encode(&result).map_err(|why| format!("it {why}"))),
                Err(JobError(outcome)) => outcome,
            }
        })
    })
}

fn no_handler(kind: &str, handlers: &BTreeMap<String, Handler>) -> Outcome {
    let known = handlers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    Outcome::failed(format!("no handler for the type {kind:?}; this pool knows: {known}"))
}
