//! What Drover has to know of a server before trusting it with jobs. Managed servers block `CONFIG`, so `INFO` tells.

use redis::InfoDict;

use crate::{Error, Result};

/// Refuses a server that could lose jobs or cannot run the scripts.
pub(super) fn check(info: &InfoDict, server: &str) -> Result<()> {
    let text = |key| info.get::<String>(key).unwrap_or_default();
    let version = text("redis_version");
    if version.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major < 7) {
        return Err(Error::Unusable(format!(
            "{server} is Redis {version}; Drover needs Redis 7.0 or later, or Valkey"
        )));
    }
    let policy = text("maxmemory_policy");
    if policy.starts_with("allkeys") {
        return Err(Error::Unusable(format!(
            "{server} has maxmemory-policy {policy}, so it may evict jobs; set it to noeviction or volatile-lru, \
             or give Drover a Redis of its own"
        )));
    }
    Ok(())
}

pub(super) fn has_append_only_file(info: &InfoDict) -> bool {
    info.get("aof_enabled") == Some(1)
}

/// A cache under a `volatile-*` policy stays at its limit without being full, so only a write can tell.
pub(super) fn may_be_full(info: &InfoDict) -> bool {
    let bytes = |key| info.get::<u64>(key).unwrap_or(0);
    bytes("maxmemory") > 0 && bytes("used_memory") >= bytes("maxmemory") / 10 * 9
}
