//! Format 1 of a live sequencer's state. The order and types of the fields here are that format.

use std::sync::Arc;

use rkyv::rancor::Error as RkyvError;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};
use tappet_events::{InputSpec, Origin, Place, Rows, Step, wire};
use tappet_language::ir::Input;
use xxhash_rust::xxh3::xxh3_64;

use super::LiveSequencer;
use super::clock::Clock;
use super::lane::Lane;
use crate::sequencer::buffer::Piece;
use crate::sequencer::gate::Event;
use crate::sequencer::span::{Chunk, Layout, Span, UNDATED};
use crate::{InputReport, Options, RunError};

const MAGIC: &[u8; 4] = b"TPSQ";
const VERSION: u32 = 1;

#[derive(Archive, Serialize, Deserialize)]
struct Saved {
    last: (i64, u64),
    clock: Clock,
    overtaken: u64,
    inputs: Vec<SavedInput>,
    lanes: Vec<SavedLane>,
}

#[derive(Archive, Serialize, Deserialize)]
struct SavedInput {
    name: String,
    shape: String,
    events: u64,
    late_needed: Option<i64>,
}

#[derive(Archive, Serialize, Deserialize)]
struct SavedLane {
    name: String,
    inputs: Vec<u32>,
    patience: i64,
    heard: i64,
    is_behind: bool,
    is_closed: bool,
    /// Of the lane, and of each slot.
    high: i64,
    highs: Vec<i64>,
    ready: Events,
    held: Events,
    /// Oldest doubt first.
    suspects: Vec<SavedSuspect>,
}

/// The stamp and slot of each, and their wire forms end to end.
#[derive(Default, Archive, Serialize, Deserialize)]
struct Events {
    stamps: Vec<(i64, u16)>,
    values: Vec<u8>,
}

#[derive(Archive, Serialize, Deserialize)]
struct SavedSuspect {
    event: Events,
    clock: i64,
    place: (String, u64),
    text: Option<String>,
}

struct Remembered(Place, Option<String>);

impl Origin for Remembered {
    fn place(&self, _: usize) -> Place {
        self.0.clone()
    }

    fn text(&self, _: usize) -> Option<String> {
        self.1.clone()
    }
}

/// What an input must keep for its held events to stay valid.
fn shape(spec: &InputSpec) -> String {
    format!("{}{}", spec.event, if spec.timed { "" } else { " without a time" })
}

/// The input of the next program that takes over from this one.
pub fn successor(spec: &InputSpec, next: &[Input]) -> Option<usize> {
    find(&spec.name, &shape(spec), next)
}

fn find(name: &str, wanted: &str, inputs: &[Input]) -> Option<usize> {
    inputs.iter().position(|input| input.spec.name == name && shape(&input.spec) == wanted)
}

impl Events {
    fn add(&mut self, specs: &[InputSpec], chunk: &Chunk, stamp: i64, event: usize) {
        let (slot, row) = chunk.locate(event);
        let ty = &specs[chunk.inputs[slot]].event;
        self.stamps.push((stamp, slot as u16));
        wire::put(ty, &chunk.rows[slot].row(row).to_value(ty), &mut self.values);
    }

    /// In spans that never go back in time.
    fn spans(&self, specs: &[InputSpec], inputs: &Arc<[usize]>) -> Option<Vec<Span>> {
        let mut rows: Vec<Rows> = inputs.iter().map(|&input| Rows::new(specs[input].event.words())).collect();
        let (mut places, mut values) = (Vec::new(), &self.values[..]);
        for &(_, slot) in &self.stamps {
            let ty = &specs[*inputs.get(usize::from(slot))?].event;
            places.push((slot, rows[usize::from(slot)].len() as u32));
            rows[usize::from(slot)].push_value(ty, &wire::take(ty, &mut values).ok()?);
        }
        let (rows, times) = (rows.into_iter().map(Arc::new).collect(), self.stamps.iter().map(|it| it.0).collect());
        let chunk = Arc::new(Chunk { inputs: inputs.clone(), rows, times, layout: Layout::Mixed(places) });
        let mut start = 0;
        let stretches = chunk.times.chunk_by(|a, b| a <= b && (*a == UNDATED) == (*b == UNDATED)).map(|times| {
            start += times.len();
            let (first, last) = (times[0], times[times.len() - 1]);
            Span { chunk: chunk.clone(), events: start - times.len()..start, first, last }
        });
        Some(stretches.collect())
    }
}

