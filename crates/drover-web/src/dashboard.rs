//! The dashboard. Its pages only read; its buttons call the HTTP API, through the script in `assets/`.
//!
//! Every page is directly under the root and every link is relative, so a proxy may put it under any prefix.

mod action;
mod assets;
mod chart;
mod layout;
mod pages;
pub(crate) mod sign_in;
mod visit;
mod widgets;
mod words;

use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};

use self::layout::View;
use self::visit::Visit;
use crate::params::Params;
use crate::{Api, ApiError};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                              connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

type Shown = Result<View, ApiError>;

pub(crate) fn routes() -> Router<Api> {
    use pages::{batches, failures, job, jobs, logs, nodes, overview, push, queue, schedules, sources, types};
    Router::new()
        .route("/", page("Overview", overview::show))
        .route("/queue", page("Overview", queue::show))
        .route("/jobs", page("Jobs", jobs::show))
        .route("/job", page("Jobs", job::show))
        .route("/push", page("Jobs", push::show))
        .route("/failures", page("Failures", failures::show))
        .route("/types", page("Types", types::show))
        .route("/batches", page("Batches", batches::list))
        .route("/batch", page("Batches", batches::show))
        .route("/schedules", page("Schedules", schedules::show))
        .route("/sources", page("Sources", sources::show))
        .route("/nodes", page("Nodes", nodes::show))
        .route("/logs", page("Nodes", logs::show))
        .route("/sign-in", get(sign_in::show).post(sign_in::submit))
        .route("/sign-out", post(sign_in::leave))
        .route("/assets/{name}", get(assets::serve))
        .route_layer(map_response(protect))
}

/// `section` is its place in the menu.
fn page<F>(section: &'static str, show: fn(Visit, Params) -> F) -> MethodRouter<Api>
where
    F: Future<Output = Shown> + Send + 'static,
{
    get(move |visit: Visit, params: Result<Params, ApiError>| async move {
        let shown = async { show(visit.clone(), params?).await }.await;
        layout::respond(&visit, section, shown)
    })
}

async fn protect(mut response: Response) -> Response {
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
