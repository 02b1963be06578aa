//! The hot path.

use axum::extract::RawQuery;
use drover::Pushed;
use drover_core::{Invalid, Job};
use drover_node::operator::PushedList;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::access::Pusher;
use crate::body::Received;
use crate::job_list::JobList;
use crate::reply::{Answer, created, ok};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BulkRequest {
    jobs: JobList,
    /// Checks the jobs, and stores none.
    #[serde(default)]
    dry_run: bool,
}

pub(super) async fn one(pusher: Pusher, query: RawQuery, mut body: Received) -> Answer<Pushed> {
    refuse_query(query)?;
    let job: Job = body.json().await?;
    pusher.allow(&job)?;
    let pushed = pusher.operator.store().push(job).await?;
    created(pushed.created, pushed)
}

pub(super) async fn bulk(pusher: Pusher, query: RawQuery, mut body: Received) -> Answer<PushedList> {
    refuse_query(query)?;
    let BulkRequest { jobs: JobList(jobs), dry_run } = body.object(r#"{"jobs":[{"type":"email"}]}"#).await?;
    jobs.iter().try_for_each(|job| pusher.allow(job))?;
    if dry_run {
        pusher.operator.check_jobs(&jobs)?;
        return ok(PushedList::default());
    }
    let jobs = pusher.operator.store().push_many(jobs).await?;
    created(jobs.iter().any(|job| job.created), PushedList { jobs })
}

/// Ignoring `?queue=mail` would put the job in the wrong queue.
pub(super) fn refuse_query(RawQuery(query): RawQuery) -> Result<(), Invalid> {
    match query.filter(|query| !query.is_empty()) {
        Some(_) => Err(Invalid::new("", "a push takes no query; put its options in the JSON body")),
        None => Ok(()),
    }
}
