//! Pushes and runs the benchmark's jobs through the Rust library, with its default settings.

use bench_protocol::{COUNT, Payload, count, finish, is_worker, produce, report_on_sigterm, run, setting};
use drover::{Drover, Error, Job, JobContext, JobError, QueueName, State};
use tokio::sync::Notify;

static ALL_HANDLED: Notify = Notify::const_new();

fn main() -> Result<(), Error> {
    run(async {
        let drover = Drover::open(&setting::<String>("STORE")).await?;
        if is_worker() { work(&drover).await } else { push(&drover).await }
    })
}

async fn push(drover: &Drover) -> Result<(), Error> {
    produce(async |payloads| {
        let jobs = payloads.iter().map(|payload| Job::new("count", payload).expect("the payload is JSON"));
        drover.push_many(jobs).await.expect("the store takes the jobs");
    })
    .await;
    let stored = drover.queue(&QueueName::default()).await?.counts[State::Ready];
    assert_eq!(stored, *COUNT as u64, "the store must hold every job");
    Ok(())
}

async fn work(drover: &Drover) -> Result<(), Error> {
    report_on_sigterm();
    let pool = drover.pool("default").concurrency(setting("CONCURRENCY")).handle("count", handle);
    tokio::try_join!(pool.run(std::future::pending::<()>()), finish_when_stored(drover))?;
    Ok(())
}

async fn handle(payload: Payload, _job: JobContext) -> Result<(), JobError> {
    if count(&payload) {
        ALL_HANDLED.notify_one();
    }
    Ok(())
}

async fn finish_when_stored(drover: &Drover) -> Result<(), Error> {
    ALL_HANDLED.notified().await;
    while drover.queue(&QueueName::default()).await?.totals.done < *COUNT as u64 {
        tokio::task::yield_now().await;
    }
    finish();
    Ok(())
}
