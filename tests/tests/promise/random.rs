//! splitmix64. It is written out here so that no crate can change what a seed means.

use std::cell::Cell;

/// Drawing takes `&self`, so that a draw can be an argument of another.
pub struct Random(Cell<u64>);

impl Random {
    /// Each `purpose` has a sequence of its own for one seed.
    pub fn new(seed: u64, purpose: &str) -> Random {
        let random = Random(Cell::new(seed));
        purpose.bytes().for_each(|byte| random.0.set(random.next() ^ u64::from(byte)));
        random
    }

    pub fn next(&self) -> u64 {
        self.0.set(self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mixed = (self.0.get() ^ self.0.get() >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    /// From `least` to `most`, both included.
    pub fn between(&self, least: usize, most: usize) -> usize {
        least + self.below(most - least + 1)
    }

    pub fn chance(&self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One of the `choices` that passes `test`, if any does.
    pub fn find<T: Clone>(&self, choices: &[T], test: impl Fn(&T) -> bool) -> Option<T> {
        let fitting: Vec<&T> = choices.iter().filter(|choice| test(choice)).collect();
        (!fitting.is_empty()).then(|| self.pick(&fitting).clone())
    }
}
