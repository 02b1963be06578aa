//! `tests/formats/<number>/` has a store of each format, and what it holds. Those files are never changed.

use std::fs;
use std::path::PathBuf;

use drover_store::FORMAT;

use super::backups::{STORE_FILE, backup_of, restored};
use super::{app, assert_carries_on, comparable, stocked};
use crate::support::{App, Store, on_both_stores};

on_both_stores!(a_store_of_every_format_opens_whole);

/// What the store is kept as, and its export.
fn files(format: u32, store: Store) -> [PathBuf; 2] {
    let names = if store == Store::Sqlite { ["sqlite.db", "sqlite.jsonl"] } else { ["redis.commands", "redis.jsonl"] };
    names.map(|name| format!("{}/tests/formats/{format}/{name}", env!("CARGO_MANIFEST_DIR")).into())
}

fn a_store_of_every_format_opens_whole(store: Store) {
    for format in 1..=FORMAT {
        let [kept, export] = files(format, store).map(|file| fs::read(&file).unwrap_or_else(|_| panic!("no {file:?}")));
        let app = if store == Store::Sqlite { restored(kept) } else { replayed(&kept) };
        assert_eq!(comparable(&app.cli("export").ok()), comparable(str::from_utf8(&export).unwrap()));
        assert_eq!(app.cli("queues --json").json()["queues"][1]["counts"]["ready"], 1, "the follow-up is delivered");
        assert_carries_on(&app);
    }
}

#[test]
#[ignore = "writes the files of a new format"]
fn write_this_formats_files() {
    for store in [Store::Sqlite, Store::Redis] {
        let ([kept, export], app) = (files(FORMAT, store), stocked(store));
        assert!(!kept.exists(), "format {FORMAT} has its files; raise FORMAT for a new one");
        fs::create_dir_all(kept.parent().unwrap()).unwrap();
        fs::write(kept, if store == Store::Sqlite { keep_sqlite(&app) } else { keep_redis(&app) }).unwrap();
        fs::write(export, app.cli("export").ok() + "\n").unwrap();
    }
}

/// For a queue that cannot take it just now, so that it stays a follow-up.
fn push_undeliverable_batch(app: &App) {
    app.cli_with_input("batch push --id pending --file -", r#"{"type":"member","queue":"held"}"#).ok();
    assert_eq!(app.cli("jobs --type member --json").json()["jobs"], serde_json::json!([]));
}

fn keep_sqlite(app: &App) -> Vec<u8> {
    let run = |sql| rusqlite::Connection::open(app.path(STORE_FILE)).unwrap().execute_batch(sql).unwrap();
    run("CREATE TRIGGER refuse BEFORE INSERT ON jobs BEGIN SELECT raise(ABORT, 'not now'); END");
    push_undeliverable_batch(app);
    // A node's record describes the machine that it ran on.
    run("DROP TRIGGER refuse; DELETE FROM records WHERE queue IN (SELECT number FROM queues WHERE name = '~nodes')");
    backup_of(app)
}

/// A command to a line, as a JSON list of strings with a character for each byte.
fn keep_redis(app: &App) -> Vec<u8> {
    app.redis().run::<()>("SET test:{held}:records wrong-type");
    push_undeliverable_batch(app);
    let redis = app.redis();
    redis.run::<()>("DEL test:{held}:records");
    let (mut keys, mut lines) = (redis.run::<Vec<String>>("KEYS *"), String::new());
    keys.sort();
    for key in keys.iter().filter(|key| !key.contains("~nodes")) {
        let read = |command: String| redis.run::<Vec<Vec<u8>>>(&command);
        let (command, values) = match &*redis.run::<String>(&format!("TYPE {key}")) {
            "string" => ("SET", read(format!("MGET {key}"))),
            "hash" => ("HSET", read(format!("HGETALL {key}"))),
            "list" => ("RPUSH", read(format!("LRANGE {key} 0 -1"))),
            "set" => ("SADD", read(format!("SMEMBERS {key}"))),
            "zset" => ("ZADD", read(format!("ZRANGE {key} 0 -1 WITHSCORES")).into_iter().rev().collect()),
            other => panic!("{key} is a {other}"),
        };
        let values = values.into_iter().map(|value| value.into_iter().map(char::from).collect());
        let words: Vec<String> = [command.into(), key.clone()].into_iter().chain(values).collect();
        lines += &(serde_json::to_string(&words).unwrap() + "\n");
    }
    lines.into()
}

fn replayed(commands: &[u8]) -> App {
    let app = app(Store::Redis);
    let mut connection = app.redis().connect();
    for words in serde_json::Deserializer::from_slice(commands).into_iter::<Vec<String>>() {
        let words: Vec<Vec<u8>> = words.unwrap().iter().map(|word| word.chars().map(|c| c as u8).collect()).collect();
        redis::Cmd::new().arg(words).exec(&mut connection).unwrap();
    }
    app
}
