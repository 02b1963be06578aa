use std::io::{Read, Write};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::{JOBS, damaged, export_lines, kept};
use crate::support::{App, Node, Store, on_both_stores, wait_until};

on_both_stores!(any_body_or_cursor_gets_an_answer_and_leaves_the_store_readable);

/// Takes each job, writes the bytes that its payload lists, and then says that it is done.
const FRAME_WORKER: &str = r#"<?php
[$in, $out] = [fopen('php://fd/3', 'r'), fopen('php://fd/4', 'w')];
fwrite($out, '{"op":"ready","protocol":1}' . "\n");
while (($frame = json_decode((string) fgets($in), true)) && $frame['op'] !== 'stop') {
    if ($frame['op'] === 'job') {
        $ref = $frame['ref'];
        $line = str_replace('REF', $ref, pack('C*', ...json_decode(fgets($in))));
        fwrite($out, "{\"op\":\"taking\",\"ref\":$ref}\n$line\n{\"op\":\"done\",\"ref\":$ref}\n");
    }
}
"#;
const FRAMES: &[&str] = &[
    r#"{"op":"done","ref":REF,"result":{"a":[1]},"note":"n"}"#,
    r#"{"op":"failed","ref":REF,"retry_in":5,"give_up":false,"error":{"message":"m","class":"c","trace":"t"}}"#,
    r#"{"op":"snooze","ref":REF,"seconds":600}"#,
    r#"{"op":"progress","ref":REF,"percent":50,"message":"m"}"#,
    r#"{"op":"log","ref":REF,"message":"m"}"#,
    r#"{"op":"taking","ref":REF,"clock":12}"#,
];

fn assert_sound(node: &Node) {
    assert_eq!(node.get("/readyz").status, 200);
    assert!(!node.output().contains("panicked"), "{}", node.output());
}

fn stored_jobs(node: &Node) -> u64 {
    let answer = node.read("/v1/queues");
    let counts =
        answer["queues"].as_array().unwrap().iter().flat_map(|queue| queue["counts"].as_object().unwrap().values());
    counts.filter_map(Value::as_u64).sum()
}

/// The body need not be text.
fn status_of(node: &Node, path: &str, body: &[u8]) -> String {
    let head =
        format!("POST {path} HTTP/1.0\r\nAuthorization: Bearer admin-secret\r\nContent-Length: {}\r\n\r\n", body.len());
    let (mut stream, mut answer) = (node.connect().unwrap(), String::new());
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer.get(9..12).unwrap_or("no answer").into()
}

