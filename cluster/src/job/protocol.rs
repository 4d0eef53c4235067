//! What the driver and the job processes say to one another, beside and within the messages of replication.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tappet_engine::pieces::{Address, Chunk, Cut, Header, Pieces};
use tappet_events::wire::{self, Malformed};
use tappet_replication::{self as replication, Bytes, Config, Message, Replication, Shape, SliceId, Stage, Target};

use crate::link::{Endpoint, LinkId, Peer};
use crate::status;

/// The first byte of a frame.
const MESSAGE: u8 = 0;
const CONTROL: u8 = 1;

/// What a chunk of replication holds, as its `edge`.
pub mod label {
    /// When it was sent, and then one of the engine's chunks.
    pub const ROWS: u32 = 0;
    /// A slice's pending timers, after the last batch.
    pub const TIMERS: u32 = 1;
    /// When a slice finished a batch, and then the time of sending and the rows of each chunk that it read.
    pub const TIMING: u32 = 2;
    /// A slice's [`SliceKeys`](super::SliceKeys) after a batch, as JSON.
    pub const KEYS: u32 = 3;
}

#[derive(Default, Serialize, Deserialize)]
pub struct SliceKeys {
    pub count: u64,
    /// The busiest of late as JSON, each with its part of `events`.
    pub hot: Vec<(String, u64)>,
    pub events: u64,
}

pub enum Frame {
    Message(Message),
    Control(Control),
}

#[derive(Serialize, Deserialize)]
pub enum Control {
    /// The first frame to a job process, which answers `Ready` or `Failed`.
    Start(Box<Start>),
    Ready,
    /// Every job process of the run, with its node's number. The first of these lets messages flow.
    Members(Vec<(u16, Peer)>),
    /// What the job process is to show in its node's status.
    Report(Vec<status::Slice>),
    /// The job cannot get past this batch, by the number in its header.
    Failed {
        batch: u64,
        cause: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub node: u16,
    /// The nodes that have this one's host, and so share its cores.
    pub nodes_on_host: usize,
    pub terms: Terms,
}

/// What all the processes of a run are told.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub run: u64,
    pub recipe: Vec<u8>,
    pub slices: Vec<usize>,
    pub seed: u64,
    pub state_bytes_max: u64,
    pub workers: Option<usize>,
    pub replicas: usize,
    #[serde(with = "ReplicationForm")]
    pub replication: Replication,
    pub passive_above: f64,
    pub passive_buffer_bytes: usize,
    pub measure_latency: bool,
    pub measure_keys: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Replication")]
enum ReplicationForm {
    Auto,
    Active,
    Passive,
}

impl Terms {
    pub fn cut(&self) -> Cut {
        Cut { slices: self.slices.clone(), seed: self.seed, state_bytes_max: self.state_bytes_max }
    }

    pub fn config(&self, pieces: &Pieces) -> Result<Config, String> {
        let mut stages: Vec<_> =
            self.slices.iter().map(|&slices| Stage { slices: slices as u16, inputs: Vec::new() }).collect();
        for stage in 0..stages.len() {
            pieces.readers(stage).into_iter().for_each(|reader| stages[reader].inputs.push(stage as u16));
        }
        let shape = Shape::new(stages.into_iter().skip(1)).map_err(|error| error.to_string())?;
        let Terms { replicas, replication, passive_above, passive_buffer_bytes, .. } = *self;
        let mut config =
            Config { replicas, replication, passive_above, passive_buffer_bytes, ..Config::new(self.run, shape) };
        // Snapshots and restores hold up a worker, and add up. The fewer the slices, the larger each is.
        let most_slices = self.slices.iter().max().copied().unwrap_or(1);
        config.limits.rebuilds = config.limits.rebuilds.min(most_slices.div_ceil(4));
        Ok(config)
    }
}

impl Frame {
    pub fn decode(bytes: Vec<u8>) -> Option<Frame> {
        match *bytes.first()? {
            MESSAGE => Message::decode(Bytes::from(bytes).slice(1..)).ok().map(Frame::Message),
            CONTROL => serde_json::from_slice(&bytes[1..]).ok().map(Frame::Control),
            _ => None,
        }
    }
}

pub fn send_control(endpoint: &mut Endpoint, link: LinkId, control: &Control) {
    endpoint.send_parts(link, &[&[CONTROL], &serde_json::to_vec(control).expect("it has no map")]);
}

pub fn send_message(endpoint: &mut Endpoint, link: LinkId, message: &Message, scratch: &mut Vec<u8>) {
    scratch.clear();
    scratch.push(MESSAGE);
    message.encode(scratch);
    endpoint.send(link, scratch);
}

/// Only latency is measured with it, and between machines that is as good as their clocks agree.
pub fn wall_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

pub fn pack_header(header: &Header) -> Bytes {
    let mut bytes = Vec::with_capacity(Header::BYTES);
    header.write(&mut |part| bytes.extend_from_slice(part));
    bytes.into()
}

/// A passive copy may keep any one of the chunks for long, so they share no buffer.
pub fn pack_chunks(pieces: &Pieces, chunks: &[Chunk], sent_ns: u64) -> Vec<replication::Chunk> {
    let pack = |chunk: &Chunk| {
        let mut bytes = Vec::with_capacity(8 + chunk.length_in_bytes());
        wire::put_word(sent_ns, &mut bytes);
        chunk.write(&mut |part| bytes.extend_from_slice(part));
        let to = match pieces.address(chunk) {
            Address::Slice { stage, slice } => Target::Slice(SliceId { stage: stage as u16, index: slice as u16 }),
            Address::EverySlice { stage } => Target::Stage(stage as u16),
            Address::Sinks => Target::Driver,
        };
        replication::Chunk { to, edge: label::ROWS, bytes: bytes.into() }
    };
    chunks.iter().map(pack).collect()
}

/// Gives when the chunk was sent, and the chunk, checked.
pub fn unpack_chunk(pieces: &Pieces, header: &Header, mut bytes: &[u8]) -> Result<(u64, Chunk), Malformed> {
    let unpacked = (wire::take_word(&mut bytes)?, pieces.read_chunk(header, &mut bytes)?);
    if bytes.is_empty() { Ok(unpacked) } else { Err(Malformed) }
}

/// Words for the driver.
pub fn pack_words(label: u32, words: impl IntoIterator<Item = u64>) -> replication::Chunk {
    let bytes: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
    replication::Chunk { to: Target::Driver, edge: label, bytes: bytes.into() }
}

pub fn unpack_words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
}
