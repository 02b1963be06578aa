//! What only the Redis store does.

use std::sync::Arc;

use drover_core::State;
use drover_store::testing::RedisServer;
use drover_store::{Enqueue, Entry, Error, Options, Wake};

use crate::rig::*;

fn keys(server: &RedisServer) -> Vec<String> {
    let mut keys: Vec<String> = redis::cmd("KEYS").arg("*").query(&mut server.connect()).unwrap();
    keys.sort();
    keys
}

#[tokio::test]
async fn calls_fail_while_the_server_is_away_and_work_again_without_its_scripts() {
    let mut server = RedisServer::start();
    let mut rig = Rig::at(&server.url()).await;
    rig.push_plain(&["a"]).await;
    let running = rig.claim_one().await;
    server.stop();
    assert!(matches!(rig.store.enqueue(Arc::new(rig.call())).await, Err(Error::Unavailable(_))));

    let mut wakes = rig.store.wakes();
    server.restart();
    assert_eq!(tokio::time::timeout(secs(60), wakes.recv()).await.unwrap(), Ok(Wake::Missed));
    rig.settle(change(&running, DONE)).await;
    assert_eq!(rig.all(State::Done).await, ["a"]);
}

#[tokio::test]
async fn a_flushed_server_gets_its_queues_back_with_the_next_push() {
    let server = RedisServer::start();
    let rig = Rig::at(&server.url()).await;
    rig.push_plain(&["lost"]).await;
    redis::cmd("FLUSHALL").exec(&mut server.connect()).unwrap();
    rig.push_plain(&["new"]).await;
    assert_eq!(rig.store.locate(&id("new")).await.unwrap(), std::slice::from_ref(&rig.queue));
}

#[tokio::test]
async fn a_full_server_refuses_pushes_and_still_drains() {
    let server = RedisServer::start_with(&["--maxmemory", "4mb"]);
    let mut rig = Rig::at(&server.url()).await;
    let mut pushed = 0;
    let large = |rig: &Rig, number: u32| {
        Arc::new(Enqueue {
            entries: vec![Entry { body: vec![0; 50_000], ..entry(&number.to_string(), job()) }],
            ..rig.call()
        })
    };
    let refusal = loop {
        match rig.store.enqueue(large(&rig, pushed)).await {
            Ok(_) => pushed += 1,
            Err(error) => break error,
        }
    };
    assert!(matches!(refusal, Error::Full(_)), "{refusal}");
    while let Some(job) = rig.claim(1).await.pop() {
        rig.settle(change(&job, DONE)).await;
    }
    assert_eq!(rig.stats().await.done, u64::from(pushed));
    until(async || {
        rig.maintain().await;
        rig.store.enqueue(large(&rig, pushed)).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn a_server_that_cannot_be_trusted_is_refused_with_the_fix() {
    let evicting = RedisServer::start_with(&["--maxmemory-policy", "allkeys-lru"]);
    assert!(refusal(&evicting.url(), options()).await.to_string().contains("set it to noeviction"));

    let guarded = RedisServer::start_with(&["--requirepass", "right"]);
    for url in [guarded.url(), guarded.url().replace("//", "//:wrong-secret@")] {
        let error = refusal(&url, options()).await.to_string();
        assert!(error.contains("password") && !error.contains("wrong-secret"), "{error}");
    }

    let newer = RedisServer::start();
    assert!(matches!(refusal(&newer.url(), Options { create: false, ..options() }).await, Error::Absent(_)));
    redis::cmd("SET").arg("test:{~drover}:format").arg(99).exec(&mut newer.connect()).unwrap();
    assert!(refusal(&newer.url(), options()).await.to_string().contains("has format 99"));
}

#[tokio::test]
async fn ended_and_trimmed_jobs_leave_no_keys_and_erasing_spares_the_applications() {
    let server = RedisServer::start();
    redis::cmd("SET").arg("test:cache").arg(1).exec(&mut server.connect()).unwrap();
    let mut rig = Rig::at(&server.url()).await;
    rig.push(["a", "b"].map(|name| entry(name, job().unique(name).lane("l")))).await;
    while let Some(job) = rig.claim(1).await.pop() {
        rig.settle(change(&job, DONE)).await;
    }
    rig.advance(secs(999_999));
    rig.maintain().await;
    let left =
        ["test:cache", "test:{default}:meta", "test:{default}:turns", "test:{~drover}:format", "test:{~drover}:queues"];
    assert_eq!(keys(&server), left);
    rig.store.erase().await.unwrap();
    assert_eq!(keys(&server), ["test:cache"]);
}
