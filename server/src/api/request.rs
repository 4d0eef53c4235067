//! Reading the parts of a request, with errors in the API's own form.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use bytes::Bytes;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::sync::SemaphorePermit;
use tokio::time::{self, Instant};

use super::account::Account;
use crate::{Code, Refusal};

/// A body that comes more slowly than this, once the timeout has passed, is given up.
const BYTES_PER_SECOND_MIN: f64 = 16_384.0;

pub fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(Code::Invalid, message)
}

/// The name in a route's path.
pub struct Name(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Name, Refusal> {
        let name = Path::from_request_parts(parts, state).await;
        name.map(|Path(name)| Name(name)).map_err(|_| invalid("the name in the path is not UTF-8"))
    }
}

/// The query. Each kind refuses a parameter that it does not know, so that a misspelt `dry_run` deploys nothing.
pub struct Parameters<T>(pub T);

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Parameters<T>, Refusal> {
        Query::try_from_uri(&parts.uri).map(|Query(query)| Parameters(query)).map_err(|error| {
            let text = error.body_text();
            invalid(format!("the query is wrong: {}", text.split_once(": ").map_or(&*text, |(_, cause)| cause)))
        })
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Refusal> {
    headers.get(name).map(|value| value.to_str().map_err(|_| invalid(format!("`{name}` must be ASCII")))).transpose()
}

/// A whole body, and the room that it takes of the client's memory.
pub async fn read_body<'a>(
    account: &'a Account,
    headers: &HeaderMap,
    body: Body,
) -> Result<(Bytes, SemaphorePermit<'a>), Refusal> {
    if header(headers, "content-encoding")?.is_some_and(|encoding| !encoding.eq_ignore_ascii_case("identity")) {
        return Err(Refusal::new(Code::UnsupportedMediaType, "a body must not be compressed"));
    }
    let (most, timeout) = (account.limits.body_bytes_max, account.limits.timeout);
    let too_large = || Refusal::new(Code::TooLarge, format!("a request's body may have at most {most} bytes"));
    let stated = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    if stated.is_some_and(|length| length > most) {
        return Err(too_large());
    }
    let room = account.reserve(stated.unwrap_or(most)).await?;
    let (mut bytes, mut chunks) = (Vec::with_capacity(stated.unwrap_or(0)), body.into_data_stream());
    let started = Instant::now();
    loop {
        let earned = Duration::from_secs_f64(bytes.len() as f64 / BYTES_PER_SECOND_MIN);
        match time::timeout_at((started + earned).min(Instant::now()) + timeout, chunks.next()).await {
            Ok(None) => return account.spend_bytes(bytes.len()).map(|()| (bytes.into(), room)),
            Ok(Some(Ok(chunk))) if bytes.len() + chunk.len() > most => return Err(too_large()),
            Ok(Some(Ok(chunk))) => bytes.extend_from_slice(&chunk),
            Ok(Some(Err(_))) => return Err(invalid("the body is cut short, and none of it was taken")),
            Err(_) => return Err(Refusal::new(Code::Timeout, "the body came too slowly, and none of it was taken")),
        }
    }
}
