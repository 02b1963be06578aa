use std::collections::HashMap;

use super::security::ADMIN_PASSWORD;
use super::{RedisServer, Setup, hosts, wait_until};

const MASTER: &str = "main";

/// A primary and a replica, watched by three sentinels that give up on a silent primary after two seconds.
pub struct Sentinels {
    pub servers: Vec<RedisServer>,
    pub sentinels: Vec<RedisServer>,
    setup: Setup,
}

impl Sentinels {
    pub fn start() -> Self {
        Self::start_as(&Setup::default())
    }

    pub fn start_as(setup: &Setup) -> Self {
        let primary = RedisServer::start_as(setup);
        let replica = primary.start_replica();
        let mut config = format!(
            "sentinel monitor {MASTER} 127.0.0.1 {} 2\n\
             sentinel down-after-milliseconds {MASTER} 2000\n\
             sentinel failover-timeout {MASTER} 3000\n",
            primary.port()
        );
        if setup.security.is_some() {
            config += &format!("sentinel auth-pass {MASTER} {ADMIN_PASSWORD}\n");
        }
        let watching = Setup { arguments: vec!["--sentinel".into()], ..setup.clone() };
        let sentinels = (0..3).map(|_| RedisServer::start_configured(&watching, || config.clone())).collect();
        Self { servers: vec![primary, replica], sentinels, setup: setup.clone() }
    }

    pub fn url(&self) -> String {
        self.setup.url("+sentinel", &format!("{}/{MASTER}", hosts(&self.sentinels)))
    }

    /// The index of the server that the first sentinel names.
    pub fn primary(&self) -> usize {
        let (_, port): (String, u16) = self.sentinels[0].run(&format!("SENTINEL GET-MASTER-ADDR-BY-NAME {MASTER}"));
        self.servers.iter().position(|server| server.port() == port).expect("it is one of the servers")
    }

    /// Returns once both servers and all sentinels are in their places, so that a failover would succeed.
    pub fn settle(&self) {
        wait_until("the sentinels know each other and a replica that keeps up", || {
            // On a busy machine they may fail over by themselves meanwhile.
            let primary = self.primary();
            let named = format!("address={},slaves=1,sentinels=3", self.servers[primary].address());
            self.sentinels.iter().all(|sentinel| sentinel.info("master0").ends_with(&named))
                && self.servers[primary].is_followed_by(&self.servers[1 - primary])
        });
    }

    /// Promotes the replica while the primary still runs, which leaves that writable for some seconds.
    pub fn fail_over(&self) {
        self.settle();
        let (old, leader) = (self.primary(), &self.sentinels[0]);
        // A sentinel that last saw the replica as a primary can undo its promotion, and the leader then gives up.
        wait_until("the replica is promoted", || {
            let state: HashMap<String, String> = leader.run(&format!("SENTINEL MASTER {MASTER}"));
            let is_promoted = self.primary() != old;
            if !is_promoted && !state["flags"].contains("failover_in_progress") {
                let _ = leader.try_run::<()>(&format!("SENTINEL FAILOVER {MASTER}"));
            }
            is_promoted
        });
    }

    /// Kills the primary, and returns its index once the replica has been promoted.
    pub fn crash_primary(&mut self) -> usize {
        self.settle();
        let old = self.primary();
        self.servers[old].kill();
        wait_until("the replica is promoted", || self.primary() != old);
        old
    }
}
