use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use drover::{Batch, ExportLine};
use drover_core::limits::DEFAULT_PAYLOAD_BYTES;
use drover_core::{Body, Job, Note, Outcome, Policy, QueueSettings, Run, Story, Time, parse_json};
use drover_node::config::Config;

use super::{JOBS, damaged, export_lines};

const CONFIG: &str = r#"
name = "shop"
store = "redis+sentinel://user:secret@a:1,b:2/main/3?sentinel_password=x"
data_dir = "${NO_SUCH_VARIABLE:-data}"
timezone = "Asia/Shanghai"
max_payload = "2MiB"
http = { listen = "127.0.0.1:9501", open_queues = ["mail"] }
log = { level = "info", keep = "14d", max_size = "1GiB" }
[queue.mail]
max_retries = 10
backoff = { first = "5s", factor = 3, max = "1h" }
rate = "100/m"
concurrency = 5
breaker = { failures = 20, cooldown = "30s" }
keep = { age = "24h", count = 100, size = "64MiB" }
[pool.php]
worker = "php 'my worker.php'"
min = 0
max = 16
target_wait = "1s"
max_memory = "256M"
[process.orders]
command = ["php", "consumer.php"]
count = 2
[schedule.report]
cron = "0 2 * * *"
type = "report"
[schedule.often]
every = "10s"
command = "true"
[source.sms]
redis = "redis://127.0.0.1:6379"
format = "yii"
"#;

/// `read` says whether it took the input. It has to take some and refuse some, or the cases have missed their mark.
#[track_caller]
fn feed(inputs: impl Iterator<Item = Vec<u8>>, read: impl Fn(&[u8]) -> bool) {
    let mut counts = [0; 2];
    for input in inputs {
        let taken = catch_unwind(AssertUnwindSafe(|| read(&input)));
        counts[usize::from(taken.unwrap_or_else(|_| panic!("the input was {}", input.escape_ascii())))] += 1;
    }
    assert!(counts[0] > 0 && counts[1] > 0, "refused and taken: {counts:?}");
}

fn fail_once(story: &mut Story, job: &Job) {
    let run = Run { node: None, started_at: Time(1), finished_at: Time(2) };
    story.conclude(Outcome::failed("no"), run, Policy::of(job, &QueueSettings::default()));
}

#[test]
fn a_job_is_refused_briefly_or_can_be_stored_and_retried() {
    feed(damaged(JOBS, 1), |input| {
        match parse_json::<Job>(input).and_then(|job| job.check(DEFAULT_PAYLOAD_BYTES).map(|()| job)) {
            Ok(job) => {
                let mut story = Story::default();
                (0..30).for_each(|_| fail_once(&mut story, &job));
                let stored = Body::decode(&Body::new(job.clone(), Time(1)).encode().into()).unwrap().job;
                assert_eq!((stored.payload, stored.kind, stored.then.len()), (job.payload, job.kind, job.then.len()));
                true
            }
            Err(invalid) => {
                assert!(invalid.to_string().len() < 2_000, "{invalid}");
                false
            }
        }
    });
}

#[test]
fn batches_and_export_lines_are_taken_or_refused() {
    let batch = format!(r#"{{"id":"b","jobs":[{}],"on_success":{}}}"#, JOBS[3], JOBS[1]);
    feed(damaged(&[batch], 1), |input| parse_json::<Batch>(input).is_ok_and(|batch| batch.check(100).is_ok()));
    feed(damaged(&export_lines(), 2), |input| ExportLine::parse(input).is_ok());
}

/// With a checksum that fits, which is the only way to the code behind it.
fn sealed(content: &[u8]) -> Bytes {
    [&crc32fast::hash(content).to_le_bytes(), content].concat().into()
}

#[test]
fn a_stored_record_is_read_or_found_damaged() {
    let jobs: Vec<Job> = JOBS.iter().map(|job| parse_json(job.as_bytes()).unwrap()).collect();
    let bodies: Vec<_> = jobs.iter().map(|job| Body::new(job.clone(), Time(1)).encode().split_off(4)).collect();
    feed(damaged(&bodies, 1), |input| Body::decode(&sealed(input)).is_ok());

    let mut story = Story::default();
    story.add_note(Note::Log("a line".into()), Time(1));
    fail_once(&mut story, &jobs[0]);
    feed(damaged(&[story.encode().split_off(4)], 1), |input| Story::decode(&sealed(input)).is_ok());
}

#[test]
fn a_config_is_loaded_or_refused_by_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("drover.toml");
    feed(damaged(&[CONFIG], 4), |input| {
        std::fs::write(&path, input).unwrap();
        Config::load(&path).inspect_err(|error| assert!(error.to_string().contains("drover.toml"), "{error}")).is_ok()
    });
}