fn save_lane(specs: &[InputSpec], lane: &Lane) -> SavedLane {
    let (mut ready, mut held) = (Events::default(), Events::default());
    for piece in &lane.ready {
        if let Piece::Events(span) = piece {
            span.stamps().for_each(|(stamp, event)| ready.add(specs, &span.chunk, stamp, event));
        }
    }
    lane.buffer.held().into_iter().for_each(|(stamp, chunk, event)| held.add(specs, chunk, stamp, event));
    let suspect = |(suspect, clock): (&Event, i64)| {
        let (mut event, place) = (Events::default(), suspect.origin.place(suspect.number_in_block));
        event.add(specs, &suspect.chunk, suspect.time, suspect.index);
        let text = suspect.origin.text(suspect.number_in_block);
        SavedSuspect { event, clock, place: (place.file.to_string(), place.line), text }
    };
    SavedLane {
        name: lane.name.clone(),
        inputs: lane.inputs.iter().map(|&input| input as u32).collect(),
        patience: lane.patience,
        heard: lane.heard,
        is_behind: lane.is_behind,
        is_closed: lane.is_closed,
        high: lane.gate.high(),
        highs: lane.gate.highs(),
        ready,
        held,
        suspects: lane.gate.suspects().into_iter().map(suspect).collect(),
    }
}

pub fn save(sequencer: &LiveSequencer) -> Vec<u8> {
    let (specs, Step { now, entry }) = (&sequencer.inputs, sequencer.last());
    let input = |(spec, report): (&InputSpec, &InputReport)| SavedInput {
        name: spec.name.clone(),
        shape: shape(spec),
        events: report.events,
        late_needed: report.late_needed,
    };
    let saved = Saved {
        last: (now, entry),
        clock: sequencer.clock,
        overtaken: sequencer.overtaken,
        inputs: specs.iter().zip(&sequencer.builder.reports).map(input).collect(),
        lanes: sequencer.lanes.iter().map(|lane| save_lane(specs, lane)).collect(),
    };
    let body = rkyv::to_bytes::<RkyvError>(&saved).expect("the state always serialises");
    [MAGIC, &VERSION.to_le_bytes()[..], &xxh3_64(&body).to_le_bytes(), &body].concat()
}

fn unusable(cause: impl std::fmt::Display) -> RunError {
    RunError::Snapshot(format!("the state of its inputs {cause}"))
}

fn decode(bytes: &[u8]) -> Result<Saved, RunError> {
    let damaged = || unusable("is damaged");
    let (version, mut rest) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
    match u32::from_le_bytes(*version) {
        VERSION => {}
        version => return Err(unusable(format!("has format version {version}, which this release cannot read"))),
    }
    if wire::take_word(&mut rest) != Ok(xxh3_64(rest)) {
        return Err(damaged());
    }
    let mut body = AlignedVec::<16>::new();
    body.extend_from_slice(rest);
    rkyv::from_bytes::<Saved, RkyvError>(&body).map_err(|_| damaged())
}

pub fn restore(inputs: &[Input], options: &Options, bytes: &[u8]) -> Result<LiveSequencer, RunError> {
    let (saved, mut sequencer) = (decode(bytes)?, LiveSequencer::new(inputs, options));
    (sequencer.clock, sequencer.overtaken) = (saved.clock, saved.overtaken);
    sequencer.builder.start_after(Step { now: saved.last.0, entry: saved.last.1 });
    for (spec, report) in sequencer.inputs.iter().zip(&mut sequencer.builder.reports) {
        if let Some(input) = saved.inputs.iter().find(|input| input.name == spec.name) {
            *report = InputReport { events: input.events, late_needed: input.late_needed };
        }
    }
    for old in saved.lanes {
        let successor =
            |&input: &u32| saved.inputs.get(input as usize).and_then(|it| find(&it.name, &it.shape, inputs));
        match old.inputs.iter().map(successor).collect::<Option<Vec<usize>>>() {
            Some(fed) => {
                let mut lane = Lane::new(&old.name, &sequencer.inputs, &fed, old.patience, old.heard)?;
                fill(&mut lane, &sequencer.inputs, old).ok_or_else(|| unusable("is damaged"))?;
                lane.give_way(&sequencer.clock, UNDATED, UNDATED);
                sequencer.lanes.push(lane);
            }
            None if old.ready.stamps.is_empty() && old.held.stamps.is_empty() && old.suspects.is_empty() => {}
            None => return Err(unusable(format!("holds events of `{}` that this program cannot take", old.name))),
        }
    }
    Ok(sequencer)
}

fn fill(lane: &mut Lane, specs: &[InputSpec], saved: SavedLane) -> Option<()> {
    (lane.is_behind, lane.is_closed) = (saved.is_behind, saved.is_closed);
    lane.buffer.ready.extend(saved.ready.spans(specs, &lane.inputs)?.into_iter().map(Piece::Events));
    lane.buffer.restore(saved.high, saved.held.spans(specs, &lane.inputs)?);
    lane.collect();
    let suspect = |SavedSuspect { event, clock, place: (file, line), text }: SavedSuspect| {
        let Span { chunk, first: time, .. } = event.spans(specs, &lane.inputs)?.into_iter().next()?;
        let origin = Arc::new(Remembered(Place { file: file.into(), line }, text));
        Some((Event { slot: chunk.locate(0).0, chunk, index: 0, origin, number_in_block: 0, time }, clock))
    };
    let suspects = saved.suspects.into_iter().map(suspect).collect::<Option<_>>()?;
    lane.gate.restore(saved.high, &saved.highs, suspects);
    Some(())
}
