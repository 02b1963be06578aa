use std::process::Stdio;

use serde_json::json;

use crate::support::{App, Store, assert_contains, on_both_stores, wait_until};

on_both_stores!(only_a_node_makes_a_store, a_wait_lets_a_node_start_and_sees_the_result);

const ECHO: &str = "[pool.echo]\ncommand = 'cat'";

fn only_a_node_makes_a_store(store: Store) {
    let app = App::new(store, "");
    app.cli("push a").fails(1, "drover run");
    app.cli("status").fails(3, "not running");
    assert!(!app.path("data").exists());

    app.run().stop();
    let id = app.cli("push a 7").ok();
    app.cli("queue pause default").ok();
    app.cli("reload").fails(1, "not running");

    let node = app.run();
    assert_eq!((&node.job(&id)["payload"], &node.queue("default")["paused"]), (&json!(7), &json!(true)));
}

fn a_wait_lets_a_node_start_and_sees_the_result(store: Store) {
    let app = App::new(store, ECHO);
    app.run().stop();
    let waiting = app.command("push a 7 --id one --wait").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the push", || app.cli("job show one").code == Some(0));

    let _node = app.run();

    assert_eq!(waiting.wait_with_output().unwrap().stdout, b"7\n");
}

#[test]
fn flags_become_the_jobs_fields() {
    let app = App::new(Store::Sqlite, "");
    let node = app.run();
    let flags = "--queue mail --id one --priority -5 --delay 1h --max-retries forever --backoff 10s --timeout none \
                 --unique key --lane ada --then '{\"type\":\"b\"}' --then '[{\"type\":\"c\"}]'";
    assert_eq!(
        app.cli(&format!("push a -1 {flags} --json")).json(),
        json!({"id": "one", "queue": "mail", "created": true})
    );

    let job = node.job("one");
    let expected = json!({"payload": -1, "priority": -5, "state": "scheduled", "max_retries": "forever",
                          "backoff": "10s", "timeout": "none", "unique": "key", "lane": "ada"});
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&job[field], value, "{field}");
    }
    assert_eq!(job["then"][1]["type"], "c");
    app.cli("push a {oops").fails(2, "not valid JSON");
    app.cli("push a --front --lane x").fails(2, "front");
}

#[test]
fn waiting_for_a_job_that_dies_fails_with_its_error() {
    let app = App::new(Store::Sqlite, "[pool.a]\ncommand = 'false'");
    let _node = app.run();
    app.cli("push a --max-retries 1 --backoff 10ms --wait").fails(1, "is dead: ");
}

#[test]
fn a_job_file_reads_the_same_however_it_was_saved() {
    let app = App::new(Store::Sqlite, ECHO);
    let _node = app.run();
    let (one, two) = (r#"{"type":"a","payload":"é"}"#, r#"{"type":"a","payload":[2]}"#);
    for clean in [format!("{one}\n{two}"), format!("[\n{one},\n{two}\n]")] {
        let windows = format!("\u{feff}\n{}\n\n", clean.replace('\n', "\n \n")).replace('\n', "\r\n");
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [clean.into_bytes(), windows.into_bytes(), utf16] {
            app.write("jobs.json", &bytes);
            assert_eq!(app.cli("push --file jobs.json --wait").ok(), "\"é\"\n[2]");
            assert_eq!(app.cli_with_input("push --file -", &bytes).ok().lines().count(), 2);
        }
    }
    assert_eq!(app.cli_with_input("push --file - --json", "\n").json(), json!({"jobs": []}));
}

#[test]
fn a_long_file_is_split_and_one_bad_line_stores_nothing() {
    let app = App::new(Store::Sqlite, "max_payload = '1KiB'");
    let node = app.run();
    let good = "{\"type\":\"a\"}\n".repeat(10_050);
    let large = json!({"type": "a", "payload": "x".repeat(2000)}).to_string();
    for (bad, saying) in [(r#"{"type":"a""#, "not valid JSON"), (r#"{"tpye":"a"}"#, "tpye"), (&large, "payload")] {
        let outcome = app.cli_with_input("push --file -", format!("{good}\n{bad}\n{{\"type\":\"a\"}}"));
        outcome.fails(2, &format!("line 10052: {saying}"));
    }
    app.cli_with_input("push --file -", "[\n{\"type\":\"a\"},\n7]").fails(2, "line 3");
    app.cli_with_input("push --file -", b"{\"type\":\"caf\xe9\"}").fails(2, "line 1: this is not UTF-8");
    assert_eq!(node.get("/v1/queues").json()["queues"], json!([]));

    assert_eq!(app.cli_with_input("push --file - --queue mail", good).ok().lines().count(), 10_050);
    assert_eq!(node.count("mail", "ready"), 10_050);
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let app = App::new(Store::Sqlite, "");
    let _node = app.run();
    for command in ["push a", "jobs", "status", "logs -f", "completions zsh"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = app.command(command).stdout(writer).output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()),
            (Some(0), ""),
            "{command}"
        );
    }
    assert_contains(&app.cli("queues").ok(), "default  1");
}
