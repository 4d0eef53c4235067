//! Reads a feed at its own pace. It holds nothing back, and is told if it has fallen too far behind.

use std::mem;
use std::sync::Arc;

use memchr::{memchr, memchr_iter};
use tappet::internal::events::json;
use tokio::sync::watch;

use super::log::{Log, Stretch};
use crate::{Error, Page, Start};

pub struct Follower {
    log: Arc<Log>,
    changes: watch::Receiver<()>,
    next_id: u64,
    removals: Option<u64>,
    output: Option<Output>,
}

/// The only output that is wanted.
struct Output {
    name: String,
    /// What follows the time in its lines, when the program has several.
    label: Vec<u8>,
}

impl Output {
    fn new(name: &str) -> Output {
        let mut label = b",\"stream\":".to_vec();
        json::write_text(name.as_bytes(), &mut label);
        Output { name: name.to_owned(), label }
    }

    /// What comes before and after the label, if the line has it.
    fn unlabel<'a>(&self, line: &'a [u8]) -> Option<[&'a [u8]; 2]> {
        let (time, rest) = line.split_at(memchr(b',', line)?);
        Some([time, rest.strip_prefix(&self.label[..])?])
    }
}

impl Follower {
    pub(crate) fn new(log: Arc<Log>, output: Option<&str>, start: Start) -> Result<Follower, Error> {
        let (next_id, removals) = log.find(start)?;
        Ok(Follower { removals: Some(removals), ..Follower::for_sink(log, output, next_id) })
    }

    /// It goes on through every program of that name.
    pub(crate) fn for_sink(log: Arc<Log>, output: Option<&str>, next_id: u64) -> Follower {
        Follower { changes: log.changes(), log, next_id, removals: None, output: output.map(Output::new) }
    }

    /// The id of the last line that it has given or passed over.
    pub fn position(&self) -> u64 {
        self.next_id - 1
    }

    /// Waits for at least one line. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Page, Error> {
        loop {
            self.changes.mark_unchanged();
            if let Some(page) = self.try_next()? {
                return Ok(page);
            }
            self.changes.changed().await.expect("it holds the log");
        }
    }

    /// The next lines, or none at the present end.
    pub fn try_next(&mut self) -> Result<Option<Page>, Error> {
        while let Some(stretch) = self.log.read(self.next_id, self.removals)? {
            let page = self.take(stretch);
            if !page.ids.is_empty() {
                return Ok(Some(page));
            }
        }
        Ok(None)
    }

    fn take(&mut self, Stretch { first_id, text, end_id, sole_output }: Stretch) -> Page {
        let (mut page, mut start) = (Page { ids: Vec::new(), text: Vec::with_capacity(text.len()) }, 0);
        let lines = memchr_iter(b'\n', &text).map(|end| &text[mem::replace(&mut start, end + 1)..=end]);
        for (id, line) in (first_id..end_id).zip(lines).skip((self.next_id - first_id) as usize) {
            let parts = match (&self.output, &sole_output) {
                (None, _) => Some([line, &[]]),
                (Some(wanted), Some(sole)) => (wanted.name == *sole).then_some([line, &[]]),
                (Some(wanted), None) => wanted.unlabel(line),
            };
            if let Some(parts) = parts {
                page.ids.push(id);
                parts.iter().for_each(|part| page.text.extend_from_slice(part));
            }
        }
        self.next_id = end_id;
        page
    }
}
