//! A run on a cluster that is fed until the test has done with it, so that every fault lands in the middle.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::nodes::Nodes;
use crate::{Process, comes_true};

/// The most records that are fed before their output has come.
const LEAD_MAX: u64 = 300;

pub struct Job {
    driver: Process,
    flags: Vec<String>,
    progress: Arc<Mutex<Progress>>,
    threads: Vec<JoinHandle<()>>,
    /// The lines of standard error that `hear` has passed.
    heard: usize,
}

#[derive(Default)]
struct Progress {
    fed: u64,
    /// The last record whose output is known to have come.
    mark: u64,
    is_ending: bool,
    output: String,
    messages: Vec<String>,
}

/// What a run left.
pub struct Ended {
    pub status: Option<i32>,
    pub output: String,
    pub rejects: String,
    pub messages: String,
}

/// The first records of the one input of every test. A few are malformed.
pub fn input(records: u64) -> String {
    (0..records).map(record).collect()
}

fn record(seq: u64) -> String {
    if seq % 499 == 498 {
        return "{\"seq\":\n".to_owned();
    }
    let random = seq.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    let (time, sensor, value) = (1_700_000_000_000 + seq * 10, random % 61, random / 61 % 100);
    let sensor =
        if sensor % 3 == 0 { format!("a sensor with a long name, nº {sensor}") } else { format!("s{sensor}") };
    let note =
        if seq.is_multiple_of(7) { format!("\"noté {}\"", "x".repeat(seq as usize % 20)) } else { "null".to_owned() };
    format!("{{\"time\":{time},\"seq\":{seq},\"sensor\":\"{sensor}\",\"value\":{value},\"note\":{note}}}\n")
}

/// Runs the program on `records` of the input. The flags say where.
pub fn run(nodes: &Nodes, records: u64, flags: &[&str]) -> Ended {
    fs::write(nodes.path("input.jsonl"), input(records)).unwrap();
    let _ = fs::remove_file(nodes.path("run-rejects.jsonl"));
    let mut command = nodes.command();
    command.args(["run", "job.flow", "--rejects", "run-rejects.jsonl"]).args(flags);
    let output = command.stdin(fs::File::open(nodes.path("input.jsonl")).unwrap()).output().unwrap();
    Ended {
        status: output.status.code(),
        output: String::from_utf8(output.stdout).unwrap(),
        rejects: fs::read_to_string(nodes.path("run-rejects.jsonl")).unwrap_or_default(),
        messages: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Names the first line that differs, as the whole would fill the screen.
#[track_caller]
pub fn assert_same(found: &str, expected: &str) {
    let mut pairs = found.lines().zip(expected.lines()).enumerate();
    assert_eq!(pairs.find(|(_, (found, expected))| found != expected), None);
    assert_eq!(found.len(), expected.len(), "one is the start of the other");
}

impl Ended {
    #[track_caller]
    pub fn assert_as(&self, local: &Ended) {
        assert_eq!(self.status, local.status, "{}", self.messages);
        assert!(!local.output.is_empty(), "{}", local.messages);
        assert_same(&self.output, &local.output);
        assert_same(&self.rejects, &local.rejects);
    }

    #[track_caller]
    pub fn assert_failed(&self, status: i32, message: &str) {
        assert!(self.status == Some(status) && self.messages.contains(message), "{:?}: {}", self.status, self.messages);
    }
}

fn feed(mut stdin: ChildStdin, progress: &Mutex<Progress>) {
    loop {
        let mut progress = progress.lock().unwrap();
        if progress.is_ending {
            return;
        }
        let records = progress.fed..(progress.fed + 20).min(progress.mark + LEAD_MAX);
        progress.fed = records.end;
        drop(progress);
        if stdin.write_all(records.map(record).collect::<String>().as_bytes()).is_err() {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
}

fn follow(
    stream: impl Read + Send + 'static,
    progress: &Arc<Mutex<Progress>>,
    add: fn(&mut Progress, String),
) -> JoinHandle<()> {
    let (progress, lines) = (progress.clone(), BufReader::new(stream).lines());
    thread::spawn(move || lines.for_each(|line| add(&mut progress.lock().unwrap(), line.unwrap())))
}

impl Job {
    /// Returns once output is flowing.
    pub fn start(nodes: &Nodes, flags: &[&str]) -> Job {
        let mut command = nodes.command();
        command.args(["run", "job.flow", "--cluster", "cluster.toml", "--rejects", "rejects.jsonl"]).args(flags);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (progress, stdin) = (Arc::new(Mutex::new(Progress::default())), child.stdin.take().unwrap());
        let fed = progress.clone();
        let threads = vec![
            thread::spawn(move || feed(stdin, &fed)),
            follow(child.stderr.take().unwrap(), &progress, |progress, line| progress.messages.push(line)),
            follow(child.stdout.take().unwrap(), &progress, |progress, line| {
                let mark = line.split_once("\"mark\":").map(|(_, mark)| mark.trim_end_matches('}').parse().unwrap());
                progress.mark = mark.unwrap_or(progress.mark);
                progress.output.extend([&line, "\n"]);
            }),
        ];
        let flags = flags.iter().map(|&flag| flag.to_owned()).collect();
        let job = Job { driver: Process(child), flags, progress, threads, heard: 0 };
        job.go_on();
        job
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap()
    }

    pub fn messages(&self) -> String {
        self.progress().messages.join("\n")
    }

    #[track_caller]
    fn wait_for(&self, what: &str, condition: impl Fn(&Progress) -> bool) {
        comes_true(|| self.threads[1].is_finished() || condition(&self.progress()));
        let holds = condition(&self.progress());
        assert!(holds, "waited in vain for {what}, with {:?}:\n{}", self.flags, self.messages());
    }

    /// Waits for the output of records that have not yet been fed.
    #[track_caller]
    pub fn go_on(&self) {
        let wanted = self.progress().fed + LEAD_MAX;
        self.wait_for("output", |progress| progress.mark >= wanted);
    }

    /// Waits for a message with this text, after the last one that was heard.
    #[track_caller]
    pub fn hear(&mut self, text: &str) {
        let heard = self.heard;
        let find = |progress: &Progress| progress.messages[heard..].iter().position(|line| line.contains(text));
        self.wait_for(text, |progress| find(progress).is_some());
        let found = find(&self.progress()).unwrap();
        self.heard += found + 1;
    }

    /// Waits for the run to stop by itself. Also gives a run on one machine, of all that was fed.
    pub fn wait(mut self, nodes: &Nodes) -> (Ended, Ended) {
        let has_ended = comes_true(|| self.driver.0.try_wait().unwrap().is_some());
        assert!(has_ended, "the run hangs:\n{}", self.messages());
        self.progress().is_ending = true;
        self.threads.drain(..).for_each(|thread| thread.join().unwrap());
        let (status, messages) = (self.driver.0.wait().unwrap().code(), self.messages());
        let rejects = fs::read_to_string(nodes.path("rejects.jsonl")).unwrap();
        let Progress { fed, output, .. } = std::mem::take(&mut *self.progress());
        (Ended { status, output, rejects, messages }, run(nodes, fed, &["--workers", "1"]))
    }

    /// Goes on a little, ends the input, and compares all that came out with a run on one machine.
    #[track_caller]
    pub fn finish(self, nodes: &Nodes) -> Ended {
        self.go_on();
        self.progress().is_ending = true;
        let (ended, local) = self.wait(nodes);
        ended.assert_as(&local);
        ended
    }
}
