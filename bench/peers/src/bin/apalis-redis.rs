//! Only pushes: apalis's acknowledging script fails on a backlog of more than about 7,000 jobs.

use apalis::prelude::*;
use apalis_redis::{Config, RedisStorage};
use bench_protocol::{Payload, produce, run, setting};

fn main() {
    run(async {
        let connection = apalis_redis::connect(setting::<String>("STORE")).await.unwrap();
        let config = Config::default().queue("q").emit_events(false);
        let mut storage = RedisStorage::<Payload>::new(connection).with_config(config);
        produce(async |jobs| storage.push_bulk(jobs).await.unwrap()).await;
    });
}
