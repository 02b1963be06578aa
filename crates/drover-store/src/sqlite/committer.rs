//! Committing calls in groups, answering them once they are as durable as they ask, and tidying in between.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::broadcast;

use super::call::{Call, Durability};
use super::checkpoints::{Checkpoints, USUAL_LOG_BYTES};
use super::room::Room;
use super::session::{Database, SMALL_BATCH};
use super::syncer::Syncer;
use super::{file, no_room};
use crate::{BATCH_JOBS, Error, Options, Result, Wake};

/// About the longest that a commit stays unsynced, which bounds the finished work that a power cut repeats.
const SYNC_INTERVAL: Duration = Duration::from_millis(100);
/// A transaction takes no further calls once it is this old, so that the first is not kept waiting.
const GROUP_TIME: Duration = Duration::from_millis(2);
/// A commit that took this long has written too much for its sync to be quick.
const LARGE_COMMIT_TIME: Duration = Duration::from_millis(1);
/// How often the writer looks whether a checkpoint can go a step further.
const COPIER_POLL: Duration = Duration::from_micros(500);
/// How long a failed write is taken to mean that the store is in trouble.
const TROUBLE_TIME: Duration = Duration::from_secs(2);
/// A step that keeps other calls waiting for this long is logged.
const NOTABLE_TIME: Duration = Duration::from_millis(5);

/// What can be learnt of the store without asking it.
#[derive(Clone)]
pub(super) struct Health {
    pub wakes: broadcast::Sender<Wake>,
    trouble: Arc<Mutex<Option<(Error, Instant)>>>,
}

impl Default for Health {
    fn default() -> Self {
        Self { wakes: broadcast::Sender::new(1024), trouble: Arc::default() }
    }
}

