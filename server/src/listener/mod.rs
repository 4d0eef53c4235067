//! Accepting connections, plain or with TLS, and stopping in good order.

mod connection;
mod stall;
mod tls;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use axum::Router;
use tokio::runtime::{self, Runtime};
use tokio::sync::{Semaphore, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time;

pub(crate) use connection::Connection;
pub use tls::Tls;
pub(crate) use tls::{certificates, provider};

use crate::{Code, Limits, Refusal};

/// The connections past the limit that are told so. Any more are closed unanswered.
const REFUSALS_MAX: usize = 64;
/// How long the requests in hand get to finish at a stop.
const GRACE: Duration = Duration::from_secs(5);
/// A server that has just been killed takes a moment to let go of its address.
const BIND_WAIT: Duration = Duration::from_secs(2);
const THREADS_MAX: usize = 8;

/// An address that has been taken, and is not yet served.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
}

/// What all the connections of a listener share.
pub(crate) struct Server {
    pub on_loopback: bool,
    tls: Option<Tls>,
    limits: Limits,
    places: Arc<Semaphore>,
    stopping: Stopping,
}

/// A request's extension, by which a long answer learns that it should end.
#[derive(Clone)]
pub struct Stopping(watch::Receiver<bool>);

impl Stopping {
    pub async fn wait(&self) {
        // An error means that the server is gone.
        let _ = self.0.clone().wait_for(|stopping| *stopping).await;
    }

    pub fn has_begun(&self) -> bool {
        *self.0.borrow()
    }
}

/// A server, on threads of its own. Dropping it stops it.
pub struct Running {
    stop: watch::Sender<bool>,
    work: Option<(Runtime, JoinHandle<()>)>,
}

impl Listener {
    /// `address` is `HOST:PORT`. Port 0 takes any that is free.
    pub fn bind(address: &str, tls: Option<Tls>) -> io::Result<Listener> {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"));
        let started = Instant::now();
        let socket = loop {
            match TcpListener::bind(address) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && started.elapsed() < BIND_WAIT => {
                    thread::sleep(Duration::from_millis(20));
                }
                bound => break bound.map_err(named)?,
            }
        };
        Ok(Listener { address: socket.local_addr()?, socket, tls })
    }

    /// Whether binding `address` would take only loopback.
    pub fn would_be_loopback(address: &str) -> io::Result<bool> {
        Ok(address.to_socket_addrs()?.all(|address| address.ip().to_canonical().is_loopback()))
    }

    pub fn is_loopback(&self) -> bool {
        self.address.ip().to_canonical().is_loopback()
    }

    /// Where a client on this machine finds it.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }

    pub fn serve(self, routes: Router, limits: &Limits) -> io::Result<Running> {
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).clamp(2, THREADS_MAX);
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("tappet-http")
            .enable_all()
            .build()?;
        let (stop, stopping) = watch::channel(false);
        let server = Server {
            on_loopback: self.is_loopback(),
            tls: self.tls,
            limits: *limits,
            places: Arc::new(Semaphore::new(limits.connections_max)),
            stopping: Stopping(stopping),
        };
        self.socket.set_nonblocking(true)?;
        let socket = runtime.block_on(async { tokio::net::TcpListener::from_std(self.socket) })?;
        let accepting = runtime.spawn(accept(socket, Arc::new(server), routes.with_state(())));
        Ok(Running { stop, work: Some((runtime, accepting)) })
    }
}

impl Server {
    pub fn connections(&self) -> usize {
        self.limits.connections_max - self.places.available_permits()
    }
}

async fn accept(socket: tokio::net::TcpListener, server: Arc<Server>, routes: Router) {
    let message = format!("the server has its limit of {} connections", server.limits.connections_max);
    let refusal = Refusal::new(Code::Unavailable, message);
    let full = Router::new().fallback(async move || refusal.and_close());
    let refusals = Arc::new(Semaphore::new(REFUSALS_MAX));
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            accepted = socket.accept() => accepted,
            Some(_) = connections.join_next() => continue,
            () = server.stopping.wait() => break,
        };
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            Err(error) => {
                // Most likely there are no file descriptors left, which trying again at once would not change.
                tracing::error!("cannot accept a connection: {error}");
                time::sleep(Duration::from_millis(500)).await;
                continue;
            }
        };
        let place = server.places.clone().try_acquire_owned().map(|place| (place, &routes));
        if let Ok((place, routes)) = place.or_else(|_| refusals.clone().try_acquire_owned().map(|it| (it, &full))) {
            connections.spawn(connection::serve(stream, peer, server.clone(), routes.clone(), place));
        }
    }
    drop(socket);
    let _ = time::timeout(GRACE, async { while connections.join_next().await.is_some() {} }).await;
}

impl Running {
    /// Takes no more requests, and waits a few seconds for those in hand.
    pub fn stop(self) {}
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.send_replace(true);
        if let Some((runtime, accepting)) = self.work.take() {
            let _ = runtime.block_on(accepting);
            runtime.shutdown_background();
        }
    }
}
