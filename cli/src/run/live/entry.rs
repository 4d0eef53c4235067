//! What happens to a live run, and format 1 of the journal's entries.

use tappet::internal::events::Block;
use tappet::internal::events::wire::{self, Malformed};
use tappet_brokers::{Kind, Message, Messages, Position};

/// The first byte of each entry.
pub const VERSION: u8 = 1;
const KINDS: [Kind; 3] = [Kind::Data, Kind::Tick, Kind::TooLong];
const NO_TIME: i64 = i64::MIN;

/// A `usize` is the number of a source.
pub enum Entry {
    Tick,
    /// The run was not watching until now.
    Interrupt,
    /// The inlet has not said lately how it stands, so it counts as behind.
    Stalled(usize),
    Messages(usize, Received),
    /// A file can be read again, so the journal has only how far it got. The block is there if it was just read.
    Records(usize, FilePosition, Option<Block>),
    End(usize),
    Finish,
}

pub struct Received {
    /// For each partition, whether it is behind after its messages.
    pub partitions: Vec<(bool, Messages)>,
    pub position: Position,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FilePosition {
    /// Events and rejects.
    pub records: u64,
    pub digest: u64,
}

impl Received {
    pub fn has_messages(&self) -> bool {
        self.partitions.iter().any(|(_, messages)| !messages.is_empty())
    }

    fn write(&self, out: &mut Vec<u8>) {
        wire::put_text(self.position.as_bytes(), out);
        wire::put_word(self.partitions.len() as u64, out);
        for (is_behind, messages) in &self.partitions {
            put_words([u64::from(*is_behind), messages.len() as u64], out);
            for Message { payload, offset, time, kind } in messages.iter() {
                out.push(KINDS.iter().position(|known| *known == kind).expect("every kind is listed") as u8);
                put_words([offset, time.unwrap_or(NO_TIME) as u64], out);
                wire::put_text(payload, out);
            }
        }
    }

    fn read(bytes: &mut &[u8]) -> Result<Received, Malformed> {
        let (position, mut partitions) = (Position::from_bytes(take_blob(bytes)?), Vec::new());
        for _ in 0..wire::take_word(bytes)? {
            let (is_behind, mut messages) = (wire::take_flag(bytes)?, Messages::default());
            for _ in 0..wire::take_word(bytes)? {
                let kind = *KINDS.get(usize::from(wire::take_bytes(1, bytes)?[0])).ok_or(Malformed)?;
                let (offset, time) = (wire::take_word(bytes)?, wire::take_word(bytes)? as i64);
                let time = (time != NO_TIME).then_some(time);
                messages.push(Message { payload: take_blob(bytes)?, offset, time, kind });
            }
            partitions.push((is_behind, messages));
        }
        Ok(Received { partitions, position })
    }
}

impl Entry {
    /// `wall` is when it happened.
    pub fn write(&self, wall: i64, out: &mut Vec<u8>) {
        let (tag, source) = match *self {
            Entry::Tick => (0, 0),
            Entry::Interrupt => (1, 0),
            Entry::Stalled(source) => (2, source),
            Entry::Messages(source, _) => (3, source),
            Entry::Records(source, ..) => (4, source),
            Entry::End(source) => (5, source),
            Entry::Finish => (6, 0),
        };
        out.extend([VERSION, tag]);
        put_words([wall as u64, source as u64], out);
        match self {
            Entry::Messages(_, received) => received.write(out),
            Entry::Records(_, position, _) => put_words([position.records, position.digest], out),
            _ => {}
        }
    }

    pub fn read(mut bytes: &[u8]) -> Result<(i64, Entry), Malformed> {
        let bytes = &mut bytes;
        let &[VERSION, tag] = wire::take_bytes(2, bytes)? else { return Err(Malformed) };
        let (wall, source) = (wire::take_word(bytes)? as i64, wire::take_word(bytes)? as usize);
        let entry = match tag {
            0 => Entry::Tick,
            1 => Entry::Interrupt,
            2 => Entry::Stalled(source),
            3 => Entry::Messages(source, Received::read(bytes)?),
            4 => Entry::Records(source, FilePosition::read(bytes)?, None),
            5 => Entry::End(source),
            6 => Entry::Finish,
            _ => return Err(Malformed),
        };
        Ok((wall, entry))
    }
}

impl FilePosition {
    pub fn read(bytes: &mut &[u8]) -> Result<FilePosition, Malformed> {
        Ok(FilePosition { records: wire::take_word(bytes)?, digest: wire::take_word(bytes)? })
    }
}

pub fn put_words(words: impl IntoIterator<Item = u64>, out: &mut Vec<u8>) {
    words.into_iter().for_each(|word| wire::put_word(word, out));
}

/// What [`wire::put_text`] wrote, which need not be UTF-8.
pub fn take_blob<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = usize::try_from(wire::take_word(bytes)?).map_err(|_| Malformed)?;
    wire::take_bytes(length, bytes)
}

/// The stored folder has only the kinds that its run made.
#[test]
fn every_kind_of_format_1_is_read() {
    let mut messages = Messages::default();
    for (offset, kind) in (7..).zip([Kind::Data, Kind::Tick, Kind::TooLong]) {
        messages.push(Message { payload: b"{}", offset, time: (offset == 7).then_some(5), kind });
    }
    let received = Received { partitions: vec![(true, messages)], position: Position::from_bytes(b"place") };
    let kinds = [
        Entry::Tick,
        Entry::Interrupt,
        Entry::Stalled(1),
        Entry::Messages(2, received),
        Entry::Records(3, FilePosition { records: 4, digest: 5 }, None),
        Entry::End(6),
        Entry::Finish,
    ];
    let written = |wall, entry: &Entry| {
        let mut bytes = Vec::new();
        entry.write(wall, &mut bytes);
        bytes
    };
    let mut rest = &include_bytes!("../../../tests/live/version-1/entries")[..];
    for expected in kinds.iter().map(|kind| written(1_000, kind)) {
        let (wall, entry) = Entry::read(rest.split_off(..expected.len()).unwrap()).unwrap();
        assert_eq!(written(wall, &entry), expected);
    }
}
