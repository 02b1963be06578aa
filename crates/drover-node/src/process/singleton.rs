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

struct Lock<'a> {
    drover: &'a Drover,
    key: &'a str,
    /// Starts every value that this holder writes.
    signature: String,
    renewals: u64,
    /// The value as last seen, and since when it has been seen without a break.
    seen: Option<Bytes>,
    seen_since: Option<Instant>,
}

impl Lock<'_> {
    fn is_mine(&self) -> bool {
        self.seen.as_ref().is_some_and(|value| value.starts_with(self.signature.as_bytes()))
    }

    /// Takes or renews the lock if it may. `None` when the store did not answer.
    async fn try_hold(&mut self) -> Option<bool> {
        let is_abandoned = self.seen_since.is_some_and(|since| since.elapsed() >= TAKE_OVER_AFTER);
        self.renewals += 1;
        let value = Bytes::from(format!("{} {}", self.signature, self.renewals));
        let expect = self.seen.clone().filter(|_| self.is_mine() || is_abandoned);
        let taken = self.swap(expect, Some(value.clone())).await?;
        // It was ours after all, by a renewal whose answer was lost; or the store has lost it.
        if !taken && (self.is_mine() || self.seen.is_none()) {
            self.swap(self.seen.clone(), Some(value)).await
        } else {
            Some(taken)
        }
    }

    async fn release(&mut self) {
        if self.is_mine() && self.swap(self.seen.clone(), None).await == Some(false) && self.is_mine() {
            self.swap(self.seen.clone(), None).await;
        }
    }

    async fn swap(&mut self, expect: Option<Bytes>, value: Option<Bytes>) -> Option<bool> {
        let (scope, swap) =
            (QueueName::internal("singletons"), Swap { key: self.key.into(), expect, value: value.clone() });
        let Ok(Ok(answer)) = timeout(CALL_LIMIT, self.drover.swap(&scope, swap)).await else {
            self.seen_since = None;
            return None;
        };
        let (swapped, current) = match answer {
            Guarded::Passed(()) => (true, value),
            Guarded::Refused(current) => (false, current),
        };
        if std::mem::replace(&mut self.seen, current) != self.seen || self.seen_since.is_none() {
            self.seen_since = Some(Instant::now());
        }
        Some(swapped)
    }
}

/// Runs the crew's children for as long as this node has the lock, until the crew has retired and they have gone.
pub(crate) async fn steer(crew: &Crew, drover: &Drover) {
    let (key, signature) = (&crew.recipe.name, format!("{} {}", drover.node(), JobId::generate()));
    let mut lock = Lock { drover, key, signature, renewals: 0, seen: None, seen_since: None };
    while !crew.retiring.is_cancelled() {
        let asked = Instant::now();
        if crew.bounds().1 > 0 && lock.try_hold().await == Some(true) {
            tracing::info!(name = key, "this node has the singleton");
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
