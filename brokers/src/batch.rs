//! What an inlet hands over.

use crate::Position;

/// One call's worth of messages, and how each partition stands after them.
#[derive(Debug, Default)]
pub struct Batch {
    /// Every partition, by number, with or without messages. Only Kafka has several, and may gain more.
    pub partitions: Vec<Partition>,
    /// Where to open the inlet to get what follows this batch.
    pub position: Position,
    /// Nothing follows. Only an address with `until=end` ends.
    pub ended: bool,
}

#[derive(Debug, Default)]
pub struct Partition {
    pub messages: Messages,
    pub progress: Progress,
    /// How many messages the broker still holds for it, where the broker tells.
    pub lag: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    /// All that the broker is known to hold has been handed over. Only time spent like this is silence.
    CaughtUp,
    /// More is waiting, or it is not yet known that nothing is.
    #[default]
    Backlog,
    /// The broker cannot be reached, and the inlet is trying again.
    Disconnected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Data,
    /// An empty message from [`Inlet::publish_tick`](crate::Inlet::publish_tick), of this process or another.
    Tick,
    /// The beginning of a TCP line that passed the limit. The caller rejects it.
    TooLong,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    /// As it was sent: it may be empty, hold line breaks, or not be UTF-8.
    pub payload: &'a [u8],
    /// Its Kafka offset or JetStream sequence; otherwise its count from 1, which carries on from a position.
    pub offset: u64,
    /// The broker's stamp, in nanoseconds since 1970 (Kafka and JetStream). It is the same for every reader, and can
    /// go back.
    pub time: Option<i64>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    end: usize,
    offset: u64,
    time: Option<i64>,
    kind: Kind,
}

/// Messages in order, in one buffer.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    lines: Vec<u8>,
    entries: Vec<Entry>,
}

impl Messages {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// All the payloads, with a line feed after each.
    pub fn as_lines(&self) -> &[u8] {
        &self.lines
    }

    pub fn get(&self, index: usize) -> Message<'_> {
        let Entry { end, offset, time, kind } = self.entries[index];
        Message { payload: &self.lines[self.start_of(index)..end], offset, time, kind }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Message<'_>> + DoubleEndedIterator {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn push(&mut self, Message { payload, offset, time, kind }: Message<'_>) {
        self.lines.extend_from_slice(payload);
        self.entries.push(Entry { end: self.lines.len(), offset, time, kind });
        self.lines.push(b'\n');
    }

    pub fn clear(&mut self) {
        self.lines.clear();
        self.entries.clear();
    }

    /// Where a message begins in `as_lines`; for `len()`, where they all end.
    pub(crate) fn start_of(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.entries[before].end + 1)
    }
}

impl Batch {
    /// A batch is closed when it reaches either limit.
    pub(crate) const MESSAGES_MAX: usize = 16_384;
    pub(crate) const BYTES_MAX: usize = 1 << 20;

    /// How many messages it has.
    pub fn len(&self) -> usize {
        self.partitions.iter().map(|partition| partition.messages.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
