//! What a checkpoint holds, and formats 1 and 2 of its file. The order and types of the fields here are those formats.

use std::io::{self, Read, Write};

use rkyv::rancor::Error as RkyvError;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};
use tappet_events::wait::{park_until, thread_waker};
use tappet_events::{Position, RejectKind, Source, Step, wire};
use tappet_language::ir::Input;
use tappet_operators::memory::Shape;
use xxhash_rust::xxh3::xxh3_64;

use super::{Digest, Recipe};
use crate::sequencer::{Next, Sequencer};
use crate::{Options, Report, RunError, Snapshot};

const MAGIC: &[u8; 4] = b"TPCK";
const VERSION: u32 = 1;
/// The same, with the state of a feed after the record.
const FED_VERSION: u32 = 2;
/// The magic, the version, and the record's xxh3 and length.
const HEADER_BYTES: usize = 24;

/// What a run is of. Only a run of the same may resume it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct Purpose {
    pub recipe: Recipe,
    /// The flags that decide the output, each with its value.
    pub settings: Vec<(String, String)>,
}

/// How far the output has got.
#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub struct OutputMark {
    written: Vec<u64>,
    /// By the name of the kind.
    rejected: Vec<(String, u64)>,
    /// The length, checksum and framing of each sink, and then of each other file.
    positions: Vec<(u64, u64, Vec<u8>)>,
}

#[derive(Archive, Serialize, Deserialize)]
pub struct Record {
    pub purpose: Purpose,
    pub input: Digest,
    pub output: OutputMark,
    /// Set if the run finished. It then has no state.
    pub pending_timers: Option<u64>,
    /// The length of each of the snapshots that follow the record. Each has its own checksum.
    pub part_lengths: Vec<u64>,
}

/// A checkpoint that has been read and checked.
pub struct Checkpoint {
    pub(super) record: Record,
    pub(super) snapshot: Option<Snapshot>,
    pub(super) feed: Option<Vec<u8>>,
}

/// Why a file gave no checkpoint.
pub enum Unusable {
    Damaged(String),
    Version(u32),
    Io(io::Error),
}

impl OutputMark {
    pub fn new(report: &Report, positions: impl Iterator<Item = Position>) -> OutputMark {
        OutputMark {
            written: report.written.clone(),
            rejected: report.rejected.iter().map(|(kind, count)| (kind.to_string(), *count)).collect(),
            positions: positions.map(|position| (position.bytes, position.checksum, position.framing)).collect(),
        }
    }

    /// A report with just its counts.
    pub fn report(&self) -> Report {
        let kind = |name: &String| RejectKind::ALL.into_iter().find(|kind| kind.to_string() == *name);
        let rejected = self.rejected.iter().filter_map(|(name, count)| Some((kind(name)?, *count))).collect();
        Report { written: self.written.clone(), rejected, ..Report::default() }
    }
}

impl Record {
    pub fn write(&self, feed: Option<&[u8]>, parts: &[Vec<u8>], out: &mut impl Write) -> io::Result<()> {
        let body = rkyv::to_bytes::<RkyvError>(self).expect("a record always serialises");
        let (checksum, length) = (xxh3_64(&body).to_le_bytes(), (body.len() as u64).to_le_bytes());
        let version = if feed.is_some() { FED_VERSION } else { VERSION };
        out.write_all(&[MAGIC, &version.to_le_bytes()[..], &checksum, &length, &body].concat())?;
        if let Some(feed) = feed {
            out.write_all([xxh3_64(feed), feed.len() as u64].map(u64::to_le_bytes).as_flattened())?;
            out.write_all(feed)?;
        }
        parts.iter().try_for_each(|part| out.write_all(part))
    }
}

