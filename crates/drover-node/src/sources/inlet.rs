//! One key of the application's Redis, and the two that Drover keeps beside it: the holding list, and a hash that
//! says which batch is in that.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use drover_core::{JobId, QueueName};
use drover_store::redis_rs::cmd;
use drover_store::{BATCH_BYTES, BATCH_JOBS, RedisClient, RedisReader, RedisScript, Result, hash_tag};

use super::settings::{End, Plan};

/// Confirmed, because a failover that undid a move would hand its entries out again, under another token.
static TAKE: LazyLock<RedisScript> = LazyLock::new(|| RedisScript::new(include_str!("take.lua")).confirmed());

/// Short, because a server that has gone silent is noticed only after it.
const BLOCK: Duration = Duration::from_secs(1);

/// Which of a source's keys is meant. They are read in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// The only key of every format but `async_task`.
    List,
    Priority(i32),
    Delayed,
    DeadLetters,
}

impl Role {
    pub fn priority(self) -> Option<i32> {
        if let Self::Priority(priority) = self { Some(priority) } else { None }
    }
}

pub(super) struct Entry {
    pub bytes: Bytes,
    /// For a member of a sorted set.
    pub score: Option<f64>,
}

/// Entries that have left the application's key, and wait in the holding list.
pub(super) struct Batch {
    pub token: String,
    /// Tells the key from all others, even from one of the same name on another server.
    pub origin: String,
    /// The source's queue when they were taken, since a change of the config must not send them to a second one.
    pub queue: QueueName,
    pub entries: Vec<Entry>,
}

impl Batch {
    /// Whether more entries are likely to be waiting.
    pub fn is_full(&self) -> bool {
        self.entries.len() == BATCH_JOBS
            || self.entries.iter().map(|entry| entry.bytes.len()).sum::<usize>() >= BATCH_BYTES
    }
}

pub(super) enum Found {
    Nothing,
    Batch(Batch),
    /// Another reader holds the batch with this token.
    Busy(String),
}

pub(super) struct Take<'a> {
    pub reader: &'a str,
    /// The token of a batch that has been handed over.
    pub finished: Option<&'a str>,
    /// The token of a batch to take over from another reader.
    pub abandoned: Option<&'a str>,
    /// Whether to take a new batch.
    pub more: bool,
}

#[derive(Clone)]
pub(super) struct Inlet {
    pub role: Role,
    pub key: String,
    pub held: String,
    state: String,
    side: &'static str,
    queue: QueueName,
}

impl Inlet {
    pub fn new(plan: &Plan, role: Role) -> Self {
        let key = match role {
            Role::List => plan.list.clone(),
            Role::Priority(priority) => format!("{}:queue:p{priority}", plan.list),
            Role::Delayed => format!("{}:delayed", plan.list),
            Role::DeadLetters => format!("{}:dead_letter", plan.list),
        };
        let side = match (role, plan.take) {
            (Role::Delayed, _) => "scored",
            (_, End::Left) => "left",
            (_, End::Right) => "right",
        };
        // The tag keeps the three keys in one slot of a cluster.
        let beside =
            format!("{}:source:{{{}}}:{key}", plan.namespace, String::from_utf8_lossy(&hash_tag(key.as_bytes())));
        Self {
            role,
            key,
            held: format!("{beside}:held"),
            state: format!("{beside}:state"),
            side,
            queue: plan.queue.clone(),
        }
    }

    pub async fn take(&self, redis: &RedisClient, take: Take<'_>) -> Result<Found> {
        let keys = [&self.key, &self.held, &self.state].map(String::as_bytes);
        let (token, most) = (JobId::generate().to_string(), if take.more { BATCH_JOBS } else { 0 });
        let (finished, abandoned) = (take.finished.unwrap_or_default(), take.abandoned.unwrap_or_default());
        let (most_entries, most_bytes) = (most.to_string(), BATCH_BYTES.to_string());
        let arguments =
            [self.side, take.reader, &token, self.queue.as_str(), finished, abandoned, &most_entries, &most_bytes];
        type Reply = Option<(String, String, String, Option<Vec<Vec<u8>>>)>;
        Ok(match redis.script::<Reply>(&TAKE, &keys, &arguments.map(str::as_bytes)).await? {
            None => Found::Nothing,
            Some((token, _, _, None)) => Found::Busy(token),
            Some((token, origin, queue, Some(items))) => {
                Found::Batch(Batch { token, origin, queue: QueueName::stored(&queue), entries: self.entries(items) })
            }
        })
    }

    fn entries(&self, items: Vec<Vec<u8>>) -> Vec<Entry> {
        let mut items = items.into_iter();
        let entries = std::iter::from_fn(|| {
            let bytes = items.next()?.into();
            let score = if self.role == Role::Delayed { items.next() } else { None };
            Some(Entry { bytes, score: score.and_then(|score| str::from_utf8(&score).ok()?.parse().ok()) })
        });
        entries.collect()
    }

    /// Blocks for a moment, and says whether the list has entries. It takes none: one is put back where it was.
    pub async fn has_entries(&self, reader: &mut RedisReader) -> Result<bool> {
        let mut look = cmd("BLMOVE");
        look.arg(&self.key).arg(&self.key).arg("RIGHT").arg("RIGHT").arg(BLOCK.as_secs());
        Ok(reader.query::<Option<Vec<u8>>>(self.key.as_bytes(), &look, BLOCK).await?.is_some())
    }

    /// Entries that are not jobs yet.
    pub async fn backlog(&self, redis: &RedisClient) -> Result<u64> {
        let (count, width) = if self.role == Role::Delayed { ("ZCARD", 2) } else { ("LLEN", 1) };
        let waiting: u64 = redis.query(self.key.as_bytes(), cmd(count).arg(&self.key)).await?;
        let held: u64 = redis.query(self.key.as_bytes(), cmd("LLEN").arg(&self.held)).await?;
        Ok(waiting + held / width)
    }
}
