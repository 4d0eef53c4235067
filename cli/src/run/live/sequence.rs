//! The sequence as a function of the entries, and format 1 of its state in a checkpoint.

use std::sync::Arc;
use std::time::Duration;

use tappet::internal::connectors::MessageReader;
use tappet::internal::engine::sequencer::{LiveSequencer, PARTITION_PATIENCE};
use tappet::internal::events::time::{MILLISECOND, SECOND};
use tappet::internal::events::wire::{self, Malformed};
use tappet::internal::events::{Place, Reject, RejectKind};
use tappet::internal::{Options, RunError, ir};
use tappet_brokers::{Address, Kind, Message, Messages, Position, Scheme};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::entry::{Entry, FilePosition, Received, put_words, take_blob};
use super::file::FileReader;

const VERSION: u64 = 1;
/// A file does not say whether its reader has reached the end or is only slow.
const FILE_PATIENCE: Duration = Duration::from_secs(1);
/// A longer gap means that nobody was watching.
pub const WATCH_GAP_MAX: i64 = SECOND;
/// How much of a line that is too long its reject shows.
const OVERLONG_SHOWN_BYTES: usize = 256;

pub struct Sequence {
    pub sequencer: LiveSequencer,
    pub sources: Vec<Source>,
    options: Options,
    /// Time comes from the broker's stamps and the stream's ticks alone, so all its readers agree.
    pub is_shared: bool,
    pub is_finished: bool,
    /// A hash of the positions at which the inlets were first opened.
    pub origin: u64,
}

pub struct Source {
    pub inputs: Vec<usize>,
    pub reader: Reader,
    pub has_ended: bool,
}

pub enum Reader {
    Messages { address: Address, reader: Box<MessageReader>, position: Option<Position> },
    File(FileReader),
}

pub fn lane(source: usize, partition: usize) -> String {
    format!("{source}/{partition}")
}

pub fn damaged(_: Malformed) -> RunError {
    RunError::Checkpoint("the `--state` folder is damaged, or was written by a later release".to_owned())
}

impl Sequence {
    pub fn new(
        inputs: &[ir::Input],
        sources: Vec<Source>,
        options: &Options,
        is_shared: bool,
    ) -> Result<Sequence, RunError> {
        let mut sequencer = LiveSequencer::new(inputs, options);
        for (number, source) in sources.iter().enumerate() {
            let (patience, is_behind) = match &source.reader {
                Reader::Messages { .. } => (PARTITION_PATIENCE, !is_shared),
                Reader::File(file) => (FILE_PATIENCE, !file.is_live),
            };
            sequencer.open(&lane(number, 0), &source.inputs, patience)?;
            sequencer.set_behind(&lane(number, 0), is_behind);
        }
        Ok(Sequence { sequencer, sources, options: options.clone(), is_shared, is_finished: false, origin: 0 })
    }

    /// A new run has opened the inlet of this source.
    pub fn begin_at(&mut self, source: usize, first: Position) {
        self.origin = xxh3_64_with_seed(first.as_bytes(), self.origin);
        if let Reader::Messages { position, .. } = &mut self.sources[source].reader {
            *position = Some(first);
        }
    }

    pub fn apply(&mut self, wall: i64, entry: Entry) -> Result<(), RunError> {
        match entry {
            Entry::Tick => self.sequencer.tick(wall),
            Entry::Interrupt => self.sequencer.interrupt(wall),
            Entry::Stalled(source) => self.lanes_of(source).iter().for_each(|it| self.sequencer.set_behind(it, true)),
            Entry::Messages(source, received) => self.receive(source, received, wall)?,
            Entry::Records(source, position, block) => {
                let Reader::File(file) = &mut self.source(source)?.reader else { return Err(damaged(Malformed)) };
                let block = block.map_or_else(|| file.repeat(position), Ok)?;
                self.sequencer.push_from_file(&lane(source, 0), block, wall);
            }
            Entry::End(source) => {
                self.source(source)?.has_ended = true;
                self.lanes_of(source).iter().for_each(|lane| self.sequencer.close(lane));
            }
            Entry::Finish => {
                self.sequencer.finish(self.options.until);
                self.is_finished = true;
            }
        }
        Ok(())
    }

    fn source(&mut self, number: usize) -> Result<&mut Source, RunError> {
        self.sources.get_mut(number).filter(|source| !source.has_ended).ok_or_else(|| damaged(Malformed))
    }

    fn lanes_of(&self, source: usize) -> Vec<String> {
        (0..).map(|partition| lane(source, partition)).take_while(|lane| self.sequencer.is_open(lane)).collect()
    }

