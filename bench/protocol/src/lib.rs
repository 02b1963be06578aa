//! What the Rust drivers share. `bench/README.md` describes the driver protocol.

use std::sync::{LazyLock, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

const BULK: usize = 1_000;
const USAGE: &str = "usage: DRIVER work|single|bulk COUNT";

pub static COUNT: LazyLock<usize> =
    LazyLock::new(|| std::env::args().nth(2).and_then(|count| count.parse().ok()).expect(USAGE));

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payload {
    i: usize,
    t: u64,
    to: String,
    subject: String,
}

fn payload(i: usize) -> Payload {
    let subject = "Your order has shipped and is on its way to you now".into();
    Payload { i, t: 0, to: "user@example.com".into(), subject }
}

/// `Instant` would hide the reading, which the harness compares with other processes'.
fn micros() -> i64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec * 1_000_000 + now.tv_nsec / 1_000
}

fn role() -> String {
    std::env::args().nth(1).expect(USAGE)
}

pub fn is_worker() -> bool {
    role() == "work"
}

pub fn setting<T: std::str::FromStr>(name: &str) -> T {
    let value = std::env::var(name).ok().and_then(|value| value.parse().ok());
    value.unwrap_or_else(|| panic!("set {name} in the environment"))
}

/// Runs a driver on one thread, or on `THREADS` if that is set.
pub fn run<T>(driver: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    if std::env::var_os("THREADS").is_some() {
        builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(setting("THREADS"));
    }
    builder.enable_all().build().expect("the runtime starts").block_on(driver)
}

/// Plays a producer's role. `push` gets one job at a time, or a thousand in the role `bulk`.
pub async fn produce(mut push: impl AsyncFnMut(Vec<Payload>)) {
    let step = if role() == "bulk" { BULK } else { 1 };
    let start = micros();
    for i in (0..*COUNT).step_by(step) {
        push((i..(i + step).min(*COUNT)).map(payload).collect()).await;
    }
    println!("{}", micros() - start);
}

#[derive(Default, Serialize)]
struct Tally {
    handled: usize,
    first: i64,
    last: i64,
    #[serde(skip)]
    seen: Vec<u8>,
}

fn tally() -> MutexGuard<'static, Tally> {
    static TALLY: LazyLock<Mutex<Tally>> =
        LazyLock::new(|| Mutex::new(Tally { seen: vec![0; *COUNT], ..Tally::default() }));
    TALLY.lock().expect("no handler has panicked")
}

/// Counts a job, and says whether it was the last.
pub fn count(job: &Payload) -> bool {
    let mut tally = tally();
    if tally.handled == 0 {
        tally.first = micros();
    }
    tally.handled += 1;
    tally.seen[job.i] = 1;
    tally.handled == *COUNT
}

/// Stops the drain's clock.
pub fn finish() {
    tally().last = micros();
    std::fs::write("tail", "").expect("the folder is writable");
}

/// The whole of a peer's handler.
pub fn handle(job: &Payload) {
    if count(job) {
        finish();
    }
}

pub fn report_on_sigterm() {
    let mut term = signal(SignalKind::terminate()).expect("SIGTERM can be handled");
    tokio::spawn(async move {
        term.recv().await;
        let tally = tally();
        let head = serde_json::to_vec(&*tally).expect("numbers are JSON");
        std::fs::write(format!("{}.tally", std::process::id()), [&head, &b"\n"[..], &tally.seen].concat())
            .expect("the folder is writable");
        std::process::exit(0);
    });
}
