//! Runs on clusters of real processes, whose output must be that of a run on one machine whatever fails.

mod faults;
mod job;
mod nodes;
mod relay;
mod running;
mod state;

use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(120);

fn tappet() -> Command {
    Command::new(env!("CARGO_BIN_EXE_tappet"))
}

/// Whether `condition` came to hold before the deadline.
fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > DEADLINE {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

/// A process that does not outlive its test.
struct Process(Child);

impl Process {
    fn signal(&self, signal: libc::c_int) {
        // SAFETY: `kill` takes no pointer, and the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.0.id() as libc::pid_t, signal) }, 0);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
