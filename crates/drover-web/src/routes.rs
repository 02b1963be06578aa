//! Every route. A handler's first argument says who may call it.

mod alerts;
mod batches;
mod doctor;
mod jobs;
mod nodes;
mod push;
mod queues;
mod schedules;
mod task_server;
mod transfer;
mod trends;

use axum::Router;
use axum::http::{Method, Uri};
use axum::routing::get;
use drover_core::limits::excerpt;
use drover_core::{Filter, Job, Json};
use drover_node::alerts::TrialOptions;
use drover_node::logs::LogQuery;
use drover_node::operator::{
    ChartOptions, Code, JobOptions, KillOptions, ListOptions, ScheduleOptions, StopOptions, SweepOptions, TypeOptions,
    Verb,
};
use drover_node::sources::Task;

use crate::access::Admin;
use crate::table::{JSON, Table, content};
use crate::{Api, ApiError, dashboard, metrics, openapi};

pub(crate) fn all() -> Router<Api> {
    table().router.merge(dashboard::routes()).fallback(no_route).method_not_allowed_fallback(wrong_method)
}

pub(crate) fn table() -> Table {
    let mut api = Table::default();
    for topic in [add_jobs, add_transfers, add_queues_and_batches, add_schedules, add_nodes, add_monitoring] {
        topic(&mut api);
    }
    api
}

fn add_jobs(api: &mut Table) {
    api.post("/v1/jobs", push::one, "Push a job").body::<Job>().creates();
    api.post("/v1/jobs/bulk", push::bulk, "Push many jobs").body::<push::BulkRequest>().creates();
    let task = api.post("/", task_server::push, "Push a task of the common Swoole task server").body::<Task>();
    task.refusal = content::<task_server::TaskRefused>(JSON);
    api.get("/v1/jobs", jobs::list, "List or count jobs").options::<Filter>().options::<ListOptions>();
    api.get("/v1/jobs/{id}", jobs::show, "Read a job, or wait for its end").options::<JobOptions>();

    let on_one = |verb| move |admin: Admin, id, params| jobs::act(admin, verb, id, params);
    api.delete("/v1/jobs/{id}", on_one(Verb::Delete), "Delete a job").options::<jobs::OneJob>();
    for (verb, title) in
        [(Verb::Retry, "Retry"), (Verb::Cancel, "Cancel"), (Verb::Move, "Move"), (Verb::Delete, "Delete")]
    {
        let (name, sweep) = (verb.as_str(), move |admin: Admin, params| jobs::sweep(admin, verb, params));
        api.post(&format!("/v1/jobs/{{id}}/{name}"), on_one(verb), &format!("{title} a job")).options::<jobs::OneJob>();
        let many = api.post(&format!("/v1/jobs/{name}"), sweep, &format!("{title} every job that matches"));
        many.options::<Filter>().options::<SweepOptions>();
    }
    // The fixed paths under `/v1/jobs` are valid ids too.
    for id in ["bulk", "retry", "cancel", "move", "delete"] {
        api.unlisted(&format!("/v1/jobs/{id}"), get(jobs::show).delete(on_one(Verb::Delete)));
    }
}

fn add_transfers(api: &mut Table) {
    api.get("/v1/export", transfer::export, "Read a page of an export").options::<transfer::ExportOptions>();
    let import = api.post("/v1/import", transfer::import, "Add the lines of an export");
    import.body = Some(content::<String>("application/jsonl"));
}

fn add_queues_and_batches(api: &mut Table) {
    api.get("/v1/queues", queues::list, "List the queues");
    api.get("/v1/queues/{name}", queues::show, "Read a queue");
    api.post("/v1/queues/{name}/pause", queues::pause, "Start no more of a queue's jobs");
    api.post("/v1/queues/{name}/resume", queues::resume, "Let a queue go on, and close its breaker");
    let purge = api.post("/v1/queues/{name}/purge", queues::purge, "Delete a queue's jobs that have yet to run");
    purge.options::<Filter>().options::<SweepOptions>();
    api.post("/v1/batches", batches::push, "Push a batch").body::<batches::BatchRequest>().creates();
    api.get("/v1/batches", batches::list, "List unfinished and recent batches");
    api.get("/v1/batches/{id}", batches::show, "Read a batch's progress");
    api.post("/v1/batches/{id}/cancel", batches::cancel, "Cancel a batch's unfinished jobs");
}

fn add_schedules(api: &mut Table) {
    api.get("/v1/schedules", schedules::list, "List the schedules").options::<ScheduleOptions>();
    api.get("/v1/schedules/{name}", schedules::show, "Read a schedule").options::<ScheduleOptions>();
    api.post("/v1/schedules/{name}/run", schedules::run, "Run a schedule now").creates();
    api.post("/v1/schedules/{name}/pause", schedules::pause, "Pause a schedule");
    api.post("/v1/schedules/{name}/resume", schedules::resume, "Resume a schedule");
}

fn add_nodes(api: &mut Table) {
    api.get("/v1/processes", nodes::processes, "List the workers and processes of all nodes");
    api.post("/v1/processes/kill", nodes::kill, "Have children replaced").options::<KillOptions>();
    api.post("/v1/processes/{name}/scale", nodes::scale, "Size a pool or process").options::<nodes::ScaleOptions>();
    api.post("/v1/processes/{name}/send", nodes::send, "Send a message to a process").body::<Json>();
    api.get("/v1/nodes", nodes::list, "List the nodes");
    api.get("/v1/nodes/{node}", nodes::show, "Read the node that answers; its name may be `self`");
    api.get("/v1/nodes/{node}/logs", nodes::logs, "Read the node's log").options::<LogQuery>();
    api.post("/v1/nodes/{node}/reload", nodes::reload, "Read the config again, and start new workers");
    api.post("/v1/nodes/{node}/stop", nodes::stop, "Stop once running jobs have ended").options::<StopOptions>();
}

fn add_monitoring(api: &mut Table) {
    api.get("/v1/status", nodes::status, "Read the whole application's state");
    api.get("/v1/doctor", doctor::examine, "Examine the store and the machine");
    api.get("/v1/overview", trends::overview, "Learn whether work is keeping up");
    api.get("/v1/charts", trends::charts, "Read past throughput, failures, backlog and wait").options::<ChartOptions>();
    api.get("/v1/types", trends::types, "Read rates and run times by job type").options::<TypeOptions>();
    api.post("/v1/alerts/test", alerts::test, "Send a test alert on each channel").options::<TrialOptions>();
    api.get("/stats", task_server::stats, "Read figures as the common Swoole task server gives them");
    api.get("/metrics", metrics::show, "Read metrics for Prometheus");
    api.get("/openapi.json", openapi::show, "Read this document");
    api.get("/healthz", nodes::health, "Learn whether the node answers");
    api.get("/readyz", nodes::readiness, "Learn whether the node should be sent work");
}

async fn no_route(uri: Uri) -> ApiError {
    ApiError::new(Code::NotFound, format!("there is nothing at {}; jobs are pushed to /v1/jobs", excerpt(uri.path())))
}

async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    let why = format!("{} does not take {method}; the Allow header has the methods that it takes", excerpt(uri.path()));
    ApiError::new(Code::MethodNotAllowed, why)
}
