//! Holds what the workers wrote down, and what the store says, against what the producers were told.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::{Duration, Instant};

use drover_core::Time;
use serde_json::Value;

use super::Fault;
use super::producer::{BATCH_MEMBERS, Ledger};
use super::servers::FAILOVERS;
use crate::support::{DEADLINE, Http};

pub const CONCURRENCY: i32 = 2;
pub const RATE: usize = 10;
/// The rate is applied at the claim, and a fault can delay the answer to one. A claim is for a pool's idle workers.
const LATE: usize = 2;
/// A fault reaches back to runs whose outcomes were waiting out an outage, and on to those of a node that it paused.
const REACH: Duration = Duration::from_secs(20);

#[derive(Debug)]
struct Run<'a> {
    id: &'a str,
    machine: usize,
    began: Duration,
    ended: Duration,
    succeeded: bool,
}

#[derive(Default)]
pub struct Report {
    repeated: usize,
    /// Of those, the ones that the job's own history does not show.
    forgotten_in_failover: usize,
    /// Jobs that ended dead rather than risk a second run.
    dead_at_most_once: usize,
    breaches: BTreeMap<&'static str, Vec<String>>,
}

struct Audit<'a> {
    http: &'a Http,
    faults: &'a [Fault],
    /// By the job's name.
    runs: HashMap<&'a str, Vec<Run<'a>>>,
    report: Report,
}

pub fn audit(http: &Http, ledgers: &[Ledger], record: impl FnOnce() -> String, faults: &[Fault]) -> Report {
    let jobs = || ledgers.iter().flat_map(|ledger| &ledger.jobs);
    let mut expected = BTreeMap::<_, u64>::new();
    jobs().for_each(|(_, queue)| *expected.entry(*queue).or_default() += 1);
    let mut report = Report::default();
    await_endings(http, &expected).into_iter().for_each(|queue| report.breach("wrong count", queue));

    let record = record();
    let mut audit = Audit { http, faults, runs: parse(&record), report };
    jobs().for_each(|(name, queue)| audit.check_job(name, queue));
    ledgers.iter().flat_map(|ledger| &ledger.order).for_each(|(first, second)| audit.check_order(first, second));
    ledgers.iter().flat_map(|ledger| &ledger.batches).for_each(|batch| audit.check_tally(batch));
    audit.check_concurrency(jobs().filter(|(_, queue)| *queue == "narrow").map(|(name, _)| name.as_str()));
    audit.check_rate();
    audit.report
}

