//! The calls that clients of the common Swoole task server make, answered in that server's way.

use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};
use drover_core::JobId;
use drover_node::operator::TaskStats;
use drover_node::sources::posted_task;
use schemars::JsonSchema;
use serde::Serialize;

use crate::ApiError;
use crate::access::{Pusher, Reader};
use crate::body::Received;
use crate::reply::{Answer, Reply, ok};

#[derive(Serialize, JsonSchema)]
pub(super) struct TaskQueued {
    success: bool,
    task_id: JobId,
    message: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct TaskRefused {
    success: bool,
    error: String,
}

pub(super) async fn push(pusher: Result<Pusher, ApiError>, request: Request) -> Result<Reply<TaskQueued>, Response> {
    let queued = |task_id| ok(TaskQueued { success: true, task_id, message: "Task queued successfully" });
    queue_task(pusher, request).await.and_then(queued).map_err(|refusal| {
        let body = ok(TaskRefused { success: false, error: refusal.error.message.clone() }).into_response().into_body();
        refusal.into_response().map(|_| body)
    })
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
