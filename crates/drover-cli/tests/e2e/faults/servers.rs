//! The store's servers, and what can befall them. One fault ends before the next: two at once can lose data in Redis.

use drover_store::testing::{Cluster, Proxy, RedisServer, Sentinels};
use fastrand::Rng;

use super::{Trial, linger};
use crate::support::wait_until;

/// The faults after which a store may have forgotten its last claims and outcomes.
pub const FAILOVERS: [&str; 3] = ["planned failover", "primary killed", "primary frozen until replaced"];

pub enum Servers {
    None,
    Single(RedisServer),
    Sentinel(Sentinels),
    Cluster(Cluster),
}

impl Servers {
    pub fn single() -> Self {
        // Only the process is killed, so what it has written needs no sync.
        let arguments = ["--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0"];
        Self::Single(RedisServer::start_with(&arguments))
    }

    pub fn sentinel() -> Self {
        Self::Sentinel(Sentinels::start())
    }

    pub fn cluster() -> Self {
        Self::Cluster(Cluster::start())
    }

    /// A node's `store`. Sentinel and Cluster give out their servers' own addresses, so no proxy can stand between.
    pub fn reach(&self) -> (String, Option<Proxy>) {
        match self {
            Self::None => ("sqlite".into(), None),
            Self::Single(server) => {
                let proxy = Proxy::start(server.port());
                (proxy.url(), Some(proxy))
            }
            Self::Sentinel(sentinels) => (sentinels.url(), None),
            Self::Cluster(cluster) => (cluster.url(), None),
        }
    }

    /// Goes through one fault, with a rest on either side.
    pub fn suffer(&mut self, trial: &Trial, random: &mut Rng) {
        linger(random, 2_000..5_000);
        trial.note(None, || match self {
            Self::None => None,
            Self::Single(server) => Some(strike_single(server, random)),
            Self::Sentinel(sentinels) => Some(strike_sentinel(sentinels, random)),
            Self::Cluster(cluster) => Some(strike_cluster(cluster, random)),
        });
        if trial.goes_on() {
            linger(random, 3_000..10_000);
        }
    }
}

fn strike_single(server: &mut RedisServer, random: &mut Rng) -> &'static str {
    if random.bool() {
        server.pause();
        linger(random, 100..4_000);
        server.resume();
        return "Redis paused";
    }
    server.kill();
    linger(random, 0..2_000);
    server.restart();
    "Redis killed"
}

fn freeze_until_replaced(primary: &RedisServer, replica: &RedisServer) {
    primary.pause();
    wait_until("the replica to be promoted", || replica.is_primary());
    primary.resume();
    wait_until("the old primary to step down", || primary.info("role") == "slave");
}

fn strike_sentinel(sentinels: &mut Sentinels, random: &mut Rng) -> &'static str {
    sentinels.settle();
    let (kind, primary) = (random.usize(..FAILOVERS.len()), sentinels.primary());
    match kind {
        0 => sentinels.fail_over(),
        1 => {
            let crashed = sentinels.crash_primary();
            sentinels.servers[crashed].restart();
        }
        _ => freeze_until_replaced(&sentinels.servers[primary], &sentinels.servers[1 - primary]),
    }
    sentinels.settle();
    FAILOVERS[kind]
}

fn strike_cluster(cluster: &mut Cluster, random: &mut Rng) -> &'static str {
    cluster.settle();
    let (kind, queue) = (random.usize(..=FAILOVERS.len()), random.choice(["plain", "lanes", "after", "once"]).unwrap());
    match kind {
        0 => cluster.fail_over(queue),
        1 => {
            let crashed = cluster.crash_primary(queue);
            cluster.nodes[crashed].restart();
        }
        2 => {
            let primary = cluster.primary_of(queue);
            freeze_until_replaced(&cluster.nodes[primary], &cluster.nodes[cluster.replica_of(primary)]);
        }
        // Moving a large key would block its server for long enough to be failed over as well.
        _ => cluster.reshard(random.choice(["narrow", "after", "once"]).unwrap()),
    }
    cluster.settle();
    FAILOVERS.get(kind).unwrap_or(&"slot moved")
}
