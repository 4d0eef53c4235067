//! Makes a finding of an input that hangs.
//!
//! libFuzzer's `-timeout` goes by the wall clock, so it also fires when the process is suspended. This counts sleeps.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{process, thread};

const SECONDS_MAX: u32 = 60;

static SECONDS: AtomicU32 = AtomicU32::new(0);

/// Called at the start of each input.
pub fn reset() {
    static START: Once = Once::new();
    SECONDS.store(0, Relaxed);
    START.call_once(|| {
        thread::spawn(|| {
            while SECONDS.fetch_add(1, Relaxed) < SECONDS_MAX {
                thread::sleep(Duration::from_secs(1));
            }
            eprintln!("one input has taken more than {SECONDS_MAX} s");
            process::abort();
        });
    });
}
