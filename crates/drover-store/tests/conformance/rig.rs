use std::any::Any;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use drover_core::{Job, JobId, Keep, QueueName, State, Time};
use drover_store::testing::{Cluster, RedisServer, Sentinels, Setup};
use drover_store::{
    Admission, Ask, Clock, Enqueue, Enqueued, Entry, Error, Exchanged, Holder, Limits, Move, Moved, Options,
    Precedence, Pushed, Scan, Stats, Store, StoreUrl, Stored, To, Turn, Upkept,
};

pub const START: Time = Time(1_800_000_000_000);
pub const DONE: To = To::Ended(State::Done);

/// A store with a stopped clock, one queue and one holder.
pub struct Rig {
    pub store: Arc<dyn Store>,
    pub clock: Arc<Clock>,
    pub queue: QueueName,
    pub limits: Limits,
    pub holder: Holder,
    pub turn: u64,
    _home: Box<dyn Any>,
}

pub fn options() -> Options {
    Options { namespace: "test".into(), create: true, confirm_replicas: None, clock: Arc::default() }
}

pub async fn refusal(url: &str, options: Options) -> Error {
    drover_store::open(&url.parse().unwrap(), options).await.err().expect("the store is refused")
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(secs(60), waiting).await.unwrap();
}

pub fn id(text: &str) -> JobId {
    text.parse().unwrap()
}

