use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tappet::Compiler;
use tappet::internal::connectors::{self, Destination, Location, OutputSpec, ReadOptions};
use tappet::internal::events::time::{MILLISECOND, SECOND, time_text};
use tappet::internal::{Job, Source, executable, ir};
use tappet_service::{
    Client, Config, Deployed, Deployment, Error, Feed, Post, ProgramStatus, Receipt, Service, Start, block_on,
};
use tempfile::TempDir;

pub const TRADES: &str = "event Trade { time: time, symbol: text, price: int }\ninput trades: Trade\n";
/// None of these has timers, so no pause of the machine can change what they write.
pub const ALL: &str = "output all = trades";
pub const TOTALS: &str = "output totals = trades | by .symbol | running({ count: count(), total: sum(.price) })";
pub const RECENT: &str = "output recent = trades | by .symbol | recent(5, { high: max(.price) })";

const START: i64 = 1_704_067_200 * SECOND;

/// The same number for the same seeds.
pub fn noise(seed: u64, index: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), seed)
}

pub fn trade(millisecond: u64, symbol: &str, price: u64) -> String {
    let time = time_text(START + millisecond as i64 * MILLISECOND);
    format!("{{\"time\":\"{time}\",\"symbol\":\"{symbol}\",\"price\":{price}}}\n")
}

pub fn trades(range: Range<u64>) -> String {
    range.map(|at| trade(at, &format!("S{}", noise(0, at) % 7), noise(1, at) % 100)).collect()
}

pub fn program(body: &str) -> Deployment {
    Deployment { source: format!("{TRADES}{body}\n"), ..Deployment::default() }
}

#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never came true");
        sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn refusal<T>(outcome: Result<T, Error>) -> Error {
    outcome.err().expect("it is refused")
}

#[track_caller]
pub fn assert_says(text: impl ToString, words: &str) {
    assert!(text.to_string().contains(words), "{:?} lacks {words:?}", text.to_string());
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What `tappet run` writes for a file of trades.
pub fn run_file(body: &str, input: &str) -> String {
    run_source(&program(body).source, |program| {
        let location = Location::Bytes { name: "trades.jsonl".to_owned(), bytes: input.into() };
        Box::new(connectors::open(location, &[(0, &program.inputs[0].spec)], &ReadOptions::default()).unwrap())
    })
}

pub fn run_source(text: &str, source: impl FnOnce(&ir::Program) -> Box<dyn Source>) -> String {
    let compiled = Compiler::new().compile_text("job.flow", text).unwrap();
    let (executable, written) = (executable(&compiled), Shared::default());
    let program = executable.program();
    let spec = |(index, output): (usize, &ir::Output)| OutputSpec {
        index,
        name: output.name.clone(),
        event: program.streams[output.stream].event.clone(),
    };
    let outputs: Vec<_> = program.outputs.iter().enumerate().map(spec).collect();
    let mut job = Job::default();
    job.sources.push(source(program));
    job.sinks
        .push(Box::new(connectors::create(Destination::Writer(Box::new(written.clone())), &outputs, None).unwrap()));
    executable.run(job).unwrap();
    String::from_utf8(written.0.lock().unwrap().clone()).unwrap()
}

pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match to.join(entry.file_name()) {
            to if entry.path().is_dir() => copy_folder(&entry.path(), &to),
            to => _ = fs::copy(entry.path(), to).unwrap(),
        }
    }
}

/// In order.
pub fn files(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(prefix)).collect();
    paths.sort();
    paths
}

pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// A service in a folder of its own, which takes no checkpoint unless a test asks for some.
pub struct Served {
    service: Option<Service>,
    pub config: Config,
    _folder: TempDir,
}

impl Served {
    pub fn new() -> Served {
        Served::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Config)) -> Served {
        let folder = TempDir::new().unwrap();
        let mut config = Config::new(folder.path().join("state"));
        config.checkpoint_every = Duration::from_secs(3600);
        change(&mut config);
        let mut served = Served { service: None, config, _folder: folder };
        served.open().unwrap();
        served
    }

    pub fn open(&mut self) -> Result<(), Error> {
        let service = self.service.insert(Service::open(self.config.clone())?);
        until(|| service.is_ready());
        Ok(())
    }

    pub fn service(&self) -> &Service {
        self.service.as_ref().expect("it is open")
    }

    pub fn client(&self) -> Client {
        self.service().client("own").unwrap()
    }

    pub fn folder(&self) -> PathBuf {
        self.config.folder.join("clients/own")
    }

    /// Ends it without a checkpoint, wherever its programs are.
    pub fn abandon(&mut self) {
        self.service = None;
    }

    pub fn stop(&mut self) {
        self.service.take().unwrap().stop().unwrap();
    }

    pub fn crash(&mut self) -> Client {
        self.abandon();
        self.open().unwrap();
        self.client()
    }

    pub fn restart(&mut self) -> Client {
        self.stop();
        self.open().unwrap();
        self.client()
    }
}

/// Short ways to do what is expected to work.
pub trait Handy {
    fn put(&self, name: &str, body: &str) -> Deployed;
    /// Waits for room and for the acknowledgement.
    fn offer(&self, stream: &str, text: &str, key: Option<&str>) -> Result<Receipt, Error>;
    fn send(&self, text: &str) -> u64;
    fn settle(&self);
    /// With their ids, once all that was posted has run.
    fn lines(&self, program: &str, feed: Feed, output: Option<&str>, start: Start) -> Vec<(u64, String)>;
    fn text(&self, program: &str, feed: Feed) -> String;
    fn outputs(&self, program: &str) -> String;
    fn status_of(&self, program: &str) -> ProgramStatus;
    fn failure(&self, program: &str) -> String;
}

impl Handy for Client {
    fn put(&self, name: &str, body: &str) -> Deployed {
        self.deploy(name, &program(body)).unwrap_or_else(|error| panic!("{error}"))
    }

    fn offer(&self, stream: &str, text: &str, key: Option<&str>) -> Result<Receipt, Error> {
        let (stream, idempotency_key) = (stream.to_owned(), key.map(str::to_owned));
        let post = Post { stream, bytes: text.to_owned().into(), idempotency_key, ..Post::default() };
        loop {
            match self.post(post.clone()) {
                Err(Error::Busy) => block_on(self.room()),
                ack => return block_on(ack?.durable()),
            }
        }
    }

    fn send(&self, text: &str) -> u64 {
        self.offer("trades", text, None).unwrap().position
    }

    fn settle(&self) {
        block_on(self.processed(self.position())).unwrap();
    }

    fn lines(&self, program: &str, feed: Feed, output: Option<&str>, start: Start) -> Vec<(u64, String)> {
        self.settle();
        let (mut follower, mut lines) = (self.follow(program, feed, output, start).unwrap(), Vec::new());
        while let Some(page) = follower.try_next().unwrap() {
            lines.extend(page.lines().map(|(id, line)| (id, String::from_utf8(line.to_vec()).unwrap())));
        }
        lines
    }

    fn text(&self, program: &str, feed: Feed) -> String {
        self.lines(program, feed, None, Start::After(0)).into_iter().map(|(_, line)| line + "\n").collect()
    }

    fn outputs(&self, program: &str) -> String {
        self.text(program, Feed::Outputs)
    }

    fn status_of(&self, program: &str) -> ProgramStatus {
        self.status().programs.into_iter().find(|status| status.name == program).unwrap()
    }

    fn failure(&self, program: &str) -> String {
        self.settle();
        self.get(program).unwrap().info.failure.expect("it has failed")
    }
}
