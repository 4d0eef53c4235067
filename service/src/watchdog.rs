//! Halts a program that takes too long over one batch.
//!
//! It goes by the processor time of the thread, so that a busy machine does not fail a sound program.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tappet::internal::engine::stepper::Halt;

use crate::wait::lock;

pub const PERIOD: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Watchdog {
    threads: Mutex<Vec<Arc<Watched>>>,
}

struct Watched {
    clock: ThreadClock,
    batch: Mutex<Option<Running>>,
}

struct Running {
    halt: Halt,
    allowance: Allowance,
    /// The thread's time when the watchdog first saw it at this batch.
    first_seen: Option<Duration>,
}

#[derive(Clone)]
pub struct Allowance {
    pub time_max: Duration,
    /// Its removal is waiting, so it gets only a moment.
    pub is_unwanted: Arc<AtomicBool>,
}

/// The calling thread is watched for as long as it has this.
pub struct Watch<'a> {
    watchdog: &'a Watchdog,
    watched: Arc<Watched>,
}

impl Watchdog {
    pub fn watch(&self) -> Watch<'_> {
        let watched = Arc::new(Watched { clock: ThreadClock::own(), batch: Mutex::new(None) });
        lock(&self.threads).push(watched.clone());
        Watch { watchdog: self, watched }
    }

    /// Call once in every [`PERIOD`].
    pub fn patrol(&self) {
        for watched in lock(&self.threads).iter() {
            let Some(running) = &mut *lock(&watched.batch) else { continue };
            let (now, Allowance { time_max, is_unwanted }) = (watched.clock.read(), &running.allowance);
            let spent = now.saturating_sub(*running.first_seen.get_or_insert(now));
            if spent > *time_max {
                running.halt.set(format!("it took more than {time_max:?} of processor time for one batch of events"));
            } else if spent > PERIOD && is_unwanted.load(Relaxed) {
                running.halt.set("it was slow, and is being removed");
            }
        }
    }
}

impl Watch<'_> {
    pub fn guard<T>(&self, halt: Halt, allowance: &Allowance, work: impl FnOnce() -> T) -> T {
        *lock(&self.watched.batch) = Some(Running { halt, allowance: allowance.clone(), first_seen: None });
        let result = work();
        *lock(&self.watched.batch) = None;
        result
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        lock(&self.watchdog.threads).retain(|other| !Arc::ptr_eq(other, &self.watched));
    }
}

/// One thread's processor time, which another can read. Where the system has no such clock, it is elapsed time.
struct ThreadClock(libc::clockid_t);

impl ThreadClock {
    fn own() -> ThreadClock {
        #[cfg(target_os = "linux")]
        {
            let mut id = 0;
            // SAFETY: the thread is the caller's own, and `id` can be written.
            if unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut id) } == 0 {
                return ThreadClock(id);
            }
        }
        ThreadClock(libc::CLOCK_MONOTONIC)
    }

    fn read(&self) -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` can be written. The call refuses a clock that is gone, and leaves `time` zero.
        unsafe { libc::clock_gettime(self.0, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}
