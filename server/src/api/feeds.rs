//! A program's outputs, rejects and recording: followed as server-sent events, or downloaded.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{self, HeaderName};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use tappet::internal::events::json;
use tappet_service::{Error, Feed, Follower, Page, Start};
use tokio::sync::OwnedSemaphorePermit;
use tokio::{task, time};

use super::Api;
use super::account::{Account, Own};
use super::request::{Name, Parameters, header, invalid};
use crate::refusal::Envelope;
use crate::{Caller, Guard, Refusal, Stopping};

/// After this much silence something is sent, so that both ends and any proxy know that the other is there.
const HEARTBEAT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    from: Option<End>,
    after: Option<u64>,
    follow: Option<bool>,
    output: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum End {
    Start,
    Now,
}

/// A request for one of a program's feeds.
pub struct Asking {
    account: Arc<Account>,
    program: String,
    output: Option<String>,
    start: Start,
    follow: bool,
}

/// What may end an answer before its feed does.
struct Leave {
    guard: Guard,
    caller: Caller,
    stopping: Stopping,
    _place: OwnedSemaphorePermit,
}

impl FromRequestParts<Arc<Api>> for Asking {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Asking, Refusal> {
        let (Own(account), Name(program)) =
            (Own::from_request_parts(parts, api).await?, Name::from_request_parts(parts, api).await?);
        let Parameters(Wanted { from, after, follow, output }) = Parameters::from_request_parts(parts, api).await?;
        let last = header(&parts.headers, "last-event-id")?.filter(|id| !id.is_empty()).map(str::parse).transpose();
        let follow = follow.unwrap_or(true);
        let start = match (last.map_err(|_| invalid("`Last-Event-ID` must be a whole number"))?.or(after), from) {
            (Some(id), _) => Start::After(id),
            (None, Some(End::Now)) => Start::Next,
            (None, None) if follow => Start::Next,
            (None, _) => Start::Oldest,
        };
        Ok(Asking { account, program, output, start, follow })
    }
}

type Context = (State<Arc<Api>>, Extension<Caller>, Extension<Stopping>);

pub async fn outputs(context: Context, asking: Asking) -> Result<Response, Refusal> {
    answer(Feed::Outputs, context, asking).await
}

pub async fn rejects(context: Context, asking: Asking) -> Result<Response, Refusal> {
    answer(Feed::Rejects, context, asking).await
}

pub async fn recording(context: Context, asking: Asking) -> Result<Response, Refusal> {
    answer(Feed::Recording, context, asking).await
}

async fn answer(feed: Feed, context: Context, asking: Asking) -> Result<Response, Refusal> {
    let (State(api), Extension(caller), Extension(stopping)) = context;
    let Asking { account, program, output, start, follow } = asking;
    let leave = || account.add_follower().map(|_place| Leave { guard: api.guard.clone(), caller, stopping, _place });
    let open = |start| account.client.follow(&program, feed, output.as_deref(), start);
    if follow {
        return Ok(events(open(start)?, leave()?));
    }
    let leave = leave()?;
    account.catch_up().await?;
    Ok(download(open(start)?, open(Start::Next)?.position(), leave))
}

fn events(follower: Follower, leave: Leave) -> Response {
    // With this, a reader that is cut off before the first event still knows where to go on.
    let first = mark(&follower);
    let rest = stream::unfold(Some((follower, leave)), async |state| {
        let (mut follower, leave) = state?;
        Some(match next_events(&mut follower, &leave).await {
            Ok(text) => (text, Some((follower, leave))),
            Err(error) => {
                let data = serde_json::to_string(&Envelope { error }).expect("a refusal is plain data");
                (format!("event: end\ndata: {data}\n\n").into_bytes(), None)
            }
        })
    });
    let headers = [
        (http::header::CONTENT_TYPE, "text/event-stream"),
        // Otherwise nginx holds events back until it has a buffer full.
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(stream::iter([first]).chain(rest).map(Ok::<_, Infallible>))).into_response()
}

fn mark(follower: &Follower) -> Vec<u8> {
    format!("id: {}\n\n", follower.position()).into_bytes()
}

async fn next_events(follower: &mut Follower, leave: &Leave) -> Result<Vec<u8>, Refusal> {
    // A reader that keeps up with a long feed never has to wait, and would keep its thread from others.
    task::coop::consume_budget().await;
    let page = tokio::select! {
        biased;
        () = leave.stopping.wait() => return Err(Error::Stopped.into()),
        page = time::timeout(HEARTBEAT, follower.next()) => page,
    };
    leave.guard.confirm(&leave.caller)?;
    match page {
        Ok(page) => Ok(frame(&page.inspect_err(log_fault)?)),
        Err(_) => Ok(mark(follower)),
    }
}

fn log_fault(error: &Error) {
    if let Error::Unavailable(cause) = error {
        tracing::error!("cannot give a feed: {cause}");
    }
}

fn frame(page: &Page) -> Vec<u8> {
    let mut text = Vec::with_capacity(page.text().len() * 3 / 2);
    for (id, line) in page.lines() {
        text.extend_from_slice(b"id: ");
        json::write_int(id as i64, &mut text);
        text.extend_from_slice(b"\ndata: ");
        text.extend_from_slice(line);
        text.extend_from_slice(b"\n\n");
    }
    text
}

/// The lines up to the id `last`. An error breaks the connection off, so that a part cannot pass for the whole.
fn download(follower: Follower, last: u64, leave: Leave) -> Response {
    let pages = stream::try_unfold((follower, leave), move |(mut follower, leave)| async move {
        task::coop::consume_budget().await;
        leave.guard.confirm(&leave.caller).map_err(|refusal| refusal.message)?;
        if follower.position() >= last {
            return Ok::<_, String>(None);
        }
        let page = follower.try_next().inspect_err(log_fault).map_err(|error| error.to_string())?;
        Ok(page.map(|page| {
            let length = page.lines().take_while(|(id, _)| *id <= last).map(|(_, line)| line.len() + 1).sum();
            (page.text()[..length].to_vec(), (follower, leave))
        }))
    });
    ([(http::header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(pages)).into_response()
}
