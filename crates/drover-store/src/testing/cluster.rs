use super::security::ADMIN_PASSWORD;
use super::{RedisServer, Setup, free_port, hosts, wait_until};

const SHARDS: usize = 3;
const SLOTS: usize = 16_384;

/// Three primaries with a replica each, which give up on a silent node after two seconds.
pub struct Cluster {
    /// At first the primaries, then their replicas.
    pub nodes: Vec<RedisServer>,
    setup: Setup,
}

fn id(node: &RedisServer) -> String {
    node.run("CLUSTER MYID")
}

impl Cluster {
    pub fn start() -> Self {
        Self::start_as(&Setup::default())
    }

    pub fn start_as(setup: &Setup) -> Self {
        let config = || {
            let bus = free_port();
            format!("cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout 2000\nrepl-ping-replica-period 1\n")
        };
        let nodes: Vec<_> = (0..SHARDS * 2).map(|_| RedisServer::start_configured(setup, config)).collect();
        for (index, node) in nodes.iter().enumerate() {
            node.run::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            if index < SHARDS {
                let (first, next) = (SLOTS * index / SHARDS, SLOTS * (index + 1) / SHARDS);
                node.run::<()>(&format!("CLUSTER ADDSLOTSRANGE {first} {}", next - 1));
            }
            let (_, bus): (String, u16) = node.run("CONFIG GET cluster-port");
            for earlier in &nodes[..index] {
                earlier.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", node.port()));
            }
        }
        for (primary, replica) in nodes.iter().zip(&nodes[SHARDS..]) {
            let follow = format!("CLUSTER REPLICATE {}", id(primary));
            wait_until("the replica knows its primary", || replica.try_run::<()>(&follow).is_ok());
        }
        let cluster = Self { nodes, setup: setup.clone() };
        cluster.settle();
        cluster
    }

    pub fn url(&self) -> String {
        self.setup.url("+cluster", &hosts(&self.nodes[..SHARDS]))
    }

    /// Returns once every node knows that all is well, so that a failover would succeed.
    pub fn settle(&self) {
        let is_settled = |node: &RedisServer| {
            let members: String = node.try_run("CLUSTER NODES").unwrap_or_default();
            node.try_run::<String>("CLUSTER INFO").is_ok_and(|info| info.contains("cluster_state:ok"))
                && members.matches("slave").count() == SHARDS
                && !members.contains("fail")
                && (node.info("slave0").contains("state=online") || node.info("master_link_status") == "up")
        };
        wait_until("the cluster is whole", || self.nodes.iter().all(is_settled));
    }

    /// The index of the primary that has a key, or a queue of that name.
    pub fn primary_of(&self, key: &str) -> usize {
        let mut found = None;
        wait_until("a primary serves the key", || {
            found = self.nodes.iter().position(|node| node.try_run::<bool>(&format!("EXISTS {key}")).is_ok());
            found.is_some()
        });
        found.expect("it was waited for")
    }

    pub fn replica_of(&self, primary: usize) -> usize {
        let port = self.nodes[primary].port().to_string();
        self.nodes.iter().position(|node| node.info("master_port") == port).expect("it has a replica")
    }

    /// Moves a key's slot to another primary, key by key, as `redis-cli --cluster reshard` does.
    pub fn reshard(&self, key: &str) {
        let (from, count) = (self.primary_of(key), self.nodes.len());
        let mut others = (1..count).map(|step| &self.nodes[(from + step) % count]).filter(|node| node.is_primary());
        let (source, target) = (&self.nodes[from], others.next().expect("another primary"));
        let slot: u16 = source.run(&format!("CLUSTER KEYSLOT {key}"));
        target.run::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(source)));
        source.run::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(target)));
        let login = self.setup.security.as_ref().map(|_| format!(" AUTH {ADMIN_PASSWORD}")).unwrap_or_default();
        while let Some(key) = source.run::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 1")).pop() {
            source.run::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000{login}", target.port()));
        }
        for node in [target, source].into_iter().chain(others) {
            node.run::<()>(&format!("CLUSTER SETSLOT {slot} NODE {}", id(target)));
        }
    }

    /// Has the primary of a key hand over to its replica.
    pub fn fail_over(&self, key: &str) {
        self.settle();
        let replica = &self.nodes[self.replica_of(self.primary_of(key))];
        replica.run::<()>("CLUSTER FAILOVER");
        wait_until("the replica is promoted", || replica.is_primary());
    }

    /// Kills the primary of a key, and returns its index once its replica has been promoted.
    pub fn crash_primary(&mut self, key: &str) -> usize {
        self.settle();
        let old = self.primary_of(key);
        self.nodes[old].kill();
        self.primary_of(key);
        old
    }
}
