//! SplitMix64, written out so that a seed gives the same test whatever the versions of other crates.

#[derive(Clone, Copy)]
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below<T: TryInto<u64> + TryFrom<u64>>(&mut self, bound: T) -> T {
        let drawn = bound.try_into().ok().and_then(|bound| self.word().checked_rem(bound)?.try_into().ok());
        drawn.expect("a bound is above zero")
    }

    pub fn chance(&mut self, percent: i64) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
