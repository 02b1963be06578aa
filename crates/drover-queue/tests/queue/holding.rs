//! The hot path: what a pool holds, writes ahead and gives back.

use std::collections::VecDeque;
use std::sync::Arc;

use drover::runner::{Capacity, Order, Outcome, Report, Seat, Ticket};
use drover::{JobContext, JobError, Json, Plan, Pool, QueueName, State};
use serde_json::json;
use tokio::sync::Notify;

use crate::rig::*;

on_every_store!(
    one_slot_runs_a_backlog_in_order_and_once,
    several_pools_share_a_backlog_without_repeats,
    a_slow_job_does_not_trap_those_held_behind_it,
    jobs_written_ahead_and_given_back_keep_their_order_and_attempts,
    a_flooded_queue_does_not_starve_its_neighbour,
    a_strict_pool_takes_its_queues_in_order,
    a_pool_with_no_seats_claims_nothing_and_tells_of_its_backlog,
);

fn plan() -> Plan {
    Plan { queues: vec![QueueName::default()], strict: false, observer: None }
}

async fn one_slot_runs_a_backlog_in_order_and_once(rig: Rig) {
    rig.push_many((0..5_000).map(|number| job("n", number))).await.unwrap();
    let seen = Seen::default();
    let _pool = serve(seen.by(rig.pool("default")));
    rig.drained().await;
    assert!(seen.all().into_iter().eq((0..5_000).map(|number| json!(number))));
}

async fn several_pools_share_a_backlog_without_repeats(rig: Rig) {
    let seen = Seen::default();
    let _pools: Vec<_> = (0..3).map(|_| serve(seen.by(rig.pool("default").concurrency(8)))).collect();
    rig.push_many((0..5_000).map(|number| job("n", number))).await.unwrap();
    rig.drained().await;
    let mut numbers: Vec<_> = seen.all().iter().filter_map(|number| number.as_u64()).collect();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..5_000));
}

async fn a_slow_job_does_not_trap_those_held_behind_it(rig: Rig) {
    let stuck = Arc::new(Notify::new());
    let quick = |count| (0..count).map(|number| job("n", number));
    rig.push_many(quick(500).chain([job("slow", ())]).chain(quick(500))).await.unwrap();
    let signal = stuck.clone();
    let _first = serve(Seen::default().by(rig.pool("default")).handle("slow", move |(), _| {
        signal.notify_one();
        std::future::pending::<Result<(), JobError>>()
    }));
    stuck.notified().await;
    let _second = serve(Seen::default().by(rig.pool("default")));
    until(async || rig.status().await.totals.done == 1_000).await;
    assert_eq!(rig.status().await.totals.failed, 0);
}

/// A worker that runs one job at a time, in the test's own hands.
struct Worker {
    seat: Seat,
    pipe: VecDeque<(Ticket, u64, bool)>,
}

impl Worker {
    /// The next job's ticket, its number, and whether it was written ahead.
    async fn next(&mut self) -> (Ticket, u64, bool) {
        while self.pipe.is_empty() {
            let mut orders = Vec::new();
            assert!(self.seat.orders(&mut orders).await);
            self.pipe.extend(orders.into_iter().map(|order| match order {
                Order::Start { ticket, job, start_by } => (ticket, job.payload().decode().unwrap(), start_by.is_some()),
                other => panic!("{other:?}"),
            }));
        }
        self.pipe.pop_front().unwrap()
    }
}

async fn jobs_written_ahead_and_given_back_keep_their_order_and_attempts(rig: Rig) {
    rig.push_many((0..3_000).map(|number| job("n", number))).await.unwrap();
    let pool = Pool::start(&rig, plan());
    let mut worker = Worker { seat: pool.seat(Capacity { slots: 1, ahead: true }), pipe: VecDeque::new() };
    let (mut expected, mut skipping, mut skips) = (0, false, 0);
    while expected < 3_000 {
        let (ticket, number, ahead) = worker.next().await;
        skipping = ahead && (skipping || ticket % 97 == 0);
        if skipping {
            skips += 1;
            worker.seat.report(Report::Unstarted(ticket));
        } else {
            assert_eq!(number, expected);
            expected += 1;
            worker.seat.report(Report::Started(ticket));
            worker.seat.report(Report::Finished(ticket, Outcome::Done(Ok(Json::NULL))));
        }
    }
    rig.drained().await;
    assert!(skips > 0, "nothing was written ahead");
    assert!(
        rig.list(&in_state(State::Done), 1_000).await.iter().all(|job| job.attempts == 1 && job.history.len() == 1)
    );
}

async fn a_flooded_queue_does_not_starve_its_neighbour(rig: Rig) {
    let (started, proceed) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    rig.push_many((0..100).map(|_| job("gated", ()))).await.unwrap();
    let signals = (started.clone(), proceed.clone());
    let seen = Seen::default();
    let _pool = serve(seen.by(rig.pool("default").queue("other")).handle("gated", move |(), _: JobContext| {
        let (started, proceed) = signals.clone();
        async move {
            started.notify_one();
            proceed.notified().await;
            Ok::<_, JobError>(())
        }
    }));
    started.notified().await;
    let single = rig.add(job("single", ()).queue("other").unwrap()).await;
    // Reading it back takes the wake's own route, so the pool has heard of it by then.
    rig.view(&single).await;
    proceed.notify_one();
    assert_eq!(rig.ended(&single).await.state, State::Done);
    assert_eq!(rig.status().await.totals.done, 1);
}

async fn a_strict_pool_takes_its_queues_in_order(rig: Rig) {
    let jobs = ["low", "high"].into_iter().flat_map(|name| vec![job("n", name).queue(name).unwrap(); 300]);
    rig.push_many(jobs).await.unwrap();
    let seen = Seen::default();
    let _pool = serve(seen.by(rig.pool("high").queue("low").strict()));
    rig.drained().await;
    assert_eq!(seen.all(), [vec![json!("high"); 300], vec![json!("low"); 300]].concat());
}

async fn a_pool_with_no_seats_claims_nothing_and_tells_of_its_backlog(rig: Rig) {
    let pool = Pool::start(&rig, plan());
    let id = rig.add(job("n", 1)).await;
    pool.backlog().wait_for(|backlog| *backlog).await.unwrap();
    assert!(pool.load().await.wait.is_some());
    rig.pause(&QueueName::default()).await.unwrap();
    pool.backlog().wait_for(|backlog| !*backlog).await.unwrap();
    pool.stop();
    pool.stopped().await;
    assert_eq!(rig.view(&id).await.state, State::Ready);
}
