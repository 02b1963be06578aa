//! A deploy kills no job, and a broken one changes nothing.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::support::on_both_stores;

on_both_stores!(reloads_under_load_lose_repeat_and_kill_no_job);

fn version(text: &str) -> String {
    format!("$worker->handle('version', fn () => '{text}');")
}

fn reloads_under_load_lose_repeat_and_kill_no_job(store: Store) {
    let app = php_app(store, "count = 2", "");
    let node = app.run();
    let reloading = AtomicBool::new(true);
    let total = std::thread::scope(|scope| {
        let producer = scope.spawn(|| {
            let mut pushed = 0;
            while reloading.load(Ordering::Relaxed) {
                push_counts(&node, pushed..pushed + 100);
                pushed += 100;
            }
            pushed
        });
        let reloads: Vec<_> = (0..50).map(|_| node.post("/v1/nodes/self/reload", "")).collect();
        reloading.store(false, Ordering::Relaxed);
        assert!(reloads.iter().all(|reload| reload.status == 200), "{reloads:?}");
        producer.join().unwrap()
    });
    wait_until("the queue to drain", || node.queue("default")["totals"]["done"] == total);
    assert_each_counted_once(&app, &node, total);
    running(&node, "php", 2);
}

#[test]
fn a_reload_adds_removes_resizes_and_changes() {
    let app = php_app(Store::Sqlite, "[process.old]\ncommand = 'sleep 600'", &version("one"));
    let node = app.run();
    assert_eq!(result_of(&node, "version"), "one");
    let old = [running(&node, "php", 1), running(&node, "old", 1)].concat();
    let waiting = node.push(json!({ "type": "version", "queue": "extra" }));

    app.worker(&version("two"));
    let more = "[pool.cat]\ncommand = 'cat'\nqueues = ['cat']\n[queue.default]\nmax_retries = 0";
    app.configure(&format!("{POOL}count = 3\nqueues = ['default', 'extra']\n{more}"));
    node.signal(Signal::HUP);
    assert_eq!(node.wait_for_state(&waiting, "done")["result"], "two");
    assert_eq!(result_of(&node, "version"), "two");
    running(&node, "php", 3);
    wait_until_gone(&old);
    assert_eq!(app.cli("push x 5 --queue cat --wait").ok(), "5");
    node.wait_for_state(&node.push(json!({ "type": "unknown" })), "dead");
}

#[test]
fn a_broken_config_or_broken_code_leaves_the_old_running() {
    let app = php_app(Store::Sqlite, "", &version("one"));
    let node = app.run();
    let workers = running(&node, "php", 1);

    app.configure(&format!("{POOL}cuont = 2"));
    app.cli("reload").fails(2, "did you mean `count`");
    app.write("drover.toml", app.config_text(POOL).replace("name = 'test'", "name = 'other'"));
    app.cli("reload").fails(1, "needs a restart");

    // The pool that does boot must not take a job either.
    app.worker(&version("two"));
    app.write("broken.php", "<?php not php");
    app.configure(&format!("{POOL}[pool.broken]\nworker = 'php broken.php'"));
    app.cli("reload").fails(1, "syntax error");
    assert_eq!(running(&node, "php", 1), workers);
    assert_eq!(result_of(&node, "version"), "one");
    running(&node, "broken", 0);
}

#[test]
fn a_process_that_dies_in_its_first_pass_does_not_replace_the_old() {
    let app = App::new(Store::Sqlite, "[process.loop]\ncommand = 'php loop.php'");
    let script =
        |step: &str| app.php("loop.php", &format!("$p = new Drover\\Process(); while ($p->running()) {step};"));
    script("$p->sleep(1)");
    let node = app.run();
    let old = running(&node, "loop", 1);
    script("no_such_function()");
    app.cli("reload").fails(1, "cannot boot");
    assert_eq!(running(&node, "loop", 1), old);
}

#[test]
fn a_pool_at_no_workers_still_has_its_new_code_tried() {
    let app = php_app(Store::Sqlite, "min = 0\nmax = 2", "");
    let node = app.run();
    app.cli("reload").ok();
    running(&node, "php", 0);
    app.write("worker.php", "<?php exit(9);");
    app.cli("reload").fails(1, "exited with code 9");
}

#[test]
fn children_run_from_their_release_until_a_good_reload() {
    let app = App::new(Store::Sqlite, POOL);
    for (release, code) in [("one", version("one")), ("two", version("two")), ("bad", "exit(1);".into())] {
        app.write(&format!("{release}/drover.toml"), app.config_text(POOL));
        app.php(&format!("{release}/worker.php"), &format!("$worker = new Drover\\Worker(); {code} $worker->run();"));
    }
    let point_at = |release: &str| {
        std::os::unix::fs::symlink(release, app.path("next")).unwrap();
        std::fs::rename(app.path("next"), app.path("current")).unwrap();
    };
    point_at("one");
    let node = app.run_as(app.command("run -c current/drover.toml"));
    running(&node, "php", 1);

    point_at("bad");
    app.cli("reload").fails(1, "cannot boot");
    app.cli(&format!("kill --force --pid {}", running(&node, "php", 1)[0])).ok();
    assert_eq!(result_of(&node, "version"), "one");

    point_at("two");
    app.cli("reload").ok();
    assert_eq!(result_of(&node, "version"), "two");
}

#[test]
fn a_changed_file_reloads_the_sections_that_watch_it() {
    let app =
        php_app(Store::Sqlite, "watch = ['src']\n[process.other]\ncommand = 'sleep 600'", "require 'src/a/code.php';");
    app.write("src/a/code.php", format!("<?php {}", version("one")));
    let node = app.run();
    let other = running(&node, "other", 1);
    app.write("src/a/code.php", "<?php not php");
    node.wait_for_output("the reload failed");
    assert_eq!(result_of(&node, "version"), "one");

    app.write("src/a/code.php", format!("<?php {}", version("two")));
    node.wait_for_output("reloaded");
    assert_eq!(result_of(&node, "version"), "two");
    assert_eq!(running(&node, "other", 1), other);
}