impl Checkpoint {
    /// The bytes need not be trusted.
    pub(super) fn read(mut file: impl Read, mut bytes_left: u64) -> Result<Checkpoint, Unusable> {
        let damaged = |cause: &str| Unusable::Damaged(cause.to_owned());
        let mut take = |length: u64| {
            bytes_left = bytes_left.checked_sub(length).ok_or_else(|| damaged("it is cut short"))?;
            let mut bytes = vec![0; length as usize];
            file.read_exact(&mut bytes).map(|()| bytes).map_err(Unusable::Io)
        };
        let header = take(HEADER_BYTES as u64)?;
        let [_, checksum, length] = [0, 8, 16].map(|at| wire::take_word(&mut &header[at..]).expect("three words"));
        if !header.starts_with(MAGIC) {
            return Err(damaged("it does not start as a checkpoint does"));
        }
        let version = u32::from_le_bytes(header[4..8].try_into().expect("four bytes"));
        if !matches!(version, VERSION | FED_VERSION) {
            return Err(Unusable::Version(version));
        }
        let mut body = AlignedVec::<16>::new();
        body.extend_from_slice(&take(length)?);
        if xxh3_64(&body) != checksum {
            return Err(damaged("its checksum does not match"));
        }
        let record = rkyv::from_bytes::<Record, RkyvError>(&body).map_err(|_| damaged("its record is malformed"))?;
        let mut feed = None;
        if version == FED_VERSION {
            let header = take(16)?;
            let [checksum, length] = [0, 8].map(|at| wire::take_word(&mut &header[at..]).expect("two words"));
            if xxh3_64(feed.insert(take(length)?)) != checksum {
                return Err(damaged("the state of its inputs is damaged"));
            }
        }
        let parts = record.part_lengths.iter().map(|&length| take(length)).collect::<Result<_, _>>()?;
        let snapshot = Snapshot::of_parts(record.input.step(), parts).map_err(|_| damaged("its state is damaged"))?;
        Ok(Checkpoint { snapshot: record.pending_timers.is_none().then_some(snapshot), record, feed })
    }

    pub fn purpose(&self) -> &Purpose {
        &self.record.purpose
    }

    /// What the run's feed gave to [`Checkpointer::mark`](super::Checkpointer::mark), if it had one.
    pub fn feed(&self) -> Option<&[u8]> {
        self.feed.as_deref()
    }

    pub fn step(&self) -> Step {
        self.record.input.step()
    }

    /// For a run that finished: its report, but for the inputs.
    pub fn report(&self) -> Report {
        Report { pending_timers: self.record.pending_timers.unwrap_or(0), ..self.record.output.report() }
    }

    pub fn is_finished(&self) -> bool {
        self.record.pending_timers.is_some()
    }

    /// The state to resume from, which can be taken once. A run that finished has none.
    pub fn take_snapshot(&mut self) -> Option<Snapshot> {
        self.snapshot.take()
    }

    /// Where each sink had got to, and then each other file.
    pub fn positions(&self) -> Vec<Position> {
        let positions = self.record.output.positions.iter().cloned();
        positions.map(|(bytes, checksum, framing)| Position { bytes, checksum, framing }).collect()
    }

    /// For a run that finished: checks that the sources still give just what it read, and gives its report.
    pub fn confirm(
        &self,
        inputs: &[Input],
        sources: Vec<Box<dyn Source>>,
        options: &Options,
    ) -> Result<Report, RunError> {
        let saved = &self.record.input;
        let mut sequencer = Sequencer::new(inputs, sources, &Options { rate: None, ..options.clone() }, None)?;
        let shapes: Vec<_> = inputs.iter().map(|input| Shape::of(&input.spec.event)).collect();
        let (mut digest, waker) = (Digest::START, thread_waker());
        while digest.step().entry <= saved.step().entry && digest.rejects <= saved.rejects {
            match sequencer.poll(&waker)? {
                Next::Batch(batch) => digest.add(&shapes, &batch),
                Next::Wait(until) => park_until(until),
                Next::Done => break,
            }
        }
        digest.expect(saved)?;
        Ok(Report { inputs: sequencer.reports(), ..self.report() })
    }
}
