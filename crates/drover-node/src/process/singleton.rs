//! Running a process on one node at a time, by a lock in the store.
//!
//! The holder changes the lock's value every second. Another node takes it over once it has watched one value stand
//! for ten seconds of its own connected time, so neither an outage nor a clock step hands it over. By then a holder
//! that could not renew has stopped its process, or killed it.

use std::time::Duration;

use bytes::Bytes;
use drover::{Drover, Guarded, Swap};
use drover_core::{JobId, QueueName};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::crew::Crew;

const TICK: Duration = Duration::from_secs(1);
const STOP_AFTER: Duration = Duration::from_secs(8);
const KILL_AFTER: Duration = Duration::from_millis(9_500);
const TAKE_OVER_AFTER: Duration = Duration::from_secs(10);
const CALL_LIMIT: Duration = Duration::from_secs(2);

/// A lock that has been released. One that is missing may have been lost by the store while its holder runs on.
const FREE: Bytes = Bytes::from_static(b"free");

struct Lock<'a> {
    drover: &'a Drover,
    key: &'a str,
    /// Starts every value that this holder writes.
    signature: String,
    renewals: u64,
    /// The value as last seen, and since when it has been seen without a break.
    seen: Option<Bytes>,
    seen_since: Option<Instant>,
    /// Whether the last value that it had was another node's.
    is_taken: bool,
}

impl<'a> Lock<'a> {
    fn new(drover: &'a Drover, key: &'a str) -> Self {
        let signature = format!("{} {}", drover.node(), JobId::generate());
        Self { drover, key, signature, renewals: 0, seen: None, seen_since: None, is_taken: false }
    }

    fn is_within_reach(&self) -> bool {
        !self.is_taken || self.seen_since.is_some_and(|since| since.elapsed() >= TAKE_OVER_AFTER)
    }

    /// Takes or renews the lock if it may. `None` when the store did not answer.
    async fn try_hold(&mut self) -> Option<bool> {
        if self.is_taken {
            let current = self.ask(self.drover.record(&scope(), self.key)).await?;
            self.observe(current);
        }
        self.renewals += 1;
        self.write(format!("{} {}", self.signature, self.renewals).into()).await
    }

    async fn release(&mut self) {
        if !self.is_taken {
            self.write(FREE).await;
        }
    }

    /// Tries twice, because a lost answer or a flushed store leaves `seen` out of date.
    async fn write(&mut self, value: Bytes) -> Option<bool> {
        for _ in 0..2 {
            if !self.is_within_reach() {
                break;
            }
            let swap = Swap { key: self.key.into(), expect: self.seen.clone(), value: Some(value.clone()) };
            match self.ask(self.drover.swap(&scope(), swap)).await? {
                Guarded::Refused(current) => self.observe(current),
                Guarded::Passed(()) => {
                    self.observe(Some(value));
                    return Some(true);
                }
            }
        }
        Some(false)
    }

    async fn ask<T>(&mut self, call: impl Future<Output = drover::Result<T>>) -> Option<T> {
        let answer = timeout(CALL_LIMIT, call).await.ok().and_then(Result::ok);
        self.seen_since = self.seen_since.filter(|_| answer.is_some());
        answer
    }

    fn observe(&mut self, current: Option<Bytes>) {
        if let Some(value) = &current {
            self.is_taken = *value != FREE && !value.starts_with(self.signature.as_bytes());
        }
        if std::mem::replace(&mut self.seen, current) != self.seen || self.seen_since.is_none() {
            self.seen_since = Some(Instant::now());
        }
    }
}

fn scope() -> QueueName {
    QueueName::internal("singletons")
}

/// Runs the crew's children for as long as this node has the lock, until the crew has retired and they have gone.
pub(crate) async fn steer(crew: &Crew, drover: &Drover) {
    let mut lock = Lock::new(drover, &crew.recipe.name);
    while !crew.retiring.is_cancelled() {
        let asked = Instant::now();
        if crew.bounds().1 > 0 && lock.try_hold().await == Some(true) {
            tracing::info!(name = lock.key, "this node has the singleton");
            crew.set_standby(false);
            hold(crew, &mut lock, asked).await;
            lock.release().await;
        }
        crew.set_standby(true);
        crew.retiring.run_until_cancelled(sleep(TICK)).await;
    }
}

/// Returns once the children have gone, whether by request or because the lock was lost.
async fn hold(crew: &Crew, lock: &mut Lock<'_>, mut renewed: Instant) {
    let name = &crew.recipe.name;
    let kept = async {
        loop {
            sleep(TICK).await;
            let asked = Instant::now();
            match tokio::time::timeout_at(renewed + STOP_AFTER, lock.try_hold()).await {
                Ok(Some(true)) => renewed = asked,
                Ok(Some(false)) => return Instant::now(),
                _ if asked + TICK < renewed + STOP_AFTER => {}
                _ => {
                    sleep_until(renewed + STOP_AFTER).await;
                    return renewed + KILL_AFTER;
                }
            }
        }
    };
    tokio::select! {
        () = crew.emptied() => {}
        kill_at = kept => {
            tracing::warn!(name, "stopping the singleton, because this node could not renew its lock");
            crew.set_standby(true);
            if tokio::time::timeout_at(kill_at, crew.emptied()).await.is_err() {
                crew.kill_all("another node may be taking the singleton over");
                crew.emptied().await;
            }
        }
    }
}
