//! Ending a live run on Ctrl-C, as though its inputs had ended.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::{process, ptr, thread};

#[derive(Default)]
pub struct Stop {
    requested: AtomicBool,
    waker: Mutex<Option<Waker>>,
}

impl Stop {
    /// The first interrupt or termination requests the stop, and a second ends the process.
    ///
    /// Call this before any other thread starts: threads inherit the mask that sends signals here.
    pub fn on_signal(self: Arc<Stop>) {
        // SAFETY: `sigemptyset` initialises the set before anything reads it.
        let signals = unsafe {
            let mut signals = MaybeUninit::uninit();
            libc::sigemptyset(signals.as_mut_ptr());
            libc::sigaddset(signals.as_mut_ptr(), libc::SIGINT);
            libc::sigaddset(signals.as_mut_ptr(), libc::SIGTERM);
            libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
            signals.assume_init()
        };
        let next_signal = move || {
            let mut signal = 0;
            // SAFETY: both pointers are to live, initialised values.
            unsafe { libc::sigwait(&signals, &mut signal) };
            signal
        };
        thread::spawn(move || {
            next_signal();
            self.request();
            process::exit(128 + next_signal());
        });
    }

    /// If it is not, `waker` is woken when it is.
    pub fn is_requested(&self, waker: &Waker) -> bool {
        // Stored first, so that a request cannot slip in between the test and the wait.
        *self.waker.lock().expect("no holder panics") = Some(waker.clone());
        self.requested.load(Ordering::SeqCst)
    }

    fn request(&self) {
        self.requested.store(true, Ordering::SeqCst);
        if let Some(waker) = self.waker.lock().expect("no holder panics").take() {
            waker.wake();
        }
    }
}
