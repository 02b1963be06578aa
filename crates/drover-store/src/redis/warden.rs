//! What the store asks of each server, and keeps current: the format, the clock, the state of memory and the wakes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use drover_core::{QueueName, Time};
use parking_lot::Mutex;
use redis::{Cmd, InfoDict};
use tokio::sync::broadcast;

use super::keys::Keys;
use super::{inspection, scripts};
use crate::link::{Session, Warden};
use crate::{Error, FORMAT, Options, Result, Wake};

/// A full server refuses a script that might write, before running it.
const ROOM_PROBE: &str = "#!lua\nreturn 1";

pub(super) struct StoreWarden {
    pub options: Options,
    pub keys: Keys,
    pub channel: String,
    pub wakes: broadcast::Sender<Wake>,
    /// One is enough, since a Cluster passes each message to all its nodes.
    subscriber: Mutex<Weak<Session>>,
    /// What the shard that keeps the format made of it. It binds the others too.
    format: Mutex<Result<()>>,
    /// Whether the namespace has been seen to exist.
    met: AtomicBool,
    warned: AtomicBool,
    /// Set when the namespace is erased, so that the format is not written again.
    pub retired: AtomicBool,
}

#[async_trait]
impl Warden for StoreWarden {
    async fn greet(&self, session: &Arc<Session>, info: &InfoDict) -> Result<()> {
        self.examine(session, info).await?;
        if self.options.create {
            // A script that may not publish would fail after its writes.
            session.query::<()>(redis::cmd("PUBLISH").arg(&self.channel).arg("hello")).await?;
            if !inspection::has_append_only_file(info) && !self.warned.swap(true, Relaxed) {
                tracing::warn!(
                    "{} has no append-only file, so if it crashes the jobs since its last snapshot are lost; \
                     set `appendonly yes` there",
                    session.name()
                );
            }
        }
        Ok(())
    }

    async fn check(&self, session: &Arc<Session>, info: &InfoDict) -> Result<()> {
        if self.becomes_subscriber(session) {
            session.query::<()>(redis::cmd("SUBSCRIBE").arg(&self.channel)).await?;
            self.on_upheaval();
        }
        if inspection::may_be_full(info) {
            // The session takes note of a refusal.
            let _ = session.query::<()>(redis::cmd("EVAL").arg(ROOM_PROBE).arg(0)).await;
        }
        self.examine(session, info).await
    }

    fn on_upheaval(&self) {
        let _ = self.wakes.send(Wake::Missed);
    }

    fn on_message(&self, message: &[u8]) {
        if let Some(wake) = read_wake(message) {
            let _ = self.wakes.send(wake);
        }
    }
}

impl StoreWarden {
    pub fn new(options: Options, database: u16) -> Self {
        let keys = Keys::new(options.namespace.clone());
        let (channel, wakes) = (keys.channel(database), broadcast::Sender::new(1024));
        let (subscriber, met, warned, retired) = Default::default();
        Self { options, keys, channel, wakes, subscriber, format: Mutex::new(Ok(())), met, warned, retired }
    }

    fn becomes_subscriber(&self, session: &Arc<Session>) -> bool {
        let mut subscriber = self.subscriber.lock();
        let wanted = self.wakes.receiver_count() > 0 && subscriber.upgrade().is_none_or(|old| old.is_open().is_err());
        if wanted {
            *subscriber = Arc::downgrade(session);
        }
        wanted
    }

    async fn examine(&self, session: &Session, info: &InfoDict) -> Result<()> {
        inspection::check(info, session.name())?;
        if !self.retired.load(Relaxed)
            && let Some(format) = session.query_if_here(&self.format_command()).await?
        {
            let verdict = self.judge(format, session.name());
            *self.format.lock() = verdict;
            let sent = Time::now();
            let (seconds, micros): (u64, u64) = session.query(&redis::cmd("TIME")).await?;
            self.options.clock.observe(sent, Time(seconds * 1000 + micros / 1000), Time::now());
        }
        self.format.lock().clone()
    }

    /// Reads the namespace's format. For a node it also writes it, which a read-only user refuses.
    fn format_command(&self) -> Cmd {
        let mut command = Cmd::new();
        if self.options.create {
            command.arg("EVAL").arg(scripts::INITIALISE.source).arg(1).arg(self.keys.format()).arg(FORMAT);
        } else {
            command.arg("GET").arg(self.keys.format());
        }
        command
    }

    fn judge(&self, format: Option<u32>, server: &str) -> Result<()> {
        let Options { namespace, create, .. } = &self.options;
        match format {
            Some(format) if format > FORMAT => {
                return Err(Error::newer_format(format_args!("`{namespace}` in {server}"), format));
            }
            None if !create => {
                return Err(Error::Absent(format!("there is no store named `{namespace}` in {server} yet")));
            }
            None if self.met.load(Relaxed) => {
                tracing::error!(
                    "{server} has lost all of Drover's keys, as after FLUSHALL; starting again with no jobs"
                );
                self.on_upheaval();
            }
            _ => {}
        }
        self.met.store(true, Relaxed);
        Ok(())
    }
}

fn read_wake(message: &[u8]) -> Option<Wake> {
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
