//! Running a script on a queue, and repairing what a restart or a flush has made the server forget.

use drover_core::QueueName;
use drover_core::limits::QUEUES;
use redis::{Cmd, FromRedisValue};

use super::keys::Keys;
use super::link::Link;
use super::scripts::{self, Script};
use super::{RedisStore, wire};
use crate::{Error, Move, Result};

/// A MessagePack map with nothing in it.
const EMPTY_META: [u8; 1] = [0x80];

pub(super) struct Call<'a> {
    link: &'a Link,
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
        let link = &*self.link;
        settings.extend([("queue", queue.as_str().into()), ("channel", link.channel.as_str().into())]);
        settings.push(("changes", script.changes.into()));
        settings.extend(link.options.clock.fixed().map(|now| ("now", now.0.into())));
        let mut command = Cmd::with_capacity(32, 1024);
        command.arg("EVALSHA").arg(&script.hash).arg(Keys::PER_QUEUE);
        for key in link.keys.of_queue(queue) {
            command.arg(key);
        }
        command.arg(wire::settings(&settings)).arg(stamp);
        Call { link, script, queue, command }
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
        let mut answer = self.link.send(&self.command).await?;
        // Neither refusal has changed anything, and the second can only follow the first.
        if answer.as_ref().is_err_and(|error| error.code() == Some("NOSCRIPT")) {
            self.link.query::<()>(redis::cmd("SCRIPT").arg("LOAD").arg(self.script.source)).await?;
            answer = self.link.send(&self.command).await?;
        }
        if answer.as_ref().is_err_and(|error| error.code() == Some("UNDECLARED")) {
            self.declare().await?;
            answer = self.link.send(&self.command).await?;
        }
        self.link.read(answer)
    }

    /// Registers the queue before it can hold anything, so that no job is ever in a queue that nobody lists.
    async fn declare(&self) -> Result<()> {
        let eval = |script: &Script, key: String| {
            let mut command = redis::cmd("EVAL");
            command.arg(script.source).arg(1).arg(key);
            command
        };
        let (keys, queue) = (&self.link.keys, self.queue);
        let mut register = eval(&scripts::REGISTER, keys.registry(queue.is_internal()));
        if !self.link.query::<bool>(register.arg(queue.as_str()).arg(QUEUES)).await? {
            return Err(Error::TooManyQueues(queue.clone()));
        }
        self.link.query(eval(&scripts::INITIALISE, keys.part(queue, "meta")).arg(&EMPTY_META[..])).await
    }
}
