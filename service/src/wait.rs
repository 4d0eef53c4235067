//! Waiting, for threads and for tasks.

use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tappet::internal::events::wait::thread_waker;
use tokio::sync::watch;

use crate::Error;

/// Enough for the deepest record and the deepest program, also in a debug build.
pub const STACK_BYTES: usize = 16 << 20;

/// A panic fails its client, whose status must still be readable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn spawn<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>, Error> {
    let spawned = thread::Builder::new().name(format!("tappet-{name}")).stack_size(STACK_BYTES).spawn(work);
    spawned.map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))
}

/// Waits for one of this crate's futures on the calling thread.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    block_until(None, future).expect("it has no deadline")
}

pub fn block_for<T>(wait: Duration, future: impl Future<Output = T>) -> Option<T> {
    block_until(Some(Instant::now() + wait), future)
}

fn block_until<T>(deadline: Option<Instant>, future: impl Future<Output = T>) -> Option<T> {
    let (mut future, waker) = (pin!(future), thread_waker());
    loop {
        match (future.as_mut().poll(&mut Context::from_waker(&waker)), deadline) {
            (Poll::Ready(result), _) => return Some(result),
            (Poll::Pending, None) => thread::park(),
            (Poll::Pending, Some(deadline)) => thread::park_timeout(deadline.checked_duration_since(Instant::now())?),
        }
    }
}

/// A position that only rises, until it is closed with the reason why it will not.
pub struct Mark(watch::Sender<(u64, Option<Error>)>);

impl Mark {
    pub fn new(position: u64) -> Mark {
        Mark(watch::Sender::new((position, None)))
    }

    pub fn get(&self) -> u64 {
        self.0.borrow().0
    }

    pub fn raise(&self, position: u64) {
        self.0.send_modify(|mark| mark.0 = position.max(mark.0));
    }

    pub fn close(&self, reason: Error) {
        self.0.send_modify(|mark| _ = mark.1.get_or_insert(reason));
    }

    pub async fn reach(&self, position: u64) -> Result<(), Error> {
        let mut changes = self.0.subscribe();
        let mark = changes.wait_for(|mark| mark.0 >= position || mark.1.is_some()).await.expect("it is its own sender");
        mark.1.clone().filter(|_| mark.0 < position).map_or(Ok(()), Err)
    }
}
