//! The simulator's only source of chance. It is BLAKE3's output stream, so a seed replays the same run for ever.

use std::ops::RangeInclusive;

pub struct Random {
    stream: blake3::OutputReader,
    drawn: [u8; 1024],
    used: usize,
}

impl Random {
    pub fn new(seed: u64, purpose: &str) -> Random {
        let stream = blake3::Hasher::new().update(&seed.to_le_bytes()).update(purpose.as_bytes()).finalize_xof();
        Random { stream, drawn: [0; 1024], used: 1024 }
    }

    pub fn within(&mut self, range: RangeInclusive<u64>) -> u64 {
        if self.used == self.drawn.len() {
            self.stream.fill(&mut self.drawn);
            self.used = 0;
        }
        let next = u64::from_le_bytes(*self.drawn[self.used..].first_chunk().unwrap());
        self.used += 8;
        range.start() + next % (range.end() - range.start() + 1)
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.within(0..=count as u64 - 1) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        chance > 0 && self.below(100) < chance
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
