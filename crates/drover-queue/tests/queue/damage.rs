use drover::{Arrival, Guarded, QueueName, State, Swap};
use serde_json::json;

use crate::rig::*;

on_every_store!(a_damaged_record_becomes_a_dead_job_with_its_bytes, unreadable_arrivals_are_kept_dead_under_the_guard);

async fn a_damaged_record_becomes_a_dead_job_with_its_bytes(rig: Rig) {
    let named = |name| job("n", name).id(name).unwrap().lane("l");
    let pushed = rig.push_many([named("before"), named("broken"), named("after")]).await.unwrap();
    let garbage = &b"garbage \xff\n"[..];
    match &rig.home {
        Home::Folder(folder) => {
            let file = rusqlite::Connection::open(folder.path().join("jobs.db")).unwrap();
            assert_eq!(file.execute("UPDATE jobs SET body = ? WHERE id = CAST('broken' AS BLOB)", [garbage]), Ok(1));
        }
        Home::Server(server) => {
            let overwrite = ::redis::cmd("HSET")
                .arg("drover:{default}:jobs")
                .arg("broken")
                .arg(garbage)
                .query(&mut server.connect());
            assert_eq!(overwrite, Ok(0));
        }
    }
    let seen = Seen::default();
    let _pool = serve(seen.by(rig.pool("default")));
    rig.drained().await;
    assert_eq!(seen.all(), [json!("before"), json!("after")]);
    let dead = rig.view(&pushed[1].id).await;
    assert_eq!((dead.state, dead.payload.decode::<String>().unwrap()), (State::Dead, "garbage \\xff\n".into()));
    assert!(dead.error.unwrap().message.contains("damaged"));
    rig.retry(&dead.id).await.unwrap();
    assert_eq!(rig.ended(&dead.id).await.state, State::Dead);
    assert_eq!(rig.run(named("last")).await.state, State::Done);
}

async fn unreadable_arrivals_are_kept_dead_under_the_guard(rig: Rig) {
    let hand_over = async || {
        let arrivals = vec![Arrival::Job(job("n", 1)), Arrival::Unreadable("{oops".into(), "not JSON".into())];
        let guard = Swap { key: "cursor".into(), expect: None, value: Some("1".into()) };
        rig.push_guarded(&QueueName::default(), arrivals, guard, false).await.unwrap()
    };
    assert!(matches!(hand_over().await, Guarded::Passed(_)));
    assert_eq!(hand_over().await, Guarded::Refused(Some("1".into())));
    let jobs = rig.list(&drover::Filter::default(), 10).await;
    assert_eq!(jobs.iter().map(|job| job.state).collect::<Vec<_>>(), [State::Ready, State::Dead]);
    assert_eq!(
        (jobs[1].payload.to_string(), &*jobs[1].error.as_ref().unwrap().message),
        (r#""{oops""#.into(), "not JSON")
    );
}
