//! Passes the page's calls of the service's API on to the target, with the target's token in place of the studio's.

use std::io::{self, Read};
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::Response;
use axum::routing::any;
use bytes::Bytes;
use tappet_server::{Code, Limits, Refusal, Stopping};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::Targets;
use crate::limits::PROXIED_MAX;
use crate::request::{failed, invalid, on_thread, whole_body};

pub const PREFIX: &str = "/service";
const SENT_HEADERS: [&str; 4] = ["content-type", "accept", "idempotency-key", "last-event-id"];
const CHUNK_BYTES: usize = 64 << 10;

pub fn proxy(targets: Arc<Targets>) -> Router {
    let state = (targets, Arc::new(Semaphore::new(PROXIED_MAX)));
    Router::new().route(&format!("{PREFIX}/{{*path}}"), any(pass_on)).with_state(state)
}

async fn pass_on(
    State((targets, places)): State<(Arc<Targets>, Arc<Semaphore>)>,
    request: Request,
) -> Result<Response, Refusal> {
    let too_many = |_| Refusal::new(Code::RateLimited, format!("the studio passes on {PROXIED_MAX} requests at once"));
    let place = places.try_acquire_owned().map_err(too_many)?;
    let (mut head, body) = request.into_parts();
    // A remote service may share its host with others, under a path.
    let plain = head.uri.path().to_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    if plain.split(['/', '\\']).any(|part| part == "..") {
        return Err(invalid("a path of the service has no `..`"));
    }
    let stopping = head.extensions.remove::<Stopping>();
    let body = whole_body(body, Limits::default().body_bytes_max).await?;
    let (answer, place) = on_thread(move || {
        let target = &head.uri.path_and_query().map_or(PREFIX, |it| it.as_str())[PREFIX.len()..];
        let headers = SENT_HEADERS.into_iter().filter_map(|name| Some((name, head.headers.get(name)?.to_str().ok()?)));
        let answer = targets.client()?.raw(head.method.as_str(), target, &headers.collect::<Vec<_>>(), &body);
        Ok((answer.map_err(|error| failed(error.to_string()))?, place))
    })
    .await?;
    let (head, reader) = answer.into_parts();
    // The page would take a 401 for the end of its own token.
    if head.status == StatusCode::UNAUTHORIZED {
        return Err(Refusal::new(Code::Forbidden, "the service wants another token; give `--token-file`"));
    }
    let mut response = Response::new(relayed(reader, place, stopping));
    *response.status_mut() = head.status;
    for name in [header::CONTENT_TYPE, header::RETRY_AFTER] {
        response.headers_mut().extend(head.headers.get(&name).map(|value| (name, value.clone())));
    }
    Ok(response)
}

/// The reading thread ends with the answer, or at the first bytes after the page has gone. A feed has heartbeats.
fn relayed(mut reader: Box<dyn Read + Send>, place: OwnedSemaphorePermit, stopping: Option<Stopping>) -> Body {
    let (sender, receiver) = mpsc::channel::<io::Result<Bytes>>(4);
    tokio::task::spawn_blocking(move || {
        let (_place, mut buffer) = (place, vec![0; CHUNK_BYTES]);
        loop {
            let chunk = match reader.read(&mut buffer) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|length| Bytes::copy_from_slice(&buffer[..length])),
            };
            if chunk.is_err() | sender.blocking_send(chunk).is_err() {
                return;
            }
        }
    });
    Body::from_stream(futures_util::stream::unfold((receiver, stopping), async |(mut receiver, stopping)| {
        let chunk = match &stopping {
            None => receiver.recv().await,
            Some(stopping) => tokio::select! {
                chunk = receiver.recv() => chunk,
                () = stopping.wait() => Some(Err(io::ErrorKind::ConnectionAborted.into())),
            },
        };
        Some((chunk?, (receiver, stopping)))
    }))
}
