use std::fmt::Display;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, HOST};
use axum::http::{Method, Request};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::Value;

/// One request to the API.
#[derive(Clone)]
pub struct Call {
    method: Method,
    path: String,
    query: Vec<(String, String)>,
    body: Bytes,
    pub(super) patience: Duration,
    pub(super) needs_node: bool,
}

impl Call {
    /// `path` is what follows `/v1`, a segment at a time.
    pub fn new(method: Method, path: &[&dyn Display]) -> Self {
        let encode =
            |segment: &dyn Display| format!("/{}", utf8_percent_encode(&segment.to_string(), NON_ALPHANUMERIC));
        let path = path.iter().copied().map(encode).collect();
        Self {
            method,
            path,
            query: Vec::new(),
            body: Bytes::new(),
            patience: Duration::from_mins(1),
            needs_node: false,
        }
    }

    pub fn get(path: &[&dyn Display]) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &[&dyn Display]) -> Self {
        Self::new(Method::POST, path)
    }

    /// Adds the fields of `options` that are set to the query.
    pub fn with(mut self, options: &impl Serialize) -> Self {
        let Ok(Value::Object(fields)) = serde_json::to_value(options) else { return self };
        self.query.extend(fields.into_iter().filter_map(|(key, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((key, text)),
            other => Some((key, other.to_string())),
        }));
        self
    }

    pub fn body(self, json: impl Into<Bytes>) -> Self {
        Self { body: json.into(), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(self.body(serde_json::to_vec(body)?))
    }

    /// The store alone cannot answer this.
    pub fn of_node(self) -> Self {
        Self { needs_node: true, ..self }
    }

    /// The answer waits for something that may take any time, such as workers booting.
    pub fn patient(self) -> Self {
        Self { patience: Duration::MAX, ..self }
    }

    pub(super) fn request(&self, base: &str, host: &str) -> Result<Request<Body>> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        let uri = format!("{base}/v1{}?{query}", self.path);
        let request = Request::builder().method(&self.method).uri(uri.trim_end_matches('?'));
        Ok(request.header(HOST, host).header(CONTENT_TYPE, "application/json").body(self.body.clone().into())?)
    }
}
