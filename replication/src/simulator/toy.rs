//! A job whose state and output depend on every byte that it has ever read, and the same job run on one machine.

use bytes::Bytes;

use super::random::{Random, mix};
use crate::{Batch, Chunk, Received, Shape, SliceId, Target};

pub struct Toy {
    pub shape: Shape,
    pub seed: u64,
    pub snapshot_bytes: usize,
}

/// The toy on one machine, with no protocol. Batches here count from the start of the job, across restarts.
pub struct Reference {
    /// For each batch, the digest of the output and then each slice's state, by position.
    history: Vec<Vec<u64>>,
}

/// The order of rows within a chunk does not count, but which rows it has does.
pub fn digest(mut state: u64, header: &[u8], chunks: &[Received]) -> u64 {
    state = header.iter().fold(state, |state, &byte| mix(state, u64::from(byte)));
    for chunk in chunks {
        let rows = chunk.bytes.as_chunks().0.iter().fold(0, |sum, &row| sum ^ mix(u64::from_le_bytes(row), 0));
        let label = u64::from(chunk.from.stage) << 48 | u64::from(chunk.from.index) << 32 | u64::from(chunk.edge);
        state = mix(mix(state, label), rows);
    }
    state
}

impl Toy {
    pub fn source(&self, batch: Batch) -> (Bytes, Vec<Chunk>) {
        (batch.to_le_bytes().to_vec().into(), self.emit(SliceId::DRIVER, batch, 0))
    }

    /// Copies with different `quirk`s give the same rows in different orders, as real ones may.
    pub fn emit(&self, from: SliceId, state: u64, quirk: usize) -> Vec<Chunk> {
        let mut random = Random(mix(mix(self.seed, state), u64::from(from.index)));
        let readers: Vec<u16> = (0..self.shape.stage_count()).filter(|&to| self.shape.feeds(from.stage, to)).collect();
        let chunk = |edge| {
            let stage = random.pick(&readers);
            let to = match stage {
                0 => Target::Driver,
                _ if random.one_in(4) => Target::Stage(stage),
                _ => Target::Slice(SliceId { stage, index: random.below(self.shape.positions(stage).len()) as u16 }),
            };
            let count = if random.one_in(12) { 70 } else { 1 + random.below(4) };
            let mut rows: Vec<_> = (0..count).map(|_| random.next().to_le_bytes()).collect();
            rows.rotate_left(quirk % count);
            Chunk { to, edge, bytes: rows.into_flattened().into() }
        };
        (0..(mix(state, self.seed) % 4) as u32).map(chunk).collect()
    }

    pub fn save(&self, state: u64) -> Bytes {
        let words = 0..(self.snapshot_bytes / 8).max(1) as u64;
        words.map(|word| state.wrapping_add(word).to_le_bytes()).collect::<Vec<_>>().into_flattened().into()
    }

    pub fn restore(&self, snapshot: &Bytes) -> u64 {
        let state = u64::from_le_bytes(*snapshot.first_chunk().expect("a snapshot was cut short"));
        assert!(*snapshot == self.save(state), "a snapshot was damaged");
        state
    }
}

impl Reference {
    pub fn new(shape: &Shape) -> Reference {
        Reference { history: vec![vec![0; shape.len()]] }
    }

    /// The slice's state after the batch. For the driver, the digest of the batch's output.
    pub fn after(&mut self, toy: &Toy, batch: Batch, slice: SliceId) -> u64 {
        while self.history.len() as u64 <= batch {
            self.step(toy);
        }
        self.history[batch as usize][toy.shape.position(slice).unwrap()]
    }

    fn step(&mut self, toy: &Toy) {
        let mut states = self.history.last().unwrap().clone();
        let (header, chunks) = toy.source(self.history.len() as u64);
        let mut inputs = vec![Vec::new(); states.len()];
        let route = |inputs: &mut [Vec<Received>], from, chunks: Vec<Chunk>| {
            for Chunk { to, edge, bytes } in chunks {
                let positions = match to {
                    Target::Driver => 0..1,
                    Target::Stage(stage) => toy.shape.positions(stage),
                    Target::Slice(slice) => toy.shape.position(slice).map(|position| position..position + 1).unwrap(),
                };
                positions.for_each(|position| inputs[position].push(Received { from, edge, bytes: bytes.clone() }));
            }
        };
        route(&mut inputs, SliceId::DRIVER, chunks);
        for (slice, position) in toy.shape.slices().zip(1..) {
            states[position] = digest(states[position], &header, &inputs[position]);
            route(&mut inputs, slice, toy.emit(slice, states[position], 0));
        }
        states[0] = digest(0, &header, &inputs[0]);
        self.history.push(states);
    }
}
