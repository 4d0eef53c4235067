//! How long an input is, and how its keys and times are drawn.

use tappet::internal::events::time::{MILLISECOND, SECOND};

use crate::SplitMix64;

const USUAL_PER_SECOND: i64 = 10_000;
const START: i64 = 1_704_067_200 * SECOND;

/// What is left out is as the workload usually has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub events: u64,
    pub keys: Option<u32>,
    /// Key `k`, from 1, is drawn in proportion to `1 / k`.
    pub zipf: bool,
    /// The events in a second of their own time. Ten times as many fill every window ten times as much.
    pub per_second: Option<u32>,
}

impl From<u64> for Load {
    fn from(events: u64) -> Load {
        Load { events, ..Load::default() }
    }
}

impl Load {
    /// The flags of `tappet bench` that ask for it.
    pub fn flags(&self) -> Vec<String> {
        let optional = [
            self.keys.map(|keys| format!("--keys={keys}")),
            self.zipf.then(|| "--zipf".to_owned()),
            self.per_second.map(|events| format!("--per-second={events}")),
        ];
        [format!("--events={}", self.events)].into_iter().chain(optional.into_iter().flatten()).collect()
    }
}

/// What a generator draws from.
pub struct Dice {
    pub random: SplitMix64,
    pub keys: usize,
    pub per_second: i64,
    /// For Zipf's law, the weight of each key with all those before it.
    weights: Vec<u64>,
}

impl Dice {
    pub fn new(load: Load, usual_keys: u32) -> Dice {
        let keys = load.keys.unwrap_or(usual_keys);
        let add_weight = |sum: &mut u64, key: u32| {
            *sum += (1 << 48) / u64::from(key);
            Some(*sum)
        };
        Dice {
            random: SplitMix64(42),
            keys: keys as usize,
            per_second: load.per_second.map_or(USUAL_PER_SECOND, i64::from),
            weights: if load.zipf { (1..=keys).scan(0, add_weight).collect() } else { Vec::new() },
        }
    }

    pub fn below(&mut self, bound: i64) -> i64 {
        self.random.below(bound)
    }

    /// From 0.
    pub fn key(&mut self) -> usize {
        let Some(total) = self.weights.last() else { return self.below(self.keys as i64) as usize };
        let drawn = self.random.draw() % total;
        self.weights.partition_point(|&weight| weight <= drawn)
    }

    /// Events come steadily from the start of 2024, stamped to the millisecond.
    pub fn time(&self, event: i64) -> i64 {
        START + event * 1000 / self.per_second * MILLISECOND
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skewed_keys_follow_zipf_s_law() {
        let (mut dice, mut counts) = (Dice::new(Load { zipf: true, ..Load::default() }, 3), [0_u32; 3]);
        (0..110_000).for_each(|_| counts[dice.key()] += 1);
        assert_eq!(counts.map(|count| (count + 500) / 1000), [60, 30, 20]);
    }
}
