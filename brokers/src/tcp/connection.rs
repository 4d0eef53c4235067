//! One sender's connection to the listener.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::{CONTROL_BYTES_MAX, FirstLine, Greeting, Reply, Socket, line_of};
use crate::background::in_time;
use crate::queue::Queue;
use crate::warning::warn_capped;
use crate::{Address, Error, Kind, Message, Result};

const READ_BYTES: usize = 64 << 10;
/// How much of an overlong line is kept, to show in its reject.
const EXCERPT_BYTES: usize = 256;
const RECEIPTS_MAX: usize = 1024;

pub struct Shared {
    pub address: Address,
    pub key: Option<Vec<u8>>,
    pub tls: Option<TlsAcceptor>,
    pub line_bytes_max: usize,
    /// Its mark counts the lines of all connections.
    pub queue: Queue<u64>,
    pub acknowledged: watch::Sender<u64>,
    /// How many connections may yet bring lines.
    pub reading: watch::Sender<usize>,
    pub any_admitted: AtomicBool,
    pub closing: watch::Sender<bool>,
}

/// Keys are compared by digest, so that the time taken tells nothing of them.
pub fn digest(key: &str) -> Vec<u8> {
    ring::digest::digest(&ring::digest::SHA256, key.as_bytes()).as_ref().to_vec()
}

/// Once the listener's first `offset` lines are safe, so are this connection's first `lines`.
#[derive(Clone, Copy)]
struct Receipt {
    offset: u64,
    lines: u64,
}

/// Counts a connection in `Shared::reading` until it is dropped.
pub struct Reading(Arc<Shared>);

impl Reading {
    pub fn begin(shared: &Arc<Shared>) -> Reading {
        shared.reading.send_modify(|count| *count += 1);
        Reading(shared.clone())
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.0.reading.send_modify(|count| *count -= 1);
    }
}

pub async fn serve(socket: TcpStream, peer: SocketAddr, reading: Reading) {
    let shared = reading.0.clone();
    if let Err(error) = converse(socket, &shared, reading).await {
        warn_capped!("{}: the connection from {peer} is closed: {error}", shared.address);
    }
}

async fn converse(socket: TcpStream, shared: &Shared, counted: Reading) -> Result<()> {
    socket.set_nodelay(true).map_err(Error::network)?;
    let mut socket: Box<dyn Socket> = match &shared.tls {
        Some(acceptor) => Box::new(in_time(acceptor.accept(socket)).await?.map_err(Error::network)?),
        None => Box::new(socket),
    };
    let mut buffer = Vec::new();
    let greeted = if shared.key.is_some() {
        in_time(greet(&mut socket, &mut buffer, shared)).await.flatten()
    } else {
        greet(&mut socket, &mut buffer, shared).await
    };
    let greeting = match greeted {
        Ok(Some(greeting)) => greeting,
        Ok(None) => return Ok(()),
        Err(error) => {
            turn_away(socket, &error).await;
            return Err(error);
        }
    };

    let (input, output) = tokio::io::split(socket);
    let receipts = greeting.ack.then(Mutex::default);
    let finished = watch::Sender::new(false);
    let reading = async {
        let result = read_lines(input, buffer, shared, receipts.as_ref()).await;
        drop(counted);
        finished.send_replace(true);
        result
    };
    match &receipts {
        Some(receipts) => {
            let (read, _) = tokio::join!(reading, acknowledge(output, shared, receipts, finished.subscribe()));
            read
        }
        None => reading.await,
    }
}

