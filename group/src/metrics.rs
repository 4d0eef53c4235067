//! A member's counters for Prometheus.

use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::file::{Member, Role};

const REQUEST_BYTES_MAX: u64 = 16 << 10;
const REQUEST_TIME_MAX: Duration = Duration::from_secs(2);

/// A member's latest counters, for other threads to read.
#[derive(Clone)]
pub struct Board {
    role: Role,
    name: String,
    counters: Arc<Mutex<Vec<(&'static str, u64)>>>,
}

impl Board {
    pub(crate) fn new(member: &Member) -> Board {
        Board { role: Role::of(member.party), name: member.name.clone(), counters: Arc::default() }
    }

    pub(crate) fn post(&self, counters: Vec<(&'static str, u64)>) {
        *self.counters.lock().unwrap_or_else(PoisonError::into_inner) = counters;
    }

    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        self.counters.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Answers `GET /metrics` for as long as the process lives. There is no key, so the address must be a loopback one.
    pub fn serve(self, address: SocketAddr) -> Result<SocketAddr, String> {
        if !address.ip().is_loopback() {
            return Err(
                "metrics are served on loopback only; elsewhere use `tappet trust status --prometheus`".to_owned()
            );
        }
        let failed = |error| format!("cannot listen on {address}: {error}");
        let listener = TcpListener::bind(address).map_err(failed)?;
        let bound = listener.local_addr().map_err(failed)?;
        thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = self.respond(&stream)));
        Ok(bound)
    }

    fn respond(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_read_timeout(Some(REQUEST_TIME_MAX))?;
        let lines = BufReader::new(stream.take(REQUEST_BYTES_MAX)).lines();
        let head: Vec<_> = lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let (status, text) = match head.first().is_some_and(|line| line.starts_with("GET /metrics ")) {
            true => {
                ("200 OK", text(self.role, self.counters().into_iter().map(|(name, count)| (name, &*self.name, count))))
            }
            false => ("404 Not Found", "only /metrics is here\n".to_owned()),
        };
        let headers =
            format!("content-type: text/plain; version=0.0.4\r\ncontent-length: {}\r\nconnection: close", text.len());
        stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}").as_bytes())
    }
}

/// Prometheus's text form of these samples, each a counter's name, a member's name and a value.
pub fn text<'a>(role: Role, samples: impl Iterator<Item = (&'a str, &'a str, u64)>) -> String {
    let (mut samples, mut text, role): (Vec<_>, _, _) = (samples.collect(), String::new(), role.word());
    samples.sort_unstable();
    for family in samples.chunk_by(|one, other| one.0 == other.0) {
        let counter = family[0].0;
        let is_gauge = counter.ends_with("_bytes") || ["up", "view"].contains(&counter);
        let (suffix, kind) = if is_gauge { ("", "gauge") } else { ("_total", "counter") };
        let metric = format!("tappet_trust_{role}_{counter}{suffix}");
        let _ = writeln!(text, "# TYPE {metric} {kind}");
        for (_, member, value) in family {
            let _ = writeln!(text, "{metric}{{{role}=\"{}\"}} {value}", member.replace('"', "\\\""));
        }
    }
    text
}
