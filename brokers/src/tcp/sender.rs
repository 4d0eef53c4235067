//! The TCP sink: connects, and writes a line for each message.

use std::sync::Arc;

use rustls::pki_types::ServerName;
use tokio::io::{self, AsyncWriteExt, WriteHalf};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;

use super::replies::{Acknowledgements, Drain, Replies};
use super::{FirstLine, Greeting, Socket, line_of};
use crate::background::in_time;
use crate::outlet::Sink;
use crate::{Address, Error, Message, Result, Stop, tls};

type Output = WriteHalf<Box<dyn Socket>>;

pub struct Sender {
    address: Address,
    stop: Stop,
    link: Option<Link>,
}

struct Link {
    output: Output,
    replies: Replies,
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
        let ((input, mut output), key) = (io::split(socket), address.secret("key")?);
        // A receiver that takes a key speaks the protocol, so it is asked to acknowledge too.
        let replies = if address.flag("ack") || key.is_some() {
            write(&mut output, &line_of(&FirstLine { tappet: Greeting { key, ack: true } })).await?;
            let mut acknowledgements = Acknowledgements::new(input);
            acknowledgements.next().await?;
            Replies::Acknowledgements(acknowledgements)
        } else {
            Replies::Ignored(Drain::start(input))
        };
        Ok(Link { output, replies, lines_sent: 0, buffer: Vec::new() })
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
        let writing = write(&mut self.output, &self.buffer);
        let acknowledgements = match &mut self.replies {
            Replies::Acknowledgements(acknowledgements) => acknowledgements,
            Replies::Ignored(drain) => {
                drain.check_open()?;
                return writing.await;
            }
        };
        let counting = async {
            while *done < messages.len() {
                let lines = acknowledgements.next().await?;
                *done = ends.partition_point(|end| *end <= lines);
            }
            Ok(())
        };
        // Side by side, since a receiver that acknowledges each line could otherwise wait for this to read.
        tokio::try_join!(counting, writing).map(drop)
    }

    /// An error means that the receiver may not have had everything.
    async fn close(mut self) -> Result<()> {
        // If this fails, the replies tell why.
        let _ = in_time(self.output.shutdown()).await;
        match self.replies {
            Replies::Acknowledgements(_) => Ok(()),
            // A reply to a closed socket would reset the connection, and drop the lines still on their way.
            Replies::Ignored(drain) => drain.finish().await,
        }
    }
}

async fn write(output: &mut Output, bytes: &[u8]) -> Result<()> {
    output.write_all(bytes).await.map_err(Error::network)?;
    output.flush().await.map_err(Error::network)
}

/// A slow receiver is waited for without limit, so it takes keepalives to notice one that has vanished.
async fn dial(host: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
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
        if let Some(link) = self.link.take()
            && let Err(error) = self.stop.run(link.close())
            && !error.is_stopped()
        {
            tracing::warn!(
                "{}: the receiver did not close in turn, and may lack the last lines: {error}",
                self.address
            );
        }
    }
}
