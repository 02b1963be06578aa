//! Where jobs live: the [`Store`] contract, and its two implementations.
//!
//! A store moves jobs and decides nothing about them. What has to exist in both SQL and Lua (admission, order,
//! limits, lane turns, release and trimming) goes by the same names in `sqlite/` and `redis/lua/`.

mod calls;
mod clock;
mod error;
mod link;
mod place;
mod redis;
mod redis_client;
mod redis_url;
mod replies;
mod sqlite;
mod store;
mod store_url;
#[cfg(feature = "testing")]
pub mod testing;

use std::sync::Arc;

/// The `redis` crate, whose commands and values [`RedisClient`] takes and gives.
pub use ::redis as redis_rs;
pub use calls::{Admission, Ask, Due, Enqueue, Entry, Holder, Limits, Move, Precedence, Scan, Stamp, Swap, To, Turn};
pub use clock::Clock;
pub use error::{Error, Result};
pub use link::hash_tag;
pub use redis_client::{RedisClient, RedisReader, RedisScript, Survey};
pub use redis_url::RedisUrl;
pub use replies::{
    Beat, Claim, Cursor, Enqueued, Exchanged, FollowUp, Hold, Moved, Next, Page, Pushed, Stats, Stored, Upkept, Wake,
};
pub use sqlite::back_up_sqlite;
pub use store::{BATCH_BYTES, BATCH_JOBS, FORMAT, Store};
pub use store_url::StoreUrl;

/// How to open a store.
#[derive(Debug, Clone)]
pub struct Options {
    /// The prefix of every Redis key. A SQLite file is a namespace of its own.
    pub namespace: String,
    /// Whether to make the store if there is none.
    pub create: bool,
    /// How many replicas must have a push before it is answered. By default one, on a primary that has any.
    pub confirm_replicas: Option<u32>,
    pub clock: Arc<Clock>,
}

/// Opens a store. A Redis that cannot be reached is no error: calls fail until it can.
pub async fn open(url: &StoreUrl, options: Options) -> Result<Arc<dyn Store>> {
    Ok(match url {
        StoreUrl::Sqlite(path) => Arc::new(sqlite::SqliteStore::open(path.clone(), options).await?),
        StoreUrl::Redis(url) => Arc::new(redis::RedisStore::open(url, options).await?),
    })
}
