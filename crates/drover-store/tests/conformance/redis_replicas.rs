//! What waits for a replica, and what does not.

use std::sync::Arc;

use drover_core::State;
use drover_store::testing::{Proxy, RedisServer, Setup};
use drover_store::{Enqueue, Enqueued, Error, Next, Options, Pushed, Wake};

use crate::rig::*;

#[track_caller]
fn assert_unconfirmed<T: std::fmt::Debug>(answer: Result<T, Error>) {
    assert!(matches!(&answer, Err(Error::Unavailable(why)) if why.contains("replica")), "{answer:?}");
}

async fn confirming(server: &RedisServer, replicas: u32) -> Rig {
    Rig::open_with(&server.url().parse().unwrap(), Options { confirm_replicas: Some(replicas), ..options() }, ()).await
}

#[tokio::test]
async fn a_push_and_its_repeat_are_refused_until_the_replica_has_the_job() {
    for setup in [Setup::default(), Setup::valkey()] {
        let primary = RedisServer::start_as(&setup);
        let replica = primary.start_replica();
        let (rig, other_node) = (Rig::at(&primary.url()).await, Rig::at(&primary.url()).await);
        other_node.push_plain(&["a"]).await;
        assert_eq!(replica.run::<u32>("HLEN test:{default}:jobs"), 1);

        replica.pause();
        confirming(&primary, 0).await.push_plain(&["b"]).await;
        // This one writes nothing, and another connection wrote the job that it finds.
        let (repeat, new) = tokio::join!(other_node.try_push("b"), async {
            tokio::time::sleep(secs(1) / 4).await;
            rig.try_push("c").await
        });
        assert_unconfirmed(repeat);
        assert_unconfirmed(new);

        replica.resume();
        until(async || rig.try_push("b").await == Ok(Enqueued::Passed(vec![Pushed::Exists(id("b"))]))).await;
        assert_eq!(primary.run::<Vec<String>>("KEYS *fence*"), [""; 0]);
    }
}

#[tokio::test]
async fn jobs_are_claimed_and_settled_while_a_push_waits_for_the_replica() {
    let primary = RedisServer::start();
    let replica = primary.start_replica();
    let mut rig = Rig::at(&primary.url()).await;
    rig.push_plain(&["a"]).await;
    rig.claim(0).await;
    replica.pause();
    let (store, call) = (rig.store.clone(), Enqueue { entries: vec![entry("b", job())], ..rig.call() });
    let push = tokio::spawn(async move { store.enqueue(Arc::new(call)).await });
    until(async || primary.info("blocked_clients") == "1" || push.is_finished()).await;
    let waiting = primary.run::<String>("CLIENT LIST");
    let job = rig.claim_one().await;
    rig.settle(change(&job, DONE)).await;
    // The connection that carries the scripts is not the one that waits.
    assert!(waiting.contains("cmd=wait") && waiting.matches("resp=3").count() == 2, "{waiting}");
    assert_unconfirmed(push.await.unwrap());
    assert_eq!(rig.all(State::Done).await, ["a"]);
}

#[tokio::test]
async fn neither_a_follow_up_nor_a_job_that_must_not_run_twice_leaves_before_the_replica_knows() {
    let primary = RedisServer::start();
    let replica = primary.start_replica();
    let mut rig = Rig::at(&primary.url()).await;
    rig.limits.at_most_once = true;
    rig.enqueue(Enqueue { entries: vec![entry("a", job())], follow_ups: vec!["next".into()], ..rig.call() }).await;

    replica.pause();
    let held = rig.exchange(Vec::new(), 1).await;
    assert!(held.claimed.is_empty() && matches!(held.next, Next::In(_)), "{held:?}");
    assert_eq!(rig.all(State::Ready).await, ["a"]);
    assert_unconfirmed(rig.store.follow_ups(&rig.queue, 0).await);

    replica.resume();
    until(async || rig.claim(1).await.len() == 1).await;
    assert_eq!(rig.store.follow_ups(&rig.queue, 0).await.unwrap().len(), 1);
}

#[tokio::test]
async fn too_few_replicas_refuse_a_push_before_it_is_written() {
    let primary = RedisServer::start();
    let _first = primary.start_replica();
    let rig = confirming(&primary, 2).await;
    assert_unconfirmed(rig.try_push("a").await);
    assert_unconfirmed(rig.store.health());
    assert_eq!(rig.job("a").await, None);
    let _second = primary.start_replica();
    until(async || rig.try_push("a").await.is_ok()).await;
}

#[tokio::test]
async fn a_full_primary_and_one_that_closes_idle_connections_still_confirm() {
    let primary = RedisServer::start();
    let _replica = primary.start_replica();
    let rig = Rig::at(&primary.url()).await;
    rig.push_plain(&["a"]).await;
    let clients = primary.run::<String>("CLIENT LIST");
    let waiter = clients.lines().find(|client| client.contains("cmd=wait")).unwrap().split([' ', '=']).nth(1).unwrap();
    primary.run::<()>(&format!("CLIENT KILL ID {waiter}"));
    primary.run::<()>("CONFIG SET maxmemory 1");
    rig.enqueue(Enqueue { entries: vec![entry("b", job())], essential: true, ..rig.call() }).await;
}

#[tokio::test]
async fn an_address_that_moves_to_the_promoted_replica_is_followed() {
    let old = RedisServer::start();
    let (new, address) = (old.start_replica(), Proxy::start(old.port()));
    let rig = Rig::at(&address.url()).await;
    new.run::<()>("REPLICAOF NO ONE");
    address.redirect(new.port());
    let _replica_of_new = new.start_replica();
    let mut wakes = rig.store.wakes();
    assert!(rig.try_push("on the old primary").await.is_err());

    old.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", new.port()));
    until(async || rig.try_push("a").await.is_ok()).await;
    assert_eq!(new.run::<u32>("HLEN test:{default}:jobs"), 1);
    assert_eq!(wakes.recv().await, Ok(Wake::Missed));
}
