use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use drover::Pushed;
use drover_core::limits::{BULK_BYTES, BULK_JOBS};
use drover_core::{Job, JobId, JobView, Json, Span, State};
use drover_node::operator::{Code, JobOptions, PushedList, Refusal};
use tokio::time::sleep;

use super::job_file::JobFile;
use super::job_flags::{JobFlags, parse_payload};
use crate::cli::Globals;
use crate::client::{Answer, Call, Client, Lost};
use crate::node::lock;
use crate::terminal::{jobs, note, plain, progress, say_json};

/// Short, so that a failed attempt is reported soon.
const LONG_POLL: Span = Span::secs(2);
const WAIT_PAUSE: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Push {
    /// The name of the handler
    #[arg(value_name = "TYPE", required_unless_present = "file")]
    kind: Option<String>,
    /// Any JSON value
    #[arg(value_parser = parse_payload, allow_negative_numbers = true)]
    payload: Option<Json>,
    /// Push the jobs in this file: JSON Lines or a JSON array; - is standard input
    #[arg(long, conflicts_with_all = ["kind", "id", "unique"])]
    file: Option<PathBuf>,
    /// An id of your own, which makes the push repeatable
    #[arg(long)]
    id: Option<JobId>,
    /// Add nothing while a job with this key is unfinished
    #[arg(long, value_name = "KEY")]
    unique: Option<Box<str>>,
    /// Wait for the job to end, and print its result instead of its id
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    options: JobFlags,
}

impl Push {
    pub async fn execute(self, globals: &Globals) -> Result<()> {
        let client = Client::new(globals)?;
        let pushed = match &self.file {
            Some(path) => push_file(&client, path, &self.options).await?,
            None => {
                let (kind, payload) = (self.kind.unwrap_or_default().into(), self.payload.unwrap_or_default());
                let job =
                    self.options.complete(Job { kind, payload, id: self.id, unique: self.unique, ..Job::default() });
                let answer = client.call::<Pushed>(Call::post(&[&"jobs"]).json(&job)?).await?;
                if !answer.value.created {
                    note("nothing was added: a job with that id or unique key is there already");
                }
                if !self.wait {
                    return answer.tell(|pushed| plain(&pushed.id.to_string()));
                }
                vec![answer.value]
            }
        };
        if self.wait {
            return print_results(&client, &pushed).await;
        }
        let ids: Vec<_> = pushed.iter().map(|job| plain(&job.id.to_string())).collect();
        if ids.is_empty() && !globals.json {
            Ok(())
        } else {
            globals.report(&PushedList { jobs: pushed }, ids.join("\n"))
        }
    }
}

/// As many jobs as go in one request.
#[derive(Default)]
struct Chunk {
    /// The jobs, with commas between them.
    json: Vec<u8>,
    offsets: Vec<usize>,
    jobs_and_steps: usize,
}

impl Chunk {
    fn call(&self, dry_run: bool) -> Call {
        let end = format!(r#"],"dry_run":{dry_run}}}"#);
        Call::post(&[&"jobs", &"bulk"]).body([br#"{"jobs":["#, &*self.json, end.as_bytes()].concat())
    }
}

fn split(file: &JobFile, options: &JobFlags) -> Result<Vec<Chunk>> {
    let mut chunks: Vec<Chunk> = Vec::new();
    for entry in file.jobs(|job| options.complete(job))? {
        let (offset, job) = entry?;
        let (json, weight) = (serde_json::to_vec(&job)?, 1 + job.then.len());
        let has_room = |chunk: &&mut Chunk| {
            chunk.jobs_and_steps + weight <= BULK_JOBS && chunk.json.len() + json.len() <= BULK_BYTES / 4
        };
        match chunks.last_mut().filter(has_room) {
            Some(chunk) => {
                chunk.json.push(b',');
                chunk.json.extend(json);
                chunk.offsets.push(offset);
                chunk.jobs_and_steps += weight;
            }
            None => chunks.push(Chunk { json, offsets: vec![offset], jobs_and_steps: weight }),
        }
    }
    Ok(chunks)
}

async fn push_file(client: &Client, path: &Path, options: &JobFlags) -> Result<Vec<Pushed>> {
    let file = JobFile::read(path)?;
    let chunks = split(&file, options)?;
    // Only the node knows its own limits, and it must refuse a job before any has been stored.
    for chunk in chunks.iter().skip(1) {
        let checked = client.call::<PushedList>(chunk.call(true)).await;
        checked.map_err(|error| file.blame(error, &chunk.offsets))?;
    }
    let total = chunks.iter().map(|chunk| chunk.offsets.len() as u64).sum();
    let (bar, mut pushed) = (progress("pushing", Some(total)), Vec::new());
    for chunk in &chunks {
        let answer = client.call::<PushedList>(chunk.call(false)).await;
        let answer = match pushed.len() {
            0 => answer.map_err(|error| file.blame(error, &chunk.offsets))?,
            done => answer.with_context(|| format!("the first {done} of {total} jobs were pushed, and then"))?,
        };
        pushed.extend(answer.value.jobs);
        bar.set_position(pushed.len() as u64);
    }
    drop(bar);
    match pushed.iter().filter(|job| job.created).count() as u64 {
        created if created == total => note(format_args!("pushed {}", jobs(total))),
        created => note(format_args!("pushed {}; {} there already", jobs(created), total - created)),
    }
    Ok(pushed)
}

async fn print_results(client: &Client, pushed: &[Pushed]) -> Result<()> {
    if client.data_dir().is_some_and(|data_dir| matches!(lock::holder(data_dir), Ok(None))) {
        note("this config's node is not running; waiting for a node to run the job");
    }
    for job in pushed {
        let answer = wait(client, job).await?;
        let JobView { id, state, error, .. } = &answer.value;
        answer.show(|job| if *state == State::Done { say_json(job.result.as_bytes()) } else { Ok(()) })?;
        if *state != State::Done {
            bail!(
                "job {id} is {state}{}",
                error.as_ref().map(|error| format!(": {}", error.message)).unwrap_or_default()
            );
        }
    }
    Ok(())
}

/// Outlasts a restart of the node, and an outage of the store.
async fn wait(client: &Client, job: &Pushed) -> Result<Answer<JobView>> {
    let options = JobOptions { queue: Some(job.queue.clone()), wait: Some(LONG_POLL) };
    let mut reported = 0;
    loop {
        match client.call::<JobView>(Call::get(&[&"jobs", &job.id]).with(&options)).await {
            Ok(answer) if answer.value.state.has_ended() => return Ok(answer),
            Ok(Answer { value: JobView { state: State::Retrying, attempts, error: Some(error), .. }, .. })
                if attempts > reported =>
            {
                reported = attempts;
                note(format_args!("attempt {attempts} failed, and will be retried: {}", plain(&error.message)));
            }
            Err(error) if !is_passing(&error) => return Err(error),
            _ => sleep(WAIT_PAUSE).await,
        }
    }
}

fn is_passing(error: &anyhow::Error) -> bool {
    let passing = |Refusal { code, .. }: &Refusal| matches!(code, Code::Unavailable | Code::NotRunning);
    error.is::<Lost>() || error.downcast_ref().is_some_and(passing)
}