/// Waits for as long as the queues move. Returns those that do not hold just their jobs, all ended.
fn await_endings(http: &Http, expected: &BTreeMap<&str, u64>) -> Vec<String> {
    let (mut last, mut since) = (Vec::new(), Instant::now());
    loop {
        let amiss = expected.iter().filter_map(|(name, jobs)| {
            let queue = http.read(&format!("/v1/queues/{name}"));
            let counts = &queue["counts"];
            let count = |state: &str| counts[state].as_u64().unwrap_or(0);
            let ended = count("done") + if *name == "once" { count("dead") } else { 0 };
            let all: u64 = drover_core::State::ALL.iter().map(|state| count(state.as_str())).sum();
            let total = &queue["totals"]["done"];
            (ended != *jobs || all != *jobs || *total != count("done"))
                .then(|| format!("{name} was given {jobs} jobs, and has {counts} and a total of {total} done"))
        });
        let amiss: Vec<_> = amiss.collect();
        if amiss.is_empty() || (amiss == last && since.elapsed() > DEADLINE / 2) {
            return amiss;
        }
        if amiss != last {
            (last, since) = (amiss, Instant::now());
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn parse(record: &str) -> HashMap<&str, Vec<Run<'_>>> {
    let mut runs = HashMap::<_, Vec<_>>::new();
    for line in record.lines() {
        let [name, id, machine, began, ended, outcome] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a worker wrote {line:?}")
        };
        let [began, ended] = [began, ended].map(|time| Duration::from_micros(time.parse().unwrap()));
        let run = Run { id, machine: machine.parse().unwrap(), began, ended, succeeded: outcome == "done" };
        runs.entry(name).or_default().push(run);
    }
    runs
}

impl Fault {
    fn reaches(&self, run: &Run<'_>) -> bool {
        self.machine.is_none_or(|machine| machine == run.machine)
            && (self.during.start - REACH..self.during.end + REACH).contains(&run.began)
    }
}

impl Audit<'_> {
    fn check_job(&mut self, name: &str, queue: &str) {
        let runs = self.runs.get(name).map_or(&[][..], Vec::as_slice);
        let stored = |id| self.http.read(&format!("/v1/jobs/{id}?queue={queue}"));
        if !runs.iter().any(|run| run.succeeded) {
            if queue == "once" && stored(name)["state"] == "dead" {
                self.report.dead_at_most_once += 1;
            } else {
                self.report.breach("lost", format!("{name} of {queue}"));
            }
            return;
        }
        let repeats = runs.len() - 1 - usize::from(runs.iter().any(|run| !run.succeeded));
        if repeats == 0 {
            return;
        }
        self.report.repeated += 1;
        let job = stored(runs[0].id);
        let is_in_history = job["history"].as_array().is_some_and(|history| history.len() >= runs.len());
        self.report.forgotten_in_failover += usize::from(!is_in_history);
        let causes = || self.faults.iter().filter(|fault| is_in_history || FAILOVERS.contains(&fault.name));
        if queue == "once" || runs.iter().filter(|run| causes().any(|fault| fault.reaches(run))).count() < repeats {
            self.report.breach("repeated without cause", format!("{name} of {queue}: {runs:?} {}", job["history"]));
        }
    }

    fn check_order(&mut self, first: &str, second: &str) {
        let runs = |name| self.runs.get(name).into_iter().flatten();
        let done = runs(first).filter(|run| run.succeeded).map(|run| run.ended).min();
        if runs(second).any(|run| done.is_none_or(|done| run.began < done)) {
            self.report.breach("out of order", format!("{second} began before {first} was done"));
        }
    }

    fn check_tally(&mut self, id: &str) {
        let batch = self.http.read(&format!("/v1/batches/{id}"));
        if batch["done"] != BATCH_MEMBERS || batch["pending"] != 0 {
            self.report.breach("wrong tally", batch.to_string());
        }
    }

    /// Limits hold among live claims, and only a job that ran once is sure to have had one throughout.
    fn check_concurrency<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        let sole = names.filter_map(|name| self.runs.get(name)).filter(|runs| runs.len() == 1).flatten();
        let mut changes: Vec<_> = sole.flat_map(|run| [(run.began, 1), (run.ended, -1)]).collect();
        changes.sort();
        let mut running = 0;
        for (at, change) in changes {
            running += change;
            if running > CONCURRENCY {
                self.report.breach("over the concurrency", format!("{running} at {at:?}"));
            }
        }
    }

    fn check_rate(&mut self) {
        let (mut starts, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let page = self.http.read(&format!("/v1/jobs?queue=paced&state=done&limit=1000{after}"));
            let start = |job: &Value| serde_json::from_value::<Time>(job["started_at"].clone()).unwrap().0;
            starts.extend(page["jobs"].as_array().unwrap().iter().map(start));
            cursor = page["cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
        }
        starts.sort_unstable();
        for crowd in starts.windows(RATE + LATE + 1).filter(|crowd| crowd[RATE + LATE] - crowd[0] < 1_000) {
            self.report.breach("over the rate", format!("{crowd:?}"));
        }
    }
}

impl Report {
    fn breach(&mut self, kind: &'static str, example: String) {
        self.breaches.entry(kind).or_default().push(example);
    }

    pub fn is_clean(&self) -> bool {
        self.breaches.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { repeated, forgotten_in_failover, dead_at_most_once, breaches } = self;
        write!(
            f,
            "{} lost; {repeated} ran again ({forgotten_in_failover} as a failover forgot a run); \
             {dead_at_most_once} at-most-once jobs dead without a run",
            breaches.get("lost").map_or(0, Vec::len)
        )?;
        breaches.iter().try_for_each(|(kind, examples)| {
            write!(f, "\n{} {kind}, such as:\n  {}", examples.len(), examples[..examples.len().min(6)].join("\n  "))
        })
    }
}
