use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use drover::{Hold, JobError, State};
use serde_json::json;

use crate::rig::*;

on_every_store!(
    pools_share_a_rate_and_spend_no_attempts,
    pools_share_a_concurrency_limit,
    a_breaker_spares_the_backlog_and_closes_on_success,
    each_lane_keeps_its_order_over_several_pools,
    a_unique_key_is_free_again_once_its_job_has_ended,
    an_interrupted_job_of_an_at_most_once_queue_is_dead,
);

async fn pools_share_a_rate_and_spend_no_attempts(rig: Rig) {
    rig.set(json!({"rate": "5/100ms", "max_retries": 0}));
    let _pools: Vec<_> = (0..3).map(|_| serve(Seen::default().by(rig.pool("default").concurrency(4)))).collect();
    rig.push_many((0..40).map(|number| job("n", number))).await.unwrap();
    rig.drained().await;
    let mut starts: Vec<_> =
        rig.list(&in_state(State::Done), 100).await.iter().filter_map(|job| job.started_at).collect();
    starts.sort();
    assert_eq!(starts.len(), 40);
    assert!(starts.windows(6).all(|six| six[5].since(six[0]) > millis(100)), "{starts:?}");
}

async fn pools_share_a_concurrency_limit(rig: Rig) {
    rig.set(json!({"concurrency": 3}));
    let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let pool = || {
        let (running, most) = (running.clone(), most.clone());
        serve(rig.pool("default").concurrency(4).handle("n", move |(), _| {
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            let running = running.clone();
            async move {
                tokio::time::sleep(millis(2)).await;
                Ok::<_, JobError>(running.fetch_sub(1, SeqCst))
            }
        }))
    };
    let _pools = [pool(), pool()];
    rig.push_many(vec![job("n", ()); 200]).await.unwrap();
    rig.drained().await;
    assert_eq!(most.load(SeqCst), 3);
}

async fn a_breaker_spares_the_backlog_and_closes_on_success(rig: Rig) {
    let settings = |cooldown| json!({"breaker": {"failures": 5, "cooldown": cooldown}, "backoff": 0});
    rig.set(settings("1h"));
    let healthy = Arc::new(AtomicBool::new(true));
    let up = healthy.clone();
    let _pool = serve(rig.pool("default").handle("call", move |(), _| {
        std::future::ready(if up.load(SeqCst) { Ok(()) } else { Err(JobError::new("the service is down")) })
    }));
    // A run of quick successes first, which is when a pool would hold the most.
    rig.push_many(vec![job("call", ()); 300]).await.unwrap();
    rig.drained().await;
    healthy.store(false, SeqCst);
    rig.push_many(vec![job("call", ()); 300]).await.unwrap();
    until(async || matches!(rig.status().await, status if status.hold == Some(Hold::Breaker) && status.counts[State::Running] == 0)).await;
    let failed = rig.status().await.totals.failed;
    assert!((5..=10).contains(&failed), "{failed} attempts failed");

    healthy.store(true, SeqCst);
    rig.set(settings("10ms"));
    rig.drained().await;
    let status = rig.status().await;
    assert_eq!((status.totals.done, status.totals.failed, status.hold), (600, failed, None));
}

async fn each_lane_keeps_its_order_over_several_pools(rig: Rig) {
    let seen = Seen::default();
    let _pools: Vec<_> = (0..2).map(|_| serve(seen.by(rig.pool("default").concurrency(8)))).collect();
    rig.push_many((0..2_000_u64).map(|number| job("n", number).lane(&(number % 7).to_string()))).await.unwrap();
    rig.drained().await;
    for lane in 0..7 {
        let own = seen.all().into_iter().filter_map(|number| number.as_u64()).filter(|number| number % 7 == lane);
        assert!(own.eq((lane..2_000).step_by(7)));
    }
}

async fn a_unique_key_is_free_again_once_its_job_has_ended(rig: Rig) {
    let push = async || rig.push(job("n", ()).unique("report")).await.unwrap();
    let (first, second) = (push().await, push().await);
    assert_eq!((second.created, &second.id), (false, &first.id));
    let _pool = serve(Seen::default().by(rig.pool("default")));
    rig.ended(&first.id).await;
    assert!(push().await.created);
}

async fn an_interrupted_job_of_an_at_most_once_queue_is_dead(rig: Rig) {
    rig.set(json!({"at_most_once": true}));
    let pool = serve(rig.pool("default").handle("pay", async |(), job: drover::JobContext| {
        job.progress(1.0, None);
        std::future::pending::<Result<(), JobError>>().await
    }));
    let (first, second) = (rig.add(job("pay", ())).await, rig.add(job("pay", ())).await);
    until(async || rig.view(&first).await.progress.is_some()).await;
    drop(pool);
    assert!(rig.reaches(&first, State::Dead).await.error.unwrap().message.contains("at_most_once"));
    assert_eq!(rig.view(&second).await.state, State::Ready);
}
