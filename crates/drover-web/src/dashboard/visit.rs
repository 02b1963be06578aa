//! Who is looking at a page, and the addresses of pages.

use std::fmt::Display;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use drover_core::{JobId, QueueName, Time};
use drover_node::config::Role;
use drover_node::operator::Operator;

use super::sign_in;
use crate::Api;
use crate::access::Bearer;

#[derive(Clone)]
pub(super) struct Visit {
    pub operator: Operator,
    pub now: Time,
    /// What the page's script sends with its calls. A visitor who sent a token and has no session has none.
    pub proof: Option<String>,
    pub is_admin: bool,
    page: String,
    query: Vec<(String, String)>,
}

impl FromRequestParts<Api> for Visit {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self, Response> {
        let page = request.uri.path().trim_start_matches('/').to_owned();
        let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).into_owned();
        let query: Vec<_> = pairs.filter(|(_, value)| !value.is_empty()).collect();
        match Bearer::from_request_parts(request, api).await {
            Ok(Bearer(operator, role)) if role != Role::Push => {
                let proof = sign_in::session(&request.headers, &operator).map(|session| session.proof);
                Ok(Self { now: operator.store().now(), operator, proof, is_admin: role == Role::Admin, page, query })
            }
            _ => {
                let next = Some(("next", link(&page, query))).filter(|(_, next)| next != "./");
                Err(Redirect::to(&link("sign-in", next)).into_response())
            }
        }
    }
}

impl Visit {
    /// As the address has it.
    pub fn param(&self, name: &str) -> &str {
        self.query.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// This page from its start, with one parameter changed. An empty value removes it.
    pub fn with(&self, name: &str, value: &str) -> String {
        let kept = self.query.iter().filter(|(key, _)| key != name && key != "cursor");
        link(&self.page, kept.map(|(key, value)| (key.as_str(), value.as_str())).chain([(name, value)]))
    }
}

/// A page's address, without the parameters that are empty.
pub(super) fn link(page: &str, params: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>) -> String {
    let params = params.into_iter().map(|(key, value)| (key, value.to_string())).filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(params).finish();
    let page = if page.is_empty() { "./" } else { page };
    if query.is_empty() { page.into() } else { format!("{page}?{query}") }
}

pub(super) fn job_link(id: &JobId, queue: &QueueName) -> String {
    link("job", [("id", id.to_string()), ("queue", queue.to_string())])
}

pub(super) fn queue_link(queue: &QueueName) -> String {
    link("queue", [("name", queue)])
}
