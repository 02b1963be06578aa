//! Flow control over real nodes and workers.

use drover_core::Time;
use serde_json::{Value, json};

use crate::support::{App, Http, Store, on_both_stores, sized, wait_until};

on_both_stores!(
    a_rate_holds_over_all_nodes_and_kills_no_job,
    a_single_job_starts_at_the_next_free_worker_beside_a_flood,
    a_running_job_is_cancelled_from_any_node_by_asking_and_then_by_force,
    keys_lanes_and_batches_leave_nothing_behind_but_capped_history,
);

const POOL: &str = "[pool.php]\nworker = 'php worker.php'";

fn jobs(http: &Http, query: &str) -> Vec<Value> {
    http.get(&format!("/v1/jobs?limit=1000&{query}")).json()["jobs"].as_array().unwrap().clone()
}

fn a_rate_holds_over_all_nodes_and_kills_no_job(store: Store) {
    let config = format!("{POOL}\ncount = 2\n[queue.default]\nrate = '10/s'\nmax_retries = 0");
    let app = App::new(store, &config);
    let twins: Vec<_> = (0..if store == Store::Redis { 2 } else { 0 }).map(|_| app.twin(&config)).collect();
    let started = twins.iter().chain([&app]).map(|each| {
        each.worker("$worker->fallback(fn () => true);");
        each.run()
    });
    let nodes: Vec<_> = started.collect();
    let count = sized(45, 1_000);
    nodes[0].push_many(vec![json!({"type": "n"}); count]);

    for goal in (0..count).step_by(100).chain([count]) {
        wait_until("the jobs to be done", || nodes[0].count("default", "done") >= goal as u64);
    }
    let done = jobs(&nodes[0], "state=done");
    let mut starts: Vec<Time> = done.iter().map(|job| job["started_at"].as_str().unwrap().parse().unwrap()).collect();
    starts.sort();
    assert_eq!(starts.len(), count);
    assert_eq!(starts.windows(11).find(|eleven| eleven[10].0 - eleven[0].0 <= 1_000), None);
}

fn a_single_job_starts_at_the_next_free_worker_beside_a_flood(store: Store) {
    let app =
        App::new(store, &format!("{POOL}\nqueues = ['default', 'other']\nmin = 1\nmax = 2\ntarget_wait = '10ms'"));
    // Each job of a flood runs until it is let go, so the test decides when a worker comes free.
    app.worker(
        "$worker->handle('flood', function () { usleep(50000); while (!@unlink('permit')) usleep(5000); });
         $worker->handle('single', fn () => true);",
    );
    let node = app.run();
    let let_one_go = |single: Value| {
        let (before, id) = (jobs(&node, "type=flood&state=done").len(), node.push(single));
        node.wait_for_state(&id, "ready");
        app.write("permit", "");
        node.wait_for_state(&id, "done");
        assert_eq!(jobs(&node, "type=flood&state=done").len(), before + 1);
        wait_until("both workers to be busy again", || node.count("default", "running") == 2);
    };

    node.push_many(vec![json!({"type": "flood"}); 500]);
    wait_until("the pool to grow", || node.count("default", "running") == 2);
    let_one_go(json!({"type": "single", "queue": "other"}));

    node.post("/v1/queues/default/purge", "").json();
    node.push_many(["a", "b"].iter().cycle().take(500).map(|lane| json!({"type": "flood", "lane": lane})));
    for _ in 0..2 {
        app.write("permit", "");
        wait_until("a worker to take the permit", || !app.path("permit").exists());
    }
    wait_until("both lanes to be running", || {
        node.count("default", "ready") == 0 && node.count("default", "running") == 2
    });
    let_one_go(json!({"type": "single", "lane": "c"}));
}

