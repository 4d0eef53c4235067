//! The TCP source: accepts connections, and merges their lines in the order of arrival.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::connection::{self, Reading, Shared};
use crate::background::{Task, block_on};
use crate::inlet::Source;
use crate::position::Place;
use crate::queue::Queue;
use crate::warning::warn_capped;
use crate::{Address, Batch, Error, Position, Progress, Result, tls};

const CONNECTIONS_DEFAULT: usize = 512;
const LINE_BYTES_DEFAULT: usize = 1 << 20;

pub struct Listener {
    shared: Arc<Shared>,
    local_address: SocketAddr,
    received: u64,
    _accepting: Task,
}

async fn bind(address: &Address) -> std::io::Result<TcpListener> {
    let mut found = tokio::net::lookup_host(address.hosts[0].to_string()).await?.collect::<Vec<_>>();
    found.sort_by_key(SocketAddr::is_ipv6);
    let local = *found.first().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let socket = if local.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    // Connections inherit it, so that a sender that vanishes gives up its place in the end.
    socket.set_keepalive(true)?;
    socket.bind(local)?;
    socket.listen(1024)
}

impl Listener {
    pub fn open(address: &Address, position: Option<&Position>) -> Result<Listener> {
        let received = Place::read(address, position)?.map_or(0, |place| place.offset(0));
        let shared = Arc::new(Shared {
            address: address.clone(),
            key: address.secret("key")?.map(|key| connection::digest(&key)),
            tls: tls::server(address)?.map(|config| Arc::new(config).into()),
            line_bytes_max: address.count("line-bytes").unwrap_or(LINE_BYTES_DEFAULT),
            queue: Queue::new(received, Progress::CaughtUp, Batch::BYTES_MAX),
            acknowledged: watch::Sender::new(received),
            reading: watch::Sender::new(0),
            any_admitted: AtomicBool::new(false),
            closing: watch::Sender::new(false),
        });
        let cannot_listen = |error: std::io::Error| match error.kind() {
            // A process that was just killed may still hold the port.
            std::io::ErrorKind::AddrInUse => Error::transient(format!("cannot listen: {error}")),
            _ => Error::fatal(format!("cannot listen: {error}")),
        };
        let listener = block_on(bind(address)).map_err(cannot_listen)?;
        let local_address = listener.local_addr().map_err(cannot_listen)?;
        tracing::info!("listening on tcp://{local_address}");
        Ok(Listener { _accepting: Task::spawn(accept(listener, shared.clone())), shared, local_address, received })
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let connections_max = shared.address.count("connections").unwrap_or(CONNECTIONS_DEFAULT);
    let mut connections = JoinSet::new();
    let mut reading = shared.reading.subscribe();
    let ends = shared.address.ends();
    let all_finished = |count: &usize| *count == 0 && shared.any_admitted.load(Ordering::SeqCst);
    loop {
        tokio::select! {
            biased;
            Some(_) = connections.join_next() => {}
            // Beyond the limit, senders wait in the system's queue, and nothing of theirs is lost.
            accepted = listener.accept(), if connections.len() < connections_max => match accepted {
                Ok((socket, peer)) => {
                    connections.spawn(connection::serve(socket, peer, Reading::begin(&shared)));
                    if connections.len() == connections_max {
                        warn_capped!("{}: at its limit of {connections_max} connections", shared.address);
                    }
                }
                Err(error) => {
                    warn_capped!("{}: cannot accept a connection: {error}", shared.address);
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            },
            _ = async { reading.wait_for(all_finished).await.is_ok() }, if ends => break,
        }
    }
    drop(listener);
    shared.queue.update(|contents| contents.ended = true);
    // They may still have acknowledgements to pass on.
    connections.join_all().await;
}

impl Source for Listener {
    fn receive(&mut self, wait: Duration, batch: &mut Batch) -> Result<()> {
        self.received = self.shared.queue.take(wait, batch)?;
        Ok(())
    }

    fn position(&self) -> Position {
        Place::new(&self.shared.address, vec![self.received]).position()
    }

    fn acknowledge(&mut self, position: &Position) -> Result<()> {
        if let Some(place) = Place::read(&self.shared.address, Some(position))? {
            self.shared.acknowledged.send_modify(|offset| *offset = place.offset(0).max(*offset));
        }
        Ok(())
    }

    fn local_address(&self) -> Option<SocketAddr> {
        Some(self.local_address)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // Senders that wait for their last acknowledgement get a moment to be told.
        self.shared.closing.send_replace(true);
        block_on(async {
            let _ = tokio::time::timeout(Duration::from_secs(1), self.shared.acknowledged.closed()).await;
        });
    }
}