impl Health {
    pub fn check(&self) -> Result<()> {
        match &*self.trouble.lock() {
            Some((error, at)) if at.elapsed() < TROUBLE_TIME => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn note(&self, error: Error) {
        let is_full = matches!(error, Error::Full(_));
        let before = self.trouble.lock().replace((error, Instant::now()));
        // Has upkeep drop history now.
        if is_full && before.is_none_or(|(_, at)| at.elapsed() >= TROUBLE_TIME) {
            let _ = self.wakes.send(Wake::Missed);
        }
    }
}

/// The connection is closed first, and the lock let go of last.
pub(super) struct Committer {
    database: Database,
    checkpoints: Checkpoints,
    room: Room,
    syncer: Syncer,
    health: Health,
    /// Pushes that wait for a checkpoint to catch up, while other calls go on.
    held_back: Vec<Box<dyn Call>>,
    unsynced_since: Option<Instant>,
    tidy_at: Option<Instant>,
    _lock: File,
}

impl Committer {
    pub fn open(path: PathBuf, options: Options, health: Health) -> Result<Self> {
        let (mut connection, _lock) = file::open(&path, options.create)?;
        let checkpoints = Checkpoints::take_over(&mut connection, &path)?;
        let database = Database::load(connection, options.clock, health.wakes.clone())?;
        let (syncer, tidy_at) = (Syncer::start(&path)?, Some(Instant::now() + SYNC_INTERVAL));
        let mut room = Room::new(path);
        // A command, which makes no store, pushes too little to gain by it.
        if options.create && room.admit(&database.connection, USUAL_LOG_BYTES) && !room.is_tight() {
            let _ = syncer.lengthen_log();
        }
        Ok(Self {
            database,
            checkpoints,
            room,
            syncer,
            health,
            held_back: Vec::new(),
            unsynced_since: None,
            tidy_at,
            _lock,
        })
    }

    /// Commits a call, and those that come meanwhile.
    pub fn commit_all(&mut self, first: Option<Box<dyn Call>>, inbox: &Receiver<Box<dyn Call>>) {
        let mut waiting = Vec::from_iter(first.and_then(|call| self.admit(call)));
        loop {
            if self.checkpoints.is_due(self.room.is_tight()) {
                self.checkpoint();
            }
            waiting.extend(inbox.try_iter().filter_map(|call| self.admit(call)));
            if self.checkpoints.is_behind() {
                self.held_back.extend(waiting.extract_if(.., |call| call.adds() > 0));
            } else {
                waiting.splice(..0, self.held_back.drain(..));
            }
            if waiting.is_empty() {
                return;
            }
            timed("a commit", || self.commit_some(&mut waiting));
        }
    }

    /// Whether a small push should take a fraction of a millisecond, and leave nothing for which to wake the writer.
    pub fn is_quick(&self) -> bool {
        self.tidy_at.is_some() && self.syncer.is_quick() && !self.room.is_tight() && !self.checkpoints.is_due(false)
    }

    pub fn commit_alone(&mut self, call: Box<dyn Call>) {
        if let Some(call) = self.admit(call) {
            self.commit_some(&mut vec![call]);
        }
    }

    /// How long it is until there is something to do without a call.
    pub fn lull(&self) -> Option<Duration> {
        let until_tidy = self.tidy_at.map(|at| at.saturating_duration_since(Instant::now()));
        if self.held_back.is_empty() { until_tidy } else { Some(COPIER_POLL) }
    }

    /// For when the lull has passed.
    pub fn go_on(&mut self, inbox: &Receiver<Box<dyn Call>>) {
        if self.held_back.is_empty() { self.tidy() } else { self.commit_all(None, inbox) }
    }

    /// Does a step of housekeeping, if it is time.
    fn tidy(&mut self) {
        if self.tidy_at.is_none_or(|at| at > Instant::now()) {
            return;
        }
        if self.unsynced_since.take().is_some() {
            self.syncer.sync_aside(Vec::new());
        }
        let shrunk = timed("shrinking the file", || {
            // Or the next read would have to write, which a disk that has filled up since would refuse.
            self.database.transact(Database::write_places)?;
            Ok::<_, Error>(file::shrink(&self.database.connection)?)
        });
        let shrinks = shrunk.inspect_err(|error| tracing::warn!("SQLite could not tidy its file: {error}")) == Ok(true);
        let copies = (!shrinks || self.checkpoints.is_due(self.room.is_tight())) && !self.checkpoint();
        self.tidy_at = (copies || shrinks).then(|| Instant::now() + if copies { COPIER_POLL } else { Duration::ZERO });
    }

    /// Says whether the checkpoint has ended.
    fn checkpoint(&mut self) -> bool {
        let step = timed("a checkpoint", || self.checkpoints.advance(&self.database.connection, self.room.is_tight()));
        step.inspect_err(|error| tracing::warn!("SQLite could not move its log into its file: {error}")) != Ok(false)
    }

    /// Answers a push that there is no room for, and gives any other call back.
    fn admit(&mut self, call: Box<dyn Call>) -> Option<Box<dyn Call>> {
        if !self.room.admit(&self.database.connection, call.adds()) {
            self.health.note(no_room());
            if call.adds() > 0 {
                call.answer(Err(no_room()));
                return None;
            }
        }
        Some(call)
    }

    /// Commits and answers at least the first of the waiting calls.
    fn commit_some(&mut self, waiting: &mut Vec<Box<dyn Call>>) {
        let begun = Instant::now();
        match self.transact(waiting) {
            Ok(count) => {
                let more_is_coming = self.database.has_woken_a_pool() || waiting.len() > count;
                self.answer(waiting.drain(..count), more_is_coming || begun.elapsed() >= LARGE_COMMIT_TIME);
            }
            // One at a time, so that a push which does not fit cannot keep finished jobs from being settled.
            Err(_) => {
                for mut call in waiting.drain(..) {
                    let committed = self.transact(std::slice::from_mut(&mut call)).map(|_| ());
                    if let Err(error @ (Error::Full(_) | Error::Unavailable(_))) = &committed {
                        self.health.note(error.clone());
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
    fn answer(&mut self, calls: impl IntoIterator<Item = Box<dyn Call>>, is_busy: bool) {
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
        if is_busy || durable.is_empty() || !self.syncer.is_quick() || self.checkpoints.is_copying() {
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
            self.tidy_at = Some(begun + SYNC_INTERVAL);
            self.resize_batch(calls[..count].iter().any(|call| call.adds() > 0));
        }
        Ok(count)
    }

    /// Jobs that lie far apart change a page each. Large commits of them take long, and outrun the copier.
    fn resize_batch(&mut self, has_pushed: bool) {
        let too_large = self.checkpoints.is_behind() || (!has_pushed && self.checkpoints.last_commit_was_large());
        self.database.batch = if too_large { SMALL_BATCH } else { BATCH_JOBS.min(self.database.batch * 9 / 8) };
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.checkpoints.wait();
    }
}

fn timed<T>(step: &str, work: impl FnOnce() -> T) -> T {
    let begun = Instant::now();
    let outcome = work();
    if begun.elapsed() >= NOTABLE_TIME {
        tracing::debug!("{step} held SQLite's writer for {:.1} ms", begun.elapsed().as_secs_f64() * 1e3);
    }
    outcome
}
