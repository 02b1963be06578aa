//! The log, on the terminal and in files.

use std::process::Stdio;

use super::*;
use crate::support::assert_contains;

const TALK: &str = "$worker->handle('talk', fn ($text) => print(\"$text\\n\"));";

#[test]
fn a_daemon_keeps_dated_files_that_can_be_read_and_followed() {
    let app = php_app(Store::Sqlite, "[process.other]\ncommand = ['sh', '-c', 'echo noise >&2; exec sleep 600']", TALK);
    app.cli("start").ok();
    app.cli(r#"push talk '"first \u001b[2J"' --wait"#).ok();
    wait_until("the line", || app.cli("logs php").ok().ends_with(r"out   php[0] first \u{1b}[2J"));
    assert!(!app.cli("logs php").ok().contains("noise"));
    assert_contains(&app.cli("logs").ok(), "other[0] noise");

    let mut follower =
        app.command("logs php -f").stdout(std::fs::File::create(app.path("seen")).unwrap()).spawn().unwrap();
    wait_until("the old line", || app.read("seen").contains("first"));
    app.cli(r#"push talk '"second"'"#).ok();
    wait_until("the new line", || app.read("seen").ends_with("second\n"));
    follower.kill().unwrap();
    follower.wait().unwrap();
}

#[test]
fn json_has_a_line_for_each_job_when_asked() {
    let app = php_app(Store::Sqlite, "[log]\nformat = 'json'\njobs = true", TALK);
    let node = app.run();
    let id = node.push(json!({ "type": "talk", "payload": "hello" }));
    node.push(json!({ "type": "unknown", "max_retries": 0 }));
    node.wait_for_output("hello");
    let output = node.wait_for_output("job dead");
    let lines: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = |message: &str| lines.iter().find(|line| line["message"] == message).unwrap();
    assert_eq!([&line("hello")["name"], &line("hello")["level"]], ["php", "out"]);
    assert_eq!([&line("job done")["id"], &line("job done")["type"]], [&id, "talk"]);
    assert_contains(line("job dead")["error"].as_str().unwrap(), "unknown");

    app.configure(POOL);
    app.cli("reload").ok();
    node.wait_for_output("info  drover reloaded");
}

#[test]
fn a_flood_holds_up_no_job_and_stays_under_the_cap_while_nobody_reads_the_terminal() {
    let app = php_app(Store::Sqlite, "[process.flood]\ncommand = 'yes'\n[log]\nmax_size = '1M'", TALK);
    let mut stuck = app.command("run").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the node to answer", || app.cli("status").code == Some(0));
    let node = app.http();
    node.push_many((0..300).map(|_| json!({ "type": "talk", "payload": "x".repeat(1000) })));
    wait_until("the jobs", || node.count("default", "done") == 300);

    drop(stuck.stdout.take());
    let files = || std::fs::read_dir(app.path("data/logs")).unwrap().flatten();
    wait_until("many files to have come and gone", || {
        let number = |name: &str| name.strip_suffix(".log")?.split_once('_')?.1.parse::<u32>().ok();
        files().any(|file| number(&file.file_name().to_string_lossy()) > Some(20))
    });
    app.cli("stop").ok();
    assert!(stuck.wait().unwrap().success());
    assert!(files().map(|file| file.metadata().unwrap().len()).sum::<u64>() <= 1 << 20);
}
