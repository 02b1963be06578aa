//! The `command` runner.

use super::*;
use crate::support::{Node, assert_contains, on_both_stores};

on_both_stores!(a_command_gets_its_job_and_gives_a_result);

/// The job's type picks one of `cases`.
fn shell_pool(store: Store, settings: &str, cases: &str) -> (App, Node) {
    let app = App::new(store, &format!("[pool.sh]\ncommand = 'sh job.sh'\n{settings}"));
    app.write("job.sh", format!("case $DROVER_JOB_TYPE in\n{cases}\nesac"));
    let node = app.run();
    (app, node)
}

fn a_command_gets_its_job_and_gives_a_result(store: Store) {
    let cases = r#"
        cat) cat;;
        facts) echo "$DROVER_JOB_ID $DROVER_JOB_QUEUE $DROVER_JOB_ATTEMPT $COLOUR $DROVER_JOB_PREVIOUS";;
        fail) echo working >&2; printf 'disk is full' >&2; exit 4;;
    "#;
    let (_app, node) = shell_pool(store, "env = { COLOUR = 'red' }", cases);
    let payload = format!(r#"{{"b":9007199254740993,"a":1.0,"long":"{}"}}"#, "x".repeat(500_000));
    let id = node.push(format!(r#"{{"type":"cat","payload":{payload}}}"#));
    node.wait_for_state(&id, "done");
    assert!(node.get(&format!("/v1/jobs/{id}")).body.contains(&format!(r#""result":{payload}"#)));

    node.push(json!({ "type": "facts", "id": "a b" }));
    assert_eq!(node.wait_for_state("a%20b", "done")["result"], "a b default 1 red ");

    let job = node.wait_for_state(&node.push(json!({ "type": "fail", "max_retries": 0 })), "dead");
    assert_eq!(error_of(&job), "the command exited with code 4: disk is full");
    assert_eq!([&job["log"][0]["message"], &job["log"][1]["message"]], ["working", "disk is full"]);
}

#[test]
fn a_command_may_flood_ignore_its_input_or_leave_children() {
    let cases = r#"
        flood) yes | head -c 30000000; yes | head -c 30000000 >&2; echo last >&2;;
        leaves) sleep 600 & echo $!;;
    "#;
    let (_app, node) = shell_pool(Store::Sqlite, "", cases);
    let job = node.wait_for_state(&node.push(json!({ "type": "flood", "payload": "x".repeat(900_000) })), "done");
    assert_contains(job["note"].as_str().unwrap(), "30000000 bytes");
    assert_eq!(job["log"].as_array().unwrap().last().unwrap()["message"], "last");
    wait_until_gone(&[result_of(&node, "leaves").as_u64().unwrap() as u32]);
}

#[test]
fn a_command_is_ended_by_timeout_cancel_and_memory() {
    let cases = r#"
        hang) sleep 600 & echo $! >> pids; wait;;
        hog) php -r '$kept = str_repeat("x", 200 << 20); sleep(600);'; true;;
    "#;
    let (app, node) = shell_pool(Store::Sqlite, "kill_memory = '100M'", cases);
    let late = node.push(json!({ "type": "hang", "timeout": 2, "max_retries": 0 }));
    assert_contains(error_of(&node.wait_for_state(&late, "dead")), "timeout");

    let unwanted = node.push(json!({ "type": "hang" }));
    let pids = wait_for_numbers(&app, "pids", 2);
    wait_until("ps to show the job", || rows(&node, "sh").iter().any(|row| row["job"] == unwanted));
    app.cli(&format!("job cancel {unwanted}")).ok();
    node.wait_for_state(&unwanted, "cancelled");
    wait_until_gone(&pids);
    assert!(rows(&node, "sh").is_empty());

    let hog = node.push(json!({ "type": "hog", "max_retries": 0 }));
    assert_contains(error_of(&node.wait_for_state(&hog, "dead")), "kill_memory");
}

#[test]
fn children_get_the_push_token_and_never_the_admin_token() {
    let secret = "an-admin-token-that-is-long";
    let app = App::new(Store::Sqlite, "[http]\nadmin_token = '${OPS}'\n[pool.env]\ncommand = 'env'");
    let command = |arguments| {
        let mut command = app.command(arguments);
        command.envs([("OPS", secret), ("DROVER_TOKEN", secret), ("KEPT", "yes")]);
        crate::support::Outcome::of(&mut command).ok()
    };
    command("start");
    let environment = command("push x --wait");
    assert!(!environment.contains(secret), "{environment}");
    for part in ["KEPT=yes", "DROVER_URL=http://127.0.0.1:", &format!("DROVER_TOKEN={}", command("token --push"))] {
        assert_contains(&environment, part);
    }
}
