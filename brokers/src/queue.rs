//! The bounded buffer between a source's background task and the thread that calls `receive`.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use crate::retry::Backoff;
use crate::{Batch, Error, Health, Messages, Progress, Result};

pub struct Queue<Mark> {
    contents: Mutex<Contents<Mark>>,
    bytes_max: usize,
    filled: Condvar,
    emptied: Notify,
}

pub struct Contents<Mark> {
    pub messages: Messages,
    /// The source's place after those messages.
    pub mark: Mark,
    pub progress: Progress,
    pub lag: Option<u64>,
    pub ended: bool,
    failure: Option<Error>,
}

impl<Mark: Copy> Queue<Mark> {
    pub fn new(mark: Mark, progress: Progress, bytes_max: usize) -> Queue<Mark> {
        let contents =
            Contents { messages: Messages::default(), mark, progress, lag: None, ended: false, failure: None };
        Queue { contents: Mutex::new(contents), bytes_max, filled: Condvar::new(), emptied: Notify::new() }
    }

    fn is_full(&self, messages: &Messages) -> bool {
        // Each message has an entry too, so empty ones also fill it.
        messages.as_lines().len() + messages.len() * (Batch::BYTES_MAX / Batch::MESSAGES_MAX) >= self.bytes_max
    }

    /// Changes the contents without waiting for room.
    pub fn update<T>(&self, change: impl FnOnce(&mut Contents<Mark>) -> T) -> T {
        let result = change(&mut self.contents.lock().unwrap());
        self.filled.notify_one();
        result
    }

    /// Waits for room, and lets `add` add one read's worth of messages.
    pub async fn push<T>(&self, add: impl FnOnce(&mut Contents<Mark>) -> T) -> T {
        loop {
            let emptied = self.emptied.notified();
            {
                let mut contents = self.contents.lock().unwrap();
                if !self.is_full(&contents.messages) {
                    let result = add(&mut contents);
                    drop(contents);
                    self.filled.notify_one();
                    return result;
                }
            }
            emptied.await;
        }
    }

    /// Moves the messages into the batch's one partition, and gives the place after them.
    pub fn take(&self, wait: Duration, batch: &mut Batch) -> Result<Mark> {
        let nothing = |now: &mut Contents<Mark>| now.messages.is_empty() && !now.ended && now.failure.is_none();
        let (mut contents, _) = self.filled.wait_timeout_while(self.contents.lock().unwrap(), wait, nothing).unwrap();
        if let Some(failure) = contents.failure.as_ref().filter(|_| contents.messages.is_empty()) {
            return Err(failure.clone());
        }
        let partition = &mut batch.partitions[0];
        partition.progress = if self.is_full(&contents.messages) { Progress::Backlog } else { contents.progress };
        partition.lag = contents.lag;
        batch.ended = contents.ended;
        std::mem::swap(&mut partition.messages, &mut contents.messages);
        self.emptied.notify_waiters();
        Ok(contents.mark)
    }

    pub fn discard(&self) {
        self.contents.lock().unwrap().messages.clear();
        self.emptied.notify_waiters();
    }

    /// Deals with the error that ended a connection. Returns, after a pause, whether to make another.
    pub async fn recover(&self, error: Error, health: &Health, backoff: &mut Backoff) -> bool {
        self.update(|contents| contents.progress = Progress::Disconnected);
        if !error.is_outage() {
            self.update(|contents| contents.failure = Some(error));
            return false;
        }
        if health.is_connected() {
            *backoff = Backoff::default();
        }
        health.down(&error);
        tokio::time::sleep(backoff.next()).await;
        true
    }
}