pub fn job() -> Job {
    Job::default()
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn entry(name: &str, job: Job) -> Entry {
    let body = format!("body of {name}").into_bytes();
    Entry { id: id(name), body, story: Vec::new(), admission: Admission::of(&job), arrives_as: None }
}

pub fn names(jobs: &[Stored]) -> Vec<String> {
    jobs.iter().map(|job| job.id.to_string()).collect()
}

pub fn change(job: &Stored, to: To) -> Move {
    let (id, expect, story, body_size) = (job.id.clone(), job.version, job.story.clone(), job.body.len());
    Move { id, expect, to, story, body_size, failed: false, follow_ups: Vec::new() }
}

pub fn telling(job: &Stored, to: To, story: &'static str) -> Move {
    Move { story: Bytes::from(story), ..change(job, to) }
}

pub fn retry_in(seconds: u64) -> To {
    To::Later { state: State::Retrying, wait: secs(seconds), precedence: Precedence::of(&job()) }
}

impl Rig {
    pub async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self::open(&StoreUrl::Sqlite(folder.path().join("jobs.db")), folder).await
    }

    pub async fn redis() -> Self {
        let server = RedisServer::start();
        Self::open(&server.url().parse().unwrap(), server).await
    }

    pub async fn unix_socket() -> Self {
        static SERVER: LazyLock<RedisServer> = LazyLock::new(RedisServer::start);
        Self::sharing(&SERVER.socket_url()).await
    }

    pub async fn tls_and_acl() -> Self {
        static SERVER: LazyLock<RedisServer> = LazyLock::new(|| RedisServer::start_as(&Setup::default().secured()));
        Self::sharing(&SERVER.url()).await
    }

    /// This and the cluster are patient, or a stall of the machine would set off a failover under every test.
    pub async fn sentinel() -> Self {
        static SENTINELS: LazyLock<Sentinels> = LazyLock::new(|| {
            let deployment = Sentinels::start();
            deployment.sentinels.iter().for_each(|one| one.run("SENTINEL SET main down-after-milliseconds 60000"));
            deployment
        });
        Self::sharing(&SENTINELS.url()).await
    }

    pub async fn cluster() -> Self {
        static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
            let cluster = Cluster::start();
            cluster.nodes.iter().for_each(|one| one.run("CONFIG SET cluster-node-timeout 60000"));
            cluster
        });
        Self::sharing(&CLUSTER.url()).await
    }

    /// With a replica, since Valkey's `WAIT` covers less than that of Redis 7.0.
    pub async fn valkey() -> Self {
        static SERVERS: LazyLock<[RedisServer; 2]> = LazyLock::new(|| {
            let primary = RedisServer::start_as(&Setup::valkey());
            [primary.start_replica(), primary]
        });
        Self::sharing(&SERVERS[1].url()).await
    }

    /// In a namespace of its own.
    pub async fn sharing(url: &str) -> Self {
        static TAKEN: AtomicU32 = AtomicU32::new(0);
        let namespace = format!("test-{}", TAKEN.fetch_add(1, Relaxed));
        let rig = Self::open_with(&url.parse().unwrap(), Options { namespace, ..options() }, ()).await;
        // After a stall a replica lags for a moment, and pushes are refused.
        until(async || rig.store.health().is_ok()).await;
        rig
    }

    pub async fn at(url: &str) -> Self {
        Self::open(&url.parse().unwrap(), ()).await
    }

    /// `home` is kept for as long as the store.
    pub async fn open(url: &StoreUrl, home: impl Any) -> Self {
        Self::open_with(url, options(), home).await
    }

    pub async fn open_with(url: &StoreUrl, options: Options, home: impl Any) -> Self {
        let clock = options.clock.clone();
        clock.set(START);
        let store = drover_store::open(url, options).await.unwrap();
        let (queue, limits) = Default::default();
        Self { store, clock, queue, limits, holder: Holder::generate(), turn: 0, _home: Box::new(home) }
    }

    pub fn advance(&self, time: Duration) {
        self.clock.set(self.clock.now() + time);
    }

    pub fn call(&self) -> Enqueue {
        Enqueue { queue: self.queue.clone(), limits: self.limits, ..Enqueue::default() }
    }

    pub async fn enqueue(&self, call: Enqueue) -> Enqueued {
        self.store.enqueue(Arc::new(call)).await.unwrap()
    }

    pub async fn push(&self, entries: impl IntoIterator<Item = Entry>) -> Vec<Pushed> {
        match self.enqueue(Enqueue { entries: entries.into_iter().collect(), ..self.call() }).await {
            Enqueued::Passed(pushed) => pushed,
            refused => panic!("{refused:?}"),
        }
    }

    pub async fn try_push(&self, name: &str) -> Result<Enqueued, Error> {
        self.store.enqueue(Arc::new(Enqueue { entries: vec![entry(name, job())], ..self.call() })).await
    }

    pub async fn push_plain(&self, names: &[&str]) -> Vec<Pushed> {
        self.push(names.iter().map(|name| entry(name, job()))).await
    }

    /// Sends the current turn, which may have been sent before.
    pub async fn send_turn(&self, moves: Vec<Move>, want: usize) -> Exchanged {
        let asks = vec![Ask { queue: self.queue.clone(), moves, want, limits: self.limits }];
        self.store.exchange(Arc::new(Turn { holder: self.holder, number: self.turn, asks })).await.unwrap().remove(0)
    }

    pub async fn exchange(&mut self, moves: Vec<Move>, want: usize) -> Exchanged {
        self.turn += 1;
        self.send_turn(moves, want).await
    }

    pub async fn claim(&mut self, want: usize) -> Vec<Stored> {
        self.exchange(Vec::new(), want).await.claimed
    }

    pub async fn claim_one(&mut self) -> Stored {
        self.claim(1).await.pop().expect("a job is ready")
    }

    pub async fn settle(&mut self, change: Move) -> Moved {
        self.exchange(vec![change], 0).await.moved.remove(0)
    }

    /// Moves a job from wherever it is now, as an operator does.
    pub async fn apply(&self, name: &str, to: To) -> Moved {
        let change = change(&self.job(name).await.unwrap(), to);
        self.store.apply(&self.queue, vec![change], self.limits).await.unwrap().remove(0)
    }

    pub async fn maintain(&self) -> Upkept {
        self.store.maintain(&self.queue, Keep::default()).await.unwrap()
    }

    pub async fn job(&self, name: &str) -> Option<Stored> {
        self.store.jobs(&self.queue, &[id(name)]).await.unwrap().remove(0)
    }

    pub async fn stats(&self) -> Stats {
        self.store.stats(&self.queue, self.limits).await.unwrap()
    }

    /// Every job that a scan finds, through all its pages.
    pub async fn scan(&self, mut scan: Scan) -> Vec<Stored> {
        let mut jobs = Vec::new();
        loop {
            let page = self.store.scan(&self.queue, scan.clone()).await.unwrap();
            jobs.extend(page.jobs.into_iter().map(|(_, job)| job));
            scan.after = page.next;
            if scan.after.is_none() {
                return jobs;
            }
        }
    }

    pub async fn all(&self, state: State) -> Vec<String> {
        names(&self.scan(Scan::of(state)).await)
    }
}
