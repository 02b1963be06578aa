//! What only the SQLite store does.

use std::path::Path;

use drover_core::{Keep, State};
use drover_store::{Beat, Entry, Error, Moved, Options, Pushed, StoreUrl, To};

use crate::rig::*;

async fn refusal(path: &Path, options: Options) -> Error {
    drover_store::open(&StoreUrl::Sqlite(path.into()), options).await.err().expect("the store is refused")
}

#[tokio::test]
async fn reopening_finds_the_running_jobs_and_knows_that_their_holder_has_died() {
    let folder = tempfile::tempdir().unwrap();
    let url = StoreUrl::Sqlite(folder.path().join("jobs.db"));
    let mut rig = Rig::open(&url, ()).await;
    rig.push_plain(&["done", "noted", "cancelling", "back", "waiting"]).await;
    let jobs = rig.claim(4).await;
    rig.exchange(vec![change(&jobs[0], DONE), telling(&jobs[1], To::Stay, "half"), change(&jobs[3], To::Back)], 0)
        .await;
    rig.apply("cancelling", To::Cancelling).await;
    let (holder, stats) = (rig.holder, rig.stats().await);
    drop(rig);

    let rig = Rig::open(&url, ()).await;
    assert_eq!(rig.stats().await, stats);
    assert_eq!(rig.all(State::Running).await, ["cancelling", "noted"]);
    assert_eq!(rig.maintain().await.beats, [Beat { holder, turn: None }]);
    assert_eq!(rig.apply("cancelling", To::Back).await, Moved::CancelAsked);
    assert_eq!(rig.apply("noted", To::Back).await, Moved::Applied);
    assert_eq!(rig.all(State::Ready).await, ["noted", "back", "waiting"]);
    assert_eq!(rig.job("noted").await.unwrap().story, "half");
}

#[tokio::test]
async fn a_file_serves_one_process_and_is_made_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("jobs.db");
    assert!(matches!(refusal(&path, Options { create: false, ..options() }).await, Error::Absent(_)));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    let _first = Rig::open(&StoreUrl::Sqlite(path.clone()), ()).await;
    assert!(matches!(refusal(&path, options()).await, Error::Locked(_)));
}

#[tokio::test]
async fn a_newer_foreign_or_damaged_file_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let [newer, foreign, damaged] = ["newer", "foreign", "damaged"].map(|name| folder.path().join(name));
    drop(Rig::open(&StoreUrl::Sqlite(newer.clone()), ()).await);
    rusqlite::Connection::open(&newer).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    rusqlite::Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE users (name)").unwrap();
    std::fs::write(&damaged, "not a database".repeat(100)).unwrap();
    for (path, why) in [(newer, "has format 99"), (foreign, "not Drover's"), (damaged, "not a database")] {
        let before = std::fs::read(&path).unwrap();
        let error = refusal(&path, options()).await.to_string();
        assert!(error.contains(why), "{error}");
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}

#[tokio::test]
async fn the_file_shrinks_after_a_backlog() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("jobs.db");
    let rig = Rig::open(&StoreUrl::Sqlite(path.clone()), ()).await;
    let size_becomes = async |wanted: fn(u64) -> bool| {
        let waiting = async {
            while !wanted(path.metadata().unwrap().len()) {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(secs(60), waiting).await.unwrap();
    };
    let old = |number: u32| Entry {
        body: vec![0; 100_000],
        arrives_as: Some(State::Done),
        ..entry(&number.to_string(), job())
    };
    rig.push((0..100).map(old)).await;
    size_becomes(|size| size > 10_000_000).await;
    rig.advance(secs(60));
    rig.store.maintain(&rig.queue, Keep { count: 0, ..Keep::default() }).await.unwrap();
    size_becomes(|size| size < 2_000_000).await;
}

#[tokio::test]
async fn the_log_stays_short_under_writes_that_never_pause_and_all_of_it_reaches_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let url = StoreUrl::Sqlite(folder.path().join("jobs.db"));
    let rig = Rig::open(&url, ()).await;
    let large = |number: u8| Entry { body: vec![number; 1 << 20], ..entry(&number.to_string(), job()) };
    for number in 0..120 {
        rig.push([large(number)]).await;
        assert!(folder.path().join("jobs.db-wal").metadata().unwrap().len() < 40 << 20);
    }
    drop(rig);

    assert!(!folder.path().join("jobs.db-wal").exists());
    let rig = Rig::open(&url, ()).await;
    for number in 0..120 {
        assert!(rig.job(&number.to_string()).await.unwrap().body == large(number).body, "job {number}");
    }
}

#[tokio::test]
async fn lone_pushes_are_all_there_and_in_order_whenever_the_process_dies() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("jobs.db");
    let rig = Rig::open(&StoreUrl::Sqlite(path.clone()), ()).await;
    let mut names = Vec::new();
    for number in 0..230 {
        names.push(format!("job {number}"));
        rig.push_plain(&[&names[number]]).await;
        if [1, 2, 100, 101, 102, 229].contains(&number) {
            let copy = folder.path().join(format!("copy {number}"));
            drover_store::back_up_sqlite(&path, &copy).unwrap();
            let heir = Rig::open(&StoreUrl::Sqlite(copy), ()).await;
            let again = heir.push_plain(&[&names[number]]).await;
            assert_eq!(again, [Pushed::Exists(id(&names[number]))]);
            heir.push_plain(&["later"]).await;
            assert_eq!(heir.stats().await.counts[State::Ready], number as u64 + 2);
            assert_eq!(heir.all(State::Ready).await, [&names[..], &["later".into()]].concat());
        }
    }
}
