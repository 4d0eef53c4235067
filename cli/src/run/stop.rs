//! Ending a live run on Ctrl-C, as though its inputs had ended.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread;

use crate::signals::Signals;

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
        let signals = Signals::block();
        thread::spawn(move || {
            signals.wait();
            self.request();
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
