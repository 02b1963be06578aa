//! The calls that clients of the common Swoole task server make, answered in that server's way.

use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};
use drover_core::JobId;
use drover_node::operator::TaskStats;
use drover_node::sources::posted_task;
use serde_json::json;

use crate::ApiError;
use crate::access::{Pusher, Reader};
use crate::body::Received;
use crate::reply::{Answer, ok};

pub(super) async fn push(pusher: Result<Pusher, ApiError>, request: Request) -> Response {
    match queue_task(pusher, request).await {
        Ok(id) => ok(json!({ "success": true, "task_id": id, "message": "Task queued successfully" })).into_response(),
        Err(refusal) => {
            let body = ok(json!({ "success": false, "error": refusal.error.message })).into_response().into_body();
            refusal.into_response().map(|_| body)
        }
    }
}

async fn queue_task(pusher: Result<Pusher, ApiError>, request: Request) -> Result<JobId, ApiError> {
    let pusher = pusher?;
    let mut body = Received::from_request(request, &()).await?;
    let job = body.parse_with(posted_task).await?;
    pusher.allow(&job)?;
    Ok(pusher.operator.store().push(job).await?.id)
}

pub(super) async fn stats(Reader(operator): Reader) -> Answer<TaskStats> {
    ok(operator.task_stats().await?)
}
