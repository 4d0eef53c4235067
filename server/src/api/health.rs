//! What a supervisor and a load balancer ask. Neither needs a token, so neither names a client.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::json;
use tappet_service::ClientStatus;

use super::Api;
use crate::Stopping;

pub async fn health(State(api): State<Arc<Api>>) -> Response {
    let laggards = laggards(&api);
    answer([("failed", laggards.iter().any(|it| it.failure.is_some())), ("starting", !laggards.is_empty())])
}

/// A client that has failed does not count, since the others can still be served.
pub async fn ready(State(api): State<Arc<Api>>, Extension(stopping): Extension<Stopping>) -> Response {
    answer([("stopping", stopping.has_begun()), ("starting", laggards(&api).iter().any(|it| it.failure.is_none()))])
}

/// The clients that are not ready.
fn laggards(api: &Api) -> Vec<ClientStatus> {
    let clients = if api.service.is_ready() { Vec::new() } else { api.service.status().clients };
    clients.into_iter().filter(|client| !client.ready).collect()
}

fn answer(troubles: [(&str, bool); 2]) -> Response {
    match troubles.into_iter().find(|(_, holds)| *holds) {
        None => Json(json!({ "status": "ok" })).into_response(),
        Some((status, _)) => {
            let body = Json(json!({ "status": status }));
            (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "1")], body).into_response()
        }
    }
}
