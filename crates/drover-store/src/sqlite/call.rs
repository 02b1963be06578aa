//! A call on its way to the writer, and back.

use tokio::sync::oneshot;

use super::session::Database;
use crate::{Error, Result};

/// When a call's changes are synced to disk. Either way they survive the death of the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Durability {
    /// Before it is answered.
    Now,
    Soon,
}

pub(super) fn ended() -> Error {
    Error::Unavailable("SQLite's thread has ended".into())
}

pub(super) trait Call: Send {
    fn adds(&self) -> u64;
    fn durability(&self) -> Durability;
    fn run(&mut self, database: &mut Database) -> Result<()>;
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Pending<T, F> {
    work: F,
    adds: u64,
    durability: Durability,
    value: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: Fn(&mut Database) -> Result<T> + Send> Call for Pending<T, F> {
    fn adds(&self) -> u64 {
        self.adds
    }

    fn durability(&self) -> Durability {
        self.durability
    }

    fn run(&mut self, database: &mut Database) -> Result<()> {
        (self.work)(database).map(|value| self.value = Some(value))
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let Self { value, reply, .. } = *self;
        let _ = reply.send(committed.and_then(|()| value.ok_or_else(ended)));
    }
}

/// Returns the call, and its answer. `work` may be run again after a rollback.
pub(super) fn prepare<T: Send + 'static>(
    adds: u64,
    durability: Durability,
    work: impl Fn(&mut Database) -> Result<T> + Send + 'static,
) -> (Box<dyn Call>, impl Future<Output = Result<T>>) {
    let (reply, answer) = oneshot::channel();
    (Box::new(Pending { work, adds, durability, value: None, reply }), async { answer.await.map_err(|_| ended())? })
}
