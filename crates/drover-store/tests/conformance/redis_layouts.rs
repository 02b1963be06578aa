//! Finding the primaries of Sentinel and Cluster.

use drover_core::QueueName;
use drover_store::Wake;
use drover_store::testing::{Cluster, RedisServer, Sentinels};

use crate::rig::*;

async fn pushing_to_a_lone_primary() -> (Sentinels, Rig) {
    let mut sentinels = Sentinels::start();
    sentinels.servers[1].kill();
    until(async || sentinels.servers[0].info("connected_slaves") == "0").await;
    let rig = Rig::at(&sentinels.url()).await;
    until(async || rig.try_push("alone").await.is_ok()).await;
    (sentinels, rig)
}

#[tokio::test]
async fn a_sentinel_that_missed_the_failover_is_outvoted_and_none_is_needed_to_go_on() {
    let mut sentinels = Sentinels::start();
    sentinels.settle();
    let stale = sentinels.sentinels.remove(2);
    // It goes on naming the old primary, under the first epoch.
    let old_port = sentinels.servers[0].port();
    stale.run::<()>("SENTINEL REMOVE main");
    sentinels.fail_over();
    assert_eq!(sentinels.primary(), 1);
    sentinels.servers[0].kill();
    until(async || sentinels.sentinels[0].info("master0").contains(&sentinels.servers[1].address())).await;
    stale.run::<()>(&format!("SENTINEL MONITOR main 127.0.0.1 {old_port} 2"));

    let rig = Rig::at(&sentinels.url().replace("//", &format!("//{},", stale.address()))).await;
    rig.push_plain(&["a"]).await;
    sentinels.sentinels.clear();
    sentinels.servers[1].run::<()>("CLIENT KILL TYPE normal");
    until(async || rig.try_push("b").await.is_ok()).await;
    assert_eq!(sentinels.servers[1].run::<u32>("HLEN test:{default}:jobs"), 2);
}

#[tokio::test]
async fn a_replica_that_is_promoted_before_it_was_noticed_still_stops_pushes() {
    let (sentinels, rig) = pushing_to_a_lone_primary().await;
    // Nothing here yields, so the store cannot look in between.
    sentinels.servers[0].start_replica().run::<()>("REPLICAOF NO ONE");
    assert!(rig.try_push("on the old primary").await.is_err());
}

#[tokio::test]
async fn a_push_waits_for_a_replica_whose_first_copy_lacks_it() {
    let (mut sentinels, rig) = pushing_to_a_lone_primary().await;
    let (primary, replica) = (&mut sentinels.servers[0], RedisServer::start());
    primary.run::<()>("CONFIG SET rdb-key-save-delay 20000000");
    replica.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    until(async || primary.info("rdb_bgsave_in_progress") == "1").await;
    let answer = rig.try_push("after the snapshot").await;
    // A kill would leave the process that writes the snapshot behind.
    primary.run::<()>("CONFIG SET rdb-key-save-delay 0 shutdown-timeout 0");
    primary.stop();
    assert!(answer.as_ref().is_err_and(|why| why.to_string().contains("replica")), "{answer:?}");
}

#[tokio::test]
async fn queues_spread_over_a_cluster_and_outlive_the_shard_that_lists_them() {
    let cluster = Cluster::start();
    let mut rig = Rig::at(&format!("redis+cluster://{}", cluster.nodes[5].address())).await;
    let mut wakes = rig.store.wakes();
    assert_eq!(wakes.recv().await, Ok(Wake::Missed));
    let queues = ["b", "c", "a"].map(|name| name.parse::<QueueName>().unwrap());
    for (shard, queue) in cluster.nodes.iter().zip(&queues) {
        rig.queue = queue.clone();
        rig.push_plain(&["job"]).await;
        assert_eq!(shard.run::<u32>(&format!("HLEN test:{{{queue}}}:jobs")), 1);
        until(async || wakes.try_recv() == Ok(Wake::Ready(queue.clone()))).await;
    }
    assert_eq!(rig.store.locate(&id("job")).await.unwrap().len(), 3);

    let flushed = cluster.primary_of("~drover");
    cluster.nodes[flushed].run::<()>("FLUSHALL");
    let left = rig.store.queues().await.unwrap();
    assert!(left.len() == 2 && !left.contains(&queues[flushed]), "{left:?}");
    assert_eq!(cluster.nodes[flushed].run::<u32>("SCARD test:{~drover}:queues"), 2);
}
