//! What the tests of the binary share. A test's `main.rs` takes it in with
//! `#[path = "../support/mod.rs"] mod support;`.

// Each test binary uses a part of it.
#![allow(dead_code)]

pub mod service;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// How long any condition is waited for. It only bounds a test that has failed.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The binary, without the settings that the developer's environment may hold.
pub fn tappet() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tappet"));
    command.env_remove("TAPPET_SERVER").env_remove("TAPPET_TOKEN").env_remove("TAPPET_CA");
    command
}

/// Whether `condition` came to hold in time.
pub fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > PATIENCE {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

#[track_caller]
pub fn until(condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "the condition never held");
}

/// A temporary folder, in which commands run.
pub struct Scratch(pub TempDir);

impl Scratch {
    pub fn empty() -> Scratch {
        Scratch(TempDir::new().unwrap())
    }

    /// A folder that holds `program` as `p.flow`.
    pub fn new(program: &str) -> Scratch {
        Scratch::empty().with("p.flow", program)
    }

    pub fn with(self, name: &str, text: &str) -> Scratch {
        self.write(name, text);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split at white space. All three standard streams are pipes.
    pub fn command(&self, line: &str) -> Command {
        let mut command = tappet();
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn tappet(&self, line: &str) -> Ran {
        self.piped(line, "")
    }

    /// `input` must fit in a pipe's buffer.
    pub fn piped(&self, line: &str, input: &str) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        // A command that is refused exits without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Ran::from(child.wait_with_output().unwrap())
    }

    pub fn start(&self, line: &str) -> Process {
        Process::start(&mut self.command(line), self.0.path())
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// -1 if a signal ended it.
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let ran =
            Ran { status: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) };
        assert!(!ran.err.contains("panicked") && !ran.err.contains('\x1b'), "{ran:#?}");
        ran
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        Ran::from(command.output().unwrap())
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Ran {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    /// Requires all of standard output.
    #[track_caller]
    pub fn prints(self, out: &str) -> Ran {
        assert_eq!(self.out, out, "{self:#?}");
        self
    }

    /// Requires some words on standard error.
    #[track_caller]
    pub fn says(self, words: &str) -> Ran {
        assert!(self.err.contains(words), "no {words:?} in {self:#?}");
        self
    }
}

/// A command in the background, which is killed when this is dropped.
///
/// It writes to files, so it never waits for the test to read.
pub struct Process {
    pub child: Child,
    out: PathBuf,
    err: PathBuf,
}

impl Process {
    pub fn start(command: &mut Command, folder: &Path) -> Process {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        let [out, err] = ["out", "err"].map(|stream| folder.join(format!("process-{number}.{stream}")));
        let child = command.stdout(File::create(&out).unwrap()).stderr(File::create(&err).unwrap()).spawn().unwrap();
        Process { child, out, err }
    }

    /// Its standard output so far.
    pub fn out(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.out).unwrap()).into_owned()
    }

    /// Its standard error so far.
    pub fn err(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.err).unwrap()).into_owned()
    }

    pub fn feed(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for `condition`, and fails if the process ends first.
    #[track_caller]
    pub fn until(&mut self, mut condition: impl FnMut(&Process) -> bool) {
        comes_true(|| self.has_ended() || condition(self));
        assert!(condition(self), "the condition never held\n{}", self.err());
    }

    #[track_caller]
    pub fn signal(&mut self, signal: libc::c_int) {
        assert!(!self.has_ended(), "it has ended\n{}", self.err());
        // SAFETY: `kill` takes no pointer, and the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id() as libc::pid_t, signal) }, 0);
    }

    /// `kill -9`, returning when it is gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Closes its standard input, and waits for it to end.
    #[track_caller]
    pub fn end(&mut self) -> Ran {
        drop(self.child.stdin.take());
        assert!(comes_true(|| self.has_ended()), "it never ended\n{}", self.err());
        let status = self.child.wait().unwrap();
        Ran::from(Output { status, stdout: self.out().into(), stderr: self.err().into() })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs `init` until the file that it gives has ports of its own. A port is free until its server starts, so `init`
/// could give it to two tests.
pub fn init_with_own_ports(mut init: impl FnMut() -> String) {
    static TAKEN: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());
    loop {
        let file = init();
        let port = |rest: &str| rest.chars().take_while(char::is_ascii_digit).collect();
        let ports: Vec<String> = file.split("\"127.0.0.1:").skip(1).map(port).collect();
        let mut taken = TAKEN.lock().unwrap();
        if ports.iter().all(|port| !taken.contains(port)) {
            return taken.extend(ports);
        }
    }
}
