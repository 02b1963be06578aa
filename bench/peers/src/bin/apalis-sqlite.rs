use std::time::Duration;

use apalis::prelude::*;
use apalis_sqlite::{Config, SqliteConnectOptions, SqlitePoolOptions, SqliteStorage};
use bench_protocol::{Payload, handle, is_worker, produce, report_on_sigterm, run};

async fn handler(job: Payload) -> Result<(), BoxDynError> {
    handle(&job);
    Ok(())
}

fn main() {
    run(async {
        // One connection, so that the pragmas of setup() (synchronous=OFF) cover every query.
        let file = SqliteConnectOptions::new().filename("q.db").create_if_missing(true);
        let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
        let pool = pool.connect_with(file).await.unwrap();
        SqliteStorage::setup(&pool).await.unwrap();
        let config = Config::default().queue("q").batch_size(1_000);
        let mut storage = SqliteStorage::<Payload>::new(&pool).with_config(config);
        if !is_worker() {
            return produce(async |jobs| storage.push_bulk(jobs).await.unwrap()).await;
        }
        report_on_sigterm();
        let backend = storage.poll_with_interval(Duration::from_millis(1));
        WorkerBuilder::new("w").backend(backend).build(handler).run().await.unwrap();
    });
}
