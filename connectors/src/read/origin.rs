//! A chunk's text, kept so that a later reject can show its line.

use std::sync::{Arc, OnceLock};

use tappet_events::{Origin, Place};

use super::encoding::to_text;

pub struct ChunkOrigin {
    pub file: Arc<str>,
    pub bytes: Vec<u8>,
    pub line: u64,
    /// The start and end of each event's record.
    pub events: Vec<(u32, u32)>,
    /// Where the line feeds are. Most chunks are never asked.
    pub feeds: OnceLock<Vec<u32>>,
}

impl ChunkOrigin {
    pub fn place_at(&self, at: usize) -> Place {
        let feeds = self.feeds.get_or_init(|| memchr::memchr_iter(b'\n', &self.bytes).map(|at| at as u32).collect());
        Place { file: self.file.clone(), line: self.line + feeds.partition_point(|feed| (*feed as usize) < at) as u64 }
    }
}

impl Origin for ChunkOrigin {
    fn place(&self, event: usize) -> Place {
        self.place_at(self.events[event].0 as usize)
    }

    fn text(&self, event: usize) -> Option<String> {
        let (start, end) = self.events[event];
        Some(to_text(&self.bytes[start as usize..end as usize]))
    }
}
