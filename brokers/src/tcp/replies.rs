//! What a receiver says to the TCP sink.

use std::time::Duration;

use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, BufReader, ReadHalf};
use tokio::sync::watch;

use super::{CONTROL_BYTES_MAX, Reply, Socket};
use crate::background::{Task, in_time};
use crate::{Error, Result};

/// How long a receiver that keeps answering is given to close.
const CLOSE_WITHIN: Duration = Duration::from_secs(60);

type Input = ReadHalf<Box<dyn Socket>>;

pub enum Replies {
    Acknowledgements(Acknowledgements),
    Ignored(Drain),
}

pub struct Acknowledgements(BufReader<Input>);

impl Acknowledgements {
    pub fn new(input: Input) -> Acknowledgements {
        Acknowledgements(BufReader::new(input))
    }

    /// How many of the connection's lines are safe.
    pub async fn next(&mut self) -> Result<u64> {
        let mut line = Vec::new();
        let mut limited = (&mut self.0).take(CONTROL_BYTES_MAX as u64);
        limited.read_until(b'\n', &mut line).await.map_err(Error::network)?;
        match serde_json::from_slice(&line) {
            Ok(Reply::Acknowledged(lines)) => Ok(lines),
            Ok(Reply::Error(reason)) => Err(Error::refused(format!("the receiver says: {reason}"))),
            Err(_) if line.len() < CONTROL_BYTES_MAX && !line.ends_with(b"\n") => Err(closed()),
            Err(_) => Err(Error::refused("the receiver's answer is not an acknowledgement")),
        }
    }
}

/// Reads and drops all that comes, also while there is nothing to send. A receiver that answers each line would
/// otherwise stop reading once its answers had filled the connection.
pub struct Drain {
    /// It changes at each read, and is closed with the connection.
    failure: watch::Receiver<Option<Error>>,
    _reading: Task,
}

impl Drain {
    pub fn start(mut input: Input) -> Drain {
        let (heard, failure) = watch::channel(None);
        let reading = async move {
            let mut ignored = vec![0; 16 << 10];
            let error = loop {
                match input.read(&mut ignored).await {
                    Ok(1..) => heard.send_modify(|_| {}),
                    // Many receivers close TLS without a farewell.
                    Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => break error,
                    _ => return,
                }
            };
            heard.send_replace(Some(Error::network(error)));
        };
        Drain { failure, _reading: Task::spawn(reading) }
    }

    /// A write to a connection that the receiver has closed would seem to succeed.
    pub fn check_open(&self) -> Result<()> {
        self.failure.has_changed().map(drop).map_err(|_| self.failure.borrow().clone().unwrap_or_else(closed))
    }

    /// Waits for the receiver to close, unless it falls silent or never stops talking.
    pub async fn finish(mut self) -> Result<()> {
        let closing = async {
            while in_time(self.failure.changed()).await?.is_ok() {}
            self.failure.borrow().clone().map_or(Ok(()), Err)
        };
        let late = |_| Error::transient(format!("it still answers after {} s", CLOSE_WITHIN.as_secs()));
        tokio::time::timeout(CLOSE_WITHIN, closing).await.map_err(late)?
    }
}

fn closed() -> Error {
    Error::transient("the receiver closed the connection")
}
