//! Schedules: when they fire, what they run, and what operators can do with them.

mod clocks;
mod commands;
mod fake_clock;
mod firing;
mod operating;

use drover_core::Time;
use serde_json::Value;

use crate::support::{Http, wait_for};

/// A schedule whose jobs pile up in a queue of its own name, which nobody serves.
fn piling(name: &str, rule: &str) -> String {
    format!("[schedule.{name}]\n{rule}\ntype = '{name}'\nqueue = '{name}'\noverlap = 'allow'\n")
}

fn time(text: &Value) -> Time {
    text.as_str().unwrap_or_else(|| panic!("{text} is no time")).parse().unwrap()
}

/// The queue's jobs that match the rest of the query.
fn jobs(node: &Http, queue: &str, filter: &str) -> Vec<Value> {
    node.get(&format!("/v1/jobs?queue={queue}&limit=1000{filter}")).json()["jobs"].as_array().unwrap().clone()
}

#[track_caller]
fn wait_for_jobs(node: &Http, queue: &str, state: &str, count: usize) -> Vec<Value> {
    let found = || Some(jobs(node, queue, &format!("&state={state}"))).filter(|jobs| jobs.len() >= count);
    wait_for(&format!("{count} {state} job(s) in {queue}"), found)
}

/// The ticks that have put a job in a queue that nobody serves, in order.
fn ticks(node: &Http, queue: &str) -> Vec<Time> {
    let mut ticks: Vec<_> = jobs(node, queue, "&state=ready").iter().map(|job| time(&job["run_at"])).collect();
    ticks.sort();
    ticks
}

/// Waits for `count` more ticks, and returns all.
#[track_caller]
fn more_ticks(node: &Http, queue: &str, count: usize) -> Vec<Time> {
    wait_for_jobs(node, queue, "ready", ticks(node, queue).len() + count);
    ticks(node, queue)
}

#[track_caller]
fn assert_evenly_spaced(ticks: &[Time], millis: u64) {
    assert!(ticks.len() > 1 && ticks[0].0.is_multiple_of(millis), "{ticks:?}");
    assert!(ticks.windows(2).all(|pair| pair[1].0 - pair[0].0 == millis), "a tick was lost or repeated: {ticks:?}");
}
