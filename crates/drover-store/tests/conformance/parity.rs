//! Runs the same random calls on both stores, compares every answer, and checks what must always hold.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use drover_core::{Breaker, Job, Keep, Size, Span, State};
use drover_store::{Admission, Enqueue, Entry, Exchanged, Limits, Move, Precedence, Scan, Stamp, Stored, Swap, To};
use fastrand::Rng;

use crate::rig::*;

const SEEDS: u64 = 18;
const STEPS: usize = 250;

#[tokio::test]
async fn both_stores_answer_alike_and_keep_their_invariants() {
    let (mut sqlite, mut redis) = (Rig::sqlite().await, Rig::redis().await);
    for seed in 0..SEEDS {
        let (expected, actual) = (Play::new(&mut sqlite, seed).run().await, Play::new(&mut redis, seed).run().await);
        for (step, (expected, actual)) in expected.iter().zip(&actual).enumerate() {
            assert_eq!(expected, actual, "seed {seed}, step {step}: SQLite is on the left, Redis on the right");
        }
    }
}

/// One seed's calls on one store, in a queue of their own.
struct Play<'a> {
    rig: &'a mut Rig,
    random: Rng,
    /// What each job was pushed with.
    pushed: BTreeMap<String, Job>,
    /// Claims, some of which have gone stale.
    claimed: Vec<Stored>,
    /// Whether every job has a lane.
    crowds_lanes: bool,
    /// Whether `lane_concurrency` changes from call to call, as it does among nodes that disagree.
    wavers: bool,
}

/// Versions and holders are random, so they are the one thing that may differ.
fn comparable(jobs: &[Stored]) -> Vec<String> {
    let describe = |job: &Stored| {
        let claim = job.claim.map(|claim| (claim.ready_since, claim.cancel_asked));
        format!("{:?} {claim:?}", Stored { version: Stamp::default(), claim: None, ..job.clone() })
    };
    jobs.iter().map(describe).collect()
}

impl<'a> Play<'a> {
    fn new(rig: &'a mut Rig, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        rig.queue = format!("seed-{seed}").parse().unwrap();
        rig.limits = Limits {
            rate: (random.u8(..3) == 0).then(|| "4/5s".parse().unwrap()),
            concurrency: (random.u8(..3) == 0).then_some(3),
            lane_concurrency: random.u32(1..=2),
            breaker: (random.u8(..3) == 0).then_some(Breaker { failures: 2, cooldown: Span::secs(4) }),
            at_most_once: random.bool(),
        };
        let (crowds_lanes, wavers) = (!seed.is_multiple_of(3), seed % 3 == 2);
        Self { rig, random, pushed: BTreeMap::new(), claimed: Vec::new(), crowds_lanes, wavers }
    }

    async fn run(mut self) -> Vec<String> {
        let mut answers = Vec::new();
        for step in 0..STEPS {
            answers.push(self.step().await);
            answers.push(format!("{:?}", self.rig.stats().await));
            if step % 10 == 9 {
                answers.push(self.check_invariants().await);
            }
        }
        self.check_that_nothing_stays_held().await;
        answers
    }

    fn name(&mut self) -> String {
        format!("job-{}", self.random.u8(..90))
    }

    fn key(&mut self, prefix: &str, always: bool) -> Option<Box<str>> {
        (always || self.random.u8(..3) == 0).then(|| format!("{prefix}{}", "x".repeat(self.random.usize(..3))).into())
    }

    async fn step(&mut self) -> String {
        if self.wavers && self.random.u8(..10) == 0 {
            self.rig.limits.lane_concurrency = [1, 1, 3][self.random.usize(..3)];
        }
        match self.random.u8(..20) {
            0..5 => self.push().await,
            5..12 => self.exchange().await,
            12..16 => self.operate().await,
            16 => {
                self.rig.store.set_paused(&self.rig.queue, self.random.u8(..4) == 0).await.unwrap();
                let after = async |delivered| self.rig.store.follow_ups(&self.rig.queue, delivered).await.unwrap();
                // Each store numbers them in its own way.
                let delivered = after(0).await.get(self.random.usize(..6)).map_or(0, |follow_up| follow_up.number);
                format!("{:?}", after(delivered).await.iter().map(|follow_up| &follow_up.content).collect::<Vec<_>>())
            }
            _ => {
                self.rig.advance(Duration::from_millis(self.random.u64(..9_000)));
                let keep =
                    Keep { age: Span::secs(120), count: self.random.u64(..20), size: Size(self.random.u64(..400)) };
                let upkept = self.rig.store.maintain(&self.rig.queue, keep).await.unwrap();
                format!("{:?}", (upkept.next, upkept.running, upkept.has_follow_ups))
            }
        }
    }

    async fn push(&mut self) -> String {
        let (mut entries, mut jobs) = (Vec::new(), Vec::new());
        // Redis keeps jobs together that follow each other in order.
        let (alike, seed) = (self.random.bool(), self.random.u64(..));
        for _ in 0..self.random.usize(1..6) {
            let mut order = if alike { Rng::with_seed(seed) } else { self.random.fork() };
            let job = Job {
                priority: Some(order.i32(-1..2)),
                front: order.u8(..5) == 0,
                delay: (order.u8(..4) == 0).then(|| Span::secs(order.u64(..9))),
                unique: self.key("key", false),
                lane: self.key("lane", self.crowds_lanes),
                ..Job::default()
            };
            let (name, ended) = (self.name(), (self.random.u8(..20) == 0).then_some(State::Dead));
            entries.push(Entry {
                arrives_as: ended,
                story: vec![1; self.random.usize(..2)],
                ..entry(&name, job.clone())
            });
            jobs.push((name, job));
        }
        let mut value = || self.random.bool().then(|| "value".into());
        let swap = Swap { key: "cursor".into(), expect: value(), value: value() };
        let guard = Some(swap).filter(|_| self.random.u8(..4) == 0);
        let answer = self.rig.enqueue(Enqueue { entries, guard, ..self.rig.call() }).await;
        if let drover_store::Enqueued::Passed(pushed) = &answer {
            let created = jobs.into_iter().zip(pushed).filter(|(_, pushed)| **pushed == drover_store::Pushed::Created);
            self.pushed.extend(created.map(|(job, _)| job));
        }
        format!("{answer:?}")
    }

