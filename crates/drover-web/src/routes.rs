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
use axum::routing::{MethodRouter, get, post};
use drover_core::limits::excerpt;
use drover_node::operator::{Code, Verb};

use crate::{Api, ApiError, dashboard, metrics};

pub(crate) fn all() -> Router<Api> {
    let mut router = Router::new()
        .route("/v1/jobs", post(push::one).get(jobs::list))
        .route("/v1/jobs/bulk", by_id().post(push::bulk))
        .route("/v1/jobs/{id}", by_id())
        .route("/v1/queues", get(queues::list))
        .route("/v1/queues/{name}", get(queues::show))
        .route("/v1/queues/{name}/pause", post(queues::pause))
        .route("/v1/queues/{name}/resume", post(queues::resume))
        .route("/v1/queues/{name}/purge", post(queues::purge))
        .route("/v1/batches", post(batches::push).get(batches::list))
        .route("/v1/batches/{id}", get(batches::show))
        .route("/v1/batches/{id}/cancel", post(batches::cancel))
        .route("/v1/schedules", get(schedules::list))
        .route("/v1/schedules/{name}", get(schedules::show))
        .route("/v1/schedules/{name}/run", post(schedules::run))
        .route("/v1/schedules/{name}/pause", post(schedules::pause))
        .route("/v1/schedules/{name}/resume", post(schedules::resume))
        .route("/v1/export", get(transfer::export))
        .route("/v1/import", post(transfer::import))
        .route("/v1/processes", get(nodes::processes))
        .route("/v1/processes/kill", post(nodes::kill))
        .route("/v1/processes/{name}/scale", post(nodes::scale))
        .route("/v1/processes/{name}/send", post(nodes::send))
        .route("/v1/nodes", get(nodes::list))
        .route("/v1/nodes/{node}", get(nodes::show))
        .route("/v1/nodes/{node}/logs", get(nodes::logs))
        .route("/v1/nodes/{node}/reload", post(nodes::reload))
        .route("/v1/nodes/{node}/stop", post(nodes::stop))
        .route("/v1/status", get(nodes::status))
        .route("/", post(task_server::push))
        .route("/v1/alerts/test", post(alerts::test))
        .route("/v1/doctor", get(doctor::examine))
        .route("/v1/overview", get(trends::overview))
        .route("/v1/charts", get(trends::charts))
        .route("/v1/types", get(trends::types))
        .route("/metrics", get(metrics::show))
        .route("/stats", get(task_server::stats))
        .route("/healthz", get(nodes::health))
        .route("/readyz", get(nodes::readiness));
    for verb in [Verb::Retry, Verb::Cancel, Verb::Move, Verb::Delete] {
        let sweep = by_id().post(move |admin, params| jobs::sweep(admin, verb, params));
        let act = post(move |admin, id, params| jobs::act(admin, verb, id, params));
        router = router
            .route(&format!("/v1/jobs/{}", verb.as_str()), sweep)
            .route(&format!("/v1/jobs/{{id}}/{}", verb.as_str()), act);
    }
    router.merge(dashboard::routes()).fallback(no_route).method_not_allowed_fallback(wrong_method)
}

/// Also on the fixed paths under `/v1/jobs`, which are valid ids too.
fn by_id() -> MethodRouter<Api> {
    get(jobs::show).delete(|admin, id, params| jobs::act(admin, Verb::Delete, id, params))
}

async fn no_route(uri: Uri) -> ApiError {
    ApiError::new(Code::NotFound, format!("there is nothing at {}; jobs are pushed to /v1/jobs", excerpt(uri.path())))
}

async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    let why = format!("{} does not take {method}; the Allow header has the methods that it takes", excerpt(uri.path()));
    ApiError::new(Code::MethodNotAllowed, why)
}
