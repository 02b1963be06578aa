//! The database as calls see it, inside a transaction.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::limits::QUEUES;
use drover_core::{JobId, QueueName, Time};
use foldhash::HashMap;
use rusqlite::{CachedStatement, Connection, OptionalExtension, Params, Row};
use tokio::sync::broadcast;

use super::lanes::Lanes;
use super::memory::{self, Meta, Queue};
use super::unplaced::Unplaced;
use crate::{BATCH_JOBS, Clock, Enqueue, Enqueued, Error, Result, Wake};

/// For a disk that is short of room or of time.
pub(super) const SMALL_BATCH: usize = BATCH_JOBS / 10;

pub(super) struct Database {
    pub connection: Connection,
    queues: BTreeMap<QueueName, Queue>,
    /// The queues that this transaction may have changed.
    touched: Vec<QueueName>,
    unplaced: Unplaced,
    /// Set while memory may hold changes that the file does not.
    stale: bool,
    /// Whether the latest transaction has made a job ready in a queue that had none.
    woke_a_pool: bool,
    /// The most jobs that a call takes on by itself, in a claim or in upkeep.
    pub batch: usize,
    clock: Arc<Clock>,
    wakes: broadcast::Sender<Wake>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Placing {
    Now,
    Later,
}

impl Database {
    pub fn load(connection: Connection, clock: Arc<Clock>, wakes: broadcast::Sender<Wake>) -> Result<Self> {
        let (queues, touched, unplaced) = Default::default();
        let mut database = Self {
            connection,
            queues,
            touched,
            unplaced,
            stale: true,
            woke_a_pool: false,
            batch: BATCH_JOBS,
            clock,
            wakes,
        };
        database.reload().map(|()| database)
    }

    /// Runs `work` in a transaction. If either fails, the file and memory stay as they were.
    pub fn transact<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.stale {
            self.reload()?;
        }
        self.woke_a_pool = false;
        execute(&self.connection, "BEGIN IMMEDIATE", [])?;
        let committed = work(self).and_then(|value| self.commit().map(|()| value));
        self.stale = committed.is_err();
        // SQLite has rolled back by itself after some errors.
        if !self.connection.is_autocommit() {
            execute(&self.connection, "ROLLBACK", [])?;
        }
        committed
    }

    pub fn has_woken_a_pool(&self) -> bool {
        self.woke_a_pool
    }

    fn commit(&mut self) -> Result<()> {
        // Saved counters must count no job that has no place.
        if !self.touched.is_empty() {
            self.write_places()?;
        }
        for name in self.touched.drain(..) {
            if let Some(queue) = self.queues.get_mut(&name).filter(|queue| queue.meta != queue.saved_meta) {
                let meta = memory::encode(&queue.meta);
                execute(&self.connection, "UPDATE queues SET meta = ? WHERE number = ?", (meta, queue.number))?;
                queue.saved_meta = queue.meta.clone();
            }
        }
        execute(&self.connection, "COMMIT", []).map(|_| ())
    }

    fn reload(&mut self) -> Result<()> {
        let mut reloaded = memory::load(&self.connection)?;
        self.unplaced = Unplaced::load(&self.connection, &mut reloaded)?;
        for (name, old) in std::mem::replace(&mut self.queues, reloaded) {
            self.queues.entry(name).and_modify(|queue| queue.turns = old.turns);
        }
        self.stale = false;
        Ok(())
    }

    pub fn enqueue(&mut self, call: &Enqueue) -> Result<Enqueued> {
        if self.unplaced.can_take(call)
            && let Some(mut session) = self.begin(&call.queue, Placing::Later)
        {
            return session.enqueue(call);
        }
        self.declare(&call.queue)?.enqueue(call)
    }

