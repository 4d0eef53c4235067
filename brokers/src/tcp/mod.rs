//! Lines over TCP.
//!
//! A sender may begin with a greeting, `{"tappet":{"key":"…","ack":true}}`. The listener answers one that asks for
//! acknowledgements with lines of `{"acknowledged":N}`, and tells any sender why it is turned away with `{"error":"…"}`.

mod connection;
mod listener;
mod replies;
mod sender;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

pub use listener::Listener;
pub use sender::Sender;

/// The longest greeting or reply.
const CONTROL_BYTES_MAX: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Greeting {
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    ack: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FirstLine<T> {
    tappet: T,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    /// How many of the connection's lines, after the greeting, are safe.
    Acknowledged(u64),
    Error(String),
}

fn line_of(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("it is plain data");
    line.push(b'\n');
    line
}

/// A socket, with or without TLS.
trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}
