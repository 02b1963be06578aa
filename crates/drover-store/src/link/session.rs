//! One connection to one primary, shared by all calls, from its greeting until its first failure.

mod confirm;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, InfoDict, PushInfo, PushKind, RedisResult, Value};
use tokio::sync::Notify;

use self::confirm::Confirmer;
use super::dial::{Endpoint, Line, TIMEOUT};
use super::replicas::Quorum;
use super::{Warden, refusal};
use crate::{Error, Result};

/// How long a server counts as full after refusing a write. A large push can be refused by a server that has room
/// again a moment later, and history has to make way for it all the same.
const FULL_FOR: Duration = Duration::from_millis(1_500);

pub(crate) struct Session {
    redis: MultiplexedConnection,
    endpoint: Endpoint,
    /// Tells the server from another at its address, and from itself after a restart.
    pub(super) run_id: Option<String>,
    warden: Arc<dyn Warden>,
    timeout_millis: AtomicU64,
    /// Why, and whether it was for being slow.
    ended: OnceLock<(Error, bool)>,
    full_at: Mutex<Option<Instant>>,
    quorum: Mutex<Quorum>,
    confirmer: Confirmer,
    /// Has the watcher look at once.
    attention: Arc<Notify>,
}

impl Session {
    pub(super) async fn open(endpoint: &Endpoint, warden: Arc<dyn Warden>) -> Result<(Arc<Self>, InfoDict)> {
        let attention = Arc::<Notify>::default();
        let (listener, watcher) = (warden.clone(), attention.clone());
        let config = AsyncConnectionConfig::new().set_push_sender(move |push: PushInfo| {
            match (push.kind, push.data.as_slice()) {
                (PushKind::Disconnection, _) => watcher.notify_one(),
                (PushKind::Message, [_, Value::BulkString(message)]) => listener.on_message(message),
                _ => {}
            }
            Ok::<(), ()>(())
        });
        let mut session = Self {
            redis: endpoint.dial(config).await?.map_err(|error| endpoint.explain(&error))?,
            endpoint: endpoint.clone(),
            run_id: None,
            warden,
            timeout_millis: AtomicU64::new(TIMEOUT.as_millis() as u64),
            ended: OnceLock::new(),
            full_at: Mutex::default(),
            quorum: Mutex::default(),
            confirmer: Confirmer::new(Line::new(endpoint.clone())),
            attention,
        };
        let info: InfoDict = session.query(&redis::cmd("INFO")).await?;
        session.run_id = info.get("run_id");
        Ok((Arc::new(session), info))
    }

    /// For messages; it has no password.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    /// Another connection to the same address.
    pub fn line(&self) -> Line {
        Line::new(self.endpoint.clone())
    }

    /// The inner error is the server's answer to this command, such as `NOSCRIPT`.
    pub async fn send(&self, command: &Cmd) -> Result<RedisResult<Value>> {
        self.is_open()?;
        let (mut redis, timeout) = (self.redis.clone(), Duration::from_millis(self.timeout_millis.load(Relaxed)));
        let answer = tokio::time::timeout(timeout, redis.send_packed_command(command)).await;
        let ending = match answer.map(|sent| sent.and_then(Value::extract_error)) {
            Ok(Err(error)) if error.is_io_error() || error.is_unrecoverable_error() => {
                (self.endpoint.explain(&error), false)
            }
            Ok(answer) => return Ok(answer),
            Err(_) => (self.endpoint.silent(timeout), true),
        };
        let (error, _) = self.ended.get_or_init(|| ending);
        self.check_now();
        Err(error.clone())
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.read(self.send(command).await?)
    }

    /// `None` if the command's key is on another shard, or on its way there.
    pub async fn query_if_here<T: FromRedisValue>(&self, command: &Cmd) -> Result<Option<T>> {
        let answer = self.send(command).await?;
        if refusal::is_redirection(&answer) { Ok(None) } else { self.read(answer).map(Some) }
    }

    pub fn read<T: FromRedisValue>(&self, answer: RedisResult<Value>) -> Result<T> {
        answer.and_then(|value| Ok(T::from_redis_value(value)?)).map_err(|error| {
            match error.code() {
                Some("OOM") => self.note_full(),
                Some("READONLY") => self.check_now(),
                _ => {}
            }
            self.endpoint.explain(&error)
        })
    }

    fn note_full(&self) {
        let was_full = self.is_full();
        *self.full_at.lock() = Some(Instant::now());
        if !was_full {
            self.warden.on_upheaval();
        }
    }

    pub fn is_full(&self) -> bool {
        self.full_at.lock().is_some_and(|at| at.elapsed() < FULL_FOR)
    }

    pub fn is_open(&self) -> Result<()> {
        self.ended.get().map_or(Ok(()), |(error, _)| Err(error.clone()))
    }

    pub fn health(&self) -> Result<()> {
        if self.is_full() { Err(refusal::no_room(self.name())) } else { self.can_confirm() }
    }

    /// How many replicas keep up with the server.
    pub fn replicas(&self) -> u32 {
        self.quorum.lock().present
    }

    pub(super) fn end(&self, error: Error) {
        let _ = self.ended.set((error, false));
    }

    pub(super) fn has_timed_out(&self) -> bool {
        self.ended.get().is_some_and(|(_, timed_out)| *timed_out)
    }

    pub(super) fn set_timeout(&self, timeout: Duration) {
        self.timeout_millis.store(timeout.as_millis() as u64, Relaxed);
    }

    /// Returns the one before.
    pub(super) fn set_quorum(&self, quorum: Quorum) -> Quorum {
        std::mem::replace(&mut *self.quorum.lock(), quorum)
    }

    pub(super) fn check_now(&self) {
        self.attention.notify_one();
    }

    pub(super) async fn attention(&self) {
        self.attention.notified().await;
    }
}
