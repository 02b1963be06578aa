//! One job for each tick, whatever happens to nodes and to the store.

use drover_core::Time;
use rustix::process::Signal;
use serde_json::json;

use super::{assert_evenly_spaced, jobs, more_ticks, piling, ticks, time, wait_for_jobs};
use crate::support::{App, Store, assert_contains, on_both_stores, sized, wait_until};

on_both_stores!(
    a_tick_pushes_the_job_as_it_is_written,
    no_tick_is_lost_or_repeated_by_killing_the_node,
    a_tick_is_skipped_while_the_last_run_is_unfinished,
    a_reload_adds_edits_and_removes_schedules,
    more_schedules_than_fit_one_call_each_fire_once,
);

fn a_tick_pushes_the_job_as_it_is_written(store: Store) {
    let app = App::new(
        store,
        "[pool.php]\nworker = 'php worker.php'\n\
         [schedule.report]\ncron = '* * * * * *'\ntype = 'echo'\npayload = { z = 9007199254740993, a = 1.0 }\n\
         priority = 7\ndelay = '250ms'\nthen = [{ type = 'after', queue = 'steps' }]",
    );
    app.worker("$worker->handle('echo', fn ($payload, $job) => $job->rawPayload);");
    let (started, node) = (Time::now(), app.run());
    let job = &wait_for_jobs(&node, "default", "done", 1)[0];
    assert_eq!((&job["result"], &job["priority"]), (&json!(r#"{"z":9007199254740993,"a":1.0}"#), &json!(7)));
    let due = time(&job["run_at"]);
    assert!(due.0 % 1000 == 250 && started < due && due <= time(&job["started_at"]), "{job}");
    wait_for_jobs(&node, "steps", "ready", 1);
}

fn no_tick_is_lost_or_repeated_by_killing_the_node(store: Store) {
    let app = App::new(store, &piling("tick", "every = '100ms'"));
    for _ in 0..sized(3, 20) {
        more_ticks(&app.run(), "tick", 3);
    }
    assert_evenly_spaced(&more_ticks(&app.run(), "tick", 3), 100);
}

#[test]
fn three_nodes_that_are_started_and_killed_push_one_job_for_each_tick() {
    let config = format!("{}{}", piling("tick", "cron = '* * * * * *'"), piling("fast", "every = '200ms'"));
    let first = App::new(Store::Redis, &config);
    let apps = [first.twin(&config), first.twin(&config), first];
    let (mut nodes, mut random) = (apps.each_ref().map(|app| Some(app.run())), fastrand::Rng::with_seed(18));
    for round in 0..sized(6, 40) {
        let (victim, witness) = (round % 3, (round + 1) % 3);
        nodes[victim] = None;
        more_ticks(nodes[witness].as_ref().unwrap(), "fast", random.usize(1..5));
        nodes[victim] = Some(apps[victim].run());
    }
    let [frozen, witness, _] = nodes.each_ref().map(|node| node.as_ref().unwrap());
    frozen.signal(Signal::STOP);
    more_ticks(witness, "tick", 3);
    frozen.signal(Signal::CONT);
    more_ticks(frozen, "tick", 2);

    drop(nodes);
    let node = apps[0].run();
    assert_evenly_spaced(&more_ticks(&node, "tick", 2), 1_000);
    assert_evenly_spaced(&ticks(&node, "fast"), 200);
}

#[test]
fn ticks_wait_for_a_store_that_is_down_and_a_nodes_own_commands_go_on() {
    let here = "[schedule.here]\nevery = '200ms'\nscope = 'node'\ncommand = ['sh', '-c', 'echo >> ran']\n";
    let app = App::new(Store::Redis, &format!("{}{here}", piling("tick", "every = '200ms'")));
    let node = app.run();
    more_ticks(&node, "tick", 2);

    app.redis().stop();
    node.wait_for_output("tick waits for the store");
    let ran = app.read("ran").len();
    wait_until("the command to run without the store", || app.read("ran").len() > ran + 3);
    assert!(node.get("/v1/schedules").json()["store_error"].is_string());

    app.redis().restart();
    wait_until("the store to be back", || node.get("/readyz").status == 200);
    let back = Time::now();
    wait_until("a tick after the outage", || ticks(&node, "tick").last() > Some(&back));
    assert_evenly_spaced(&ticks(&node, "tick"), 200);
    assert_eq!(node.output().matches("tick waits for the store").count(), 1);
    wait_for_jobs(&node, "schedule.here", "done", app.read("ran").len());
}

fn a_tick_is_skipped_while_the_last_run_is_unfinished(store: Store) {
    let app = App::new(store, &format!("[schedule.lone]\nevery = 0.1\ntype = 'x'\n{}", piling("tick", "every = 0.1")));
    let node = app.run();
    more_ticks(&node, "tick", 5);
    let waiting = jobs(&node, "default", "");
    assert_eq!(waiting.len(), 1);
    assert_eq!(node.get("/v1/schedules/lone").json()["last"]["id"], waiting[0]["id"]);
    let refused = app.cli("schedule run lone");
    assert_eq!(refused.ok(), waiting[0]["id"]);
    assert_contains(&refused.stderr, "unfinished");

    app.cli(&format!("job cancel {}", refused.ok())).ok();
    assert_ne!(wait_for_jobs(&node, "default", "ready", 1)[0]["id"], waiting[0]["id"]);
}

fn a_reload_adds_edits_and_removes_schedules(store: Store) {
    let (kept, yearly) = (piling("kept", "every = 0.1"), piling("edited", "cron = '@yearly'"));
    let app = App::new(store, &format!("{kept}{yearly}{}", piling("removed", "every = 0.1")));
    let node = app.run();
    more_ticks(&node, "removed", 2);

    app.configure(&format!("{kept}{}", piling("edited", "cron = '61 * * * *'")));
    app.cli("reload").fails(2, "not a valid minute");
    more_ticks(&node, "removed", 2);

    app.configure(&format!("{kept}{}{}", piling("edited", "every = 0.1"), piling("added", "every = 0.1")));
    let before = Time::now();
    app.cli("reload").ok();
    assert!(more_ticks(&node, "edited", 2)[0] > before && more_ticks(&node, "added", 2)[0] > before);
    let removed = ticks(&node, "removed");
    assert_evenly_spaced(&more_ticks(&node, "kept", 3), 100);
    assert_eq!(ticks(&node, "removed"), removed);
}

fn more_schedules_than_fit_one_call_each_fire_once(store: Store) {
    // With no worker and no overlap, each schedule ends up with just one job.
    let many: String = (0..1_100).map(|n| format!("[schedule.s{n}]\nevery = 2\ntype = 't{n}'\n")).collect();
    let app = App::new(store, &many);
    let node = app.run();
    wait_until("every schedule to fire", || node.count("default", "ready") == 1_100);
    wait_until("every schedule to show its job", || {
        let list = node.get("/v1/schedules").json();
        list["schedules"].as_array().unwrap().iter().all(|schedule| schedule["last"]["state"] == "ready")
    });
}
