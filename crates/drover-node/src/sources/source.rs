//! What a source's reader shares with `status`: the connection, the keys, and any trouble.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use drover_core::QueueName;
use drover_store::{RedisClient, Result};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::inlet::{Inlet, Role};
use super::settings::{Format, Plan};

/// The lists of an `async_task` source that are read without being searched for, which is slow among many keys.
const USUAL_PRIORITIES: RangeInclusive<i32> = 0..=10;

/// How long `status` waits for a source's Redis.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceView {
    /// `(inbox)` for the built-in one.
    pub name: String,
    pub format: String,
    /// Without its password.
    pub redis: String,
    pub list: String,
    /// None for the inbox, whose jobs name their own.
    pub queue: Option<QueueName>,
    /// Entries that are not jobs yet. Unknown while its Redis does not answer.
    pub backlog: Option<u64>,
    /// Why entries are not moving.
    pub trouble: Option<String>,
}

impl SourceView {
    pub(crate) fn warning(&self) -> Option<String> {
        Some(format!("source {} is held up: {}", self.name, self.trouble.as_ref()?))
    }
}

pub(super) struct Source {
    pub plan: Plan,
    redis: OnceCell<RedisClient>,
    /// The priorities that the last search found.
    priorities: Mutex<BTreeSet<i32>>,
    /// By key; `None` is the search.
    troubles: Mutex<BTreeMap<Option<Role>, String>>,
}

impl Source {
    pub fn new(plan: Plan) -> Self {
        Self { plan, redis: OnceCell::new(), priorities: Mutex::default(), troubles: Mutex::default() }
    }

    pub async fn redis(&self) -> &RedisClient {
        self.redis.get_or_init(|| RedisClient::connect(&self.plan.redis)).await
    }

    pub fn has_priorities(&self) -> bool {
        self.plan.settings.format == Format::AsyncTask
    }

    /// The keys that may have entries.
    pub fn roles(&self) -> BTreeSet<Role> {
        if !self.has_priorities() {
            return [Role::List].into();
        }
        let found = self.priorities.lock();
        let priorities = found.iter().copied().chain(USUAL_PRIORITIES).map(Role::Priority);
        priorities.chain([Role::Delayed, Role::DeadLetters]).collect()
    }

    /// Looks through all of the server's keys for priorities' lists, and for holding lists that have outlived theirs.
    pub async fn search(&self) -> Result<()> {
        let escape = |letter| if r"*?[]\".contains(letter) { format!(r"\{letter}") } else { String::from(letter) };
        let prefix: String = self.plan.list.chars().map(escape).collect();
        let keys = self.redis().await.scan(&format!("*{prefix}:queue:p*")).await?;
        let found = keys.iter().filter_map(|key| {
            let key = str::from_utf8(key).ok()?;
            let priority = key.trim_end_matches(":held").rsplit_once(":queue:p")?.1.parse().ok()?;
            let inlet = Inlet::new(&self.plan, Role::Priority(priority));
            (key == inlet.key || key == inlet.held).then_some(priority)
        });
        *self.priorities.lock() = found.collect();
        Ok(())
    }

    /// Logs when the source's first trouble begins, and when its last has passed.
    pub fn note(&self, role: Option<Role>, trouble: Option<String>) {
        let mut troubles = self.troubles.lock();
        match trouble {
            Some(trouble) => {
                if troubles.is_empty() {
                    tracing::warn!("{} is held up: {trouble}", self.plan.title());
                }
                troubles.insert(role, trouble);
            }
            None if troubles.remove(&role).is_some() && troubles.is_empty() => {
                tracing::info!("{} has resumed", self.plan.title());
            }
            None => {}
        }
    }

    pub async fn view(&self) -> SourceView {
        let Plan { name, settings, redis, list, queue, .. } = &self.plan;
        let backlog = match tokio::time::timeout(PATIENCE, self.backlog()).await {
            Ok(backlog) => backlog.map_err(|error| describe(&error)),
            Err(_) => Err(format!("{redis} did not answer in {} s", PATIENCE.as_secs())),
        };
        SourceView {
            name: name.clone(),
            format: settings.format.to_string(),
            redis: redis.to_string(),
            list: list.clone(),
            queue: (!self.plan.is_inbox()).then(|| queue.clone()),
            trouble: self.troubles.lock().values().next().or(backlog.as_ref().err()).cloned(),
            backlog: backlog.ok(),
        }
    }

    /// For a source that nobody is reading, so that nobody has searched yet.
    pub async fn view_afresh(&self) -> SourceView {
        if self.has_priorities() {
            // Should it fail, the view says why.
            let _ = tokio::time::timeout(PATIENCE, self.search()).await;
        }
        self.view().await
    }

    async fn backlog(&self) -> Result<u64> {
        let redis = self.redis().await;
        let inlets: Vec<_> = self.roles().into_iter().map(|role| Inlet::new(&self.plan, role)).collect();
        Ok(try_join_all(inlets.iter().map(|inlet| inlet.backlog(redis))).await?.into_iter().sum())
    }
}

/// The error of a source's Redis, which would otherwise call itself the store.
pub(super) fn describe(error: &drover_store::Error) -> String {
    match error {
        drover_store::Error::Unavailable(why) | drover_store::Error::Full(why) => why.clone(),
        other => other.to_string(),
    }
}
