//! A source's loop: it empties whichever key has entries, the most urgent first, and otherwise waits.
//!
//! Every node runs it. The held batch is the lock: while one node has it, the others leave the key alone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use drover::Drover;
use drover_store::{RedisClient, RedisReader};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::handover::Handover;
use super::inlet::{Found, Inlet, Role, Take};
use super::source::{Source, describe};

/// After a batch of several, so that a steady stream of pushes costs Redis a few large batches, not many small ones.
const LINGER: Duration = Duration::from_millis(5);
const WHILE_BUSY: Duration = Duration::from_millis(100);
const AFTER_TROUBLE: Duration = Duration::from_millis(500);
/// For keys that cannot be blocked on, or have never had an entry.
const POLL: Duration = Duration::from_secs(1);
/// An empty list is still looked at after this many blocking reads, for a batch whose reader has died.
const BLOCKS_PER_LOOK: usize = 3;
/// Each list that is blocked on takes a connection.
const MOST_WATCHED: usize = 32;
/// A search is followed by a rest this many times as long, so that searching takes 2% of the server's time at most.
const SEARCH_REST: u32 = 50;

/// How long another node's batch must stand before it is taken over. With one store that is always safe. With
/// SQLite the other reader may have a store of its own, where both would make the jobs.
fn takeover_wait(drover: &Drover) -> Duration {
    Duration::from_secs(if drover.is_shared() { 1 } else { 10 })
}

/// One key, with all that is remembered about it.
struct Tap {
    inlet: Inlet,
    handover: Handover,
    /// Another reader's batch, and since when it has been seen.
    standing: Option<(String, Instant)>,
    watcher: Option<RedisReader>,
}

enum Pause {
    /// Until there are entries. `after` is how many the last batch had.
    Idle {
        after: usize,
    },
    For(Duration),
}

pub(super) struct Reader {
    source: Arc<Source>,
    drover: Drover,
    redis: RedisClient,
    /// The same after a restart, so that a node picks its own batch up at once.
    identity: String,
    stop: CancellationToken,
    /// Every key that is being read. One that is due is here; the others are in `waiting`.
    taps: BTreeMap<Role, Option<Tap>>,
    waiting: JoinSet<Tap>,
    watched: usize,
}

impl Reader {
    /// Returns once `stop` has been cancelled and the batch in hand has been handed over.
    pub async fn run(source: Arc<Source>, drover: Drover, identity: String, stop: CancellationToken) {
        let Some(redis) = stop.run_until_cancelled(source.redis()).await.cloned() else { return };
        let mut searching = JoinSet::new();
        if source.has_priorities() {
            // Unless it is slow, the first search comes first, so that an unusual priority keeps its turn.
            let _ = timeout(POLL, source.search()).await;
            searching.spawn(keep_searching(source.clone()));
        }
        let (taps, waiting) = Default::default();
        let mut reader = Self { source, drover, redis, identity, stop, taps, waiting, watched: 0 };
        while !reader.stop.is_cancelled() {
            reader.step().await;
        }
    }

    async fn step(&mut self) {
        let roles = self.source.roles();
        for role in &roles {
            self.taps.entry(*role).or_insert_with(|| {
                let inlet = Inlet::new(&self.source.plan, *role);
                Some(Tap { inlet, handover: Handover::default(), standing: None, watcher: None })
            });
        }
        while let Some(Ok(tap)) = self.waiting.try_join_next() {
            self.taps.insert(tap.inlet.role, Some(tap));
        }
        let Some(mut tap) = self.taps.values_mut().find_map(Option::take) else {
            if let Some(Some(Ok(tap))) = self.stop.run_until_cancelled(self.waiting.join_next()).await {
                self.taps.insert(tap.inlet.role, Some(tap));
            }
            return;
        };
        let (role, emptied) = (tap.inlet.role, self.empty(&mut tap).await);
        self.source.note(Some(role), emptied.as_ref().err().cloned());
        let pause = emptied.unwrap_or_else(|_| {
            tap.standing = None;
            Pause::For(AFTER_TROUBLE)
        });
        if let Pause::Idle { after } = pause {
            self.watch(&mut tap, after > 0);
            if tap.watcher.is_none() && !roles.contains(&role) {
                self.taps.remove(&role);
                return;
            }
        }
        self.waiting.spawn(tap.wait(pause));
    }

    fn watch(&mut self, tap: &mut Tap, is_in_use: bool) {
        let deserves = match tap.inlet.role {
            Role::List | Role::Priority(0..=2) => true,
            Role::Priority(_) => is_in_use && self.watched < MOST_WATCHED,
            Role::Delayed | Role::DeadLetters => false,
        };
        if deserves && tap.watcher.is_none() {
            tap.watcher = Some(self.redis.reader());
            self.watched += 1;
        }
    }

    /// Hands batches over for as long as they are full.
    async fn empty(&self, tap: &mut Tap) -> Result<Pause, String> {
        let stale = tap.standing.take_if(|(_, since)| since.elapsed() >= takeover_wait(&self.drover));
        let abandoned = stale.as_ref().map(|(token, _)| token.as_str());
        let (mut finished, mut more, mut after) = (None::<String>, true, 0);
        loop {
            let take = Take { reader: &self.identity, finished: finished.as_deref(), abandoned, more };
            let batch = match tap.inlet.take(&self.redis, take).await.map_err(|error| describe(&error))? {
                Found::Batch(batch) => batch,
                Found::Nothing => return Ok(Pause::Idle { after }),
                Found::Busy(token) => {
                    tap.standing.take_if(|(seen, _)| *seen != token);
                    tap.standing.get_or_insert((token, Instant::now()));
                    return Ok(Pause::For(WHILE_BUSY));
                }
            };
            let stored = tap.handover.deliver(&self.drover, &self.source.plan, &tap.inlet, &batch).await;
            let stored = stored.map_err(|error| error.to_string())?;
            (more, after) = (batch.is_full() && !self.stop.is_cancelled(), batch.entries.len());
            finished = stored.then_some(batch.token);
            if more {
                self.source.note(Some(tap.inlet.role), None);
            }
        }
    }
}

impl Tap {
    async fn wait(mut self, pause: Pause) -> Self {
        match (pause, &mut self.watcher) {
            (Pause::For(pause), _) => sleep(pause).await,
            (Pause::Idle { .. }, None) => sleep(POLL).await,
            (Pause::Idle { after }, Some(watcher)) => {
                if after > 1 {
                    sleep(LINGER).await;
                }
                for _ in 0..BLOCKS_PER_LOOK {
                    match self.inlet.has_entries(watcher).await {
                        Ok(false) => continue,
                        Ok(true) => {}
                        // A full server refuses the read, and is polled. The next take tells of any other trouble.
                        Err(_) => sleep(AFTER_TROUBLE).await,
                    }
                    break;
                }
            }
        }
        self
    }
}

async fn keep_searching(source: Arc<Source>) {
    loop {
        let (began, searched) = (Instant::now(), source.search().await);
        let rest = if searched.is_ok() { began.elapsed() * SEARCH_REST } else { Duration::ZERO };
        source.note(None, searched.err().map(|error| describe(&error)));
        sleep(rest.max(POLL)).await;
    }
}
