//! Reading a feed's server-sent events.

use std::io::{BufRead, BufReader, Read};

use tappet_service::Start;

use super::ClientError;
use crate::refusal::Envelope;

const BUFFER_BYTES: usize = 256 << 10;
const EVENT_BYTES_MAX: u64 = 1 << 30;

pub struct Following {
    url: String,
    reader: BufReader<Box<dyn Read + Send>>,
    event: Vec<u8>,
    resume: Start,
}

impl Following {
    pub(super) fn new(url: &str, body: Box<dyn Read + Send>, start: Start) -> Following {
        let reader = BufReader::with_capacity(BUFFER_BYTES, body);
        Following { url: url.to_owned(), reader, event: Vec::new(), resume: start }
    }

    /// Where a new connection gets exactly what this one has not given.
    pub fn resume(&self) -> Start {
        self.resume
    }

    /// Whether the next read may have to wait.
    pub fn is_drained(&self) -> bool {
        self.reader.buffer().is_empty()
    }

    /// The next line with its line feed, or None for a heartbeat. A feed has no end but an error.
    pub fn read(&mut self) -> Result<Option<&[u8]>, ClientError> {
        self.event.clear();
        let (mut id, mut data, mut is_end) = (None, None, false);
        loop {
            let start = self.event.len();
            let read = (&mut self.reader).take(EVENT_BYTES_MAX - start as u64).read_until(b'\n', &mut self.event);
            read.map_err(|error| ClientError::cut_off(&self.url, &error))?;
            match &self.event[start..] {
                [b'\n'] => break,
                [b'i', b'd', b':', b' ', digits @ .., b'\n'] => {
                    id = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
                }
                [b'd', b'a', b't', b'a', b':', b' ', .., b'\n'] => data = Some(start + 6..self.event.len()),
                line @ [.., b'\n'] => is_end |= line == b"event: end\n",
                _ => return Err(ClientError::cut_off(&self.url, &"the stream is cut short")),
            }
        }
        let data = data.map(|range| &self.event[range]);
        if is_end {
            return Err(match serde_json::from_slice(data.unwrap_or_default()) {
                Ok(Envelope { error }) => ClientError::Refused(error),
                Err(error) => {
                    ClientError::Other(format!("{} ended the stream for an unknown cause: {error}", self.url))
                }
            });
        }
        self.resume = id.map_or(self.resume, Start::After);
        Ok(data)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_is_cut_anywhere_is_asked_for_again() {
        let text = "id: 4\n\nid: 5\ndata: {\"a\":1}\n\n";
        for length in 7..=text.len() {
            let mut following = Following::new("", Box::new(&text.as_bytes()[..length]), Start::Next);
            assert_eq!(following.read().unwrap(), None);
            let whole = length == text.len();
            assert_eq!(following.read().ok().flatten(), whole.then_some(&b"{\"a\":1}\n"[..]));
            assert_eq!(following.resume(), Start::After(if whole { 5 } else { 4 }));
            assert!(following.read().unwrap_err().is_transient());
        }
    }
}
