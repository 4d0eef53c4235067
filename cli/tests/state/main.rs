//! `tappet run --state`, with the real binary killed on the way.

mod fixture;
mod live;
mod refusals;
mod resuming;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use support::{PATIENCE, Ran};
use tempfile::TempDir;

const PROGRAM: &str = include_str!("version-1/p.flow");

/// Records of which some are malformed or late, and on some of which the program faults.
fn records(count: usize) -> Vec<String> {
    let record = |number: usize| {
        let second = if number % 53 == 52 { number - 40 } else { number };
        let (time, key) =
            (1_704_067_200 + second, ["a", "b", "a key that is not inline", "é"][number * number % 13 % 4]);
        match number % 37 {
            35 | 36 => format!("{{broken {number}\n"),
            _ => format!("{{\"time\":{time},\"id\":\"{key}\",\"value\":{}}}\n", number * number % 97),
        }
    };
    (0..count).map(record).collect()
}

struct Scratch(TempDir);

/// A run that is killed when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Running {
    fn feed(&mut self, records: &[String]) {
        self.0.stdin.as_mut().unwrap().write_all(records.concat().as_bytes()).unwrap();
    }

    /// Waits until `holds`, or until the run has ended.
    #[track_caller]
    fn until(&mut self, holds: impl Fn() -> bool) {
        let started = Instant::now();
        while !holds() && self.0.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < PATIENCE, "the condition never held");
            std::thread::sleep(Duration::from_micros(300));
        }
    }
}

impl Scratch {
    /// A folder with the program as `p.flow`, and so many records as `in.jsonl`.
    fn new(count: usize) -> Scratch {
        let scratch = Scratch(TempDir::new().unwrap());
        scratch.write("p.flow", PROGRAM);
        scratch.write("shared.flow", include_str!("version-1/shared.flow"));
        scratch.write("in.jsonl", records(count).concat());
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn files_in(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap).filter(|it| it.path().is_file());
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
    }

    /// The bytes of every file, checkpoints included.
    fn everything(&self) -> [BTreeMap<String, Vec<u8>>; 2] {
        [self.files_in("."), self.files_in("state")]
    }

    /// The numbers of the checkpoints, in order.
    fn checkpoints(&self) -> Vec<u64> {
        let names = fs::read_dir(self.path("state")).into_iter().flatten().map(|entry| entry.unwrap().file_name());
        let mut numbers: Vec<u64> =
            names.filter_map(|name| name.to_str()?.strip_prefix("checkpoint-")?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }

    fn newest(&self) -> u64 {
        self.checkpoints().last().copied().unwrap_or(0)
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = support::tappet();
        command.current_dir(self.0.path()).args(["run", "p.flow"]).args(flags.split_whitespace());
        command
    }

    /// Standard input is `in.jsonl`.
    fn finish(&self, command: &mut Command) -> Ran {
        Ran::of(command.stdin(fs::File::open(self.path("in.jsonl")).unwrap()))
    }

    fn run(&self, flags: &str) -> Ran {
        self.finish(&mut self.command(flags))
    }

    /// Standard output goes to the file `stdout`.
    fn start(&self, flags: &str) -> Running {
        let stdout = fs::File::create(self.path("stdout")).unwrap();
        Running(self.command(flags).stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::null()).spawn().unwrap())
    }

    /// Starts a run on the first 290 records, and waits until it has two checkpoints and has rejected a record after them.
    fn start_partly(&self, flags: &str) -> Running {
        let mut running = self.start(&format!("{flags} --state state --checkpoint-every 100 --rejects rejects.jsonl"));
        running.feed(&records(290));
        running.until(|| self.newest() == 2 && self.read("rejects.jsonl").contains("broken 258"));
        assert_eq!(self.checkpoints(), [1, 2]);
        running
    }

    /// A folder in which such a run of 400 records has been killed.
    fn killed(flags: &str) -> Scratch {
        let scratch = Scratch::new(400);
        drop(scratch.start_partly(flags));
        fs::remove_file(scratch.path("stdout")).unwrap();
        scratch
    }

    fn resume(&self, flags: &str) -> Ran {
        self.run(&format!("{flags} --state state --rejects rejects.jsonl"))
    }

    /// Requires the files, exit status and summary that `flags` give without `--state`.
    #[track_caller]
    fn assert_as_if_whole(&self, ran: &Ran, flags: &str) {
        let other = Scratch::new(0);
        ["p.flow", "in.jsonl"].iter().for_each(|name| other.write(name, self.read(name)));
        let whole = other.run(&format!("{flags} --rejects rejects.jsonl"));
        assert_eq!((ran.status, ran.summary()), (whole.status, whole.summary()), "{ran:#?}");
        for (name, bytes) in other.files_in(".") {
            assert_eq!(self.read(&name), String::from_utf8(bytes).unwrap(), "{name}");
        }
    }
}

impl Ran {
    /// Without the time that the run took.
    fn summary(&self) -> Vec<&str> {
        let lines = self.err.lines().skip_while(|line| !line.starts_with("read "));
        lines.map(|line| line.rsplit_once(" in ").map_or(line, |(counts, _)| counts)).collect()
    }
}
