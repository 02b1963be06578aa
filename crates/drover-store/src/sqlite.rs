//! The embedded store. It has one connection, on which a thread commits the calls that are waiting together.

mod admission;
mod backup;
mod call;
mod checkpoints;
mod claim;
mod committer;
mod file;
mod lanes;
mod memory;
mod moves;
mod numbers;
mod places;
mod reads;
mod records;
mod room;
mod session;
mod syncer;
mod uniques;
mod unplaced;
mod upkeep;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use drover_core::{JobId, Keep, QueueName};
use futures_util::future::join_all;
use tokio::sync::broadcast;

pub use self::backup::back_up_sqlite;
use self::call::Durability;
use self::writer::Writer;
use crate::{
    Beat, Enqueue, Enqueued, Error, Exchanged, FollowUp, Limits, Move, Moved, Options, Page, Result, Scan, Stamp,
    Stats, Store, Stored, Turn, Upkept, Wake,
};

/// About what a job takes in the file beyond its own size.
const ROW_BYTES: usize = 128;
/// A job up to this size adds only a few pages to its commit.
const SMALL_BYTES: u64 = 16 << 10;

pub(crate) struct SqliteStore {
    writer: Writer,
}

impl SqliteStore {
    pub async fn open(path: PathBuf, options: Options) -> Result<Self> {
        Ok(Self { writer: Writer::start(path, options).await? })
    }

    /// Runs `work` on a queue, which is made if it is new.
    async fn change<T: Send + 'static>(
        &self,
        queue: &QueueName,
        durability: Durability,
        work: impl Fn(&mut session::Session<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let queue = queue.clone();
        self.writer.call(durability, move |db| work(&mut db.declare(&queue)?)).await
    }

    /// Runs `work` on a queue, if there is one of that name.
    async fn read<T: Send + 'static>(
        &self,
        queue: &QueueName,
        work: impl Fn(&mut session::Session<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let queue = queue.clone();
        self.writer.call(Durability::Soon, move |db| db.session(&queue)?.as_mut().map(&work).transpose()).await
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn enqueue(&self, call: Arc<Enqueue>) -> Result<Enqueued> {
        let sizes =
            call.entries.iter().map(|entry| entry.size() + ROW_BYTES).chain(call.follow_ups.iter().map(Bytes::len));
        let bytes = sizes.sum::<usize>() as u64;
        let (adds, small) = (if call.essential { 0 } else { bytes }, call.entries.len() == 1 && bytes <= SMALL_BYTES);
        let durability = if call.more_follows { Durability::Soon } else { Durability::Now };
        self.writer.push(adds, durability, small, move |db| db.enqueue(&call)).await
    }

    async fn exchange(&self, turn: Arc<Turn>) -> Result<Vec<Exchanged>> {
        // A call for each queue, so that a turn over many does not hold the writer for all of them at once.
        let calls = turn.asks.iter().enumerate().map(|(index, ask)| {
            let (turn, durability) =
                (turn.clone(), if ask.limits.at_most_once { Durability::Now } else { Durability::Soon });
            self.change(&ask.queue, durability, move |session| session.exchange(&turn, &turn.asks[index]))
        });
        join_all(calls).await.into_iter().collect()
    }

    async fn apply(&self, queue: &QueueName, moves: Vec<Move>, limits: Limits) -> Result<Vec<Moved>> {
        self.change(queue, Durability::Now, move |session| {
            let running = session.queue.running.len();
            let moved = session.apply(&moves, Stamp::next(), limits)?;
            if session.queue.running.len() < running {
                session.wake(Wake::Ready);
            }
            Ok(moved)
        })
        .await
    }

    async fn maintain(&self, queue: &QueueName, keep: Keep) -> Result<Upkept> {
        let full = matches!(self.health(), Err(Error::Full(_)));
        self.change(queue, Durability::Soon, move |session| session.maintain(keep, full)).await
    }

    async fn forget(&self, queue: &QueueName, beat: Beat) -> Result<()> {
        self.change(queue, Durability::Soon, move |session| {
            session.queue.turns.retain(|holder, turn| (*holder, Some(*turn)) != (beat.holder, beat.turn));
            Ok(())
        })
        .await
    }

    async fn follow_ups(&self, queue: &QueueName, delivered: u64) -> Result<Vec<FollowUp>> {
        self.change(queue, Durability::Soon, move |session| session.follow_ups(delivered)).await
    }

    async fn set_paused(&self, queue: &QueueName, paused: bool) -> Result<()> {
        self.change(queue, Durability::Now, move |session| {
            session.set_paused(paused);
            Ok(())
        })
        .await
    }

    async fn jobs(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<Option<Stored>>> {
        let wanted = ids.to_vec();
        let found = self.read(queue, move |session| wanted.iter().map(|id| session.job(id)).collect()).await?;
        Ok(found.unwrap_or_else(|| vec![None; ids.len()]))
    }

    async fn locate(&self, id: &JobId) -> Result<Vec<QueueName>> {
        let id = id.clone();
        self.writer.call(Durability::Soon, move |db| db.locate(&id)).await
    }

    async fn scan(&self, queue: &QueueName, scan: Scan) -> Result<Page> {
        Ok(self.read(queue, move |session| session.scan(&scan)).await?.unwrap_or_default())
    }

    async fn queues(&self) -> Result<Vec<QueueName>> {
        self.writer.call(Durability::Soon, |db| Ok(db.queue_names().cloned().collect())).await
    }

    async fn stats(&self, queue: &QueueName, limits: Limits) -> Result<Stats> {
        Ok(self.read(queue, move |session| session.stats(limits)).await?.unwrap_or_default())
    }

    async fn record(&self, scope: &QueueName, key: &str) -> Result<Option<Bytes>> {
        let key = key.to_owned();
        Ok(self.read(scope, move |session| session.record(&key)).await?.flatten())
    }

    async fn records(&self, scope: &QueueName, after: &str, limit: usize) -> Result<Vec<(String, Bytes)>> {
        let after = after.to_owned();
        Ok(self.read(scope, move |session| session.records(&after, limit)).await?.unwrap_or_default())
    }

    async fn erase(&self) -> Result<()> {
        self.writer.call(Durability::Now, session::Database::erase).await
    }

    fn health(&self) -> Result<()> {
        self.writer.health.check()
    }

    fn wakes(&self) -> broadcast::Receiver<Wake> {
        self.writer.health.wakes.subscribe()
    }
}

fn no_room() -> Error {
    Error::Full("the disk that holds the SQLite file has no room; pushes work again once jobs have drained".into())
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DiskFull) => no_room(),
            Some(rusqlite::ErrorCode::DatabaseCorrupt) => {
                Self::Unavailable("the SQLite file is damaged; stop the node and restore a backup".into())
            }
            _ => Self::Unavailable(format!("SQLite: {error}")),
        }
    }
}
