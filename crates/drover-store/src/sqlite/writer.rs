//! The thread that owns the connection.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{broadcast, oneshot};

use super::call::{self, Call, Durability, ended};
use super::room::Room;
use super::session::Database;
use super::syncer::Syncer;
use super::{file, no_room};
use crate::{Error, Options, Result, Wake};

/// About the longest that a commit stays unsynced, which bounds the finished work that a power cut repeats.
const SYNC_INTERVAL: Duration = Duration::from_millis(100);
/// A transaction takes no further calls once it is this old, so that the first is not kept waiting.
const GROUP_TIME: Duration = Duration::from_millis(2);
/// How long a failed write is taken to mean that the store is in trouble.
const TROUBLE_TIME: Duration = Duration::from_secs(2);

type Trouble = Arc<Mutex<Option<(Error, Instant)>>>;

pub(super) struct Writer {
    calls: Option<mpsc::Sender<Box<dyn Call>>>,
    thread: Option<JoinHandle<()>>,
    wakes: broadcast::Sender<Wake>,
    trouble: Trouble,
}

impl Writer {
    pub async fn start(path: PathBuf, options: Options) -> Result<Self> {
        let (calls, inbox) = mpsc::channel();
        let (opened, opening) = oneshot::channel();
        let (wakes, trouble) = (broadcast::Sender::new(1024), Trouble::default());
        let shared = (wakes.clone(), trouble.clone());
        let serve = move || {
            let database = file::open(&path, options.create).and_then(|(connection, lock)| {
                Ok((Database::load(connection, options.clock, shared.0.clone())?, Syncer::start(&path)?, lock))
            });
            let _ = opened.send(database.as_ref().map(|_| ()).map_err(Error::clone));
            if let Ok((database, syncer, _lock)) = database {
                let ((wakes, trouble), room) = (shared, Room::new(path));
                Committer { database, room, wakes, trouble, syncer, unsynced_since: None }.serve(&inbox);
            }
        };
        let thread = std::thread::Builder::new().name("drover-sqlite".into()).spawn(serve);
        let thread = thread.map_err(|error| Error::Unavailable(format!("cannot start SQLite's thread: {error}")))?;
        opening.await.map_err(|_| ended())??;
        Ok(Self { calls: Some(calls), thread: Some(thread), wakes, trouble })
    }

    /// Runs `work` in a transaction. It may be run again after a rollback.
    pub async fn call<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl Fn(&mut Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call_adding(0, durability, work).await
    }

    /// For new work of `adds` bytes, which a nearly full disk refuses.
    pub async fn call_adding<T: Send + 'static>(
        &self,
        adds: u64,
        durability: Durability,
        work: impl Fn(&mut Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (call, answer) = call::prepare(adds, durability, work);
        self.calls.as_ref().and_then(|calls| calls.send(call).ok()).ok_or_else(ended)?;
        answer.await
    }

