//! The TCP sink: connects, and writes a line for each message.

use std::sync::Arc;

use futures_util::FutureExt;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;

use super::{CONTROL_BYTES_MAX, FirstLine, Greeting, Reply, Socket, line_of};
use crate::background::in_time;
use crate::outlet::Sink;
use crate::{Address, Error, Message, Result, Stop, tls};

pub struct Sender {
    address: Address,
    stop: Stop,
    link: Option<Link>,
}

struct Link {
    socket: BufReader<Box<dyn Socket>>,
    /// A receiver that takes a key speaks the protocol, so it is asked to acknowledge too.
    acknowledges: bool,
    lines_sent: u64,
    buffer: Vec<u8>,
}

impl Link {
    async fn open(address: &Address) -> Result<Link> {
        let host = &address.hosts[0];
        let socket = dial(&host.to_string()).await.map_err(Error::network)?;
        socket.set_nodelay(true).map_err(Error::network)?;
        let socket: Box<dyn Socket> = if address.uses_tls() {
            let name = ServerName::try_from(host.name.clone()).map_err(Error::fatal)?;
            let connector = TlsConnector::from(Arc::new(tls::client(address)?));
            Box::new(connector.connect(name, socket).await.map_err(Error::network)?)
        } else {
            Box::new(socket)
        };
        let key = address.secret("key")?;
        let acknowledges = address.flag("ack") || key.is_some();
        let mut link = Link { socket: BufReader::new(socket), acknowledges, lines_sent: 0, buffer: Vec::new() };
        if acknowledges {
            link.buffer = line_of(&FirstLine { tappet: Greeting { key, ack: true } });
            link.write().await?;
            link.acknowledgement().await?;
        }
        Ok(link)
    }

    async fn write(&mut self) -> Result<()> {
        self.socket.write_all(&self.buffer).await.map_err(Error::network)?;
        self.socket.flush().await.map_err(Error::network)
    }

    async fn acknowledgement(&mut self) -> Result<u64> {
        let mut line = Vec::new();
        let mut limited = (&mut self.socket).take(CONTROL_BYTES_MAX as u64);
        limited.read_until(b'\n', &mut line).await.map_err(Error::network)?;
        match serde_json::from_slice(&line) {
            Ok(Reply::Acknowledged(lines)) => Ok(lines),
            Ok(Reply::Error(reason)) => Err(Error::refused(format!("the receiver says: {reason}"))),
            Err(_) if line.len() < CONTROL_BYTES_MAX && !line.ends_with(b"\n") => Err(closed()),
            Err(_) => Err(Error::refused("the receiver's answer is not an acknowledgement")),
        }
    }

    /// A write to a connection that the receiver has closed would seem to succeed.
    fn check_open(&mut self) -> Result<()> {
        let mut ignored = [0; 4096];
        while let Some(read) = self.socket.read(&mut ignored).now_or_never() {
            if read.map_err(Error::network)? == 0 {
                return Err(closed());
            }
        }
        Ok(())
    }

    async fn send(&mut self, messages: &[Message<'_>], done: &mut usize) -> Result<()> {
        self.buffer.clear();
        let mut ends = Vec::with_capacity(messages.len());
        for message in messages {
            self.buffer.extend_from_slice(message.payload);
            self.buffer.push(b'\n');
            self.lines_sent += 1 + memchr::memchr_iter(b'\n', message.payload).count() as u64;
            ends.push(self.lines_sent);
        }
        if !self.acknowledges {
            self.check_open()?;
            return self.write().await;
        }
        self.write().await?;
        while *done < messages.len() {
            let lines = self.acknowledgement().await?;
            *done = ends.partition_point(|end| *end <= lines);
        }
        Ok(())
    }
}

/// A slow receiver is waited for without limit, so it takes keepalives to notice one that has vanished.
async fn dial(host: &str) -> std::io::Result<TcpStream> {
    let mut outcome = Err(std::io::ErrorKind::AddrNotAvailable.into());
    for peer in tokio::net::lookup_host(host).await? {
        let socket = if peer.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_keepalive(true)?;
        outcome = socket.connect(peer).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn closed() -> Error {
    Error::transient("the receiver closed the connection")
}

impl Sender {
    pub fn new(address: &Address, stop: &Stop) -> Sender {
        Sender { address: address.clone(), stop: stop.clone(), link: None }
    }
}

impl Sink for Sender {
    fn connect(&mut self, _marks: Option<&[u64]>) -> Result<Vec<u64>> {
        self.link = None;
        self.link = Some(self.stop.run(async { in_time(Link::open(&self.address)).await? })?);
        Ok(Vec::new())
    }

    fn deliver(&mut self, messages: &[Message<'_>], done: &mut usize) -> Result<()> {
        self.stop.run(self.link.as_mut().expect("the outlet connects first").send(messages, done))
    }

    fn close(&mut self) {
        if let Some(mut link) = self.link.take() {
            let _ = self.stop.run(in_time(link.socket.shutdown()));
        }
    }
}