fn any_body_or_cursor_gets_an_answer_and_leaves_the_store_readable(store: Store) {
    let app = App::new(store, "[http]\nadmin_token = 'admin-secret'");
    let node = app.run();
    let lists = [format!(r#"{{"jobs":[{},{}]}}"#, JOBS[2], JOBS[3])];
    let options = [r#"{"queue":"default","state":"scheduled","since":"1h","spread":30,"dry_run":false}"#];
    let posts = (damaged(JOBS, 20).map(|body| ("/v1/jobs", body)))
        .chain(damaged(&lists, 40).flat_map(|body| [("/v1/jobs/bulk", body.clone()), ("/v1/batches", body)]))
        .chain(damaged(&options, 40).map(|body| ("/v1/jobs/retry", body)));
    let lines = export_lines();
    for (path, body) in posts.chain(damaged(&lines, 20).map(|body| ("/v1/import", body))) {
        let status = status_of(&node, path, &body);
        assert!(["200", "201", "400", "413"].contains(&&*status), "{status} from {path} for {}", body.escape_ascii());
    }

    let cursor = [node.get("/v1/jobs?limit=2").json()["cursor"].as_str().unwrap().to_owned()];
    let one_changed =
        (0..cursor[0].len()).map(|at| [&cursor[0][..at], "_", &cursor[0][at + 1..]].concat().into_bytes());
    for cursor in damaged(&cursor, 40).chain(one_changed) {
        let answer = node.get(&format!("/v1/jobs?limit=2&cursor={}", percent_encode(&cursor, NON_ALPHANUMERIC)));
        assert!([200, 400].contains(&answer.status), "{answer:?} for {}", cursor.escape_ascii());
    }
    let export = app.cli("export --live").ok();
    assert!(export.lines().count() > 1 && !export.contains("(unreadable)"));
    assert_sound(&node);
}

#[test]
fn whatever_a_worker_writes_its_job_moves_on() {
    // A worker that keeps writing what is no frame is restarted ever more slowly, so each node gets only a few.
    for frames in Vec::from_iter(damaged(FRAMES, 100)).chunks(10) {
        let app = App::new(Store::Sqlite, "[pool.raw]\nworker = 'php worker.php'\ncount = 3");
        app.write("worker.php", FRAME_WORKER);
        let node = app.run();
        node.push_many(frames.iter().map(|frame| json!({"type": "a", "payload": frame, "max_retries": 0})));
        // One that asks to be run again at once does so for ever.
        wait_until("every job to have been answered", || {
            let jobs = node.get("/v1/jobs").json();
            let is_waiting = |job: &&Value| ["ready", "running"].iter().any(|state| job["state"] == *state);
            let snoozes = |job: &Value| job["payload"].to_string().contains("115,110,111,111,122,101");
            jobs["jobs"].as_array().unwrap().iter().filter(is_waiting).all(snoozes)
        });
        assert_eq!(stored_jobs(&node), frames.len() as u64);
        assert_sound(&node);
    }
}

#[test]
fn every_list_entry_becomes_one_job() {
    let lists = [
        ("raw", r#"{"do":"a","n":[1]}"#),
        ("yii", r#"{"id":2,"data":{"to":"1"}}"#),
        ("yiluphp_queueyiluphp", r#"{"class_name":"a","ctime":1700000000,"delay":60,"data":[1]}"#),
        (
            "async_task:queue:p1",
            r#"{"type":"a","priority":1,"execute_at":1700000000,"max_retries":3,"current_retry":1}"#,
        ),
        ("test:inbox", JOBS[3]),
    ];
    let formats = ["raw", "yii", "yiluphp", "async_task"].map(|name| format!("[source.{name}]\nformat = '{name}'\n"));
    let (app, mut count) = (App::new(Store::Redis, &formats.concat()), 0);
    let node = app.run();
    for (list, entry) in lists {
        let entries = Vec::from_iter(damaged(&[entry], 10));
        count += entries.len() as u64;
        redis::cmd("LPUSH").arg(list).arg(entries).exec(&mut app.redis().connect()).unwrap();
    }
    wait_until("every entry to be a job", || stored_jobs(&node) >= count);
    assert_eq!(stored_jobs(&node), count);
    assert_sound(&node);
}

#[test]
fn a_damaged_follow_up_holds_up_none_behind_it() {
    let app = App::new(Store::Sqlite, "");
    app.write("data/jobs.db", kept("sqlite.db"));
    let file = rusqlite::Connection::open(app.path("data/jobs.db")).unwrap();
    let first = "SELECT queue, number, content FROM follow_ups";
    let (queue, number, sound): (u32, u64, Vec<u8>) = file.query_row(first, [], |row| row.try_into()).unwrap();
    file.execute_batch("PRAGMA synchronous = OFF; DELETE FROM follow_ups").unwrap();
    // No more than a page, as the queue's own count of its follow-ups knows nothing of these.
    let samples = [sound.clone()];
    for (content, number) in damaged(&samples, 20).take(drover_store::BATCH_JOBS - 1).chain([sound]).zip(number..) {
        file.execute("INSERT INTO follow_ups VALUES (?, ?, ?)", (queue, number, content)).unwrap();
    }
    let node = app.run();
    wait_until("all to be delivered", || {
        file.query_row("SELECT count(*) FROM follow_ups", [], |row| row.get(0)) == Ok(0)
    });
    assert!(node.count("held", "ready") + node.count("held", "dead") > 0);
    assert_sound(&node);
}