fn a_running_job_is_cancelled_from_any_node_by_asking_and_then_by_force(store: Store) {
    let app = App::new(store, &format!("{POOL}\ncount = 2"));
    app.worker(
        "$worker->handle('polite', function ($_, $job) { touch('polite'); while (!$job->cancelled()) usleep(5000); $job->log('asked'); });
         $worker->handle('deaf', function () { touch('deaf'); sleep(600); });
         $worker->handle('next', fn () => true);",
    );
    let node = app.run();
    let twin = (store == Store::Redis).then(|| app.twin(""));
    let elsewhere = twin.as_ref().map(App::run);
    for kind in ["polite", "deaf"] {
        node.push(json!({"type": kind, "id": kind}));
        wait_until("the job to begin", || app.path(kind).exists());
        elsewhere.as_ref().unwrap_or(&node).post(&format!("/v1/jobs/{kind}/cancel"), "").json();
    }
    assert_eq!(node.wait_for_state("polite", "cancelled")["log"][0]["message"], "asked");
    assert_eq!(node.wait_for_state("deaf", "cancelled")["attempts"], 0);
    node.wait_for_state(&node.push(json!({"type": "next"})), "done");
}

/// The store's size in bytes, and how many keys, lane turns and follow-ups it holds.
fn footprint(app: &App, store: Store) -> (u64, u64) {
    if store == Store::Sqlite {
        let file = rusqlite::Connection::open(app.path("data/jobs.db")).unwrap();
        let held = ["uniques", "lanes", "follow_ups", "claims"].map(|table| format!("(SELECT count(*) FROM {table})"));
        let select =
            format!("SELECT page_count * page_size, {} FROM pragma_page_count, pragma_page_size", held.join(" + "));
        return file.query_row(&select, [], |row| row.try_into()).unwrap();
    }
    let mut redis = app.redis().connect();
    let memory: redis::InfoDict = redis::cmd("INFO").arg("memory").query(&mut redis).unwrap();
    let held = ["uniques", "lanes", "holds", "follow_ups", "running"].map(|part| format!("test:{{default}}:{part}"));
    (memory.get("used_memory_dataset").unwrap(), redis::cmd("EXISTS").arg(&held).query(&mut redis).unwrap())
}

fn keys_lanes_and_batches_leave_nothing_behind_but_capped_history(store: Store) {
    let app = App::new(store, &format!("{POOL}\ncount = 2\n[queue.default]\nkeep = {{ count = 100 }}"));
    app.worker("$worker->fallback(fn () => true);");
    let node = app.run();
    let (rounds, steps, mut pushed) = (sized(1, 10), sized(5, 250), 0);
    let mut sizes = Vec::new();
    // Redis keeps the buckets of a hash at their peak, about 15 MB for a full round, however few fields are left.
    let megabytes = sized(3, if store == Store::Redis { 27 } else { 8 });
    for _ in 0..rounds {
        for _ in 0..steps {
            let laned =
                |number: u64| json!({"type": "n", "lane": (number / 3).to_string(), "payload": "x".repeat(400)});
            node.push_many((pushed..pushed + 1_000).map(|number| json!({"type": "n", "unique": number.to_string()})));
            node.post("/v1/batches", json!({"jobs": (pushed..pushed + 1_000).map(laned).collect::<Vec<_>>()})).json();
            pushed += 2_000;
            wait_until("the workers to keep up", || {
                node.queue("default")["totals"]["done"].as_u64() >= Some(pushed.saturating_sub(20_000))
            });
        }
        wait_until("the jobs to be done", || node.queue("default")["totals"]["done"] == pushed);
        wait_until("history to be trimmed", || node.count("default", "done") == 100);
        wait_until(
            "the store to shrink",
            || matches!(footprint(&app, store), (size, 0) if size < megabytes * 1_000_000),
        );
        let statm = std::fs::read_to_string(format!("/proc/{}/statm", node.pid())).unwrap();
        sizes.push(statm.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * rustix::param::page_size());
    }
    assert!(
        sizes.iter().all(|size| *size < 150 << 20 && *size < sizes[0] + (32 << 20)),
        "the node's memory: {sizes:?}"
    );
    let batches = node.get("/v1/batches").json();
    assert!(batches["batches"].as_array().unwrap().iter().all(|batch| batch["done"] == 1_000));
}
