//! Moving the log into the file without holding up the writer.
//!
//! SQLite starts its log afresh only after a checkpoint with no commit behind it. So another thread copies while
//! commits go on, again and again, until so little is left that the writer can copy it in a moment.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;

use crate::{Error, Result};

/// A checkpoint is due after this many pages.
const DUE_PAGES: u32 = 2_500;
/// Or after this many, on a disk with little room.
const TIGHT_PAGES: u32 = 128;
/// When the disk cannot keep up and the log has come to this, pushes wait for the copier, and other calls are small.
const BEHIND_PAGES: u32 = 5_000;
/// At this, other calls write too fast as well, and the copier gets a head start on each commit.
const SLOWED_PAGES: u32 = 6_500;
const HEAD_START: Duration = Duration::from_millis(7);
/// And at this the writer waits for as long as it takes.
const MOST_PAGES: u32 = 12_000;
/// The writer copies this many pages in a few milliseconds.
const QUICK_PAGES: u32 = 250;
/// A commit writes about this many pages that the one before it wrote too, such as the ends of the tables.
const REWRITTEN_PAGES: u32 = 3;

/// What the log takes when a checkpoint is due, with the header of each page.
pub(super) const USUAL_LOG_BYTES: u64 = DUE_PAGES as u64 * (4096 + 24);

pub(super) struct Checkpoints {
    path: PathBuf,
    /// Closing it drops SQLite's locks too, so it has to outlive the connection.
    file: Arc<File>,
    growth: Arc<Mutex<Growth>>,
    /// Nothing is sent: the copier hangs up when it has ended.
    copier: Option<Receiver<()>>,
}

/// What has been committed since the writer's last checkpoint.
#[derive(Default)]
struct Growth {
    log_length: u32,
    pages: u32,
    last_commit: u32,
    /// About how many different pages no copier has been started for.
    uncopied: u32,
}

impl Growth {
    fn note_commit(&mut self, log_length: u32) {
        let written = log_length.checked_sub(self.log_length).unwrap_or_else(|| {
            *self = Self::default();
            log_length
        });
        self.log_length = log_length;
        self.pages += written;
        self.last_commit = written;
        self.uncopied += written.saturating_sub(REWRITTEN_PAGES).max(1);
    }
}

impl Checkpoints {
    /// Takes the place of the connection's own checkpoints.
    pub fn take_over(connection: &mut Connection, path: &Path) -> Result<Self> {
        let growth = Arc::<Mutex<Growth>>::default();
        let shared = growth.clone();
        connection.wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, log_length: i32| {
            shared.lock().note_commit(log_length.cast_unsigned());
            Ok(())
        }))?;
        let opened = path.canonicalize().and_then(|path| Ok((File::options().write(true).open(&path)?, path)));
        let (file, path) =
            opened.map_err(|error| Error::Unusable(format!("cannot open {}: {error}", path.display())))?;
        Ok(Self { path, file: Arc::new(file), growth, copier: None })
    }

    pub fn is_due(&self, tight: bool) -> bool {
        self.growth.lock().pages >= if tight { TIGHT_PAGES } else { DUE_PAGES }
    }

    /// While it is, a sync may have to wait for the disk to write all that.
    pub fn is_copying(&self) -> bool {
        self.copier.as_ref().is_some_and(|copier| copier.try_recv() == Err(TryRecvError::Empty))
    }

    /// Whether pushes should wait, so that the copier can catch up.
    pub fn is_behind(&self) -> bool {
        self.growth.lock().pages >= BEHIND_PAGES
    }

    pub fn last_commit_was_large(&self) -> bool {
        self.growth.lock().last_commit > QUICK_PAGES
    }

    /// Takes a checkpoint a step further, and says whether it has ended.
    pub fn advance(&mut self, connection: &Connection, tight: bool) -> Result<bool> {
        let pages = self.growth.lock().pages;
        if pages >= SLOWED_PAGES
            && self.keep_copying()
            && let Some(copier) = &self.copier
        {
            let _ = copier.recv_timeout(HEAD_START);
            if !tight && pages < MOST_PAGES {
                return Ok(false);
            }
        }
        if tight || pages >= MOST_PAGES {
            self.wait();
        } else if self.keep_copying() {
            return Ok(false);
        }
        let copied = copy_log(connection);
        let mut growth = self.growth.lock();
        let (log_length, left) = *copied.as_ref().unwrap_or(&(growth.log_length, 0));
        // A log that has been copied whole starts afresh. A backup's snapshot can keep the end of it back.
        *growth = Growth { log_length: if left == 0 { 0 } else { log_length }, uncopied: left, ..Growth::default() };
        copied.map(|_| true)
    }

    /// Starts a copier if one is needed, and says whether one is at work.
    fn keep_copying(&mut self) -> bool {
        if !self.is_copying() && self.growth.lock().uncopied > QUICK_PAGES {
            self.growth.lock().uncopied = 0;
            let (path, file, (at_work, copier)) = (self.path.clone(), self.file.clone(), mpsc::channel());
            // Whatever goes wrong there, the writer's own checkpoint meets and reports.
            let copy = move || drop((copy_and_sync(&path, file), at_work));
            self.copier = std::thread::Builder::new().name("drover-copy".into()).spawn(copy).ok().map(|_| copier);
        }
        self.is_copying()
    }

    /// Only the last connection to close removes the log.
    pub fn wait(&mut self) {
        if let Some(copier) = self.copier.take() {
            let _ = copier.recv();
        }
    }
}

fn copy_and_sync(path: &Path, file: Arc<File>) -> Result<()> {
    let connection = Connection::open(path)?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    copy_log(&connection)?;
    // SQLite leaves the sync to the checkpoint that reaches the log's end, which will be the writer's.
    let _ = file.sync_data();
    Ok(())
}

/// Syncs the log and copies it into the file. Returns its length, and how many of those pages are still to be copied.
fn copy_log(connection: &Connection) -> Result<(u32, u32)> {
    let (_, length, copied): (bool, i64, i64) =
        connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.try_into())?;
    Ok((length.max(0) as u32, (length - copied) as u32))
}
