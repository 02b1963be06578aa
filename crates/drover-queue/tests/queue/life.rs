use std::sync::Arc;
use std::time::Duration;

use drover::{Error, Job, JobContext, JobError, Json, State};
use serde_json::json;
use tokio::sync::Notify;

use crate::rig::*;

on_every_store!(
    payloads_and_results_arrive_as_sent,
    failures_are_retried_by_the_backoff_until_the_job_is_dead,
    a_handler_can_snooze_retry_and_give_up,
    whatever_a_handler_does_harms_only_its_job,
    progress_and_log_show_while_a_job_runs,
    a_delayed_job_is_not_early,
    one_bad_job_refuses_a_bulk_push,
    concurrent_pushes_each_get_their_own_answer,
    stopping_lets_a_running_job_finish_and_dropping_interrupts_it,
);

async fn echo(payload: Json, _: JobContext) -> Result<Json, JobError> {
    Ok(payload)
}

async fn payloads_and_results_arrive_as_sent(rig: Rig) {
    let _pool = serve(rig.pool("default").handle("echo", echo));
    let sent = r#"{"z":9007199254740993,"a":[{},[],1.0,"\u0000","🙂 漢字",1e400]}"#;
    let done = rig.run(Job { payload: Json::parse(sent.as_bytes()).unwrap(), ..job("echo", ()) }).await;
    assert_eq!((done.payload.to_string(), done.result.to_string()), (sent.into(), sent.into()));
    assert_eq!((done.state, done.attempts), (State::Done, 1));
    assert!(done.created_at <= done.started_at.unwrap() && done.started_at <= done.finished_at);
}

async fn failures_are_retried_by_the_backoff_until_the_job_is_dead(rig: Rig) {
    rig.set(json!({"max_retries": 2, "backoff": [{"wait": "30ms"}, {"wait": "60ms"}]}));
    let parse = async |text: String, _| Ok::<_, JobError>(text.parse::<u8>()?);
    let _pool = serve(rig.pool("default").handle("parse", parse));
    let dead = rig.run(job("parse", "x")).await;
    assert_eq!((dead.state, dead.attempts, rig.status().await.totals.failed), (State::Dead, 3, 3));
    assert!(dead.error.unwrap().class.unwrap().ends_with("ParseIntError"));
    for (runs, wait) in dead.history.windows(2).zip([30, 60]) {
        assert!(runs[1].started_at >= runs[0].finished_at + millis(wait), "{runs:?}");
    }
}

async fn a_handler_can_snooze_retry_and_give_up(rig: Rig) {
    let fickle = async |(), job: JobContext| -> Result<(), JobError> {
        job.log(format!("attempt {}", job.attempt()));
        Err(match job.attempt() {
            1 => JobError::retry_in(Duration::ZERO, "not yet"),
            _ => JobError::give_up("never"),
        })
    };
    let sleepy = async |(), _| Err::<(), _>(JobError::snooze(Duration::from_secs(3600)));
    let _pool = serve(rig.pool("default").handle("fickle", fickle).handle("sleepy", sleepy));

    let dead = rig.run(job("fickle", ())).await;
    assert_eq!((dead.state, dead.attempts, dead.error.unwrap().message), (State::Dead, 2, "never".into()));
    assert_eq!(dead.log.iter().map(|line| &*line.message).collect::<Vec<_>>(), ["attempt 1", "attempt 2"]);
    let snoozed = rig.reaches(&rig.add(job("sleepy", ()).max_retries(0)).await, State::Scheduled).await;
    assert_eq!(snoozed.attempts, 0);
    assert!(snoozed.run_at.unwrap() >= snoozed.created_at + Duration::from_secs(3600));
}

