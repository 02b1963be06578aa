use super::{ECHO_POOL, Listed, source};
use crate::support::{App, Store, assert_contains, on_both_stores, wait_until};

on_both_stores!(a_reload_starts_changes_and_stops_sources, a_key_of_the_wrong_kind_is_shown_and_left_alone);

fn a_reload_starts_changes_and_stops_sources(store: Store) {
    let app = Listed::new(store, ECHO_POOL);
    let node = app.run();
    for (runs, kind) in [(1, "one"), (2, "two")] {
        app.configure(&format!("{ECHO_POOL}\n[source.news]\nredis\ntype = '{kind}'"));
        app.cli("reload").ok();
        app.query::<()>(&["LPUSH", "news", "0"]);
        assert_eq!(app.ran(runs)[runs - 1], format!("{kind} 0"));
    }
    app.configure(&format!("{ECHO_POOL}\n[source.other]\nredis\nqueue = 'news'"));
    app.cli("reload").ok();
    for list in ["news", "other"] {
        app.query::<()>(&["LPUSH", list, "0"]);
    }
    assert_eq!(app.ran(3)[2], "other 0");
    assert!(source(&node, "news").is_null());
    node.stop();
    assert_eq!(app.query::<u64>(&["LLEN", "news"]), 1);
}

fn a_key_of_the_wrong_kind_is_shown_and_left_alone(store: Store) {
    let app = Listed::new(store, &format!("{ECHO_POOL}\n[source.news]\nredis"));
    app.query::<()>(&["HSET", "news", "a", "b"]);
    let node = app.run();
    node.wait_for_output("source news is held up");
    assert_contains(&app.cli("status").ok(), "news is a hash, not a list");
    assert_eq!(app.query::<u64>(&["DEL", "news"]), 1);
    app.query::<()>(&["LPUSH", "news", "1"]);
    assert_eq!(app.ran(1), ["news 1"]);
    wait_until("the trouble to pass", || source(&node, "news")["trouble"].is_null());
}

#[test]
fn an_idle_source_blocks_and_one_without_a_node_shows_its_backlog() {
    let app = Listed::new(Store::Sqlite, "[source.news]\nredis");
    let node = app.run();
    wait_until("a blocking read", || app.query::<String>(&["INFO", "clients"]).contains("blocked_clients:1"));
    node.stop();
    app.query::<()>(&["LPUSH", "news", "1", "2", "3"]);
    let status = app.cli("status").stdout;
    let row = status.lines().find(|line| line.starts_with("news")).unwrap_or_else(|| panic!("{status}"));
    assert_eq!(row.split_whitespace().last(), Some("3"));
}

#[test]
fn a_faulty_section_is_refused_with_its_fix() {
    let redis = "redis = 'redis://:hunter2@127.0.0.1:1'";
    for (keys, saying) in [
        (String::new(), "add redis ="),
        (format!("{redis}\nformat = 'yilu'"), "did you mean `yiluphp`"),
        (format!("{redis}\nformat = 'job'"), "unknown value `job`"),
        (format!("{redis}\nformat = 'yii'\ntype = 'a'"), "is for the format raw"),
        (format!("{redis}\nformat = 'yii'\ntypes = {{ 2 = '' }}"), "types.2"),
        (format!("{redis}\nformat = 'async_task'\nlist = 'a:queue:p1'"), "is the prefix"),
        (format!("{redis}\n[source.twin]\n{redis}\nlist = 'news'"), "already read by source news"),
    ] {
        let checked = App::new(Store::Sqlite, &format!("[source.news]\n{keys}")).cli("check");
        checked.fails(2, saying);
        assert!(!checked.stderr.contains("hunter2"), "{}", checked.stderr);
    }
}
