//! The task that makes the connection, checks it each second, and replaces it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use drover_core::{QueueName, Time};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, InfoDict, PushInfo, PushKind, Value};

use super::{Connection, Link};
use crate::redis::{inspection, scripts};
use crate::{Error, FORMAT, Options, Result, Wake};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// Short enough that work resumes within 2 s of a silent server's return. It doubles after each timeout, or a link
/// too slow for one large batch would never get it through.
const RESPONSE_TIMEOUT: Duration = Duration::from_millis(1_500);
const MAX_RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that has lasted this long has the short timeout again.
const SETTLING_TIME: Duration = Duration::from_secs(10);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Watcher {
    link: Arc<Link>,
    timeout: Duration,
    subscribed: bool,
    /// Whether the namespace has been seen to exist.
    met: bool,
}

impl Watcher {
    pub fn new(link: Arc<Link>) -> Self {
        Self { link, timeout: RESPONSE_TIMEOUT, subscribed: false, met: false }
    }

    pub async fn run(mut self) {
        loop {
            let connection = self.link.current.lock().clone();
            let Ok(connection) = connection else {
                if self.connect().await.is_err() {
                    tokio::time::sleep(RECONNECT_INTERVAL).await;
                }
                continue;
            };
            let _ = tokio::time::timeout(CHECK_INTERVAL, self.link.attention.notified()).await;
            if let Err(error) = self.check().await {
                *self.link.current.lock() = Err(error);
            } else if connection.made.elapsed() > SETTLING_TIME.max(connection.timeout * 2)
                && let Ok(current) = &mut *self.link.current.lock()
            {
                (current.timeout, self.timeout) = (RESPONSE_TIMEOUT, RESPONSE_TIMEOUT);
            }
        }
    }

    pub async fn connect(&mut self) -> Result<()> {
        if self.link.timed_out.swap(false, Relaxed) {
            self.timeout = MAX_RESPONSE_TIMEOUT.min(self.timeout * 2);
        }
        let connection = self.dial().await;
        let connected = connection.as_ref().map(|_| ()).map_err(Error::clone);
        *self.link.current.lock() = connection;
        if connected.is_ok() {
            self.subscribed = false;
            self.link.attention.notify_one();
        }
        connected
    }

    async fn dial(&mut self) -> Result<Connection> {
        let link = self.link.clone();
        let (wakes, attention) = (link.wakes.clone(), link.attention.clone());
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(None)
            .set_push_sender(move |push: PushInfo| {
                if push.kind == PushKind::Disconnection {
                    attention.notify_one();
                } else if let Some(wake) = read_wake(&push) {
                    let _ = wakes.send(wake);
                }
                Ok::<(), ()>(())
            });
        let connecting = link.client.get_multiplexed_async_connection_with_config(&config);
        let mut redis = connecting.await.map_err(|error| link.explain(&error))?;
        let greeting = tokio::time::timeout(CONNECT_TIMEOUT, self.greet(&mut redis)).await;
        greeting.map_err(|_| Error::Unavailable(format!("{} does not answer", link.server)))??;
        Ok(Connection { redis, made: Instant::now(), timeout: self.timeout })
    }

    async fn greet(&mut self, redis: &mut MultiplexedConnection) -> Result<()> {
        let link = self.link.clone();
        let info: InfoDict = link.read(redis::cmd("INFO").query_async(redis).await)?;
        inspection::check(&info, &link.server)?;
        if !self.met && link.options.create && !inspection::has_append_only_file(&info) {
            tracing::warn!(
                "{} has no append-only file, so if it crashes the jobs since its last snapshot are lost; \
                 set `appendonly yes` there",
                link.server
            );
        }
        let sent = Time::now();
        self.read_clock(sent, link.read(redis::cmd("TIME").query_async(redis).await)?);
        self.read_format(link.read(self.format_command().query_async(redis).await)?)
    }

    /// Keeps the clock, the subscription and the state of memory current, and so finds a connection that has died.
    async fn check(&mut self) -> Result<()> {
        let link = self.link.clone();
        if !self.subscribed && link.wakes.receiver_count() > 0 {
            link.query::<()>(redis::cmd("SUBSCRIBE").arg(&link.channel)).await?;
            self.subscribed = true;
            let _ = link.wakes.send(Wake::Missed);
        }
        let (sent, time, mut memory, format) =
            (Time::now(), redis::cmd("TIME"), redis::cmd("INFO"), self.format_command());
        let (time, memory, format) =
            tokio::try_join!(link.query(&time), link.query(memory.arg("memory")), link.query(&format))?;
        self.read_clock(sent, time);
        inspection::check(&memory, &link.server)?;
        link.full.store(inspection::is_full(&memory), Relaxed);
        self.read_format(format)
    }

    fn read_clock(&self, sent: Time, (seconds, micros): (u64, u64)) {
        self.link.options.clock.observe(sent, Time(seconds * 1000 + micros / 1000), Time::now());
    }

    /// Reads the namespace's format. For a node it also writes it, which a replica or a read-only user refuses.
    fn format_command(&self) -> Cmd {
        let mut command = Cmd::new();
        if self.link.options.create {
            command.arg("EVAL").arg(scripts::INITIALISE.source).arg(1).arg(self.link.keys.format()).arg(FORMAT);
        } else {
            command.arg("GET").arg(self.link.keys.format());
        }
        command
    }

    fn read_format(&mut self, format: Option<u32>) -> Result<()> {
        let Link { server, options: Options { namespace, create, .. }, .. } = &*self.link;
        match format {
            Some(format) if format > FORMAT => {
                return Err(Error::newer_format(format_args!("`{namespace}` in {server}"), format));
            }
            None if !create => {
                return Err(Error::Absent(format!("there is no store named `{namespace}` in {server} yet")));
            }
            None if self.met => {
                tracing::error!(
                    "{server} has lost all of Drover's keys, as after FLUSHALL; starting again with no jobs"
                );
            }
            _ => {}
        }
        self.met = true;
        Ok(())
    }
}

fn read_wake(push: &PushInfo) -> Option<Wake> {
    let (PushKind::Message, [_, Value::BulkString(message)]) = (&push.kind, push.data.as_slice()) else { return None };
    let (kind, queue) = std::str::from_utf8(message).ok()?.split_once(' ')?;
    let wake = match kind {
        "ready" => Wake::Ready,
        "due" => Wake::Due,
        "follow_ups" => Wake::FollowUps,
        "cancel" => Wake::Cancel,
        _ => return None,
    };
    Some(wake(QueueName::stored(queue)))
}
