use std::time::Duration;

use serde_json::{Value, json};

use super::{POOL, WORKER, kill_a_job, watched};
use crate::support::{Store, assert_contains, on_both_stores, sized, wait_until};

on_both_stores!(
    dead_jobs_are_told_at_each_power_of_ten_and_once_over_a_restart,
    a_queue_that_nothing_serves_is_told_and_a_paused_one_is_not,
    an_open_breaker_is_told_once,
    a_failing_schedule_is_told_until_it_succeeds,
);

#[track_caller]
fn assert_detail(alert: &Value, part: &str) {
    assert_contains(alert["detail"].as_str().unwrap(), part);
}

fn dead_jobs_are_told_at_each_power_of_ten_and_once_over_a_restart(store: Store) {
    let (hook, app) = watched(store, POOL);
    let node = app.run();
    let id = kill_a_job(&node, "card declined");
    let first = hook.alert("dead firing default 1");
    assert_detail(&first, &id);
    assert_detail(&first, "card declined");
    assert_eq!((&first["app"], &first["address"]), (&json!("test"), &json!(node.url)));
    node.stop();

    let node = app.run();
    for (more, total) in [(9, 10), (90, 100)] {
        node.push_many(vec![json!({ "type": "doomed", "payload": "again" }); more]);
        assert_eq!(hook.alert(&format!("dead firing default {total}"))["since"], first["since"]);
    }
    app.cli("job delete --state dead --yes").ok();
    hook.alert("dead resolved default");
    assert_eq!(hook.told().len(), 4, "{:?}", hook.told());
}

fn a_queue_that_nothing_serves_is_told_and_a_paused_one_is_not(store: Store) {
    let (hook, app) = watched(store, "max_wait = '1s'");
    let node = app.run();
    app.cli("queue pause held").ok();
    node.push_many([json!({ "type": "a" }), json!({ "type": "a", "queue": "held" })]);
    assert_detail(&hook.alert("wait firing default"), "1 ready, 0 running");
    assert_detail(&hook.alert("unserved firing default"), "add \"default\" to a pool's `queues`");

    app.configure(&hook.section(&format!("max_wait = '1s'\n{POOL}")));
    app.cli("reload").ok();
    hook.alert("wait resolved default");
    hook.alert("unserved resolved default");
    assert_eq!(hook.told().len(), 4, "{:?}", hook.told());
}

fn an_open_breaker_is_told_once(store: Store) {
    let queue = "[queue.default]\nbreaker = { failures = 3, cooldown = '1s' }\nbackoff = 0.1\nmax_retries = 'forever'";
    let (hook, app) = watched(store, &format!("{POOL}{queue}"));
    let node = app.run();
    node.push(json!({ "type": "flaky" }));
    assert_detail(&hook.alert("breaker firing default"), "failures in a row");
    wait_until("more tries", || node.queue("default")["totals"]["failed"].as_u64() > Some(9));
    app.write("mended", "");
    hook.alert("breaker resolved default");
    assert_eq!(hook.told().len(), 2, "{:?}", hook.told());
}

fn a_failing_schedule_is_told_until_it_succeeds(store: Store) {
    let schedules = "[schedule.backup]\nevery = '1s'\ncommand = ['sh', '-c', 'cat mended']
        [schedule.report]\nevery = '3s'\ntype = 'flaky'\nmax_retries = 0";
    let (hook, app) = watched(store, &format!("{POOL}{schedules}"));
    let _node = app.run();
    assert_detail(&hook.alert("schedule firing backup"), "code 1");
    hook.alert("schedule firing report");
    app.write("mended", "");
    hook.alert("schedule resolved backup");
    hook.alert("schedule resolved report");
    assert!(hook.told().iter().all(|told| told.starts_with("schedule")), "{:?}", hook.told());
}

#[test]
fn a_worker_that_crashes_is_told_with_its_last_words() {
    let (hook, app) = watched(Store::Sqlite, &format!("on = ['crash']\n{POOL}"));
    app.worker("$worker->fallback(function () { fwrite(STDERR, \"out of luck\\n\"); exit(7); });");
    let node = app.run();
    node.push(json!({ "type": "a", "max_retries": 0 }));
    let crash = hook.alert("crash firing pool.php 1");
    assert_detail(&crash, "code 7");
    assert_detail(&crash, "out of luck");
    hook.alert("crash resolved pool.php");
    assert_eq!(hook.told().len(), 2, "{:?}", hook.told());
}

#[test]
fn children_whose_database_is_down_make_few_alerts() {
    let config = format!("{POOL}count = 4\n[process.orders]\ncommand = ['sh', '-c', 'cat database && exec sleep 900']");
    let (hook, app) = watched(Store::Sqlite, &config);
    app.worker(&format!("if (!file_exists('database')) {{ throw new Exception('no database'); }}\n{WORKER}"));
    let node = app.run();
    let id = node.push(json!({ "type": "a" }));
    assert_detail(&hook.alert("crash firing pool.php"), "no database");
    hook.alert("crash firing process.orders");
    assert_detail(&hook.alert("unserved firing default"), "cannot boot");
    std::thread::sleep(Duration::from_secs(sized(0, 180)));
    assert!(hook.told().iter().all(|told| told.contains("firing")), "{:?}", hook.told());

    app.write("database", "");
    assert_eq!(node.wait_for_state(&id, "done")["attempts"], 1);
    for recovery in ["crash resolved pool.php", "crash resolved process.orders", "unserved resolved"] {
        hook.alert(recovery);
    }
    assert!(hook.told().len() <= 8, "{:?}", hook.told());
}
