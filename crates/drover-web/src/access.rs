//! Who is calling. Every handler but the health checks starts with one of these extractors.

use axum::extract::FromRequestParts;
use axum::http::header::{AUTHORIZATION, ORIGIN};
use axum::http::request::Parts;
use drover_core::{Job, QueueName};
use drover_node::config::Role;
use drover_node::operator::{Code, Operator};

use crate::{Api, ApiError, Entrance};

/// Holds the admin token.
pub(crate) struct Admin(pub Operator);

/// Holds the read or the admin token.
pub(crate) struct Reader(pub Operator);

/// Holds the push or the admin token.
pub(crate) struct Producer(pub Operator);

/// Holds any token.
pub(crate) struct Bearer(pub Operator, pub Role);

/// A producer, or someone without a token who may push to the open queues alone.
pub(crate) struct Pusher {
    pub operator: Operator,
    only: Option<Vec<QueueName>>,
}

/// `None` for a request that has no token.
fn role_of(request: &Parts, api: &Api) -> Result<Option<Role>, ApiError> {
    let Some(header) = request.headers.get(AUTHORIZATION) else {
        return Ok((api.entrance == Entrance::Control).then_some(Role::Admin));
    };
    let token = header.as_bytes().split_at_checked(7).filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
    match token.and_then(|(_, token)| api.operator.role_of(token.trim_ascii())) {
        Some(role) => Ok(Some(role)),
        None => Err(unauthorized("the token is not one of this node's")),
    }
}

fn unauthorized(why: &str) -> ApiError {
    let how = "send `Authorization: Bearer <token>` with a token that `drover token` prints";
    ApiError::new(Code::Unauthorized, format!("{why}; {how}"))
}

fn required(role: Option<Role>) -> Result<Role, ApiError> {
    role.ok_or_else(|| unauthorized("this call needs a token"))
}

fn admit(role: Option<Role>, needed: Role, api: &Api) -> Result<Operator, ApiError> {
    match required(role)? {
        role if role == needed || role == Role::Admin => Ok(api.operator.clone()),
        role => {
            Err(ApiError::new(Code::Forbidden, format!("this call needs the {needed} token, not the {role} token")))
        }
    }
}

macro_rules! needs_role {
    ($($extractor:ident: $role:expr),+) => {$(
        impl FromRequestParts<Api> for $extractor {
            type Rejection = ApiError;

            async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self, ApiError> {
                admit(role_of(request, api)?, $role, api).map(Self)
            }
        }
    )+};
}

needs_role!(Admin: Role::Admin, Reader: Role::Read, Producer: Role::Push);

impl FromRequestParts<Api> for Bearer {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self, ApiError> {
        Ok(Self(api.operator.clone(), required(role_of(request, api)?)?))
    }
}

impl FromRequestParts<Api> for Pusher {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self, ApiError> {
        let role = role_of(request, api)?;
        let only = role.is_none().then(|| api.operator.config().http.open_queues.clone());
        if only.as_ref().is_none_or(Vec::is_empty) {
            return Ok(Self { operator: admit(role, Role::Push, api)?, only: None });
        }
        // Any page can make its visitor's browser post to a private address, but cannot hide these headers.
        if request.headers.contains_key(ORIGIN) || request.headers.contains_key("sec-fetch-site") {
            return Err(ApiError::new(
                Code::Forbidden,
                "a push from a browser page needs a token, even to an open queue",
            ));
        }
        Ok(Self { operator: api.operator.clone(), only })
    }
}

impl Pusher {
    pub fn allow(&self, job: &Job) -> Result<(), ApiError> {
        let Some(open) = &self.only else { return Ok(()) };
        let queue = job.destination();
        if !open.contains(&queue) {
            return Err(unauthorized(&format!("the queue {queue} is not one of the open_queues")));
        }
        match job.then.iter().map(Job::destination).find(|next| *next != queue) {
            Some(next) => {
                let why =
                    format!("then: without a token, every step must stay in the queue {queue}, but one is for {next}");
                Err(ApiError::new(Code::Forbidden, why))
            }
            None => Ok(()),
        }
    }
}
