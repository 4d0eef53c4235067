//! Ending a live run on Ctrl-C, as though its inputs had ended.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::{process, ptr, thread};

use tappet::internal::Source;
use tappet::internal::events::{Block, SourceError};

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

    pub fn request(&self) {
        self.requested.store(true, Ordering::SeqCst);
        if let Some(waker) = self.waker.lock().expect("no holder panics").take() {
            waker.wake();
        }
    }
}

/// A source that ends when a stop is requested.
pub struct Stoppable {
    /// None in a rehearsal.
    pub source: Option<Box<dyn Source>>,
    pub inputs: Vec<usize>,
    pub live: bool,
    pub stop: Arc<Stop>,
}

impl Source for Stoppable {
    fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    fn is_live(&self) -> bool {
        self.live
    }

    fn poll(&mut self, waker: &Waker) -> Poll<Result<Option<Block>, SourceError>> {
        // Stored first, so that a request cannot slip in between the test and the wait.
        *self.stop.waker.lock().expect("no holder panics") = Some(waker.clone());
        match &mut self.source {
            Some(source) if !self.stop.requested.load(Ordering::SeqCst) => source.poll(waker),
            _ => Poll::Ready(Ok(None)),
        }
    }
}
