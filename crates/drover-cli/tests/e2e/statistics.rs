//! The figures behind the dashboard, and `/metrics`.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{App, Http, Outcome, Store, assert_contains, on_both_stores, wait_for, wait_until};

const POOL: &str = "[pool.php]\nworker = 'php worker.php'";
const WORKER: &str =
    "$worker->fallback(function ($ms, $job) { usleep(1000 * ($ms ?? 0)); return $job->type !== 'bad'; });";
const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packaging/prometheus");

on_both_stores!(charts_and_types_survive_a_restart);

fn working(app: App) -> App {
    app.worker(WORKER);
    app
}

fn jobs(count: usize, job: &Value) -> impl Iterator<Item = Value> {
    std::iter::repeat_n(job.clone(), count)
}

fn series(node: &Http, query: &str, measure: &str) -> Vec<f64> {
    let charts = node.get(&format!("/v1/charts?{query}")).json();
    charts["points"].as_array().unwrap().iter().map(|point| point[measure].as_f64().unwrap()).collect()
}

fn total(node: &Http, query: &str, measure: &str) -> f64 {
    series(node, query, measure).iter().sum()
}

fn types(node: &Http) -> Vec<Value> {
    node.get("/v1/types?range=1h").json()["types"].as_array().unwrap().clone()
}

fn charts_and_types_survive_a_restart(store: Store) {
    let app = working(App::new(store, POOL));
    let node = app.run();
    node.push_many(jobs(3, &json!({"type": "slow", "payload": 300})).chain(jobs(20, &json!({"type": "quick"}))));
    node.push_many(
        jobs(6, &json!({"type": "bad", "max_retries": 0})).chain(jobs(7, &json!({"type": "x", "queue": "idle"}))),
    );
    wait_until("the jobs to end", || node.count("default", "dead") == 6);
    let overview = node.get("/v1/overview").json();
    assert_eq!(overview["queues"][0]["last_minute"], json!({"done": 23, "failed": 6}));
    let concerns: Vec<_> = overview["concerns"].as_array().unwrap().iter().map(|it| it["code"].clone()).collect();
    assert_eq!(concerns, ["stalled", "failing", "dead"]);
    node.stop();

    let node = app.run();
    for range in ["range=5m", "range=1h", "range=1d"] {
        wait_until("the charts to be whole", || total(&node, range, "done") == 23.0);
        assert_eq!(total(&node, range, "failed"), 6.0);
        let backlog = series(&node, &format!("{range}&queue=idle"), "backlog");
        assert_eq!([backlog[0], backlog[backlog.len() - 1]], [0.0, 7.0]);
    }
    let types = types(&node);
    let of = |kind: &str| types.iter().find(|report| report["type"] == kind).unwrap();
    // A run is timed from when the node hears of its start, which on a busy machine is late.
    assert!(of("slow")["p50"].as_f64() > of("quick")["p50"].as_f64(), "{types:?}");
    assert_eq!(
        [&of("quick")["done"], &of("bad")["failed"], &of("bad")["failure_rate"]],
        [&json!(20), &json!(6), &json!(1.0)]
    );
}

#[test]
fn every_node_shows_the_work_of_all_once() {
    let first = working(App::new(Store::Redis, POOL));
    let (second, idle) = (working(first.twin(&format!("{POOL}\nqueues = ['other']"))), first.twin(""));
    let (_workers, onlooker) = ([first.run(), second.run()], idle.run());
    onlooker.push_many(jobs(30, &json!({"type": "mail"})).chain(jobs(12, &json!({"type": "mail", "queue": "other"}))));
    wait_until("all runs to be told", || types(&onlooker).first().is_some_and(|mail| mail["done"] == 42));
    wait_until("the charts to be whole", || total(&onlooker, "range=1h", "done") >= 42.0);
    assert_eq!(total(&onlooker, "range=1h", "done"), 42.0);
}

#[test]
fn a_queue_that_stands_still_is_charted_without_a_write() {
    let app = App::new(Store::Sqlite, "");
    let node = app.run();
    node.push(json!({"type": "stuck"}));
    let last_wait = || series(&node, "range=5m", "wait").pop().filter(|wait| *wait > 0.0);
    let first = wait_for("the job to be charted", last_wait);
    let records = || {
        let file = rusqlite::Connection::open(app.path("data/jobs.db")).unwrap();
        let all = "SELECT group_concat(hex(value)) FROM records";
        file.query_one(all, (), |row| row.get::<_, String>(0)).unwrap()
    };
    let before = records();
    wait_until("its wait to grow", || last_wait() > Some(first + 4.0));
    assert_eq!(records(), before);
}

#[test]
fn metrics_pass_promtool_and_have_bounded_labels() {
    let app = working(App::new(Store::Sqlite, POOL));
    let node = app.run();
    node.push(json!({"type": "a\"},b=\"\\"}));
    wait_until("the odd type to have a place", || !types(&node).is_empty());
    node.push_many((0..500).map(|number| json!({"type": format!("order-{number}")})));
    wait_until("all runs to be told", || types(&node).iter().filter_map(|it| it["done"].as_u64()).sum::<u64>() == 501);
    assert!(types(&node).len() <= 201);

    node.with_token(None).get("/metrics").refused(401, "token");
    let metrics = node.with_token(Some(&app.cli("token --read").ok())).get("/metrics").body;
    app.write("metrics", &metrics);
    Outcome::of(app.program("promtool").args(["check", "metrics"]).stdin(File::open(app.path("metrics")).unwrap()))
        .ok();
    assert!(metrics.matches("drover_type_run_seconds_count").count() <= 201);
    for line in [
        r#"drover_queue_jobs{queue="default",state="done"} 501"#,
        r#"drover_runs_total{queue="default",outcome="done"} 501"#,
        r#"drover_wait_seconds_count{queue="default"} 501"#,
        r#"drover_type_run_seconds_bucket{type="a\"},b=\"\\",le="3000"} 1"#,
        r#"drover_run_seconds_bucket{queue="default",le="+Inf"} 501"#,
        r#"drover_type_runs_total{type="(others)",outcome="done"}"#,
        r#"drover_pool_ready{pool="php"} 1"#,
        "\ndrover_store_up 1",
    ] {
        assert_contains(&metrics, line);
    }

    let rules = std::fs::read_to_string(format!("{RULES}/alerts.yml")).unwrap();
    for name in rules.split(|it: char| it != '_' && !it.is_alphanumeric()).filter(|it| it.starts_with("drover_")) {
        assert_contains(&metrics, &format!("# TYPE {name} "));
    }
    Outcome::of(app.program("promtool").args(["test", "rules", &format!("{RULES}/alerts.test.yml")])).ok();
}

#[test]
fn the_counters_of_many_types_are_up_to_date_at_every_scrape() {
    let app = working(App::new(Store::Sqlite, POOL));
    let node = app.run();
    for round in 1..=2 {
        node.push_many((0..150).map(|number| json!({"type": format!("t{number}")})));
        wait_until("the jobs to be done", || node.count("default", "done") == round * 150);
        let metrics = node.get("/metrics").body;
        let counters = metrics.lines().filter(|line| line.starts_with("drover_type_runs_total"));
        assert_eq!(counters.filter(|line| line.ends_with(&format!(r#"outcome="done"}} {round}"#))).count(), 150);
        wait_until("the runs to be recorded", || types(&node).len() == 150);
    }
}
