//! One primary, and the task that connects to it, checks it each second, and connects again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use redis::InfoDict;
use tokio_util::task::AbortOnDropHandle;

use super::dial::{Endpoint, TIMEOUT};
use super::replicas::Replicas;
use super::slot::Slots;
use super::{CHECK_INTERVAL, Link, RETRY_INTERVAL, Session};
use crate::redis_url::Address;
use crate::{Error, Result};

/// The wait for an answer doubles after each timeout, or a link too slow for one large batch would never carry it.
const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// A session that has lasted this long has the short timeout again.
const SETTLING_TIME: Duration = Duration::from_secs(10);

pub(super) struct Shard {
    slots: RwLock<Slots>,
    session: Mutex<Result<Arc<Session>>>,
}

impl Shard {
    /// Returns after the first attempt to connect.
    pub async fn start(link: &Arc<Link>, address: &Address) -> (Arc<Self>, AbortOnDropHandle<()>) {
        let endpoint = Endpoint::new(&link.url, address.clone());
        let replicas = Replicas::new(link.confirm_replicas);
        let mut watcher = Watcher { link: link.clone(), endpoint, replicas, run_id: None, timeout: TIMEOUT };
        let shard = Arc::new(Self { slots: RwLock::default(), session: Mutex::new(watcher.connect().await) });
        (shard.clone(), AbortOnDropHandle::new(tokio::spawn(watcher.run(shard))))
    }

    /// Says whether they differ from those it had.
    pub fn assign(&self, slots: Slots) -> bool {
        let mut own = self.slots.write();
        std::mem::replace(&mut *own, slots) != *own
    }

    pub fn serves(&self, slot: u16) -> bool {
        let slots = self.slots.read();
        slots.get(slots.partition_point(|span| *span.end() < slot)).is_some_and(|span| span.contains(&slot))
    }

    pub fn session(&self) -> Result<Arc<Session>> {
        let session = self.session.lock().clone()?;
        session.is_open().map(|()| session)
    }
}

struct Watcher {
    link: Arc<Link>,
    endpoint: Endpoint,
    replicas: Replicas,
    run_id: Option<String>,
    timeout: Duration,
}

impl Watcher {
    async fn run(mut self, shard: Arc<Shard>) {
        loop {
            if let Ok(session) = shard.session() {
                let error = self.watch(&session).await;
                session.end(error);
                if session.has_timed_out() {
                    self.timeout = MAX_TIMEOUT.min(self.timeout * 2);
                }
            }
            // The primary may be another by now.
            self.link.attention.notify_one();
            let (session, next_try) = (self.connect().await, tokio::time::sleep(RETRY_INTERVAL));
            *shard.session.lock() = session;
            match shard.session() {
                Ok(_) => self.link.warden.on_upheaval(),
                Err(_) => next_try.await,
            }
        }
    }

    async fn connect(&mut self) -> Result<Arc<Session>> {
        let (session, info) = Session::open(&self.endpoint, self.link.warden.clone()).await?;
        // One address can lead to one server after another, as a managed service's does, and the replicas of the
        // last say nothing about this one. Where others name the primary, a restart may be the start of a failover.
        if std::mem::replace(&mut self.run_id, session.run_id.clone()) != self.run_id && self.is_standalone() {
            self.replicas = Replicas::new(self.link.confirm_replicas);
        }
        self.examine(&session, &info)?;
        self.link.warden.greet(&session, &info).await?;
        session.set_timeout(self.timeout);
        Ok(session)
    }

    /// Returns what has ended the session.
    async fn watch(&mut self, session: &Arc<Session>) -> Error {
        let began = Instant::now();
        loop {
            if let Err(error) = self.check(session).await {
                // A session that fails at once must not have the server dialled without pause.
                tokio::time::sleep(RETRY_INTERVAL.saturating_sub(began.elapsed())).await;
                return error;
            }
            if began.elapsed() > SETTLING_TIME.max(self.timeout * 2) {
                self.timeout = TIMEOUT;
                session.set_timeout(TIMEOUT);
            }
            let interval = if session.can_confirm().is_ok() { CHECK_INTERVAL } else { RETRY_INTERVAL };
            let _ = tokio::time::timeout(interval, session.attention()).await;
        }
    }

    async fn check(&mut self, session: &Arc<Session>) -> Result<()> {
        let info = session.query(&redis::cmd("INFO")).await?;
        self.examine(session, &info)?;
        self.link.warden.check(session, &info).await
    }

    fn is_standalone(&self) -> bool {
        !self.link.url.fails_over()
    }

    /// Refuses a server that is no working primary, and takes note of its replicas.
    fn examine(&mut self, session: &Session, info: &InfoDict) -> Result<()> {
        let (name, text) = (&self.endpoint.name, |key| info.get::<String>(key).unwrap_or_default());
        if text("redis_mode") == "sentinel" || text("server_mode") == "sentinel" {
            return Err(Error::Unusable(format!("{name} is a sentinel; write redis+sentinel://host:port/master")));
        }
        if text("cluster_enabled") == "1" && !self.link.url.is_cluster() {
            return Err(Error::Unusable(format!("{name} is part of a cluster; write redis+cluster://host:port")));
        }
        if text("loading") == "1" {
            return Err(Error::Unavailable(format!("{name} is still loading its data")));
        }
        if text("role") == "slave" {
            let fix = if self.is_standalone() { "point Drover at the primary" } else { "a failover is under way" };
            return Err(Error::Unavailable(format!("{name} is a replica; {fix}")));
        }
        let now = Instant::now();
        if !self.link.has_met_primary.swap(true, Relaxed) && !self.is_standalone() {
            self.replicas.arrive(info, now);
        }
        let named_at = if self.is_standalone() { Some(now) } else { *self.link.named_at.lock() };
        let departures = (!self.is_standalone()).then(|| Replicas::departures(info));
        let quorum = self.replicas.observe(Replicas::count(info), departures, now, named_at);
        if session.set_quorum(quorum).needed > quorum.needed {
            tracing::warn!(
                "{name} has lost its replica and is still the primary; its writes are no longer confirmed by one"
            );
        }
        if !quorum.is_met() {
            self.link.attention.notify_one();
        }
        Ok(())
    }
}
