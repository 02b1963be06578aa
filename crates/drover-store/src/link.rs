//! The connections to a Redis deployment: one server, the primary that Sentinel names, or the primaries of a Cluster.
//!
//! While a primary is out of reach, calls for it fail at once. One that may have taken effect is never sent again:
//! that is for callers to decide.

mod dial;
mod discovery;
mod refusal;
mod replicas;
mod router;
mod session;
mod shard;
mod slot;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::{Mutex, RwLock};
use redis::{Cmd, FromRedisValue, InfoDict, RedisResult, Value};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::dial::Line;
pub(crate) use self::session::Session;
use self::shard::Shard;
pub use self::slot::hash_tag;
use crate::{Error, RedisUrl, Result};

/// How often a healthy connection, and the layout of the deployment, are looked at.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How often they are while something is wrong.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// How long a call waits for its keys to arrive on another shard.
const MOVE_PATIENCE: Duration = Duration::from_secs(1);
const MOVE_POLL: Duration = Duration::from_millis(20);

/// What the owner of a link asks of its servers, and wants to be told. An error ends the session.
#[async_trait]
pub(crate) trait Warden: Send + Sync {
    /// Before a session carries any call.
    async fn greet(&self, _session: &Arc<Session>, _info: &InfoDict) -> Result<()> {
        Ok(())
    }

    /// As soon as it does, and each second from then on.
    async fn check(&self, _session: &Arc<Session>, _info: &InfoDict) -> Result<()> {
        Ok(())
    }

    /// A connection is new, keys are on another server, or a server has filled up.
    fn on_upheaval(&self) {}

    /// A message on a channel that it has subscribed to.
    fn on_message(&self, _message: &[u8]) {}
}

pub(crate) struct Link {
    pub url: RedisUrl,
    warden: Arc<dyn Warden>,
    confirm_replicas: Option<u32>,
    shards: RwLock<Result<Vec<Arc<Shard>>>>,
    /// When the sentinels, or a healthy cluster, last vouched for the shards.
    named_at: Mutex<Option<Instant>>,
    has_met_primary: AtomicBool,
    /// Has the router look at once.
    attention: Notify,
}

/// A server's answer, which may be a refusal such as a script's own error.
pub(crate) struct Reply {
    pub session: Arc<Session>,
    pub answer: RedisResult<Value>,
}

impl Reply {
    pub fn code(&self) -> Option<&str> {
        self.answer.as_ref().err()?.code()
    }

    pub fn read<T: FromRedisValue>(self) -> Result<T> {
        self.session.read(self.answer)
    }

    /// Returns once the replicas have all that the server had when it answered. `key` is one of the call's.
    pub async fn confirmed<T: FromRedisValue>(self, key: &[u8]) -> Result<T> {
        let value = self.session.read(self.answer)?;
        self.session.confirm(key).await?;
        Ok(value)
    }
}

impl Link {
    /// Returns after one attempt at each server. The link lives, and goes on trying, until the handle is dropped.
    pub async fn open(
        url: &RedisUrl,
        confirm_replicas: Option<u32>,
        warden: Arc<dyn Warden>,
    ) -> (Arc<Self>, AbortOnDropHandle<()>) {
        let shards = RwLock::new(Err(Error::Unavailable(format!("{url} has not been reached yet"))));
        let (named_at, has_met_primary, attention) = Default::default();
        let link =
            Arc::new(Self { url: url.clone(), warden, confirm_replicas, shards, named_at, has_met_primary, attention });
        let mut router = router::Router::new(link.clone());
        router.update().await;
        (link, AbortOnDropHandle::new(tokio::spawn(router.run())))
    }

    /// With the primary that has `key`.
    pub fn session(&self, key: &[u8]) -> Result<Arc<Session>> {
        let (slot, shards) = (slot::slot(key), self.shards.read());
        let shard = shards.as_ref().map_err(Error::clone)?.iter().find(|shard| shard.serves(slot));
        shard.ok_or_else(|| Error::Unavailable(format!("{}: no primary serves the slot {slot}", self.url)))?.session()
    }

    /// One for each primary.
    pub fn sessions(&self) -> Vec<Result<Arc<Session>>> {
        match &*self.shards.read() {
            Ok(shards) => shards.iter().map(|shard| shard.session()).collect(),
            Err(error) => vec![Err(error.clone())],
        }
    }

    /// `script` is the source behind an `EVALSHA`, for a server that has forgotten it.
    pub async fn send(&self, key: &[u8], command: &Cmd, mut script: Option<&str>) -> Result<Reply> {
        let mut waiting_since = None;
        // Each refusal that is met by sending again comes before the command has changed anything.
        loop {
            let session = self.session(key)?;
            let reply = Reply { answer: session.send(command).await?, session };
            if let Some(source) = script.take_if(|_| reply.code() == Some("NOSCRIPT")) {
                reply.session.query::<()>(redis::cmd("SCRIPT").arg("LOAD").arg(source)).await?;
            } else if !self.wait_for_move(&reply, &mut waiting_since).await {
                return Ok(reply);
            }
        }
    }

    pub async fn query<T: FromRedisValue>(&self, key: &[u8], command: &Cmd) -> Result<T> {
        self.send(key, command, None).await?.read()
    }

    /// Whether the call's keys are changing shards and it should be sent again.
    ///
    /// `ASK` is waited out, not followed: some of a queue's keys never exist, so the new shard would refuse too.
    pub async fn wait_for_move(&self, reply: &Reply, since: &mut Option<Instant>) -> bool {
        if !refusal::is_redirection(&reply.answer) || since.get_or_insert_with(Instant::now).elapsed() > MOVE_PATIENCE {
            return false;
        }
        self.attention.notify_one();
        tokio::time::sleep(MOVE_POLL).await;
        true
    }

    /// The trouble that any primary is known to be in.
    pub fn health(&self) -> Result<()> {
        self.sessions().into_iter().try_for_each(|session| session?.health())
    }

    /// Has the warden check each session at once.
    pub fn check_now(&self) {
        self.sessions().into_iter().flatten().for_each(|session| session.check_now());
    }
}
