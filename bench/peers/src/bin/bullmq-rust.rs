use bench_protocol::{Payload, handle, is_worker, produce, report_on_sigterm, run, setting};
use bullmq::options::RedisConnectionOptions;
use bullmq::types::RemoveOnFinish;
use bullmq::worker::CancellationToken;
use bullmq::{BulkJob, Job, Queue, QueueOptions, Worker, WorkerOptions};
use serde::Deserialize;

fn main() {
    run(async {
        let connection = RedisConnectionOptions { url: setting("STORE"), ..Default::default() };
        if !is_worker() {
            let queue = Queue::with_options("q", QueueOptions { connection, ..Default::default() }).await.unwrap();
            return produce(async |jobs| {
                queue.add_bulk(jobs.into_iter().map(|job| BulkJob::new("count", job)).collect()).await.unwrap();
            })
            .await;
        }
        let options = WorkerOptions {
            connection,
            concurrency: 200,
            remove_on_complete: Some(RemoveOnFinish::Bool(true)),
            ..Default::default()
        };
        let processor = |job: Job, _: CancellationToken| async move {
            handle(&Payload::deserialize(job.data()).unwrap());
            Ok::<_, bullmq::Error>(serde_json::Value::Null)
        };
        report_on_sigterm();
        let _worker = Worker::with_options("q", processor, options).await.unwrap();
        std::future::pending().await
    })
}
