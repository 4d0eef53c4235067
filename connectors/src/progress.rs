//! What a source has done so far, for any thread to show.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Debug)]
pub struct Progress {
    name: String,
    bytes_total: Option<u64>,
    bytes_read: AtomicU64,
    skipped: AtomicU64,
    notices: Mutex<Notices>,
}

#[derive(Debug, Default)]
struct Notices {
    topics: Vec<String>,
    unread: Vec<String>,
}

/// Something that the user should know about how a file was read. Each topic is told once.
#[derive(Clone, Debug)]
pub(crate) struct Notice {
    pub topic: String,
    pub text: String,
}

impl Progress {
    pub(crate) fn new(name: String, bytes_total: Option<u64>) -> Progress {
        Progress { name, bytes_total, bytes_read: 0.into(), skipped: 0.into(), notices: Mutex::default() }
    }

    /// The source's name, as messages give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bytes read, before any decompression.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// The size of a file that is not followed.
    pub fn bytes_total(&self) -> Option<u64> {
        self.bytes_total
    }

    /// The lines that were not records: those that no `matching` took, titles and repeated headers.
    pub fn skipped_lines(&self) -> u64 {
        self.skipped.load(Ordering::Relaxed)
    }

    /// The notices since the last call. Each is a whole line that names its file.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().expect("no holder panics").unread)
    }

    pub(crate) fn add_bytes(&self, count: usize) {
        self.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
    }

    pub(crate) fn add_skipped(&self, count: u64) {
        self.skipped.fetch_add(count, Ordering::Relaxed);
    }

    pub(crate) fn tell(&self, notice: Notice) {
        let mut notices = self.notices.lock().expect("no holder panics");
        if !notices.topics.contains(&notice.topic) {
            notices.topics.push(notice.topic);
            notices.unread.push(notice.text);
        }
    }
}
