//! Stops native code from another thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::native::pieces::lock;

/// Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Halt(Arc<Flag>);

#[derive(Debug, Default)]
struct Flag {
    is_set: AtomicBool,
    cause: Mutex<String>,
}

impl Halt {
    /// Fails the batch that is running, and every later one, with this message.
    pub fn set(&self, cause: impl Into<String>) {
        *lock(&self.0.cause) = cause.into();
        self.0.is_set.store(true, Ordering::Relaxed);
    }

    pub fn clear(&self) {
        self.0.is_set.store(false, Ordering::Relaxed);
    }

    pub fn cause(&self) -> Option<String> {
        self.0.is_set.load(Ordering::Relaxed).then(|| lock(&self.0.cause).clone())
    }
}
