//! Syncing the log after a commit instead of within it, so that a job can start while its producer waits for the disk.
//!
//! SQLite itself syncs the log before each checkpoint and the file after it, so a commit is durable once the log has
//! been synced, whether or not it is still there.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use rusqlite::Connection;

use super::call::Call;
use crate::Error;

type Calls = Vec<Box<dyn Call>>;

pub(super) struct Syncer {
    log: Arc<Log>,
    aside: mpsc::Sender<Calls>,
}

struct Log {
    file: File,
    /// The system reports a failed write once and then forgets it, so later syncs would prove nothing.
    failed: AtomicBool,
}

impl Syncer {
    /// For a database that is open, and so has its log.
    pub fn start(database: &Path) -> Result<Self, Error> {
        let start = || {
            let mut path = database.canonicalize()?.into_os_string();
            path.push("-wal");
            let log = Arc::new(Log { file: File::options().write(true).open(&path)?, failed: AtomicBool::new(false) });
            let (aside, inbox) = mpsc::channel::<Calls>();
            let shared = log.clone();
            std::thread::Builder::new().name("drover-sync".into()).spawn(move || {
                while let Ok(first) = inbox.recv() {
                    shared.sync(first.into_iter().chain(inbox.try_iter().flatten()).collect());
                }
            })?;
            Ok(Self { log, aside })
        };
        start().map_err(|error: std::io::Error| {
            Error::Unusable(format!("cannot sync the log of {}: {error}", database.display()))
        })
    }

    /// Syncs, then answers the calls.
    pub fn sync_here(&self, calls: Calls) {
        self.log.sync(calls);
    }

    /// Has another thread sync, then answer the calls.
    pub fn sync_aside(&self, calls: Calls) {
        self.aside.send(calls).unwrap_or_else(|unsent| self.sync_here(unsent.0));
    }

    /// After a failed sync, moves everything into the file, so that the log can be trusted again.
    pub fn recover(&self, connection: &Connection) {
        let was_blocked = || connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        if self.log.failed.load(SeqCst) && was_blocked() == Ok(false) {
            self.log.failed.store(false, SeqCst);
        }
    }
}

impl Log {
    fn sync(&self, calls: Calls) {
        if let Err(error) = self.file.sync_data()
            && !self.failed.swap(true, SeqCst)
        {
            tracing::error!("SQLite's log could not be synced: {error}");
        }
        let failure = self.failed.load(SeqCst).then(|| Error::Unavailable("the disk did not confirm a write".into()));
        calls.into_iter().for_each(|call| call.answer(failure.clone().map_or(Ok(()), Err)));
    }
}
