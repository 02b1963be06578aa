use std::time::Instant;

use rustix::process::Signal;
use serde_json::json;

use super::receivers::Hook;
use super::{POOL, WORKER, kill_a_job, watched};
use crate::support::{App, Node, Store, assert_contains, wait_until};

/// The first is the speaker.
fn fleet(config: &str) -> (Hook, [App; 2], [Node; 2]) {
    let (hook, app) = watched(Store::Redis, config);
    let twin = app.twin(&hook.section(config));
    twin.worker(WORKER);
    let first = app.run();
    wait_until("a speaker", || !app.redis().run::<Vec<String>>("KEYS *alerts*:records").is_empty());
    let second = twin.run();
    // By the time that this is told, the second has read who speaks.
    kill_a_job(&second, "oops");
    hook.alert("dead firing default 1");
    (hook, [app, twin], [first, second])
}

#[test]
fn a_store_that_is_down_is_told_once_and_so_is_its_return() {
    let (hook, [app, _twin], [_first, second]) = fleet(POOL);
    app.redis().stop();
    let down = Instant::now();
    hook.alert("store firing redis://");
    let told_after = down.elapsed();
    app.redis().restart();
    let back = Instant::now();
    hook.alert("store resolved");
    println!("the outage was told after {told_after:?}, and its end after {:?}", back.elapsed());

    second.push_many(vec![json!({ "type": "doomed", "payload": "oops" }); 9]);
    hook.alert("dead firing default 10");
    assert_eq!(hook.told().len(), 4, "{:?}", hook.told());
}

#[test]
fn a_store_that_goes_down_with_the_speaker_is_told_by_another_node() {
    let (hook, [app, _twin], [first, second]) = fleet(POOL);
    app.redis().pause();
    let down = Instant::now();
    drop(first);
    assert_eq!(hook.alert("store firing")["address"], second.url);
    println!("the silent store was told after {:?}", down.elapsed());
    app.redis().resume();
    hook.alert("store resolved");
    hook.alert("node firing");
}

#[test]
fn a_full_store_and_a_flushed_one_are_told() {
    let (hook, [app, _twin], _nodes) = fleet(POOL);
    app.redis().run::<()>("CONFIG SET maxmemory 1");
    assert_eq!(hook.alert("store firing")["summary"], "the store is full");
    app.redis().run::<()>("CONFIG SET maxmemory 0");
    hook.alert("store resolved");
    app.redis().run::<()>("FLUSHALL");
    assert_eq!(hook.alert("store notice")["summary"], "the store has lost its data");
    hook.alert("dead resolved");
    assert_eq!(hook.told().len(), 5, "{:?}", hook.told());
}

#[test]
fn a_speaker_that_dies_is_told_by_the_next_and_one_that_stops_is_not() {
    let (hook, [app, twin], [first, second]) = fleet(POOL);
    let pid = first.pid();
    first.signal(Signal::KILL);
    let loss = hook.alert("node firing");
    assert_contains(loss["summary"].as_str().unwrap(), &format!(":{pid} has gone silent"));
    assert_eq!(loss["address"], second.url);

    drop(first);
    let third = app.run();
    hook.alert("node resolved");
    second.stop();
    twin.cli("job delete --state dead --yes").ok();
    assert_eq!(hook.alert("dead resolved")["address"], third.url);
    assert_eq!(hook.told().len(), 4, "{:?}", hook.told());
}

#[test]
fn a_lone_node_tells_of_its_own_death_when_it_is_back() {
    let (hook, app) = watched(Store::Sqlite, POOL);
    let node = app.run();
    kill_a_job(&node, "oops");
    hook.alert("dead firing");
    let pid = node.pid();
    drop(node);
    let _node = app.run();
    assert_contains(hook.alert("node notice")["summary"].as_str().unwrap(), &format!(":{pid} died"));
}
