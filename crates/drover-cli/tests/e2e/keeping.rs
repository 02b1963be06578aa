//! Jobs that outlive their store: in a backup, in an export, and in the files of every format that there has been.

mod backups;
mod exports;
mod formats;

use serde_json::{Value, json};

use crate::support::{App, Store, wait_until};

const PAYLOAD: &str = r#"{"b":1.0,"a":{},"n":9007199254740993,"s":"漢\u0000"}"#;
const POOL: &str = "[pool.php]\nworker = 'php worker.php'\nqueues = ['default', 'later']";
const WORKER: &str = r#"
$worker->fallback(function (mixed $payload, Drover\Job $job) {
    $job->log("ran $job->type");
    $job->progress(50, 'half');
    file_put_contents('runs', "$job->type\n", FILE_APPEND);
    while ($job->type === 'stuck' && !file_exists('gate')) {
        usleep(10000);
    }
    return $job->type === 'fails' ? false : ['after' => $job->previous];
});
"#;

fn app(store: Store) -> App {
    let app = App::new(store, POOL);
    app.worker(WORKER);
    app
}

/// A store with a job in every state, and with keys, a lane, a chain and a batch under way. Its node has been killed.
fn stocked(store: Store) -> App {
    let app = app(store);
    let node = app.run();
    node.post("/v1/queues/later/pause", "").json();
    node.push(format!(
        r#"{{"id":"done","type":"done","payload":{PAYLOAD},"then":[{{"type":"step","queue":"later"}}]}}"#
    ));
    let later = |kind: &str| json!({"type": kind, "queue": "later"});
    node.post(
        "/v1/batches",
        json!({"id": "half", "jobs": [{"type": "early"}, later("late")], "on_success": later("callback")}),
    )
    .json();
    wait_until("the chain and the batch to be half done", || {
        node.count("later", "ready") == 2 && node.get("/v1/batches/half").json()["done"] == 1
    });
    node.push_many([
        json!({"id": "dead", "type": "fails", "max_retries": 0}),
        json!({"id": "retrying", "type": "fails", "backoff": "3000d"}),
        json!({"id": "scheduled", "type": "far", "run_at": "2200-01-01T00:00:00Z", "unique": "key", "timeout": 9}),
        json!({"id": "cancelled", "type": "never", "delay": "1h"}),
        json!({"id": "running", "type": "stuck"}),
        json!({"type": "first", "queue": "later", "then": [later("second")]}),
        json!({"type": "front2", "queue": "later", "front": true}),
        json!({"type": "front1", "queue": "later", "front": true}),
        json!({"type": "urgent", "queue": "later", "priority": -5}),
        json!({"id": "lane1", "type": "lane1", "queue": "later", "lane": "a", "priority": 3}),
        json!({"id": "lane2", "type": "lane2", "queue": "later", "lane": "a", "priority": 2}),
        json!({"id": "lane3", "type": "lane3", "queue": "later", "lane": "a", "priority": 1}),
    ]);
    node.post("/v1/jobs/cancelled/cancel", "").json();
    for state in ["dead", "retrying", "running"] {
        node.wait_for_state(state, state);
    }
    drop(node);
    app
}

/// Runs what [`stocked`] has left to do, from wherever it has been brought.
fn assert_carries_on(app: &App) {
    app.write("gate", "");
    app.write("runs", "");
    let node = app.run();
    assert_eq!(node.post("/v1/jobs", json!({"type": "twin", "unique": "key"})).json()["id"], "scheduled");
    assert_eq!(node.job("dead")["log"][0]["message"], "ran fails");
    assert_eq!(node.queue("later")["paused"], true);
    node.post("/v1/queues/later/resume", "").json();
    let ran = |kind| app.read("runs").lines().any(|line| line == kind);
    wait_until("the rest to run", || ["stuck", "lane3", "second", "callback"].into_iter().all(ran));
    let order = |kinds: &[&str]| {
        assert_eq!(app.read("runs").lines().filter(|line| kinds.contains(line)).collect::<Vec<_>>(), kinds);
    };
    order(&["urgent", "front1", "front2", "step", "first", "lane1", "lane2", "lane3"]);
    order(&["late", "callback"]);
    assert_eq!(node.get("/v1/batches/half").json()["done"], 2);
    assert_eq!(node.get("/v1/jobs?type=step").json()["jobs"][0]["result"], json!({"after": {"after": null}}));
}

/// An export's lines, less what a new store sets afresh: since when a job has been ready, and a batch's bookkeeping.
fn comparable(export: &str) -> Vec<Value> {
    let read = |line| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        if line["state"] == "ready" {
            line["at"] = Value::Null;
        }
        if let Some(batch) = line.get_mut("open_batch") {
            batch["counted"] = Value::Null;
        }
        line
    };
    export.lines().map(read).collect()
}
