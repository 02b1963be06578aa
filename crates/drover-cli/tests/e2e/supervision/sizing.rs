//! Autoscaling and recycling.

use std::collections::HashMap;

use super::*;
use crate::support::{assert_contains, on_both_stores};

on_both_stores!(a_pool_grows_from_nothing_and_sheds_only_idle_workers);

fn a_pool_grows_from_nothing_and_sheds_only_idle_workers(store: Store) {
    let handler = "$worker->handle('long', function () { while (!file_exists('end')) usleep(5000); });";
    let app = php_app(store, "min = 0\nmax = 3\ntarget_wait = 0.1\nidle_timeout = 0.5", handler);
    let node = app.run();
    assert!(rows(&node, "php").is_empty());

    let long = node.push(json!({ "type": "long" }));
    let busy = running(&node, "php", 1);
    let held = node.push_many((0..5).map(|_| json!({ "type": "hold" })));
    wait_for_numbers(&app, "held", 2);
    running(&node, "php", 3);

    app.write("release", "");
    held.iter().for_each(|id| drop(node.wait_for_state(id, "done")));
    assert_eq!(running(&node, "php", 1), busy);
    app.write("end", "");
    assert_eq!(node.wait_for_state(&long, "done")["history"].as_array().unwrap().len(), 1);
    running(&node, "php", 0);

    node.wait_for_state(&node.push(json!({ "type": "pid", "delay": 0.3 })), "done");
}

#[test]
fn no_worker_runs_more_than_max_jobs() {
    let tally = r#"$worker->middleware(function ($payload, $job, $next) {
        file_put_contents('pids', getmypid() . "\n", FILE_APPEND);
        return $next($payload, $job);
    });"#;
    let app = php_app(Store::Sqlite, "count = 2\nmax_jobs = 100", tally);
    let node = app.run();
    running(&node, "php", 2);
    push_counts(&node, 0..1000);
    assert_each_counted_once(&app, &node, 1000);
    let mut jobs_by_pid = HashMap::<u32, u32>::new();
    numbers_in(&app, "pids").into_iter().for_each(|pid| *jobs_by_pid.entry(pid).or_default() += 1);
    assert_eq!(jobs_by_pid.values().max(), Some(&100));
    assert!(jobs_by_pid.values().any(|jobs| *jobs == 75), "the second worker is not out of step: {jobs_by_pid:?}");
    assert!(!node.output().contains("crashed"));
}

#[test]
fn old_workers_are_replaced_one_at_a_time() {
    let app = php_app(Store::Sqlite, "count = 3\nmax_age = 0.3", "");
    let node = app.run();
    wait_until("all to have booted once", || {
        rows(&node, "php").iter().all(|row| row["state"] == "running" || row["restarts"] != 0)
    });
    wait_until("each to have been replaced three times", || {
        let rows = rows(&node, "php");
        assert!(rows.iter().filter(|row| row["state"] == "running").count() >= 2, "{rows:?}");
        rows.iter().all(|row| row["restarts"].as_u64() >= Some(3))
    });
}

#[test]
fn a_large_worker_is_replaced_between_jobs_and_a_huge_one_at_once() {
    let handlers = r#"
        $worker->handle('leak', function () { $GLOBALS['kept'] = str_repeat('x', 100 << 20); sleep(1); return getmypid(); });
        $worker->handle('hog', function () { $kept = str_repeat('x', 250 << 20); sleep(600); });
    "#;
    let app = php_app(Store::Sqlite, "max_memory = '80M'\nkill_memory = '200M'", handlers);
    let node = app.run();
    let first = result_of(&node, "pid");
    assert_eq!(result_of(&node, "leak"), first);
    assert_ne!(result_of(&node, "pid"), first);

    let hog = node.push(json!({ "type": "hog", "max_retries": 0 }));
    assert_contains(error_of(&node.wait_for_state(&hog, "dead")), "kill_memory of 200.0 MiB");
    result_of(&node, "pid");
}