    pub fn health(&self) -> Result<()> {
        match &*self.trouble.lock() {
            Some((error, at)) if at.elapsed() < TROUBLE_TIME => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub fn wakes(&self) -> broadcast::Receiver<Wake> {
        self.wakes.subscribe()
    }
}

// Waits for the thread, so that the file is whole and unlocked when the store has been dropped.
impl Drop for Writer {
    fn drop(&mut self) {
        self.calls = None;
        self.thread.take().map(JoinHandle::join);
    }
}

struct Committer {
    database: Database,
    room: Room,
    wakes: broadcast::Sender<Wake>,
    trouble: Trouble,
    syncer: Syncer,
    unsynced_since: Option<Instant>,
}

impl Committer {
    fn serve(mut self, inbox: &Receiver<Box<dyn Call>>) {
        let mut waiting = Vec::new();
        // How long the inbox must stay empty before it is time to tidy, if there is anything to tidy.
        let mut lull = Some(SYNC_INTERVAL);
        loop {
            if waiting.is_empty() {
                match lull.map_or_else(|| Ok(inbox.recv()?), |lull| inbox.recv_timeout(lull)) {
                    Ok(call) => waiting.extend(self.admit(call)),
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        lull = self.tidy().then_some(Duration::ZERO);
                        continue;
                    }
                }
            }
            waiting.extend(inbox.try_iter().filter_map(|call| self.admit(call)));
            if waiting.is_empty() {
                continue;
            }
            let changes = self.database.connection.total_changes();
            self.commit_some(&mut waiting);
            if self.database.connection.total_changes() != changes {
                lull = Some(SYNC_INTERVAL);
            }
        }
    }

    /// Answers a push that there is no room for, and gives any other call back.
    fn admit(&mut self, call: Box<dyn Call>) -> Option<Box<dyn Call>> {
        if !self.room.admit(&self.database.connection, call.adds()) {
            self.note(no_room());
            if call.adds() > 0 {
                call.answer(Err(no_room()));
                return None;
            }
        }
        Some(call)
    }

    fn note(&mut self, error: Error) {
        let is_full = matches!(error, Error::Full(_));
        let before = self.trouble.lock().replace((error, Instant::now()));
        // Has upkeep drop history now.
        if is_full && before.is_none_or(|(_, at)| at.elapsed() >= TROUBLE_TIME) {
            let _ = self.wakes.send(Wake::Missed);
        }
    }

    /// Does a step of housekeeping, and says whether there is more.
    fn tidy(&mut self) -> bool {
        let connection = &self.database.connection;
        let step = file::shrink(connection).and_then(|more| Ok(more || file::checkpoint(connection).map(|()| false)?));
        if step == Ok(false) {
            self.unsynced_since = None;
        }
        step.inspect_err(|error| tracing::warn!("SQLite could not tidy its file: {error}")).unwrap_or(false)
    }

    /// Commits and answers at least the first of the waiting calls.
    fn commit_some(&mut self, waiting: &mut Vec<Box<dyn Call>>) {
        match self.transact(waiting) {
            Ok(count) => {
                let more_is_coming = self.database.has_woken_a_pool() || waiting.len() > count;
                self.answer(waiting.drain(..count), more_is_coming);
            }
            // One at a time, so that a push which does not fit cannot keep finished jobs from being settled.
            Err(_) => {
                for mut call in waiting.drain(..) {
                    let committed = self.transact(std::slice::from_mut(&mut call)).map(|_| ());
                    if let Err(error @ (Error::Full(_) | Error::Unavailable(_))) = &committed {
                        self.note(error.clone());
                        self.room.measure(&self.database.connection, 0);
                    }
                    match committed {
                        Ok(()) => self.answer([call], false),
                        failed => call.answer(failed),
                    }
                }
            }
        }
    }

    /// Answers committed calls, after a sync for those that need one.
    fn answer(&mut self, calls: impl IntoIterator<Item = Box<dyn Call>>, more_is_coming: bool) {
        let mut durable = Vec::new();
        for call in calls {
            match call.durability() {
                Durability::Now => durable.push(call),
                Durability::Soon => call.answer(Ok(())),
            }
        }
        if durable.is_empty() && self.unsynced_since.is_none_or(|since| since.elapsed() < SYNC_INTERVAL) {
            return;
        }
        self.unsynced_since = None;
        self.syncer.recover(&self.database.connection);
        // Another thread frees this one for the next call, but its waking would delay a lone push.
        if more_is_coming || durable.is_empty() {
            self.syncer.sync_aside(durable)
        } else {
            self.syncer.sync_here(durable)
        }
    }

    /// Runs calls from the front in one transaction, and returns how many.
    fn transact(&mut self, calls: &mut [Box<dyn Call>]) -> Result<usize> {
        let begun = Instant::now();
        let changes = self.database.connection.total_changes();
        let count = self.database.transact(|database| {
            let mut count = 0;
            while count < calls.len() && (count == 0 || begun.elapsed() < GROUP_TIME) {
                calls[count].run(database)?;
                count += 1;
            }
            Ok(count)
        })?;
        if self.database.connection.total_changes() != changes {
            self.unsynced_since.get_or_insert(begun);
        }
        Ok(count)
    }
}
