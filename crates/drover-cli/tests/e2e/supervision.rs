//! A node's children: workers, commands and processes, from their start to their end.

mod commands;
mod logs;
mod processes;
mod reloading;
mod sizing;
mod stopping;
mod workers;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{App, Http, Store, wait_for, wait_until};

const POOL: &str = "[pool.php]\nworker = 'php worker.php'\n";

/// `pid` returns the worker's pid. `count` notes its payload in `counted`. `hold` notes the worker's pid in `held`,
/// and runs until the file `release` exists.
const HANDLERS: &str = r#"
    $worker->handle('pid', fn () => getmypid());
    $worker->handle('count', fn ($n) => file_put_contents('counted', "$n\n", FILE_APPEND) > 0);
    $worker->handle('hold', function () {
        file_put_contents('held', getmypid() . "\n", FILE_APPEND);
        while (!file_exists('release')) usleep(5000);
        return getmypid();
    });
"#;

/// An app whose pool `php` has these further settings, and the usual handlers with these.
fn php_app(store: Store, settings: &str, handlers: &str) -> App {
    let app = App::new(store, &format!("{POOL}{settings}"));
    app.worker(&format!("{HANDLERS}{handlers}"));
    app
}

/// Runs a job, and returns its result.
#[track_caller]
fn result_of(node: &Http, kind: &str) -> Value {
    node.wait_for_state(&node.push(json!({ "type": kind })), "done")["result"].clone()
}

fn push_counts(node: &Http, numbers: std::ops::Range<u32>) -> Vec<String> {
    node.push_many(numbers.map(|number| json!({ "type": "count", "payload": number, "max_retries": 0 })))
}

/// Waits for `count` jobs of the numbers below `total`, each of which has to have run once, and none failed.
#[track_caller]
fn assert_each_counted_once(app: &App, node: &Http, total: u32) {
    wait_until("every job to be counted", || numbers_in(app, "counted").len() >= total as usize);
    let mut counted = numbers_in(app, "counted");
    counted.sort_unstable();
    assert!(counted.into_iter().eq(0..total), "a job was lost or repeated");
    assert_eq!(node.count("default", "dead"), 0);
}

/// A file's lines, as numbers.
fn numbers_in(app: &App, file: &str) -> Vec<u32> {
    app.read(file).split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.parse().ok()).collect()
}

#[track_caller]
fn wait_for_numbers(app: &App, file: &str, count: usize) -> Vec<u32> {
    wait_for(&format!("{count} lines in {file}"), || Some(numbers_in(app, file)).filter(|all| all.len() >= count))
}

/// The rows of `ps` for a pool or process.
fn rows(node: &Http, name: &str) -> Vec<Value> {
    let all = node.get("/v1/processes").json();
    all["processes"].as_array().unwrap().iter().filter(|row| row["name"] == name).cloned().collect()
}

/// Waits until there are exactly this many children, all running, and returns their pids.
#[track_caller]
fn running(node: &Http, name: &str, count: usize) -> Vec<u32> {
    wait_for(&format!("{count} of {name} to be running"), || {
        let rows = rows(node, name);
        let settled = rows.len() == count && rows.iter().all(|row| row["state"] == "running");
        settled.then(|| rows.iter().map(|row| row["pid"].as_u64()?.try_into().ok()).collect())?
    })
}

/// The state letter that the system's `ps` shows, if there is such a process.
fn state_of(pid: u32) -> Option<char> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

fn is_alive(pid: u32) -> bool {
    state_of(pid).is_some_and(|state| state != 'Z')
}

fn children_of(pid: u32) -> Vec<u32> {
    let listed = std::process::Command::new("ps").args(["-o", "pid=", "--ppid", &pid.to_string()]).output().unwrap();
    String::from_utf8(listed.stdout).unwrap().split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

#[track_caller]
fn wait_until_gone(pids: &[u32]) {
    wait_until(&format!("{pids:?} to be gone"), || !pids.iter().copied().any(is_alive));
}

fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

fn error_of(job: &Value) -> &str {
    job["error"]["message"].as_str().unwrap_or_else(|| panic!("no error in {job}"))
}