async fn whatever_a_handler_does_harms_only_its_job(rig: Rig) {
    rig.set(json!({"max_retries": 0}));
    let pool = rig
        .pool("default")
        .handle("panic", async |(), _| -> Result<(), JobError> { panic!("on purpose") })
        .handle("hang", async |(), _| std::future::pending::<Result<(), JobError>>().await)
        .handle("huge", async |(), _| Ok::<_, JobError>("x".repeat(2 << 20)))
        .handle("odd", async |(), _| Ok::<_, JobError>(std::collections::BTreeMap::from([((1, 2), 3)])));
    let _pool = serve(pool);
    for (job, error) in [
        (job("panic", ()), "the handler panicked: on purpose"),
        (job("hang", ()).timeout(millis(20)), "timeout"),
        (job("hang", 7), "the payload does not fit"),
        (job("typo", ()), "this pool knows: hang, huge, odd, panic"),
    ] {
        let dead = rig.run(job).await;
        assert!(dead.error.as_ref().unwrap().message.contains(error), "{dead:?}");
    }
    for (kind, note) in [("huge", "over the max_payload"), ("odd", "cannot be written as JSON")] {
        let done = rig.run(job(kind, ())).await;
        assert_eq!((done.state, done.result.is_null()), (State::Done, true));
        assert!(done.note.as_ref().unwrap().contains(note), "{done:?}");
    }
}

async fn progress_and_log_show_while_a_job_runs(rig: Rig) {
    let _pool = serve(rig.pool("default").handle("slow", async |(), job: JobContext| {
        job.log("begun");
        job.progress(50.0, Some("half"));
        job.cancelled().await;
        Ok::<_, JobError>(())
    }));
    let id = rig.add(job("slow", ())).await;
    until(async || rig.view(&id).await.progress.is_some()).await;
    let running = rig.view(&id).await;
    assert_eq!(serde_json::to_value(running.progress).unwrap(), json!({"percent": 50, "message": "half"}));
    assert_eq!((running.state, &*running.log[0].message), (State::Running, "begun"));
}

async fn a_delayed_job_is_not_early(rig: Rig) {
    let _pool = serve(rig.pool("default").handle("echo", echo));
    let far = rig.add(job("echo", ()).delay(Duration::from_secs(3600))).await;
    let done = rig.run(job("echo", ()).delay(millis(150))).await;
    assert!(done.started_at.unwrap() >= done.created_at + millis(150));
    assert_eq!(rig.view(&far).await.state, State::Scheduled);
}

async fn one_bad_job_refuses_a_bulk_push(rig: Rig) {
    let refused = rig.push_many([job("a", 1), job("b", 2).priority(99_999)]).await;
    assert!(matches!(refused, Err(Error::Invalid(invalid)) if invalid.field == "jobs[1].priority"));
    assert_eq!(rig.queues().await.unwrap(), []);
}

async fn concurrent_pushes_each_get_their_own_answer(rig: Rig) {
    let numbered =
        |number: usize| job("a", ()).id(&(number % 30).to_string()).unwrap().queue(["x", "y"][number % 2]).unwrap();
    let answers = futures_util::future::try_join_all((0..60).map(|number| rig.push(numbered(number)))).await.unwrap();
    let bulk = rig.push_many((0..2_500).map(numbered)).await.unwrap();
    for (number, answer) in answers.iter().chain(&bulk).enumerate() {
        let expected = numbered(number);
        assert_eq!((Some(&answer.id), Some(&answer.queue)), (expected.id.as_ref(), expected.queue.as_ref()));
        assert_eq!(answer.created, number < 30);
    }
}

async fn stopping_lets_a_running_job_finish_and_dropping_interrupts_it(rig: Rig) {
    let (started, release) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let pool = || {
        let (started, release) = (started.clone(), release.clone());
        rig.pool("default").handle("slow", move |(), _| {
            let release = release.clone();
            started.notify_one();
            async move {
                release.notified().await;
                Ok::<_, JobError>(())
            }
        })
    };
    let (first, second) = (rig.add(job("slow", ())).await, rig.add(job("slow", ())).await);
    let dropped = serve(pool());
    started.notified().await;
    drop(dropped);
    assert_eq!(rig.reaches(&first, State::Ready).await.attempts, 0);

    let stop_while_it_runs = async {
        started.notified().await;
        release.notify_one();
    };
    pool().run(stop_while_it_runs).await.unwrap();
    assert_eq!((rig.view(&first).await.state, rig.view(&second).await.state), (State::Done, State::Ready));
}
