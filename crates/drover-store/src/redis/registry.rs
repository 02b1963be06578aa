//! The list of queues. No job may be in a queue that nobody lists.

use std::collections::BTreeSet;

use drover_core::QueueName;
use drover_core::limits::QUEUES;
use redis::Cmd;

use super::RedisStore;
use super::scripts::{self, Script};
use crate::{Error, Result};

/// A MessagePack map with nothing in it.
const EMPTY_META: [u8; 1] = [0x80];

fn eval(script: &Script, key: &str) -> Cmd {
    let mut command = redis::cmd("EVAL");
    command.arg(script.source).arg(1).arg(key);
    command
}

impl RedisStore {
    /// Registers a queue, and only then lets it hold something.
    pub(super) async fn declare(&self, queue: &QueueName) -> Result<()> {
        self.register(queue).await?;
        let meta = self.keys().part(queue, "meta");
        self.link.query(meta.as_bytes(), eval(&scripts::INITIALISE, &meta).arg(&EMPTY_META[..])).await
    }

    async fn register(&self, queue: &QueueName) -> Result<()> {
        let registry = self.keys().registry(queue.is_internal());
        let mut command = eval(&scripts::REGISTER, &registry);
        let reply = self.link.send(registry.as_bytes(), command.arg(queue.as_str()).arg(QUEUES), None).await?;
        // A lone primary loses its latest writes in order, but one shard can lose them while another keeps its own.
        let registered =
            if self.link.url.is_cluster() { reply.confirmed(registry.as_bytes()).await? } else { reply.read()? };
        if registered { Ok(()) } else { Err(Error::TooManyQueues(queue.clone())) }
    }

    pub(super) async fn registered(&self, internal: bool) -> Result<BTreeSet<QueueName>> {
        let names: Vec<String> = self.query(redis::cmd("SMEMBERS").arg(self.keys().registry(internal))).await?;
        Ok(names.iter().map(|name| QueueName::stored(name)).collect())
    }

    /// Puts back the queues that have outlived the list, which in a Cluster is on a shard of its own.
    pub(super) async fn list_queues(&self) -> Result<Vec<QueueName>> {
        let mut queues = self.registered(false).await?;
        let unlisted: Vec<_> = self.listed.lock().difference(&queues).cloned().collect();
        for queue in unlisted {
            if self.query(redis::cmd("EXISTS").arg(self.keys().part(&queue, "meta"))).await? {
                self.register(&queue).await?;
                queues.insert(queue);
            }
        }
        self.listed.lock().clone_from(&queues);
        Ok(queues.into_iter().collect())
    }
}