    fn receive(&mut self, source: usize, received: Received, wall: i64) -> Result<(), RunError> {
        let Source { inputs, reader: Reader::Messages { address, reader, position }, .. } =
            self.sources.get_mut(source).ok_or_else(|| damaged(Malformed))?
        else {
            return Err(damaged(Malformed));
        };
        *position = Some(received.position);
        // What came together is merged, whichever partition is pushed first.
        let are_several = received.partitions.iter().filter(|(_, messages)| !messages.is_empty()).count() > 1;
        for (partition, (is_behind, messages)) in received.partitions.iter().enumerate().filter(|_| !self.is_shared) {
            self.sequencer.open(&lane(source, partition), inputs, PARTITION_PATIENCE)?;
            if *is_behind || are_several && !messages.is_empty() {
                self.sequencer.set_behind(&lane(source, partition), true);
            }
        }
        for (partition, (_, messages)) in received.partitions.iter().enumerate().filter(|(_, it)| !it.1.is_empty()) {
            let is_partitioned = address.scheme() == Scheme::Kafka;
            let file = if is_partitioned { format!("{address}[{partition}]") } else { address.to_string() };
            let (lane, file) = (lane(source, partition), file.into());
            let mut pusher = Pusher { sequencer: &mut self.sequencer, reader, lane, file };
            pusher.push_all(messages, (!self.is_shared).then_some(wall));
        }
        for (partition, (is_behind, _)) in received.partitions.iter().enumerate().filter(|_| !self.is_shared) {
            self.sequencer.set_behind(&lane(source, partition), *is_behind);
        }
        Ok(())
    }

    /// `journal` is the position of the last entry that it has had.
    pub fn save(&self, journal: u64) -> Vec<u8> {
        let mut out = Vec::new();
        put_words([VERSION, journal, self.origin], &mut out);
        for source in &self.sources {
            wire::put_word(source.has_ended.into(), &mut out);
            match &source.reader {
                Reader::File(file) => put_words([file.position.records, file.position.digest], &mut out),
                Reader::Messages { reader, position, .. } => {
                    wire::put_word(position.is_some().into(), &mut out);
                    position.iter().for_each(|position| wire::put_text(position.as_bytes(), &mut out));
                    wire::put_word(reader.last_times.len() as u64, &mut out);
                    put_words(reader.last_times.iter().map(|time| time.unwrap_or(i64::MIN) as u64), &mut out);
                }
            }
        }
        out.extend(self.sequencer.save());
        out
    }

    /// Gives the position in the journal that the state covers.
    pub fn restore(&mut self, inputs: &[ir::Input], mut bytes: &[u8]) -> Result<u64, RunError> {
        let journal = self.restore_sources(&mut bytes).map_err(damaged)?;
        self.sequencer = LiveSequencer::restore(inputs, &self.options, bytes)?;
        Ok(journal)
    }

    fn restore_sources(&mut self, bytes: &mut &[u8]) -> Result<u64, Malformed> {
        let (VERSION, journal) = (wire::take_word(bytes)?, wire::take_word(bytes)?) else { return Err(Malformed) };
        self.origin = wire::take_word(bytes)?;
        for source in &mut self.sources {
            source.has_ended = wire::take_flag(bytes)?;
            match &mut source.reader {
                Reader::File(file) => file.covered = Some(FilePosition::read(bytes)?).filter(|_| !source.has_ended),
                Reader::Messages { reader, position, .. } => {
                    *position =
                        wire::take_flag(bytes)?.then(|| take_blob(bytes).map(Position::from_bytes)).transpose()?;
                    for _ in 0..wire::take_word(bytes)? {
                        reader.last_times.push(Some(wire::take_word(bytes)? as i64).filter(|&time| time != i64::MIN));
                    }
                }
            }
        }
        Ok(journal)
    }
}

/// Takes the messages of one partition to its lane.
struct Pusher<'a> {
    sequencer: &'a mut LiveSequencer,
    reader: &'a mut MessageReader,
    lane: String,
    file: Arc<str>,
}

impl Pusher<'_> {
    /// Without a `wall`, each message arrives at the broker's stamp. How they were batched then changes nothing.
    fn push_all(&mut self, messages: &Messages, wall: Option<i64>) {
        let stamp = |it: &Message<'_>| wall.unwrap_or_else(|| it.time.unwrap_or(0) / MILLISECOND * MILLISECOND);
        let mut messages = messages.iter().peekable();
        while let Some(first) = messages.next() {
            let arrived = stamp(&first);
            if wall.is_none() && arrived.saturating_sub(self.sequencer.wall()) > WATCH_GAP_MAX {
                self.sequencer.interrupt(arrived);
            }
            match first.kind {
                Kind::Tick if wall.is_none() => self.sequencer.tick(arrived),
                Kind::Tick => {}
                Kind::TooLong => self.refuse(first, arrived),
                Kind::Data => {
                    let more =
                        std::iter::from_fn(|| messages.next_if(|it| it.kind == Kind::Data && stamp(it) == arrived));
                    let together = [first].into_iter().chain(more).map(|message| (message.offset, message.payload));
                    self.sequencer.push(&self.lane, self.reader.read(&self.file, together), arrived);
                }
            }
        }
    }

    fn refuse(&mut self, message: Message<'_>, arrived: i64) {
        let place = Place { file: self.file.clone(), line: message.offset };
        let mut reject = Reject::new(RejectKind::Malformed, place, "the line is longer than the address allows");
        let shown = &message.payload[..message.payload.len().min(OVERLONG_SHOWN_BYTES)];
        reject.record = Some(String::from_utf8_lossy(shown).into_owned());
        let mut block = self.reader.read(&self.file, std::iter::empty());
        block.rejects.push((0, reject));
        self.sequencer.push(&self.lane, block, arrived);
    }
}
