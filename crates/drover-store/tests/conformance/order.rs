use std::time::Duration;

use drover_core::{QueueName, State};
use drover_store::{BATCH_BYTES, Enqueue, Entry, Next, Pushed, Scan, To, Wake};

use crate::rig::*;

on_every_store!(
    jobs_start_by_priority_then_front_then_arrival,
    a_delayed_job_is_never_early_and_keeps_its_priority,
    jobs_that_fall_due_together_keep_their_push_order,
    a_job_handed_back_has_its_old_place,
    a_repeated_id_adds_nothing,
    a_lone_push_is_known_to_the_next_call_of_any_kind,
    ids_are_unique_only_within_a_queue,
    scans_page_in_both_directions,
    jobs_pushed_together_are_paged_and_leave_singly,
    the_wait_is_that_of_the_oldest_priority,
    a_claim_stops_at_its_size_in_bytes,
    a_push_to_an_empty_queue_wakes,
);

async fn jobs_start_by_priority_then_front_then_arrival(mut rig: Rig) {
    let jobs = [
        ("late", job().priority(10_000)),
        ("b", job()),
        ("a", job()),
        ("front", job().front()),
        ("urgent", job().priority(-10_000)),
        ("newer front", job().front()),
    ];
    rig.push(jobs.map(|(name, job)| entry(name, job))).await;
    assert_eq!(names(&rig.claim(10).await), ["urgent", "newer front", "front", "b", "a", "late"]);
}

async fn a_delayed_job_is_never_early_and_keeps_its_priority(mut rig: Rig) {
    rig.push([entry("past", job().run_at(START - secs(9))), entry("later", job().delay(secs(5)).priority(0))]).await;
    rig.advance(secs(5));
    assert_eq!(rig.maintain().await.next, Some(Duration::from_millis(1)));
    assert_eq!(rig.all(State::Scheduled).await, ["later"]);
    rig.advance(Duration::from_millis(1));
    assert_eq!(rig.maintain().await.next, None);
    assert_eq!(names(&rig.claim(10).await), ["later", "past"]);
}

async fn jobs_that_fall_due_together_keep_their_push_order(rig: Rig) {
    let pushed: Vec<_> = (0..1_500).rev().map(|number| number.to_string()).collect();
    for part in pushed.chunks(500) {
        rig.push(part.iter().map(|name| entry(name, job().delay(secs(1))))).await;
    }
    rig.advance(secs(2));
    assert_eq!(rig.maintain().await.next, Some(Duration::ZERO));
    while rig.maintain().await.next.is_some() {}
    assert_eq!(rig.all(State::Ready).await, pushed);
}

async fn a_job_handed_back_has_its_old_place(mut rig: Rig) {
    rig.push_plain(&["a", "b", "c"]).await;
    let claimed = rig.claim(2).await;
    let again = rig.exchange(vec![change(&claimed[1], To::Back), change(&claimed[0], To::Back)], 3).await;
    assert_eq!(names(&again.claimed), ["a", "b", "c"]);
    assert_eq!(again.next, Next::OnWake);
}

async fn a_repeated_id_adds_nothing(mut rig: Rig) {
    assert_eq!(rig.push_plain(&["a", "a"]).await, [Pushed::Created, Pushed::Exists(id("a"))]);
    let claimed = rig.claim_one().await;
    rig.settle(change(&claimed, DONE)).await;
    let other = Entry { body: b"other".into(), ..entry("a", job().lane("l").unique("u")) };
    assert_eq!(rig.push([other]).await, [Pushed::Exists(id("a"))]);
    assert_eq!(rig.job("a").await.unwrap().body, "body of a");
    assert_eq!(rig.push([entry("b", job().lane("l").unique("u"))]).await, [Pushed::Created]);
    assert_eq!(rig.all(State::Ready).await, ["b"]);
}

async fn a_lone_push_is_known_to_the_next_call_of_any_kind(rig: Rig) {
    let exists = |name| [Pushed::Exists(id(name))];
    rig.push_plain(&["a", "b"]).await;
    assert_eq!(rig.push_plain(&["a"]).await, exists("a"));
    rig.push_plain(&["c"]).await;
    assert_eq!(rig.push_plain(&["c"]).await, exists("c"));
    assert_eq!(rig.push([entry("c", job().priority(3))]).await, exists("c"));
    rig.push_plain(&["d"]).await;
    assert_eq!(rig.store.locate(&id("d")).await.unwrap(), std::slice::from_ref(&rig.queue));
    assert_eq!(rig.all(State::Ready).await, ["a", "b", "c", "d"]);
}

