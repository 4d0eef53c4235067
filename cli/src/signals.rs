//! Ending in good order on Ctrl-C or `SIGTERM`, and with a parent process.

use std::mem::MaybeUninit;
use std::{io, process, ptr, thread};

pub struct Signals(libc::sigset_t);

impl Signals {
    /// Call this before any other thread starts: threads inherit the mask that keeps the signals for `wait`.
    pub fn block() -> Signals {
        // SAFETY: `sigemptyset` initialises the set before anything reads it.
        Signals(unsafe {
            let mut signals = MaybeUninit::uninit();
            libc::sigemptyset(signals.as_mut_ptr());
            libc::sigaddset(signals.as_mut_ptr(), libc::SIGINT);
            libc::sigaddset(signals.as_mut_ptr(), libc::SIGTERM);
            libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
            signals.assume_init()
        })
    }

    /// Returns at the first signal. A second then ends the process at once.
    pub fn wait(self) {
        self.next();
        thread::spawn(move || process::exit(128 + self.next()));
    }

    fn next(&self) -> i32 {
        let mut signal = 0;
        // SAFETY: both pointers are to live, initialised values.
        unsafe { libc::sigwait(&self.0, &mut signal) };
        signal
    }
}

/// For `--tied`. A pipe from the parent closes however that ends.
pub fn exit_when_stdin_ends() {
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    });
}