/// Reads the first line and admits the sender. A line that is not a greeting stays in the buffer. Gives nothing for a
/// connection that closes without a byte, as a port check does.
async fn greet(socket: &mut Box<dyn Socket>, buffer: &mut Vec<u8>, shared: &Shared) -> Result<Option<Greeting>> {
    while !buffer.contains(&b'\n') && buffer.len() < CONTROL_BYTES_MAX {
        buffer.reserve(CONTROL_BYTES_MAX);
        if socket.read_buf(buffer).await.map_err(Error::network)? == 0 {
            break;
        }
    }
    if buffer.is_empty() {
        return Ok(None);
    }
    let end = memchr::memchr(b'\n', buffer).map_or(buffer.len(), |at| at + 1);
    let line = &buffer[..end];
    // Any web page can make a browser post to a port on loopback.
    if [&b"POST /"[..], b"GET /", b"HEAD /", b"OPTIONS /"].iter().any(|method| line.starts_with(method))
        && (line.trim_ascii_end().ends_with(b" HTTP/1.1") || !line.ends_with(b"\n"))
    {
        return Err(Error::refused("this port takes plain lines, not HTTP"));
    }
    if line.starts_with(&[0x16, 0x03]) {
        return Err(Error::refused("this port does not use TLS"));
    }
    let greeting = match serde_json::from_slice::<FirstLine<Map<String, Value>>>(line) {
        // serde would also read a struct from an array.
        Ok(FirstLine { tappet }) if line.trim_ascii_start().starts_with(b"{") => {
            buffer.drain(..end);
            serde_json::from_value(tappet.into())
                .map_err(|_| Error::refused("a greeting can have `key`, a string, and `ack`, a boolean"))?
        }
        _ => Greeting::default(),
    };
    if shared.key.is_some() && shared.key != greeting.key.as_deref().map(digest) {
        return Err(Error::refused(r#"the first line must be {"tappet":{"key":"…"}}, with the right key"#));
    }
    shared.any_admitted.store(true, Ordering::SeqCst);
    Ok(Some(greeting))
}

async fn turn_away(mut socket: Box<dyn Socket>, error: &Error) {
    let farewell = async {
        socket.write_all(&line_of(&Reply::Error(error.to_string()))).await?;
        socket.shutdown().await?;
        // Closing with bytes unread would reset the connection before the sender had read why.
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
    };
    let _ = tokio::time::timeout(Duration::from_secs(1), farewell).await;
}

async fn read_lines(
    mut input: impl AsyncRead + Unpin,
    mut buffer: Vec<u8>,
    shared: &Shared,
    receipts: Option<&Mutex<VecDeque<Receipt>>>,
) -> Result<()> {
    let mut lines = 0;
    // The buffer has no line feed before this.
    let mut searched = 0;
    // The buffer begins with the excerpt of a line that is too long.
    let mut overlong = false;
    loop {
        if let Some(last) = memchr::memrchr(b'\n', &buffer[searched..]).map(|at| searched + at) {
            let add = |contents: &mut crate::queue::Contents<u64>| {
                let mut start = 0;
                for end in memchr::memchr_iter(b'\n', &buffer[..=last]) {
                    let line = &buffer[start..end];
                    let (payload, kind) = if std::mem::take(&mut overlong) || line.len() > shared.line_bytes_max {
                        (&line[..EXCERPT_BYTES.min(shared.line_bytes_max)], Kind::TooLong)
                    } else {
                        (line.strip_suffix(b"\r").unwrap_or(line), Kind::Data)
                    };
                    contents.mark += 1;
                    contents.messages.push(Message { payload, offset: contents.mark, time: None, kind });
                    lines += 1;
                    start = end + 1;
                }
                // It is noted under the queue's lock, so that it is there before the acknowledgement can be.
                if let Some(mut receipts) = receipts.map(|receipts| receipts.lock().unwrap()) {
                    receipts.truncate(RECEIPTS_MAX - 1);
                    receipts.push_back(Receipt { offset: contents.mark, lines });
                }
            };
            shared.queue.push(add).await;
            buffer.drain(..=last);
            buffer.shrink_to(2 * READ_BYTES);
        }
        if overlong || buffer.len() > shared.line_bytes_max {
            overlong = true;
            buffer.truncate(EXCERPT_BYTES.min(shared.line_bytes_max));
        }
        searched = buffer.len();
        buffer.reserve(READ_BYTES);
        match input.read_buf(&mut buffer).await {
            Ok(1..) => {}
            // Many senders close TLS without a farewell.
            Err(error) if buffer.is_empty() && error.kind() == std::io::ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(Error::transient(format!("{error}, {} bytes into a line", buffer.len()))),
            Ok(0) if buffer.is_empty() => return Ok(()),
            // A sender that counts acknowledgements will send the whole line again.
            Ok(0) if receipts.is_some() => return Err(Error::transient("its last line has no line feed")),
            Ok(0) => buffer.push(b'\n'),
        }
    }
}

/// Runs beside the reading, so that a sender that reads nothing until it has written everything is not stuck.
async fn acknowledge(
    mut output: impl AsyncWrite + Unpin,
    shared: &Shared,
    receipts: &Mutex<VecDeque<Receipt>>,
    mut finished: watch::Receiver<bool>,
) -> std::io::Result<()> {
    let (mut acknowledged, mut closing) = (shared.acknowledged.subscribe(), shared.closing.subscribe());
    let mut to_tell = Some(0);
    loop {
        let (is_finished, is_closing) = (*finished.borrow_and_update(), *closing.borrow_and_update());
        let safe = *acknowledged.borrow_and_update();
        let settled = {
            let mut receipts = receipts.lock().unwrap();
            while let Some(receipt) = receipts.pop_front_if(|receipt| receipt.offset <= safe) {
                to_tell = Some(receipt.lines);
            }
            receipts.is_empty()
        };
        if let Some(lines) = to_tell.take() {
            output.write_all(&line_of(&Reply::Acknowledged(lines))).await?;
            output.flush().await?;
        }
        if is_closing || is_finished && settled {
            return output.shutdown().await;
        }
        tokio::select! {
            _ = acknowledged.changed() => {}
            _ = finished.changed() => {}
            _ = closing.changed() => {}
        }
    }
}
