//! Reading a request, with errors in the form of the service's.

use axum::Json;
use axum::body::to_bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::request::Parts;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use tappet_server::{Code, Refusal};

use crate::limits::{BODY_BYTES_MAX, BODY_TIME_MAX};

pub type Answer<T> = Result<Json<T>, Refusal>;

pub fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(Code::Invalid, message)
}

/// The request was understood, but the program does not allow it.
pub fn unfit(message: impl Into<String>) -> Refusal {
    Refusal::new(Code::Compile, message)
}

pub fn failed(message: impl Into<String>) -> Refusal {
    Refusal::new(Code::Unavailable, message)
}

/// A body of JSON.
pub struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Body<T>, Refusal> {
        let bytes = whole_body(request.into_body(), BODY_BYTES_MAX).await?;
        serde_json::from_slice(&bytes).map(Body).map_err(|error| invalid(format!("the body is wrong: {error}")))
    }
}

pub async fn whole_body(body: axum::body::Body, bytes_max: usize) -> Result<Bytes, Refusal> {
    match tokio::time::timeout(BODY_TIME_MAX, to_bytes(body, bytes_max)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => Err(Refusal::new(Code::TooLarge, format!("a body must be whole, and at most {bytes_max} bytes"))),
        Err(_) => Err(Refusal::new(Code::Timeout, "the body came too slowly")),
    }
}

/// The query.
pub struct Parameters<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Parameters<T>, Refusal> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(query)| Parameters(query))
            .map_err(|error| invalid(error.body_text()))
    }
}

#[derive(serde::Deserialize)]
pub struct AtPath {
    pub path: String,
}

/// Runs work that blocks.
pub async fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|_| failed("the request crashed; this is a fault in Tappet"))?
}
