//! What `INFO` tells of each Redis primary.

use std::time::Duration;

use drover_core::Size;
use drover_store::{RedisClient, RedisUrl, Survey};

use super::Finding;

const SLOW_ROUND_TRIP: Duration = Duration::from_millis(5);
const CROWDED_PERCENT: u64 = 80;

pub(super) async fn examine(url: &RedisUrl, confirm_replicas: Option<u32>) -> Vec<Finding> {
    let surveys = RedisClient::connect(url).await.survey().await;
    let findings = surveys.into_iter().flat_map(|survey| match survey {
        Ok(server) => {
            let replicas = replicas(&server, url.fails_over(), confirm_replicas);
            vec![eviction(&server), persistence(&server), replicas, memory(&server), round_trip(&server)]
        }
        Err(error) => vec![Finding::of_store(&error)],
    });
    findings.collect()
}

fn text(server: &Survey, field: &str) -> String {
    server.info.get(field).unwrap_or_default()
}

fn number(server: &Survey, field: &str) -> u64 {
    server.info.get(field).unwrap_or(0)
}

fn eviction(server: &Survey) -> Finding {
    let policy = text(server, "maxmemory_policy");
    let message = format!("{} has maxmemory-policy {policy}", server.name);
    if policy.starts_with("allkeys") {
        let fix = "set it to noeviction or volatile-lru, or give Drover a Redis of its own";
        return Finding::error("eviction", format!("{message}, which may evict jobs, so Drover refuses it"), fix);
    }
    Finding::ok("eviction", format!("{message}, which never evicts a job"))
}

fn persistence(server: &Survey) -> Finding {
    let name = &server.name;
    if ["aof_last_write_status", "rdb_last_bgsave_status"].iter().any(|field| text(server, field) == "err") {
        let fix = "make room on its disk and let it write to its `dir`; its own log has the reason";
        Finding::error("persistence", format!("{name} failed to save its data, and may refuse writes"), fix)
    } else if number(server, "aof_enabled") == 0 {
        let message = format!("{name} has no append-only file, so a crash loses the jobs since its last snapshot");
        Finding::warning("persistence", message, "set `appendonly yes` there")
    } else {
        Finding::ok("persistence", format!("{name} has an append-only file"))
    }
}

fn replicas(server: &Survey, fails_over: bool, confirm_replicas: Option<u32>) -> Finding {
    let (present, attached) = (server.replicas, number(server, "connected_slaves"));
    let message = format!("{} has {present} replica(s) keeping up", server.name);
    let warning = |so: &str, fix| Finding::warning("replicas", format!("{message}{so}"), fix);
    match confirm_replicas {
        Some(needed) if needed > present => Finding::error(
            "replicas",
            format!("{message}, and confirm_replicas is {needed}, so pushes are refused"),
            "bring the replicas back, or lower confirm_replicas",
        ),
        _ if attached > present.into() => warning(
            &format!(" out of {attached}"),
            "let the others finish their first copy, or see in their logs why they are behind",
        ),
        _ if present == 0 && fails_over => warning(", so it cannot fail over", "give it a replica"),
        Some(0) if present > 0 => {
            warning(", but confirm_replicas is 0, so a failover can lose accepted jobs", "remove confirm_replicas")
        }
        _ => Finding::ok("replicas", message),
    }
}

fn memory(server: &Survey) -> Finding {
    let used = number(server, "used_memory").saturating_sub(number(server, "mem_not_counted_for_evict"));
    let (name, limit) = (&server.name, number(server, "maxmemory"));
    let Some(percent) = (used * 100).checked_div(limit) else {
        let message = format!("{name} uses {} and has no limit, so a backlog can get it killed", Size(used));
        let fix = "set `maxmemory` to about three quarters of its machine's memory; at that limit pushes are refused and jobs still drain";
        return Finding::warning("memory", message, fix);
    };
    let message = format!("{name} uses {} of {} ({percent}%)", Size(used), Size(limit));
    let fix = "raise `maxmemory`, add workers, delete dead jobs, or lower the queues' `keep`";
    match percent {
        100.. if text(server, "maxmemory_policy") == "noeviction" => Finding::error("memory", message, fix),
        CROWDED_PERCENT.. => Finding::warning("memory", message, fix),
        _ => Finding::ok("memory", message),
    }
}

fn round_trip(server: &Survey) -> Finding {
    let message = format!("{} answers in {:.2} ms", server.name, server.round_trip.as_secs_f64() * 1e3);
    if server.round_trip < SLOW_ROUND_TRIP {
        return Finding::ok("round_trip", message);
    }
    let fix = "run the node in the same zone as Redis, and look in `SLOWLOG GET` for commands that keep it busy";
    Finding::warning("round_trip", format!("{message}, which every push and claim has to wait"), fix)
}
