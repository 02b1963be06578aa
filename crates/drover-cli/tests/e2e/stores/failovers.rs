use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use drover_store::testing::{Cluster, RedisServer, Sentinels, Setup};
use serde_json::json;

use super::{POOL, app_on, runs_of, wait_for_run};
use crate::support::{App, Http, Node, sized, wait_until};

/// On three different shards of a new cluster.
const QUEUES: [&str; 3] = ["b", "c", "a"];

/// A node, and a producer for each queue whose jobs go on to a second step in the queue `default`.
struct Load {
    node: Node,
    app: App,
    accepted: Arc<[Mutex<Vec<String>>; 3]>,
    stopping: Arc<AtomicBool>,
    producers: Vec<JoinHandle<()>>,
}

fn produce(http: &Http, queue: &str, accepted: &Mutex<Vec<String>>, stopping: &AtomicBool) {
    for number in (0..).take_while(|_| !stopping.load(Relaxed)) {
        let id = format!("{queue}-{number}");
        let job = json!({ "type": "note", "id": id, "queue": queue, "then": [{ "type": "note" }] });
        wait_until("a push to be accepted", || {
            let answer = http.post("/v1/jobs", &job);
            assert!([200, 201, 503].contains(&answer.status), "{answer:?}");
            answer.status != 503
        });
        accepted.lock().unwrap().push(id);
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Load {
    fn start(url: &str) -> Self {
        let app = app_on(url, &format!("{POOL}queues = ['a', 'b', 'c', 'default']"));
        let (node, accepted, stopping) = (app.run(), Arc::<[Mutex<_>; 3]>::default(), Arc::<AtomicBool>::default());
        let producers = QUEUES.into_iter().enumerate().map(|(index, queue)| {
            let (http, accepted, stopping) = (Http::clone(&node), accepted.clone(), stopping.clone());
            std::thread::spawn(move || produce(&http, queue, &accepted[index], &stopping))
        });
        let load = Self { producers: producers.collect(), node, app, accepted, stopping };
        load.wait_for_flow("the start");
        load
    }

    /// Returns once each queue has accepted more jobs, and run one of them.
    fn wait_for_flow(&self, event: &str) {
        let (began, before) = (Instant::now(), self.accepted.each_ref().map(|ids| ids.lock().unwrap().len()));
        for (ids, before) in self.accepted.iter().zip(before) {
            wait_until("pushes to be accepted", || ids.lock().unwrap().len() > before + 3);
            let id = ids.lock().unwrap()[before + 3].clone();
            wait_for_run(&self.app, &id);
        }
        println!("jobs flowed {:?} after {event}", began.elapsed());
    }

    fn assert_nothing_lost(self) {
        self.stopping.store(true, Relaxed);
        self.producers.into_iter().for_each(|producer| producer.join().unwrap());
        let mut total = 0;
        for (queue, ids) in QUEUES.into_iter().zip(&*self.accepted) {
            let count = ids.lock().unwrap().len() as u64;
            wait_until(&format!("all {count} jobs of {queue} to be done"), || self.node.count(queue, "done") == count);
            total += count;
        }
        wait_until("each second step to be done", || self.node.count("default", "done") >= total);
        let counts = self.node.queue("default")["counts"].clone();
        let all_states = counts.as_object().unwrap().values().filter_map(|count| count.as_u64());
        assert_eq!(all_states.sum::<u64>(), total, "{counts}");
        println!(
            "{total} jobs were accepted, and {} runs were repeats",
            self.app.read("runs").lines().count() as u64 - total * 2
        );
        self.node.stop();
    }
}

#[test]
fn a_sentinel_failover_that_leaves_the_old_primary_writable_loses_nothing() {
    let sentinels = Sentinels::start_as(&Setup::default().secured());
    let load = Load::start(&sentinels.url());
    for _ in 0..sized(1, 4) {
        sentinels.fail_over();
        load.wait_for_flow("a planned failover");
    }
    load.assert_nothing_lost();
}

#[test]
fn the_crash_of_a_sentinels_primary_loses_nothing() {
    let mut sentinels = Sentinels::start();
    let load = Load::start(&sentinels.url());
    for _ in 0..sized(1, 4) {
        let crashed = sentinels.crash_primary();
        load.wait_for_flow("the promotion");
        sentinels.servers[crashed].restart();
    }
    load.assert_nothing_lost();
}

#[test]
fn a_lost_replica_holds_up_pushes_until_it_is_back_or_no_failover_has_followed() {
    let mut sentinels = Sentinels::start();
    let app = app_on(&sentinels.url(), POOL);
    let (node, job) = (app.run(), json!({ "type": "note" }));
    sentinels.servers[1].kill();
    let lost = Instant::now();
    node.post("/v1/jobs", &job).refused(503, "replica");
    if sized(true, false) {
        sentinels.servers[1].restart();
    }
    wait_until("a push to be accepted", || node.post("/v1/jobs", &job).status == 201);
    assert!(lost.elapsed() >= Duration::from_secs(sized(0, 30)));
}

#[test]
fn a_cluster_is_resharded_and_failed_over_without_loss() {
    let mut cluster = Cluster::start_as(&Setup::default().secured());
    let load = Load::start(&cluster.url());
    assert_eq!(QUEUES.map(|queue| cluster.primary_of(queue)), [0, 1, 2]);
    for _ in 0..sized(1, 4) {
        for key in ["a", "default", "~drover"] {
            cluster.reshard(key);
            load.wait_for_flow("resharding");
        }
        cluster.fail_over("b");
        load.wait_for_flow("a planned failover");
        let crashed = cluster.crash_primary("c");
        load.wait_for_flow("the promotion");
        cluster.nodes[crashed].restart();
        cluster.settle();
    }
    load.assert_nothing_lost();
}

#[test]
fn the_trouble_of_one_shard_repeats_and_drops_nothing_on_another() {
    let cluster = Cluster::start();
    let app = app_on(&cluster.url(), &format!("{POOL}queues = ['a', 'b']"));
    let node = app.run();
    let chain = json!({ "type": "note", "queue": "b", "then": [{ "type": "note", "queue": "a" }] });
    node.push_many([chain.clone(), chain.clone()]);
    wait_until("the chains to end", || node.count("a", "done") == 2);

    // The other shard still knows how many follow-ups it has had from this one.
    cluster.nodes[cluster.primary_of("b")].run::<()>("FLUSHALL");
    node.push(&chain);
    wait_until("a new chain to end", || node.count("a", "done") == 3);

    let running = node.push(json!({ "type": "gated", "queue": "a" }));
    wait_for_run(&app, &running);
    let (shard, slot) = (&cluster.nodes[cluster.primary_of("b")], cluster.nodes[0].run::<u16>("CLUSTER KEYSLOT b"));
    let target: String = cluster.nodes[cluster.primary_of("a")].run("CLUSTER MYID");
    shard.run::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {target}"));
    let began = Instant::now();
    // Longer than the silence after which a node's jobs are taken back.
    while began.elapsed() < Duration::from_secs(14) {
        node.post("/v1/jobs", &chain).refused(503, "moving the keys");
    }
    shard.run::<()>(&format!("CLUSTER SETSLOT {slot} STABLE"));
    app.write("gate", "");
    node.wait_for_state(&running, "done");
    assert_eq!(runs_of(&app, &running), 1);
}

#[test]
fn a_node_that_starts_during_a_failover_gives_the_old_primary_nothing_to_lose() {
    let mut sentinels = Sentinels::start();
    sentinels.settle();
    // As between a promotion and its announcement, drawn out: the replica has gone, and the old primary is still named.
    sentinels.servers[1].kill();
    sentinels.sentinels[1..].iter_mut().for_each(RedisServer::kill);
    let app = app_on(&sentinels.url(), POOL);
    app.run().post("/v1/jobs", json!({ "type": "note" })).refused(503, "must confirm a write");
}
