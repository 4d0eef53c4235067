//! Runs on clusters of real processes, whose output must be that of a run on one machine whatever fails.

mod faults;
mod job;
mod nodes;
mod relay;
mod running;
mod standing;
mod state;
#[path = "../support/mod.rs"]
mod support;

use std::process::Child;

use support::{comes_true, tappet};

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
