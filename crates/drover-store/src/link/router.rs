//! The task that keeps one shard for each primary, as failovers and resharding change them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::discovery::Discovery;
use super::shard::Shard;
use super::{CHECK_INTERVAL, Link, RETRY_INTERVAL};
use crate::redis_url::Address;

pub(super) struct Router {
    link: Arc<Link>,
    discovery: Discovery,
    shards: BTreeMap<Address, (Arc<Shard>, AbortOnDropHandle<()>)>,
}

impl Router {
    pub fn new(link: Arc<Link>) -> Self {
        Self { discovery: Discovery::new(&link.url), link, shards: BTreeMap::new() }
    }

    pub async fn run(mut self) {
        while self.link.url.fails_over() {
            tokio::time::sleep(RETRY_INTERVAL).await;
            if !self.shards.is_empty() {
                let _ = tokio::time::timeout(CHECK_INTERVAL - RETRY_INTERVAL, self.link.attention.notified()).await;
            }
            self.update().await;
        }
        std::future::pending().await
    }

    pub async fn update(&mut self) {
        let asked_at = Instant::now();
        let view = match self.discovery.look().await {
            Ok(view) => view,
            Err(error) if self.shards.is_empty() => return *self.link.shards.write() = Err(error),
            // The primaries may well be fine.
            Err(_) => return,
        };
        // Connected before calls are sent their way.
        let new = view.primaries.keys().filter(|address| !self.shards.contains_key(address));
        let new = join_all(new.map(async |address| (address.clone(), Shard::start(&self.link, address).await))).await;
        if !self.shards.is_empty() {
            new.iter().for_each(|(address, _)| tracing::info!("{}: {address} is a primary now", self.link.url));
        }
        self.shards.extend(new);
        self.shards.retain(|address, _| view.primaries.contains_key(address));

        let (mut published, mut moved) = (self.link.shards.write(), false);
        for ((shard, _), slots) in self.shards.values().zip(view.primaries.into_values()) {
            moved |= shard.assign(slots);
        }
        *published = Ok(self.shards.values().map(|(shard, _)| shard.clone()).collect());
        drop(published);
        *self.link.named_at.lock() = view.certain.then_some(asked_at);
        if moved {
            self.link.warden.on_upheaval();
        }
    }
}
