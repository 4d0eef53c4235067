//! The two lanes of an open link, as bytes. There is no I/O here.
//!
//! A record is a kind, a 32-bit length and a body. A frame is one record. A bulk message is cut into pieces, which the
//! receiver acknowledges; only a window of them is ever under way, so that is all that can be ahead of a frame.

use std::collections::VecDeque;
use std::mem;

use super::{BACKLOG_BYTES_MAX, BULK_MESSAGES_MAX, Event, FRAME_BYTES_MAX, LinkId, Shared};

const HEADER_BYTES: usize = 5;
const PIECE_BYTES_MAX: usize = 128 << 10;
pub const WINDOW_BYTES: usize = 1 << 20;
/// What an empty queue may hold on to.
const IDLE_BYTES_MAX: usize = 4 << 20;

const FRAME: u8 = 0;
/// Its body is the length of the message whose pieces follow.
const BULK: u8 = 1;
const PIECE: u8 = 2;
/// Its body is the length of a piece that has arrived.
const RECEIPT: u8 = 3;

struct Transfer {
    message: Shared,
    trailer: Vec<u8>,
    /// How much has been cut into pieces, once the message has been announced.
    cut: Option<usize>,
}

#[derive(Default)]
pub struct Outbox {
    records: VecDeque<u8>,
    transfers: VecDeque<Transfer>,
    uncut_bytes: usize,
    unacknowledged_bytes: usize,
}

fn push_record(records: &mut VecDeque<u8>, kind: u8, parts: &[&[u8]]) {
    let [a, b, c, d] = (parts.iter().map(|part| part.len()).sum::<usize>() as u32).to_le_bytes();
    records.extend(&[kind, a, b, c, d][..]);
    for &part in parts {
        records.extend(part);
    }
}

impl Outbox {
    pub fn push_frame(&mut self, parts: &[&[u8]]) -> Result<(), String> {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        if length > FRAME_BYTES_MAX {
            return Err(format!("a frame of {length} bytes is over the limit of {FRAME_BYTES_MAX}"));
        }
        if self.records.len() > BACKLOG_BYTES_MAX {
            return Err(format!("it has left more than {BACKLOG_BYTES_MAX} bytes unread"));
        }
        push_record(&mut self.records, FRAME, parts);
        Ok(())
    }

    pub fn push_bulk(&mut self, message: Shared, trailer: &[u8]) -> Result<(), String> {
        if self.transfers.len() == BULK_MESSAGES_MAX {
            return Err(format!("it has left {BULK_MESSAGES_MAX} transfers unread"));
        }
        self.uncut_bytes += (*message).as_ref().len() + trailer.len();
        self.transfers.push_back(Transfer { message, trailer: trailer.to_vec(), cut: None });
        Ok(())
    }

    pub fn backlog(&self) -> usize {
        self.records.len() + self.uncut_bytes
    }

    /// The bytes to write next, which are none if nothing can be written yet.
    pub fn next_bytes(&mut self) -> &[u8] {
        if self.records.is_empty() && self.unacknowledged_bytes < WINDOW_BYTES {
            self.cut_piece();
        }
        self.records.as_slices().0
    }

    pub fn wrote(&mut self, count: usize) {
        self.records.drain(..count);
        if self.records.is_empty() {
            self.records.shrink_to(IDLE_BYTES_MAX);
        }
    }

    fn cut_piece(&mut self) {
        let Some(transfer) = self.transfers.front_mut() else { return };
        let message = (*transfer.message).as_ref();
        let length = message.len() + transfer.trailer.len();
        let cut = transfer.cut.get_or_insert_with(|| {
            push_record(&mut self.records, BULK, &[&(length as u64).to_le_bytes()]);
            0
        });
        let rest = if *cut < message.len() { &message[*cut..] } else { &transfer.trailer[*cut - message.len()..] };
        let piece = &rest[..rest.len().min(PIECE_BYTES_MAX)];
        push_record(&mut self.records, PIECE, &[piece]);
        *cut += piece.len();
        self.uncut_bytes -= piece.len();
        self.unacknowledged_bytes += piece.len();
        if *cut == length {
            self.transfers.pop_front();
        }
    }
}

#[derive(Default)]
pub struct Inbox {
    header: Vec<u8>,
    /// The kind and length of the record whose body is arriving.
    record: Option<(u8, usize)>,
    missing_bytes: usize,
    body: Vec<u8>,
    /// The bulk message so far, and its whole length.
    bulk: Option<(Vec<u8>, usize)>,
}

fn allocate(length: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length).map_err(|_| format!("there is no memory for its message of {length} bytes"))?;
    Ok(bytes)
}

impl Inbox {
    /// Takes the next bytes of the stream. After an error the link is of no more use.
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        link: LinkId,
        outbox: &mut Outbox,
        events: &mut Vec<Event>,
    ) -> Result<(), String> {
        loop {
            let Some((kind, length)) = self.record else {
                let part;
                (part, bytes) = bytes.split_at(bytes.len().min(HEADER_BYTES - self.header.len()));
                self.header.extend_from_slice(part);
                let [kind, a, b, c, d] = self.header[..] else { return Ok(()) };
                self.header.clear();
                self.begin(kind, u32::from_le_bytes([a, b, c, d]) as usize)?;
                continue;
            };
            let part;
            (part, bytes) = bytes.split_at(bytes.len().min(self.missing_bytes));
            match &mut self.bulk {
                Some((message, _)) if kind == PIECE => message.extend_from_slice(part),
                _ => self.body.extend_from_slice(part),
            }
            self.missing_bytes -= part.len();
            if self.missing_bytes > 0 {
                return Ok(());
            }
            self.record = None;
            events.extend(self.finish(kind, length, link, outbox)?);
        }
    }

    fn begin(&mut self, kind: u8, length: usize) -> Result<(), String> {
        match (kind, &self.bulk) {
            (FRAME, _) if length <= FRAME_BYTES_MAX => self.body = allocate(length)?,
            (BULK, None) | (RECEIPT, _) if length == 8 => {}
            (PIECE, Some((message, whole))) if length <= whole - message.len() => {}
            _ => return Err(format!("it sent a malformed record, of kind {kind} and {length} bytes")),
        }
        self.record = Some((kind, length));
        self.missing_bytes = length;
        Ok(())
    }

    fn finish(&mut self, kind: u8, length: usize, link: LinkId, outbox: &mut Outbox) -> Result<Option<Event>, String> {
        let body = mem::take(&mut self.body);
        let number = || u64::from_le_bytes(body[..].try_into().expect("the length was checked")) as usize;
        match kind {
            FRAME => return Ok(Some(Event::Frame { link, bytes: body })),
            BULK => self.bulk = Some((allocate(number())?, number())),
            RECEIPT => outbox.unacknowledged_bytes = outbox.unacknowledged_bytes.saturating_sub(number()),
            _ => {
                push_record(&mut outbox.records, RECEIPT, &[&(length as u64).to_le_bytes()]);
                let whole = self.bulk.take_if(|(message, whole)| message.len() == *whole);
                return Ok(whole.map(|(bytes, _)| Event::Bulk { link, bytes }));
            }
        }
        Ok(None)
    }
}
