//! A real `tappet serve`.

use std::net::TcpListener;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Process, Ran, Scratch};

/// Below the ports that the system hands out by itself, so that none is taken while its server restarts.
const PORTS: Range<u32> = 10_000..30_000;

/// A loopback port that is free, and that this process has not been given before.
pub fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let first = std::process::id().wrapping_mul(7_919) % PORTS.len() as u32;
    let candidate = || (PORTS.start + (first + TRIED.fetch_add(1, Ordering::Relaxed)) % PORTS.len() as u32) as u16;
    std::iter::repeat_with(candidate).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// A service that is ready. It is killed when this is dropped.
pub struct Service<'a> {
    pub scratch: &'a Scratch,
    pub process: Process,
    pub url: String,
    /// The command line after `tappet`, which `restart` uses again.
    pub line: String,
}

impl Scratch {
    /// Starts a service, whose state is in the folder `state` unless `flags` name another.
    #[track_caller]
    pub fn serve(&self, flags: &str) -> Service<'_> {
        let state = if flags.contains("--state") { "" } else { "--state state" };
        let line = format!("serve --listen 127.0.0.1:{} {state} {flags}", free_port());
        let (process, url) = start(self, &line);
        Service { scratch: self, process, url, line }
    }
}

/// A service prints its URL when it is ready.
#[track_caller]
fn start(scratch: &Scratch, line: &str) -> (Process, String) {
    let mut process = scratch.start(line);
    process.until(|process| process.out().contains('\n'));
    let url = process.out().lines().next().unwrap().to_owned();
    (process, url)
}

impl Service<'_> {
    /// Runs a client's command, such as `deploy p.flow --name p`, against this service.
    pub fn tappet(&self, line: &str) -> Ran {
        self.piped(line, "")
    }

    pub fn piped(&self, line: &str, input: &str) -> Ran {
        self.scratch.piped(&format!("{line} --server {}", self.url), input)
    }

    /// Starts a client's command in the background.
    pub fn start(&self, line: &str) -> Process {
        self.scratch.start(&format!("{line} --server {}", self.url))
    }

    /// Kills it with `kill -9` if it is running, and starts it again at the same address.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = start(self.scratch, &self.line).0;
    }

    /// Sends `SIGTERM`, and waits for it to end.
    #[track_caller]
    pub fn stop(&mut self) -> Ran {
        self.process.signal(libc::SIGTERM);
        self.process.end()
    }
}