    pub fn session(&mut self, name: &QueueName) -> Result<Option<Session<'_>>> {
        self.write_places()?;
        Ok(self.begin(name, Placing::Now))
    }

    pub fn write_places(&mut self) -> Result<()> {
        for run in std::mem::take(&mut self.unplaced.0).chunk_by(|a, b| a.queue == b.queue) {
            let Some(session) = self.begin(&run[0].queue, Placing::Now) else { continue };
            let numbers = [run[0].job, run[run.len() - 1].job];
            session.execute("UPDATE jobs SET placed = TRUE WHERE job BETWEEN ? AND ?", numbers)?;
            run.iter().try_for_each(|push| session.write_place(push.job, &push.place))?;
        }
        Ok(())
    }

    fn begin(&mut self, name: &QueueName, placing: Placing) -> Option<Session<'_>> {
        let queue = self.queues.get_mut(name)?;
        self.touched.extend((placing == Placing::Now).then(|| name.clone()));
        Some(Session {
            connection: &self.connection,
            queue,
            now: self.clock.now(),
            batch: self.batch,
            wakes: &self.wakes,
            woke_a_pool: &mut self.woke_a_pool,
            unplaced: (placing == Placing::Later).then_some(&mut self.unplaced),
            woken: Vec::new(),
            lanes: Lanes::default(),
            job_numbers: HashMap::default(),
            statements: RefCell::default(),
        })
    }

    /// The session of a queue, which is made if it is new.
    pub fn declare(&mut self, name: &QueueName) -> Result<Session<'_>> {
        if !self.queues.contains_key(name) && (name.is_internal() || self.queue_names().count() < QUEUES) {
            let meta = Meta::default();
            let insert = "INSERT INTO queues (name, meta) VALUES (?, ?)";
            execute(&self.connection, insert, (name.as_str(), memory::encode(&meta)))?;
            let number = self.connection.last_insert_rowid() as u32;
            self.queues.insert(name.clone(), Queue::new(number, name.clone(), meta));
        }
        self.session(name)?.ok_or_else(|| Error::TooManyQueues(name.clone()))
    }

    pub fn queue_names(&self) -> impl Iterator<Item = &QueueName> {
        self.queues.keys().filter(|name| !name.is_internal())
    }

    pub fn locate(&mut self, id: &JobId) -> Result<Vec<QueueName>> {
        self.write_places()?;
        let select = "SELECT name FROM jobs JOIN queues ON number = queue WHERE id = ? AND placed ORDER BY name";
        let mut names = select_all(&self.connection, select, [id.packed()], |row| {
            Ok(QueueName::stored(row.get_ref(0)?.as_str()?))
        })?;
        names.retain(|name| !name.is_internal());
        Ok(names)
    }

    pub fn erase(&mut self) -> Result<()> {
        let tables = "SELECT name FROM sqlite_schema WHERE type = 'table'";
        for table in select_all(&self.connection, tables, [], |row| row.get::<_, String>(0))? {
            self.connection.execute(&format!("DELETE FROM \"{table}\""), [])?;
        }
        self.queues.clear();
        self.unplaced.0.clear();
        Ok(())
    }
}

/// One call's work on one queue, at one moment. The other modules each add the methods of their topic.
pub(super) struct Session<'a> {
    pub connection: &'a Connection,
    pub queue: &'a mut Queue,
    pub now: Time,
    pub batch: usize,
    wakes: &'a broadcast::Sender<Wake>,
    woke_a_pool: &'a mut bool,
    /// Where places go instead of the file, in a lone push.
    pub unplaced: Option<&'a mut Unplaced>,
    woken: Vec<Wake>,
    pub lanes: Lanes,
    /// The last number given out in each range.
    pub job_numbers: HashMap<i64, i64>,
    /// Those in use. A trip to the connection's cache for each job would cost a tenth of the work.
    statements: RefCell<Vec<(&'static str, CachedStatement<'a>)>>,
}

impl<'a> Session<'a> {
    /// Sent before the commit, so that the claim which it prompts is already waiting when that returns.
    pub fn wake(&mut self, kind: fn(QueueName) -> Wake) {
        let wake = kind(self.queue.name.clone());
        if !self.woken.contains(&wake) {
            *self.woke_a_pool |= matches!(wake, Wake::Ready(_));
            let _ = self.wakes.send(wake.clone());
            self.woken.push(wake);
        }
    }

    /// Returns the number of rows changed.
    pub fn execute(&self, sql: &'static str, parameters: impl Params) -> Result<usize> {
        Ok(self.statement(sql)?.execute(parameters)?)
    }

    pub fn select_one<T>(
        &self,
        sql: &'static str,
        parameters: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.statement(sql)?.query_row(parameters, read).optional()?)
    }

    pub fn select_all<T>(
        &self,
        sql: &'static str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.statement(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }

    fn statement(&self, sql: &'static str) -> Result<RefMut<'_, CachedStatement<'a>>> {
        let mut statements = self.statements.borrow_mut();
        let index = statements.iter().position(|(known, _)| std::ptr::eq(*known, sql)).unwrap_or(statements.len());
        if index == statements.len() {
            statements.push((sql, self.connection.prepare_cached(sql)?));
        }
        Ok(RefMut::map(statements, |statements| &mut statements[index].1))
    }
}

fn execute(connection: &Connection, sql: &str, parameters: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(parameters)?)
}

fn select_all<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(connection.prepare_cached(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
}
