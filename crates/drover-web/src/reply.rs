use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use drover_node::operator::{Code, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) type Answer<T> = Result<Reply<T>, ApiError>;

/// A JSON answer.
pub(crate) struct Reply<T>(StatusCode, T);

pub(crate) fn ok<T>(body: T) -> Answer<T> {
    created(false, body)
}

/// 201 if something new was stored, and otherwise 200.
pub(crate) fn created<T>(new: bool, body: T) -> Answer<T> {
    Ok(Reply(if new { StatusCode::CREATED } else { StatusCode::OK }, body))
}

impl<T: Serialize> IntoResponse for Reply<T> {
    fn into_response(self) -> Response {
        let mut response = match serde_json::to_vec(&self.1) {
            Ok(json) => Response::new(Body::from(json)),
            Err(error) => {
                return ApiError::new(Code::Failed, format!("cannot write the answer: {error}")).into_response();
            }
        };
        *response.status_mut() = self.0;
        response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
        response
    }
}

/// The body of every answer that is not a success.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ApiError {
    pub error: Refusal,
}

impl ApiError {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Refusal::new(code, message).into()
    }

    pub(crate) fn status(&self) -> StatusCode {
        match self.error.code {
            Code::Invalid | Code::Config => StatusCode::BAD_REQUEST,
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::Timeout => StatusCode::REQUEST_TIMEOUT,
            Code::Ambiguous | Code::Conflict => StatusCode::CONFLICT,
            Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            Code::Unavailable | Code::Full | Code::NotRunning => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl<E: Into<Refusal>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self { error: error.into() }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = self.status();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        (advice, Reply(status, self)).into_response()
    }
}
