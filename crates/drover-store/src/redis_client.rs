//! Talking to a Redis that is somebody else's, such as the one with an application's lists.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use redis::{Cmd, FromRedisValue, InfoDict};
use tokio_util::task::AbortOnDropHandle;

use crate::link::{Line, Link, Reply, Session, Warden};
use crate::{RedisUrl, Result};

const SCAN_STEP: usize = 1_000;
const PINGS: usize = 9;

/// Connections to any deployment that a [`RedisUrl`] can name. They close with the last clone.
///
/// It follows failovers and connects again by itself; meanwhile calls fail at once. It asks nothing of the server's
/// settings and leaves no key of its own there.
#[derive(Clone)]
pub struct RedisClient {
    link: Arc<Link>,
    _router: Arc<AbortOnDropHandle<()>>,
}

struct Guest;

impl Warden for Guest {}

/// A Lua script. All the keys that it touches must be declared, and share a [`hash_tag`](crate::hash_tag).
pub struct RedisScript {
    source: &'static str,
    hash: String,
    confirmed: bool,
}

impl RedisScript {
    pub fn new(source: &'static str) -> Self {
        Self { source, hash: redis::Script::new(source).get_hash().into(), confirmed: false }
    }

    /// Its answer is given only once the server's replicas, if it has any, have all that the script saw and wrote.
    #[must_use]
    pub fn confirmed(self) -> Self {
        Self { confirmed: true, ..self }
    }
}

/// The state of one primary.
pub struct Survey {
    /// Without its password.
    pub name: String,
    pub info: InfoDict,
    /// Those that keep up.
    pub replicas: u32,
    /// The median of a few.
    pub round_trip: Duration,
}

impl RedisClient {
    /// Returns after one attempt to connect, whatever came of it.
    pub async fn connect(url: &RedisUrl) -> Self {
        let (link, router) = Link::open(url, None, Arc::new(Guest)).await;
        Self { link, _router: Arc::new(router) }
    }

    /// `key` is one of the command's, and picks the shard.
    pub async fn query<T: FromRedisValue>(&self, key: &[u8], command: &Cmd) -> Result<T> {
        self.link.query(key, command).await
    }

    pub async fn script<T: FromRedisValue>(&self, script: &RedisScript, keys: &[&[u8]], args: &[&[u8]]) -> Result<T> {
        let (mut command, key) = (redis::cmd("EVALSHA"), keys.first().copied().unwrap_or_default());
        command.arg(&script.hash).arg(keys.len()).arg(keys).arg(args);
        let reply = self.link.send(key, &command, Some(script.source)).await?;
        if script.confirmed { reply.confirmed(key).await } else { reply.read() }
    }

    pub fn reader(&self) -> RedisReader {
        RedisReader { client: self.clone(), line: None }
    }

    /// The keys that match a pattern, on every shard, in order.
    pub async fn scan(&self, pattern: &str) -> Result<Vec<Vec<u8>>> {
        let shards = self.link.sessions().into_iter().map(async |session| scan(&*session?, pattern).await);
        let mut keys = try_join_all(shards).await?.concat();
        keys.sort();
        keys.dedup();
        Ok(keys)
    }

    /// Looks at each primary.
    pub async fn survey(&self) -> Vec<Result<Survey>> {
        join_all(self.link.sessions().into_iter().map(async |session| survey(&*session?).await)).await
    }

    /// The trouble that the server is known to be in, if any. It answers at once.
    pub fn health(&self) -> Result<()> {
        self.link.health()
    }
}

async fn scan(session: &Session, pattern: &str) -> Result<Vec<Vec<u8>>> {
    let (mut keys, mut cursor) = (Vec::new(), 0_u64);
    loop {
        let mut step = redis::cmd("SCAN");
        step.arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(SCAN_STEP);
        let found: Vec<Vec<u8>>;
        (cursor, found) = session.query(&step).await?;
        keys.extend(found);
        if cursor == 0 {
            return Ok(keys);
        }
    }
}

async fn survey(session: &Session) -> Result<Survey> {
    let mut round_trips = [Duration::ZERO; PINGS];
    for round_trip in &mut round_trips {
        let sent = Instant::now();
        session.query::<()>(&redis::cmd("PING")).await?;
        *round_trip = sent.elapsed();
    }
    round_trips.sort();
    let info = session.query(&redis::cmd("INFO")).await?;
    Ok(Survey { name: session.name().into(), info, replicas: session.replicas(), round_trip: round_trips[PINGS / 2] })
}

/// A connection of its own, for commands that block.
pub struct RedisReader {
    client: RedisClient,
    /// It is replaced whenever the shared connection is, since that is the one that is watched.
    line: Option<(Arc<Session>, Line)>,
}

impl RedisReader {
    /// Sends a command that blocks for up to `wait`. The call may be dropped midway.
    pub async fn query<T: FromRedisValue>(&mut self, key: &[u8], command: &Cmd, wait: Duration) -> Result<T> {
        let (link, mut waiting_since) = (&self.client.link, None);
        loop {
            let session = link.session(key)?;
            self.line.take_if(|(own, _)| !Arc::ptr_eq(own, &session));
            let (_, line) = self.line.get_or_insert_with(|| (session.clone(), session.line()));
            let [answer] = line.send([command.clone()], wait).await?;
            let reply = Reply { session, answer };
            if !link.wait_for_move(&reply, &mut waiting_since).await {
                return reply.read();
            }
        }
    }
}
