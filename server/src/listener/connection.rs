//! One connection, from its handshake to its close.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::Router;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper::{Method, Request};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time;

use super::Server;
use super::stall::Impatient;

const HEAD_BYTES_MAX: usize = 64 << 10;
/// How long what a peer still sends is read and dropped.
const LINGER: Duration = Duration::from_secs(5);

/// A request's extension.
pub(crate) struct Connection {
    pub server: Arc<Server>,
    /// Its place among the connections of the first client that used it.
    pub place: OnceLock<OwnedSemaphorePermit>,
}

pub async fn serve(
    stream: TcpStream,
    peer: SocketAddr,
    server: Arc<Server>,
    routes: Router,
    _place: OwnedSemaphorePermit,
) {
    let _ = stream.set_nodelay(true);
    let stream = Impatient::new(stream, server.limits.timeout);
    let Some(tls) = &server.tls else { return answer(stream, peer, &server, routes).await };
    let handshake = tokio::select! {
        handshake = time::timeout(server.limits.timeout, tls.accept(stream)) => handshake,
        () = server.stopping.wait() => return,
    };
    match handshake.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(stream) => answer(stream, peer, &server, routes).await,
        Err(error) => tracing::debug!(%peer, "no TLS handshake: {error}"),
    }
}

async fn answer(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: SocketAddr,
    server: &Arc<Server>,
    routes: Router,
) {
    let connection = Arc::new(Connection { server: server.clone(), place: OnceLock::new() });
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(connection.clone());
        request.extensions_mut().insert(connection.server.stopping.clone());
        let (started, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
        let has_body = !request.body().is_end_stream();
        let answering = routes.call(request);
        async move {
            let Ok(mut response) = answering.await;
            // A body that was left unread ends the connection, which the peer must know before it sends more on it.
            if has_body && !(response.status().is_success() && matches!(method, Method::POST | Method::PUT)) {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            // A query can hold a key, which is a client's data.
            let (path, status) = (uri.path(), response.status().as_u16());
            tracing::debug!(%peer, %method, path, status, seconds = started.elapsed().as_secs_f64(), "answered");
            Ok::<_, Infallible>(response)
        }
    });
    {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(server.limits.timeout).max_header_size(HEAD_BYTES_MAX);
        let mut serving = pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        let outcome = tokio::select! {
            outcome = &mut serving => outcome,
            () = server.stopping.wait() => {
                serving.as_mut().graceful_shutdown();
                serving.await
            }
        };
        if let Err(error) = outcome {
            return tracing::debug!(%peer, "closed a connection: {error}");
        }
    }
    // Closing on a body that is still arriving would reset the connection, and its sender would never see the refusal.
    let mut nowhere = tokio::io::sink();
    tokio::select! {
        _ = time::timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere)) => {}
        () = server.stopping.wait() => {}
    }
}
