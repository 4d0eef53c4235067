//! Each measurement, on a service with an empty state folder.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use tappet::internal::events::time::{parse_time, time_text};
use tappet_bench::harness::{self, Failure, Format};
use tappet_bench::workloads::WINDOW;
use tappet_service::{Feed, Post, Start};
use tempfile::TempDir;
use xxhash_rust::xxh3::Xxh3;

use super::server::{Server, tappet};

pub const STREAM: &str = "trades";
pub const PROGRAM: &str = "window";
/// Enough to keep every output, so that all can be compared.
const ROOM: [&str; 2] = ["--max-feed=64G", "--max-disk=256G"];
const STALL_MAX: Duration = Duration::from_secs(120);

/// The workload's events in a file.
pub struct Input {
    pub events: u64,
    folder: TempDir,
}

/// How long a contender took, and a hash of all that it wrote.
pub struct Timed {
    pub time: Duration,
    pub output: u128,
}

fn hash(mut bytes: impl Read) -> io::Result<u128> {
    let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; 256 << 10]);
    loop {
        match bytes.read(&mut buffer)? {
            0 => return Ok(hasher.digest128()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

fn finish(command: &mut Command) -> Result<(), Failure> {
    let status = command.status()?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed ({status})").into()) }
}

/// Polls until `attempt` gives something.
fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Result<Option<T>, Failure>) -> Result<T, Failure> {
    let started = Instant::now();
    while started.elapsed() < STALL_MAX {
        match attempt()? {
            Some(found) => return Ok(found),
            None => thread::sleep(Duration::from_millis(2)),
        }
    }
    Err(format!("gave up waiting for {what}").into())
}

/// The workload's program, with an output that shows which edition saw a trade whose price is negative.
pub fn edition(number: usize) -> String {
    format!("{}output marks = trades | filter(.price < 0) | map({{ edition: {number} }})\n", WINDOW.program)
}

impl Input {
    pub fn write(events: u64) -> Result<Input, Failure> {
        let input = Input { events, folder: TempDir::new()? };
        harness::write_input(&WINDOW, events, Format::JsonLines, BufWriter::new(File::create(input.path())?))?;
        Ok(input)
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("input.jsonl")
    }

    fn send(&self, server: &Server) -> Result<(), Failure> {
        finish(tappet()?.args(["send", "--quiet", "--to", STREAM, "--server", server.client.url()]).arg(self.path()))
    }

    pub fn run(&self) -> Result<Timed, Failure> {
        let [program, output] = ["window.flow", "output.jsonl"].map(|name| self.folder.path().join(name));
        fs::write(&program, WINDOW.program)?;
        let (file, started) = (File::create(&output)?, Instant::now());
        finish(tappet()?.args(["run", "--quiet"]).args([program, self.path()]).stdout(file))?;
        Ok(Timed { time: started.elapsed(), output: hash(File::open(output)?)? })
    }

    pub fn over_http(&self) -> Result<Timed, Failure> {
        let server = Server::start(&ROOM)?;
        server.deploy(PROGRAM, WINDOW.program)?;
        timed(&server, || self.send(&server))
    }

    pub fn over_tcp(&self) -> Result<Timed, Failure> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let server = Server::start(&[ROOM[0], ROOM[1], &format!("--input={STREAM}=tcp://{address}")])?;
        server.deploy(PROGRAM, WINDOW.program)?;
        let mut socket = wait_for("the service to listen", || Ok(TcpStream::connect(address).ok()))?;
        timed(&server, || {
            io::copy(&mut File::open(self.path())?, &mut socket)?;
            wait_for("the last event", || Ok((server.programs()?[0].events >= self.events).then_some(())))
        })
    }

    /// For each replacement, the time from its request until a follower has an output of the new version.
    pub fn replacements(&self, count: usize) -> Result<Vec<Duration>, Failure> {
        let server = Server::start(&[])?;
        server.deploy(PROGRAM, &edition(0))?;
        self.send(&server)?;
        let sent = Instant::now();
        server.catch_up(PROGRAM)?;
        let now = server.programs()?[0].now.as_deref().and_then(parse_time).ok_or("the program has no clock")?;
        let mut marks = server.client.follow(PROGRAM, Feed::Outputs, Some("marks"), Start::Next)?;
        let replace = |number| {
            let started = Instant::now();
            server.deploy(PROGRAM, &edition(number))?;
            // The program's clock runs on in a silence, and the event must not fall behind it.
            let time = time_text(now + sent.elapsed().as_nanos() as i64);
            let bytes = format!(r#"{{"time":"{time}","symbol":"mark","price":-1}}"#).into();
            server.client.post(&Post { stream: STREAM.to_owned(), bytes, ..Post::default() })?;
            let mark = loop {
                match marks.read()? {
                    Some(mark) => break String::from_utf8_lossy(mark).into_owned(),
                    None if started.elapsed() > STALL_MAX => return Err("the new version wrote nothing".into()),
                    None => {}
                }
            };
            let is_new = mark.contains(&format!("\"edition\":{number}}}"));
            if is_new { Ok(started.elapsed()) } else { Err(format!("version {number} was expected in {mark}").into()) }
        };
        (1..=count).map(replace).collect()
    }

    /// The service's peak memory, and the time for every program to take every event.
    pub fn crowd(&self, programs: u64) -> Result<(u64, Duration), Failure> {
        let server = Server::start(&[&format!("--max-programs={programs}")])?;
        for number in 0..programs {
            let filter = format!("= trades\n  | filter(.price % 100 == {} and .price != {number})", number % 100);
            server.deploy(&format!("p{number}"), &WINDOW.program.replace("= trades", &filter))?;
        }
        let started = Instant::now();
        self.send(&server)?;
        let mut last = Ok(());
        wait_for("the programs", || {
            last = server.catch_up("p0");
            Ok(server.programs()?.iter().all(|program| program.events == self.events).then_some(()))
        })?;
        last.and(server.peak_bytes()).map(|peak| (peak, started.elapsed()))
    }
}

fn timed(server: &Server, deliver: impl FnOnce() -> Result<(), Failure>) -> Result<Timed, Failure> {
    let started = Instant::now();
    deliver()?;
    server.catch_up(PROGRAM)?;
    let time = started.elapsed();
    Ok(Timed { time, output: hash(server.client.download(PROGRAM, Feed::Outputs, None, Start::After(0))?)? })
}