async fn ids_are_unique_only_within_a_queue(rig: Rig) {
    let other: QueueName = "another".parse().unwrap();
    rig.push_plain(&["a"]).await;
    for queue in [other.clone(), QueueName::internal("own")] {
        rig.enqueue(Enqueue { queue, entries: vec![entry("a", job())], ..rig.call() }).await;
    }
    assert_eq!(rig.store.locate(&id("a")).await.unwrap(), [other.clone(), rig.queue.clone()]);
    assert_eq!(rig.store.queues().await.unwrap(), [other, rig.queue.clone()]);
    assert_eq!(rig.store.locate(&id("b")).await.unwrap(), []);
}

async fn scans_page_in_both_directions(mut rig: Rig) {
    rig.push_plain(&["c", "a", "e", "b", "d"]).await;
    let claimed = rig.claim(5).await;
    assert_eq!(names(&rig.scan(Scan { limit: 2, ..Scan::of(State::Running) }).await), ["a", "b", "c", "d", "e"]);
    rig.exchange(claimed.iter().map(|job| change(job, DONE)).collect(), 0).await;
    let done = Scan { limit: 2, ..Scan::of(State::Done) };
    assert_eq!(names(&rig.scan(done.clone()).await), ["c", "a", "e", "b", "d"]);
    assert_eq!(names(&rig.scan(Scan { backwards: true, ..done }).await), ["d", "b", "e", "a", "c"]);
}

async fn jobs_pushed_together_are_paged_and_leave_singly(mut rig: Rig) {
    let name = |number: usize| format!("{number:-<width$}", width = if number == 70 { 255 } else { number % 5 });
    let mut waiting: Vec<_> = (0..900).map(name).collect();
    rig.push(waiting.iter().map(|name| entry(name, job()))).await;
    let leaving = rig.scan(Scan::of(State::Ready)).await.into_iter().enumerate();
    let leaving: Vec<_> =
        leaving.filter(|(at, _)| at % 11 == 0 || (60..140).contains(at)).map(|(_, job)| job).collect();
    let moves = leaving.iter().rev().map(|job| change(job, To::Ended(State::Cancelled))).collect();
    rig.store.apply(&rig.queue, moves, rig.limits).await.unwrap();
    waiting.retain(|name| !names(&leaving).contains(name));

    let claimed = rig.claim(45).await;
    assert_eq!(names(&claimed), waiting[..45]);
    rig.exchange(claimed[5..40].iter().map(|job| change(job, To::Back)).collect(), 0).await;
    let waiting = [&waiting[5..40], &waiting[45..]].concat();
    assert_eq!(rig.stats().await.counts[State::Ready], waiting.len() as u64);
    for limit in [7, 500] {
        let forwards = Scan { limit, ..Scan::of(State::Ready) };
        assert_eq!(names(&rig.scan(forwards.clone()).await), waiting);
        assert!(names(&rig.scan(Scan { backwards: true, ..forwards }).await).iter().rev().eq(&waiting));
    }
    assert_eq!(names(&rig.claim(1_000).await), waiting);
}

async fn the_wait_is_that_of_the_oldest_priority(rig: Rig) {
    assert_eq!(rig.stats().await.oldest_ready, None);
    rig.push([entry("starved", job().priority(9))]).await;
    rig.advance(secs(60));
    rig.push_plain(&["fresh"]).await;
    assert_eq!(rig.stats().await.oldest_ready, Some(START));
}

async fn a_claim_stops_at_its_size_in_bytes(mut rig: Rig) {
    for name in ["a", "b", "c"] {
        rig.push([Entry { body: vec![7; BATCH_BYTES * 3 / 4], ..entry(name, job()) }]).await;
    }
    let first = rig.exchange(Vec::new(), 3).await;
    assert_eq!((names(&first.claimed), first.next), (vec!["a".into(), "b".into()], Next::Now(START)));
    assert_eq!(first.claimed[1].body, vec![7; BATCH_BYTES * 3 / 4]);
}

async fn a_push_to_an_empty_queue_wakes(mut rig: Rig) {
    let mut wakes = rig.store.wakes();
    // Redis takes a moment to subscribe, so the first ones may be missed.
    for round in 0.. {
        rig.push_plain(&[&round.to_string()]).await;
        match tokio::time::timeout(secs(60), wakes.recv()).await.unwrap().unwrap() {
            Wake::Missed => drop(rig.claim_one().await),
            wake => return assert_eq!(wake, Wake::Ready(rig.queue.clone())),
        }
    }
}
