//! Pushes a mix of jobs, and repeats each request, at one node after another, until it is acknowledged.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Trial, linger};
use crate::support::{Http, wait_until};

pub const BATCH_MEMBERS: usize = 20;

/// What a producer was told is stored. A job is known by its name, which is its payload.
#[derive(Default)]
pub struct Ledger {
    /// With their queues.
    pub jobs: Vec<(String, &'static str)>,
    /// The second job of each pair must not start before the first is done: by lane, by chain or as a callback.
    pub order: Vec<(String, String)>,
    pub batches: Vec<String>,
}

struct Producer {
    number: u64,
    random: Rng,
    ledger: Ledger,
    last_of_lane: BTreeMap<String, String>,
}

pub fn produce(number: u64, doors: &[Http], trial: &Trial, mut random: Rng) -> Ledger {
    let mut producer = Producer { number, random: random.fork(), ledger: Ledger::default(), last_of_lane: [].into() };
    trial.repeat(|| {
        if trial.is_ahead() {
            return linger(&mut random, 5..50);
        }
        let before = producer.ledger.jobs.len();
        let (path, body) = producer.request();
        let body = body.to_string();
        let mut doors = doors.iter().cycle().skip(number as usize);
        wait_until("a push to be acknowledged", || {
            let Ok(answer) = doors.next().unwrap().try_send("POST", path, &body) else { return false };
            assert!([200, 201, 503].contains(&answer.status), "{answer:?}");
            answer.status != 503
        });
        trial.jobs.fetch_add((producer.ledger.jobs.len() - before) as u64, SeqCst);
    });
    producer.ledger
}

impl Producer {
    fn request(&mut self) -> (&'static str, Value) {
        if self.random.u8(..5) == 0 {
            return ("/v1/batches", self.batch());
        }
        ("/v1/jobs/bulk", json!({ "jobs": Vec::from_iter((0..self.random.usize(1..600)).map(|_| self.any_job())) }))
    }

    fn job(&mut self, queue: &'static str) -> (String, Value) {
        let name = format!("{}-{}", self.number, self.ledger.jobs.len());
        let kind = match queue {
            "narrow" => "slow",
            "plain" | "lanes" if self.random.u8(..100) == 0 => "flaky",
            _ => "quick",
        };
        self.ledger.jobs.push((name.clone(), queue));
        (name.clone(), json!({ "type": kind, "queue": queue, "payload": name }))
    }

    fn any_job(&mut self) -> Value {
        let draw = self.random.u16(..1_000);
        let (name, mut job) = self.job(match draw {
            0..3 => "paced",
            3..6 => "narrow",
            6..10 => "once",
            10..100 => "lanes",
            _ => "plain",
        });
        job["id"] = json!(name);
        match draw {
            10..100 => {
                let lane = format!("{}-{}", self.number, self.random.u8(..60));
                job["lane"] = json!(lane);
                self.ledger.order.extend(self.last_of_lane.insert(lane, name.clone()).map(|last| (last, name)));
            }
            100..130 => {
                let (next, step) = self.job("after");
                job["then"] = json!([step]);
                self.ledger.order.push((name, next));
            }
            130..150 => job["delay"] = json!(0.2),
            150..170 => job["unique"] = json!(name),
            _ => {}
        }
        job
    }

    fn batch(&mut self) -> Value {
        let (id, callback) = self.job("after");
        let member = |index: usize| self.job(["plain", "after"][index % 2]);
        let (names, jobs): (Vec<_>, Vec<_>) = (0..BATCH_MEMBERS).map(member).unzip();
        self.ledger.order.extend(names.into_iter().map(|member| (member, id.clone())));
        self.ledger.batches.push(id.clone());
        json!({ "id": id, "jobs": jobs, "on_success": callback })
    }
}
