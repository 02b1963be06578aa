//! Running a script on a queue, or a command on one of its keys.

use std::sync::Arc;

use drover_core::QueueName;
use redis::{Arg, Cmd, FromRedisValue};

use super::keys::Keys;
use super::scripts::Script;
use super::{RedisStore, wire};
use crate::link::{Reply, Session};
use crate::{Move, Result};

pub(super) struct Call<'a> {
    store: &'a RedisStore,
    script: &'static Script,
    queue: &'a QueueName,
    command: Cmd,
}

impl RedisStore {
    pub(super) fn prepare<'a>(
        &'a self,
        script: &'static Script,
        queue: &'a QueueName,
        mut settings: wire::Settings,
        stamp: &[u8],
    ) -> Call<'a> {
        settings.extend([("queue", queue.as_str().into()), ("channel", self.warden.channel.as_str().into())]);
        settings.push(("changes", script.changes.into()));
        settings.extend(self.warden.options.clock.fixed().map(|now| ("now", now.0.into())));
        let mut command = Cmd::with_capacity(32, 1024);
        command.arg("EVALSHA").arg(&script.hash).arg(Keys::PER_QUEUE);
        for key in self.keys().of_queue(queue) {
            command.arg(key);
        }
        command.arg(wire::settings(&settings)).arg(stamp);
        Call { store: self, script, queue, command }
    }

    /// For a command whose first argument is a key.
    pub(super) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.link.query(word(command, 1), command).await
    }

    /// With the primary that has the queue, whose name is its keys' hash tag.
    pub(super) fn session(&self, queue: &QueueName) -> Result<Arc<Session>> {
        self.link.session(queue.as_str().as_bytes())
    }

    pub(super) fn keys(&self) -> &Keys {
        &self.warden.keys
    }
}

fn word(command: &Cmd, index: usize) -> &[u8] {
    match command.args_iter().nth(index) {
        Some(Arg::Simple(word)) => word,
        _ => &[],
    }
}

impl Call<'_> {
    pub fn add<'b>(&mut self, arguments: impl IntoIterator<Item = &'b [u8]>) {
        for argument in arguments {
            self.command.arg(argument);
        }
    }

    pub fn add_moves(&mut self, moves: &[Move]) {
        self.add([&*wire::moves(moves)]);
        self.add(moves.iter().map(|change| change.id.packed()));
    }

    pub async fn run<T: FromRedisValue>(self) -> Result<T> {
        self.send().await?.read()
    }

    /// Returns once the replicas have what the script wrote, and what it found.
    pub async fn run_confirmed<T: FromRedisValue>(self) -> Result<T> {
        self.store.session(self.queue)?.can_confirm()?;
        self.send().await?.confirmed(self.key()).await
    }

    /// For an answer that decides whether it has to be confirmed, which the returned future does.
    pub async fn run_unconfirmed<T: FromRedisValue>(&self) -> Result<(T, impl Future<Output = Result<()>>)> {
        let Reply { session, answer } = self.send().await?;
        Ok((session.read(answer)?, async move { session.confirm(self.key()).await }))
    }

    async fn send(&self) -> Result<Reply> {
        let send = || self.store.link.send(self.key(), &self.command, Some(self.script.source));
        let reply = send().await?;
        if reply.code() != Some("UNDECLARED") {
            return Ok(reply);
        }
        self.store.declare(self.queue).await?;
        send().await
    }

    fn key(&self) -> &[u8] {
        word(&self.command, 3)
    }
}
