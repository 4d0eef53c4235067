//! The frames of an open link, as bytes: each is a 32-bit length and a body. There is no I/O here.

use std::collections::VecDeque;

use super::{BACKLOG_BYTES_MAX, Event, FRAME_BYTES_MAX, LinkId};

const HEADER_BYTES: usize = 4;
/// What an empty queue may hold on to.
const IDLE_BYTES_MAX: usize = 4 << 20;

#[derive(Default)]
pub struct Outbox(VecDeque<u8>);

fn check_length(length: usize) -> Result<(), String> {
    match length {
        0..=FRAME_BYTES_MAX => Ok(()),
        _ => Err(format!("a frame of {length} bytes is over the limit of {FRAME_BYTES_MAX}")),
    }
}

impl Outbox {
    pub fn push_frame(&mut self, parts: &[&[u8]]) -> Result<(), String> {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        check_length(length)?;
        if self.backlog() > BACKLOG_BYTES_MAX {
            return Err(format!("it has left more than {BACKLOG_BYTES_MAX} bytes unread"));
        }
        self.0.extend(&(length as u32).to_le_bytes()[..]);
        parts.iter().for_each(|&part| self.0.extend(part));
        Ok(())
    }

    pub fn backlog(&self) -> usize {
        self.0.len()
    }

    /// The bytes to write next, if any.
    pub fn next_bytes(&self) -> &[u8] {
        self.0.as_slices().0
    }

    pub fn wrote(&mut self, count: usize) {
        self.0.drain(..count);
        if self.0.is_empty() {
            self.0.shrink_to(IDLE_BYTES_MAX);
        }
    }
}

#[derive(Default)]
pub struct Inbox {
    header: Vec<u8>,
    body: Vec<u8>,
}

/// Moves bytes over until `part` has `length` of them, and says whether it has.
fn fill(part: &mut Vec<u8>, length: usize, bytes: &mut &[u8]) -> bool {
    let taken;
    (taken, *bytes) = bytes.split_at(bytes.len().min(length - part.len()));
    part.extend_from_slice(taken);
    part.len() == length
}

impl Inbox {
    /// Takes the next bytes of the stream. After an error the link is of no more use.
    pub fn feed(&mut self, mut bytes: &[u8], link: LinkId, events: &mut Vec<Event>) -> Result<(), String> {
        while fill(&mut self.header, HEADER_BYTES, &mut bytes) {
            let length = u32::from_le_bytes(self.header[..].try_into().expect("it is whole")) as usize;
            check_length(length)?;
            let reserved = self.body.try_reserve_exact(length - self.body.len());
            reserved.map_err(|_| format!("there is no memory for its message of {length} bytes"))?;
            if !fill(&mut self.body, length, &mut bytes) {
                break;
            }
            self.header.clear();
            events.push(Event::Frame { link, bytes: std::mem::take(&mut self.body) });
        }
        Ok(())
    }
}
