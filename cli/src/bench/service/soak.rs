//! A long, steady load, with the service's memory noted on the way.

use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

use tappet_bench::harness::{self, Failure, Format};
use tappet_bench::workloads::WINDOW;
use tappet_service::{Feed, Post, Start};

use super::measure::{PROGRAM, STREAM, edition};
use super::server::Server;

/// The soak has this many equal spans. The program is replaced after each.
const SPANS: usize = 20;

pub struct Soaked {
    pub events: u64,
    pub time: Duration,
    /// The most that was resident in each span.
    pub resident_bytes: Vec<u64>,
}

/// Posts what is written to it, which is always whole lines, on a fixed schedule.
struct Poster<'a> {
    server: &'a Server,
    rate: u64,
    events: u64,
    started: Instant,
    sent: u64,
    resident_bytes: Vec<u64>,
}

impl Poster<'_> {
    fn post(&mut self, lines: &[u8]) -> Result<(), Failure> {
        let (bytes, idempotency_key) = (lines.to_vec().into(), Some(self.sent.to_string()));
        let due = Duration::from_secs_f64(self.sent as f64 / self.rate as f64);
        thread::sleep(due.saturating_sub(self.started.elapsed()));
        self.server.client.post(&Post { stream: STREAM.to_owned(), bytes, idempotency_key, ..Post::default() })?;
        let span = (self.sent * SPANS as u64 / self.events) as usize;
        if span >= self.resident_bytes.len() {
            self.resident_bytes.push(0);
            self.server.programs()?;
            self.server.deploy(PROGRAM, &edition(span + 1))?;
        }
        let most = self.resident_bytes.last_mut().expect("a span has begun");
        *most = self.server.resident_bytes()?.max(*most);
        self.sent += lines.iter().filter(|byte| **byte == b'\n').count() as u64;
        Ok(())
    }
}

impl Write for Poster<'_> {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.post(lines).map(|()| lines.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn soak(length: Duration, rate: u64) -> Result<Soaked, Failure> {
    let events = ((length.as_secs_f64() * rate as f64) as u64).max(1);
    let server = Server::start(&[])?;
    server.deploy(PROGRAM, &edition(0))?;
    let mut outputs = server.client.follow(PROGRAM, Feed::Outputs, None, Start::Next)?;
    // The program gives one output for each event.
    let follower = thread::spawn(move || {
        let mut seen = 0;
        while seen < events {
            seen += u64::from(outputs.read()?.is_some());
        }
        Ok::<_, Failure>(())
    });
    let started = Instant::now();
    let mut poster = Poster { server: &server, rate, events, started, sent: 0, resident_bytes: Vec::new() };
    harness::write_input(&WINDOW, events, Format::JsonLines, &mut poster)?;
    server.catch_up(PROGRAM)?;
    server.programs()?;
    follower.join().expect("it does not panic")?;
    Ok(Soaked { events, time: started.elapsed(), resident_bytes: poster.resident_bytes })
}
