//! The real binary, run in scratch folders.

mod bench;
mod cases;
mod commands;
mod live;
mod rejects;
mod routes;
mod safety;
mod tools;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// Passes its one input through.
const ECHO: &str =
    "event Sample { time: time, value: int }\ninput samples: Sample\noutput kept = samples | filter(true)\n";

/// A line of `ECHO`'s input and output, `second` seconds into 2024.
fn sample(second: u32, value: i64) -> String {
    format!("{{\"time\":\"2024-01-01T00:{:02}:{:02}Z\",\"value\":{value}}}\n", second / 60, second % 60)
}

fn samples(events: &[(u32, i64)]) -> String {
    events.iter().map(|&(second, value)| sample(second, value)).collect()
}

struct Scratch(TempDir);

#[derive(Debug)]
struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Scratch {
    /// A folder that holds `program` as `p.flow`.
    fn new(program: &str) -> Scratch {
        Scratch(TempDir::new().unwrap()).with("p.flow", program)
    }

    fn with(self, name: &str, text: &str) -> Scratch {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tappet"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn tappet(&self, line: &str) -> Ran {
        self.piped(line, "")
    }

    /// `input` must fit in a pipe's buffer.
    fn piped(&self, line: &str, input: &str) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        // A command that is refused exits without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Ran::from(child.wait_with_output().unwrap())
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Ran {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let ran =
            Ran { status: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) };
        assert!(!ran.err.contains("panicked") && !ran.err.contains('\x1b'), "{ran:#?}");
        ran
    }
}

impl Ran {
    #[track_caller]
    fn exits(self, status: i32) -> Ran {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    #[track_caller]
    fn prints(self, out: &str) -> Ran {
        assert_eq!(self.out, out, "{self:#?}");
        self
    }

    #[track_caller]
    fn says(self, words: &str) -> Ran {
        assert!(self.err.contains(words), "no {words:?} in {self:#?}");
        self
    }
}