    fn random_move(&mut self, job: &Stored, choices: &[u8]) -> Move {
        let pushed = &self.pushed[&job.id.to_string()];
        let later = |state, wait| To::Later { state, wait: secs(wait), precedence: Precedence::of(pushed) };
        let choice = choices[self.random.usize(..choices.len())];
        let to = match choice {
            b'd' => DONE,
            b'x' => To::Ended(State::Dead),
            b'c' => To::Ended(State::Cancelled),
            b'r' => later(State::Retrying, self.random.u64(..5)),
            b'z' => later(State::Scheduled, self.random.u64(..5)),
            b'b' => To::Back,
            b's' => To::Stay,
            b'?' => To::Cancelling,
            b'-' => To::Removed,
            _ => To::Admitted(Box::new(Admission::of(pushed))),
        };
        let follow_ups = vec![job.id.to_string().into(); self.random.usize(..2)];
        let story = vec![choice; self.random.usize(..9)].into();
        Move { story, follow_ups, failed: b"xr".contains(&choice), ..change(job, to) }
    }

    async fn exchange(&mut self) -> String {
        let (mut moves, mut seen) = (Vec::new(), BTreeSet::new());
        for job in std::mem::take(&mut self.claimed) {
            if self.random.u8(..4) > 0 && seen.insert(job.id.clone()) {
                moves.push(self.random_move(&job, b"ddddxcrrzbs"));
            }
            if self.random.bool() || moves.last().is_none_or(|last| last.id != job.id || last.to == To::Stay) {
                self.claimed.push(job);
            }
        }
        let want = self.random.usize(..6);
        let first = self.rig.exchange(moves.clone(), want).await;
        let repeated = if self.random.u8(..5) == 0 { Some(self.rig.send_turn(moves, want).await) } else { None };
        self.claimed.extend(first.claimed.iter().cloned());
        let describe =
            |answer: Exchanged| (answer.moved, comparable(&answer.claimed), answer.next, answer.failures_in_a_row);
        format!("{:?} {:?}", describe(first), repeated.map(describe))
    }

    async fn operate(&mut self) -> String {
        let mut moves = Vec::new();
        for name in (0..4).map(|_| self.name()).collect::<BTreeSet<_>>() {
            if let Some(job) = self.rig.job(&name).await {
                moves.push(self.random_move(&job, b"cc--++?b"));
            }
        }
        format!("{:?}", self.rig.store.apply(&self.rig.queue, moves, self.rig.limits).await)
    }

    /// Returns every job, for comparing.
    async fn check_invariants(&self) -> String {
        let (counts, limits, mut all) = (self.rig.stats().await.counts, self.rig.limits, Vec::new());
        for state in State::ALL {
            let jobs = self.rig.scan(Scan { limit: 7, ..Scan::of(state) }).await;
            assert_eq!(jobs.len() as u64, counts[state], "the count of {state}");
            all.extend(jobs);
        }
        assert_eq!(names(&all).into_iter().collect::<BTreeSet<_>>().len(), all.len(), "a job is in two states");
        assert!(limits.concurrency.is_none_or(|limit| counts[State::Running] <= limit.into()));

        let (mut keys, mut lanes) = (BTreeSet::new(), BTreeMap::<_, (u32, u32)>::new());
        for job in all.iter().filter(|job| !job.state.has_ended()) {
            let pushed = &self.pushed[&job.id.to_string()];
            assert!(pushed.unique.iter().all(|key| keys.insert(key)), "two unfinished jobs share a key");
            if let Some((turns, blocked)) = pushed.lane.as_ref().map(|lane| lanes.entry(lane).or_default()) {
                *(if job.state == State::Blocked { blocked } else { turns }) += 1;
            }
        }
        for (lane, (turns, blocked)) in lanes {
            let (fewest, most) = if self.wavers { (1, 3) } else { (limits.lane_concurrency, limits.lane_concurrency) };
            assert!(turns <= most, "{lane} has too many turns");
            assert!(blocked == 0 || turns >= fewest, "a turn of {lane} is held by a job that has ended");
        }
        comparable(&all).join("\n")
    }

    /// Once every job has ended, each key and each lane must take a new job at once.
    async fn check_that_nothing_stays_held(&self) {
        for state in [State::Blocked, State::Ready, State::Scheduled, State::Retrying, State::Running] {
            for name in self.rig.all(state).await {
                self.rig.apply(&name, To::Ended(State::Cancelled)).await;
            }
        }
        let suffixes = ["", "x", "xx"];
        let probe = |suffix| {
            entry(&format!("probe{suffix}"), job().unique(&format!("key{suffix}")).lane(&format!("lane{suffix}")))
        };
        self.rig.push(suffixes.map(probe)).await;
        assert_eq!(self.rig.all(State::Ready).await, ["probe", "probex", "probexx"]);
    }
}
