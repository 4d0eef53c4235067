//! Random numbers for the generators of programs and inputs.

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
        let mut random = tappet_seeds::Random(self.0.get());
        let word = random.word();
        self.0.set(random.0);
        word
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
