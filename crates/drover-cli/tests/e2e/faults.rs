//! The fault harness: real nodes, workers, producers and servers under random faults, and an audit of what happened.
//!
//! `scripts/faults` runs it at any size. The seed fixes the jobs and each part's sequence of faults, but not the timing.

mod audit;
mod machine;
mod producer;
mod servers;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;

use self::machine::Machine;
use self::servers::Servers;
use crate::support::{App, Store, setting};

const PRODUCERS: u64 = 3;

#[test]
fn sqlite() {
    run("SQLite", Servers::None);
}

#[test]
fn redis() {
    run("Redis", Servers::single());
}

#[test]
fn sentinel() {
    run("Sentinel", Servers::sentinel());
}

#[test]
fn cluster() {
    run("Cluster", Servers::cluster());
}

#[derive(Debug)]
struct Fault {
    name: &'static str,
    /// `None` for a fault of the store's servers.
    machine: Option<usize>,
    during: Range<Duration>,
}

/// What the threads of a run share.
struct Trial {
    wanted_faults: usize,
    wanted_jobs: u64,
    began: Instant,
    faults: Mutex<Vec<Fault>>,
    jobs: AtomicU64,
    abandoned: AtomicBool,
}

impl Trial {
    fn goes_on(&self) -> bool {
        let is_short =
            self.faults.lock().unwrap().len() < self.wanted_faults || self.jobs.load(SeqCst) < self.wanted_jobs;
        is_short && !self.abandoned.load(SeqCst)
    }

    /// Spreads the jobs over the time that the faults take. After a refusal, producers catch up at full speed.
    fn is_ahead(&self) -> bool {
        let share = self.began.elapsed().as_secs_f64() / (1.5 * self.wanted_faults as f64);
        self.jobs.load(SeqCst) as f64 > share * self.wanted_jobs as f64
    }

    /// Repeats a step until the trial is over. A step that panics ends it for all.
    fn repeat(&self, mut step: impl FnMut()) {
        while self.goes_on() {
            if let Err(panic) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&mut step)) {
                self.abandoned.store(true, SeqCst);
                std::panic::resume_unwind(panic);
            }
        }
    }

    /// `strike` returns the fault's name once it is over, unless it has missed.
    fn note(&self, machine: Option<usize>, strike: impl FnOnce() -> Option<&'static str>) {
        let began = now();
        if let Some(name) = strike() {
            self.faults.lock().unwrap().push(Fault { name, machine, during: began..now() });
        }
    }
}

/// By the clock that the workers read.
fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

fn linger(random: &mut Rng, milliseconds: Range<u64>) {
    std::thread::sleep(Duration::from_millis(random.u64(milliseconds)));
}

fn run(deployment: &str, mut servers: Servers) {
    let seed = setting("DROVER_TEST_SEED", 1);
    let (mut random, record) = (Rng::with_seed(seed), App::empty(Store::Sqlite));
    let count = if matches!(servers, Servers::None) { 1 } else { 3 };
    let mut machines: Vec<_> = (0..count).map(|index| Machine::start(index, &servers, &record.path("runs"))).collect();
    let doors: Vec<_> = machines.iter().map(Machine::door).collect();
    let trial = Trial {
        wanted_faults: setting("DROVER_TEST_FAULTS", 10),
        wanted_jobs: setting("DROVER_TEST_JOBS", 2_000),
        began: Instant::now(),
        faults: Mutex::default(),
        jobs: AtomicU64::default(),
        abandoned: AtomicBool::default(),
    };

    let ledgers: Vec<_> = std::thread::scope(|scope| {
        let (trial, doors, servers) = (&trial, &doors, &mut servers);
        for machine in &mut machines {
            let mut random = random.fork();
            scope.spawn(move || trial.repeat(|| machine.suffer(trial, &mut random)));
        }
        let mut for_servers = random.fork();
        scope.spawn(move || trial.repeat(|| servers.suffer(trial, &mut for_servers)));
        let start = |number| {
            let random = random.fork();
            scope.spawn(move || producer::produce(number, doors, trial, random))
        };
        let producers: Vec<_> = (0..PRODUCERS).map(start).collect();
        producers.into_iter().map(|producer| producer.join().unwrap()).collect()
    });

    let faults = trial.faults.into_inner().unwrap();
    let mut kinds = BTreeMap::<_, usize>::new();
    faults.iter().for_each(|fault| *kinds.entry(fault.name).or_default() += 1);
    let (jobs, took) = (trial.jobs.into_inner(), trial.began.elapsed().as_secs());
    println!("{deployment}, seed {seed}: {jobs} jobs and {} faults in {took} s: {kinds:?}", faults.len());
    let report = audit::audit(&doors[0], &ledgers, || record.read("runs"), &faults);
    println!("{deployment}: {report}");
    assert!(report.is_clean(), "{deployment} broke a promise: {report}");
}
