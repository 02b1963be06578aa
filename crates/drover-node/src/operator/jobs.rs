//! Finding jobs.

use std::time::{Duration, Instant};

use drover::{BatchView, GroupBy, Groups, JobPage, Pushed};
use drover_core::{Filter, Invalid, Job, JobId, JobView, Json, QueueName, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operator, Result};
use crate::config::Role;

const LONGEST_WAIT: Duration = Duration::from_mins(5);

/// A search that has not filled its page by then, or has found this much, answers with a cursor.
const SEARCH_TIME: Duration = Duration::from_secs(5);
const SEARCH_BYTES: usize = 4 << 20;

/// The answer to a bulk push, in the order of its jobs.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PushedList {
    pub jobs: Vec<Pushed>,
}

/// Unfinished batches, and then those that finished last.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BatchList {
    pub batches: Vec<BatchView>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct JobOptions {
    /// Needed only for an id that is in several queues.
    pub queue: Option<QueueName>,
    /// Holds the answer until the job has ended, for this long at most.
    pub wait: Option<Span>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListOptions {
    pub limit: u32,
    pub cursor: Option<String>,
    /// Counts the jobs instead of listing them.
    pub count_by: Option<GroupBy>,
    /// Searches or counts for only a moment, and answers with a cursor.
    pub step: bool,
}

impl ListOptions {
    /// A higher limit counts as this.
    pub const MOST: u32 = 1_000;
}

impl Default for ListOptions {
    fn default() -> Self {
        Self { limit: 50, cursor: None, count_by: None, step: false }
    }
}

impl Operator {
    /// Refuses what a push of these jobs would refuse as invalid, and stores nothing.
    pub fn check_jobs(&self, jobs: &[Job]) -> Result<(), Invalid> {
        let max_payload = self.store().max_payload();
        jobs.iter().enumerate().try_for_each(|(index, job)| {
            job.check(max_payload).map_err(|invalid| invalid.within(format_args!("jobs[{index}]")))
        })
    }

    /// The job, as much of it as `role` may see.
    pub async fn job(&self, id: &JobId, options: JobOptions, role: Role) -> Result<JobView> {
        // While this process has a SQLite file open, no other can run the job.
        let in_vain = self.0.running.is_none() && !self.store().is_shared();
        let wait = options.wait.filter(|_| !in_vain).unwrap_or_default().0.min(LONGEST_WAIT);
        let job = self.store().wait(id, options.queue.as_ref(), wait).await?;
        Ok(if role == Role::Push { outcome_only(job) } else { job })
    }

    pub async fn jobs(&self, filter: &Filter, options: ListOptions) -> Result<JobPage> {
        if options.limit == 0 {
            return Err(Invalid::new("limit", format!("is 0; give 1 to {}", ListOptions::MOST)).into());
        }
        let (limit, began) = (options.limit.min(ListOptions::MOST) as usize, Instant::now());
        let mut page = JobPage { jobs: Vec::new(), cursor: options.cursor };
        loop {
            let step = self.store().jobs(filter, limit - page.jobs.len(), page.cursor.as_deref()).await?;
            page.jobs.extend(step.jobs);
            page.cursor = step.cursor;
            let full = page.jobs.len() >= limit || page.jobs.iter().map(weight).sum::<usize>() >= SEARCH_BYTES;
            if full || options.step || page.cursor.is_none() || began.elapsed() > SEARCH_TIME {
                return Ok(page);
            }
        }
    }

    pub async fn count_by(&self, filter: &Filter, by: GroupBy, options: ListOptions) -> Result<Groups> {
        let mut groups = self.store().count_by(filter, by, options.cursor.as_deref()).await?;
        while let Some(cursor) = groups.cursor.take_if(|_| !options.step) {
            groups.absorb(self.store().count_by(filter, by, Some(&cursor)).await?);
        }
        Ok(groups)
    }
}

/// Roughly how much memory the job takes.
fn weight(job: &JobView) -> usize {
    let log = job.log.iter().map(|line| line.message.len());
    let errors = job.history.iter().filter_map(|run| run.error.as_ref());
    let errors = errors.map(|error| error.message.len() + error.trace.as_ref().map_or(0, String::len));
    let steps = job.then.iter().flatten().map(|step| &step.payload);
    log.chain(errors).chain(steps.chain([&job.payload, &job.result]).map(|json| json.as_bytes().len())).sum()
}

/// Every web server holds the push token, so it must not read what others have pushed or what handlers have logged.
fn outcome_only(job: JobView) -> JobView {
    JobView {
        payload: Json::NULL,
        unique: None,
        lane: None,
        then: None,
        error: None,
        history: Vec::new(),
        log: Vec::new(),
        ..job
    }
}
