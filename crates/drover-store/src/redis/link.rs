//! The connection to Redis.
//!
//! While there is no connection, calls fail at once. They are never resent: that is for callers to decide.

mod watcher;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{
    Client, Cmd, ErrorKind, FromRedisValue, IntoConnectionInfo, ProtocolVersion, RedisError, RedisResult, Value,
};
use tokio::sync::{Notify, broadcast};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use self::watcher::Watcher;
use super::keys::Keys;
use crate::store_url::without_secrets;
use crate::{Error, Options, Result, Wake};

pub(super) struct Link {
    client: Client,
    /// For messages; it has no password.
    server: String,
    pub keys: Keys,
    pub channel: String,
    pub options: Options,
    current: Mutex<Result<Connection>>,
    full: AtomicBool,
    /// Whether the last connection was given up for being slow.
    timed_out: AtomicBool,
    wakes: broadcast::Sender<Wake>,
    /// Has the watcher look at once.
    attention: Arc<Notify>,
}

#[derive(Clone)]
struct Connection {
    redis: MultiplexedConnection,
    /// Tells it from its successors.
    made: Instant,
    timeout: Duration,
}

impl Link {
    pub async fn open(url: &Url, options: Options) -> Result<(Arc<Self>, AbortOnDropHandle<()>)> {
        let server = without_secrets(url);
        let info = url.clone().into_connection_info().map_err(|error| Error::Unusable(format!("{server}: {error}")))?;
        let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let keys = Keys::new(options.namespace.clone());
        let channel = keys.channel(settings.db());
        let tcp = info.tcp_settings().clone().set_nodelay(true);
        let client = Client::open(info.set_redis_settings(settings).set_tcp_settings(tcp));
        let link = Arc::new(Self {
            client: client.map_err(|error| Error::Unusable(format!("{server}: {error}")))?,
            current: Mutex::new(Err(Error::Unavailable(format!("{server} has not been reached yet")))),
            server,
            keys,
            channel,
            options,
            full: AtomicBool::new(false),
            timed_out: AtomicBool::new(false),
            wakes: broadcast::Sender::new(1024),
            attention: Arc::default(),
        });
        let mut watcher = Watcher::new(link.clone());
        match watcher.connect().await {
            Ok(()) | Err(Error::Unavailable(_)) => Ok((link, AbortOnDropHandle::new(tokio::spawn(watcher.run())))),
            Err(refusal) => Err(refusal),
        }
    }

    /// The inner error is the server's answer to this command, such as `NOSCRIPT`.
    pub async fn send(&self, command: &Cmd) -> Result<RedisResult<Value>> {
        let mut connection = self.current.lock().clone()?;
        let answer = tokio::time::timeout(connection.timeout, connection.redis.send_packed_command(command)).await;
        let timed_out = answer.is_err();
        let why = match answer.map(|sent| sent.and_then(Value::extract_error)) {
            Ok(Err(error)) if error.is_io_error() || error.is_unrecoverable_error() => error.to_string(),
            Ok(answer) => return Ok(answer),
            Err(_) => format!("no answer in {:?}", connection.timeout),
        };
        let error = Error::Unavailable(format!("{}: {why}", self.server));
        let mut current = self.current.lock();
        if current.as_ref().is_ok_and(|current| current.made == connection.made) {
            *current = Err(error.clone());
            self.timed_out.store(timed_out, Relaxed);
            self.attention.notify_one();
        }
        Err(error)
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.read(self.send(command).await?)
    }

    pub fn read<T: FromRedisValue>(&self, answer: RedisResult<Value>) -> Result<T> {
        answer.and_then(|value| Ok(T::from_redis_value(value)?)).map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &RedisError) -> Error {
        let server = &self.server;
        match (error.code(), error.kind()) {
            (Some("OOM"), _) => {
                self.full.store(true, Relaxed);
                self.no_room()
            }
            (Some("WRONGPASS" | "NOAUTH"), _) | (_, ErrorKind::AuthenticationFailed) => {
                Error::Unusable(format!("{server} wants a valid password; write redis://user:password@host"))
            }
            (_, ErrorKind::RESP3NotSupported) => {
                Error::Unusable(format!("{server} is too old; Drover needs Redis 7.0 or later, or Valkey"))
            }
            _ => Error::Unavailable(format!("{server}: {error}")),
        }
    }

    fn no_room(&self) -> Error {
        Error::Full(format!("{} has reached its maxmemory; pushes work again once jobs have drained", self.server))
    }

    pub fn health(&self) -> Result<()> {
        self.current.lock().as_ref().map_err(Error::clone)?;
        if self.full.load(Relaxed) { Err(self.no_room()) } else { Ok(()) }
    }

    pub fn wakes(&self) -> broadcast::Receiver<Wake> {
        let receiver = self.wakes.subscribe();
        self.attention.notify_one();
        receiver
    }
}
