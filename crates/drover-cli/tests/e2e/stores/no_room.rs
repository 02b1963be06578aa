use drover_store::testing::RedisServer;
use serde_json::{Value, json};

use super::{POOL, app_on, on_small_disk, runs_of};
use crate::support::{App, Node, sized, wait_until};

fn bulky_job() -> Value {
    json!({ "type": "note", "payload": "x".repeat(40_000) })
}

/// Returns the ids of the jobs that were accepted.
fn fill(node: &Node, refusal: &str) -> Vec<String> {
    node.post("/v1/queues/default/pause", "").json();
    let mut accepted = Vec::new();
    loop {
        let answer = node.post("/v1/jobs", bulky_job());
        if answer.status != 201 {
            answer.refused(503, refusal);
            assert!(accepted.len() > 10, "{answer:?}");
            return accepted;
        }
        accepted.push(answer.json()["id"].as_str().unwrap().to_owned());
    }
}

fn fill_and_drain(app: &App, node: &Node, refusal: &str) {
    for _ in 0..2 {
        let accepted = fill(node, refusal);
        assert_eq!(node.count("default", "ready"), accepted.len() as u64);
        node.post("/v1/queues/default/resume", "").json();
        wait_until("the backlog to drain", || node.count("default", "ready") + node.count("default", "running") == 0);
        assert!(accepted.iter().all(|id| runs_of(app, id) == 1));
        wait_until("pushes to work again", || (0..20).all(|_| node.post("/v1/jobs", bulky_job()).status == 201));
        wait_until("those to run", || node.count("default", "ready") + node.count("default", "running") == 0);
    }
}

#[test]
fn a_full_redis_refuses_pushes_until_it_has_drained() {
    let redis = RedisServer::start_with(&["--maxmemory", sized("6mb", "32mb")]);
    let app = app_on(&redis.url(), POOL);
    fill_and_drain(&app, &app.run(), "maxmemory");
}

#[test]
fn a_full_disk_refuses_pushes_until_sqlite_has_drained() {
    let app = app_on("sqlite://disk/jobs.db", POOL);
    fill_and_drain(&app, &app.run_as(on_small_disk(&app, sized("16m", "48m"), "run")), "full");
}

#[test]
fn a_cache_that_evicts_beside_the_jobs_takes_none_of_them() {
    let redis = RedisServer::start_with(&["--maxmemory", "8mb", "--maxmemory-policy", "volatile-lru"]);
    let app = app_on(&redis.url(), POOL);
    let node = app.run();
    let done = node.push(json!({ "type": "note" }));
    node.wait_for_state(&done, "done");
    node.post("/v1/queues/default/pause", "").json();
    let job = |number: u32| json!({ "type": "note", "unique": number.to_string(), "lane": (number % 7).to_string() });
    let (mut cache, mut ids) = (redis.connect(), Vec::new());
    for round in 0..sized(20, 500) {
        for entry in 0..100 {
            let mut set = redis::cmd("SETEX");
            set.arg(format!("cache:{round}:{entry}")).arg(3600).arg(&[0_u8; 10_000][..]).exec(&mut cache).unwrap();
        }
        ids.extend(node.push_many((round * 10..round * 10 + 10).map(job)));
    }
    assert_ne!(redis.info("evicted_keys"), "0");
    assert_eq!(node.post("/v1/jobs", job(0)).json()["created"], false);
    node.post("/v1/queues/default/resume", "").json();
    wait_until("every job to be done", || node.count("default", "done") == ids.len() as u64 + 1);
    assert_eq!(node.job(&done)["state"], "done");
}

#[test]
fn a_redis_that_may_evict_jobs_is_refused_at_start() {
    let redis = RedisServer::start_with(&["--maxmemory-policy", "allkeys-lru"]);
    let app = app_on(&redis.url(), POOL);
    for command in ["run", "start"] {
        app.cli(command).fails(1, "set it to noeviction or volatile-lru");
    }
    assert_eq!(redis.run::<u64>("DBSIZE"), 0);
}
