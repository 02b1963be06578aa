use drover::{Groups, JobPage};
use drover_core::{JobId, JobView, QueueName, Span};
use drover_node::operator::{ListOptions, SweepReport, Verb};
use schemars::JsonSchema;
use serde::Serialize;

use crate::access::{Admin, Bearer, Reader};
use crate::params::{Params, Subject};
use crate::reply::{Answer, ok};

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Listing {
    Page(JobPage),
    Counted(Groups),
}

/// Those of a filter's and a sweep's options that go with an id.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes a call")]
pub(super) struct OneJob {
    /// Needed only for an id that is in several queues.
    queue: Option<QueueName>,
    /// For a move.
    to: Option<QueueName>,
    /// For a retry: the job becomes ready at a random time within this.
    spread: Option<Span>,
    dry_run: bool,
}

pub(super) async fn list(Reader(operator): Reader, params: Params) -> Answer<Listing> {
    let (filter, options) = params.read_filtered::<ListOptions>()?;
    ok(match options.count_by {
        Some(by) => Listing::Counted(operator.count_by(&filter, by, options).await?),
        None => Listing::Page(operator.jobs(&filter, options).await?),
    })
}

pub(super) async fn show(
    Bearer(operator, role): Bearer,
    Subject(id): Subject<JobId>,
    params: Params,
) -> Answer<JobView> {
    ok(operator.job(&id, params.read()?, role).await?)
}

pub(super) async fn act(Admin(operator): Admin, verb: Verb, id: Subject<JobId>, params: Params) -> Answer<JobView> {
    let (filter, options) = params.read_filtered()?;
    ok(operator.act(verb, &id.0, filter, options).await?)
}

pub(super) async fn sweep(Admin(operator): Admin, verb: Verb, params: Params) -> Answer<SweepReport> {
    let (filter, options) = params.read_filtered()?;
    ok(operator.sweep(verb, &filter, options).await?)
}
