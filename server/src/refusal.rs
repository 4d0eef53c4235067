//! The one form of every error that the API gives.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tappet_service::{Error, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Timeout,
    NeedsReset,
    Conflict,
    Limit,
    Gone,
    TooLarge,
    UnsupportedMediaType,
    Compile,
    RateLimited,
    Busy,
    Stopping,
    Unavailable,
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Code::Invalid => StatusCode::BAD_REQUEST,
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::Timeout => StatusCode::REQUEST_TIMEOUT,
            Code::NeedsReset | Code::Conflict | Code::Limit => StatusCode::CONFLICT,
            Code::Gone => StatusCode::GONE,
            Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::UnsupportedMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Code::Compile => StatusCode::UNPROCESSABLE_ENTITY,
            Code::RateLimited | Code::Busy => StatusCode::TOO_MANY_REQUESTS,
            Code::Stopping | Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        matches!(self, Code::Timeout | Code::RateLimited | Code::Busy | Code::Stopping | Code::Unavailable)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub code: Code,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Box<Plan>>,
    /// The oldest id that is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<u64>,
    /// It travels as `Retry-After`.
    #[serde(skip)]
    pub retry_seconds: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub error: Refusal,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>) -> Refusal {
        let retry_seconds = (code.is_transient() && code != Code::Timeout).then_some(1);
        Refusal { code, message: message.into(), plan: None, first: None, retry_seconds }
    }

    /// The answer, after which the connection is closed.
    pub(crate) fn and_close(self) -> Response {
        ([(header::CONNECTION, "close")], self).into_response()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        let with = |code| Refusal::new(code, error.to_string());
        match &error {
            Error::Invalid(_) => with(Code::Invalid),
            Error::Compile(_) => with(Code::Compile),
            Error::NotFound(_) => with(Code::NotFound),
            Error::NeedsReset(plan) => Refusal { plan: Some(plan.clone()), ..with(Code::NeedsReset) },
            Error::Conflict(_) => with(Code::Conflict),
            Error::TooLarge(_) => with(Code::TooLarge),
            Error::Limit(_) => with(Code::Limit),
            Error::Busy => with(Code::Busy),
            Error::Gone { first } => Refusal { first: Some(*first), ..with(Code::Gone) },
            Error::Stopped => with(Code::Stopping),
            Error::Unavailable(_) => with(Code::Unavailable),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (code, retry_seconds) = (self.code, self.retry_seconds);
        let mut response = (code.status(), Json(Envelope { error: self })).into_response();
        response.headers_mut().extend(retry_seconds.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        if code == Code::Unauthorized {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
