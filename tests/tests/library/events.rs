//! Seeded random streams, and the comparison of a pipe with its model on them.

use tappet::internal::Until;
use tappet::internal::events::time::SECOND;
use tappet::internal::events::{RejectKind, Value};
use tappet_seeds::Random;

use crate::harness::{ENGINES, compile, run};

/// One for each kind of float that `Random::float` draws.
const SEEDS: u64 = 4;
pub const KEYS: i64 = 3;

pub const DECLARATIONS: &str = "
event Sample {
  time: time, k: int, serial: int, side: int, shift: duration, n: int?, x: float?, s: text?, divisor: int,
}
input samples: Sample
";

/// Hands each event on a second later, from a timer, with that time.
const DELAY: &str = "
machine Delay(sample: Sample) {
  var held: queue<Sample>
  on sample { held.push_back({ ..sample, time: now + 1s }) }
  at held.front().time { if let next = held.pop_front() { emit next } }
  when held.is_empty() -> done
}
";

#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub time: i64,
    pub k: i64,
    pub serial: i64,
    pub side: i64,
    /// What a test of disorder adds to the time.
    pub shift: i64,
    pub n: Option<i64>,
    pub x: Option<f64>,
    pub s: Option<&'static str>,
    /// Zero makes a test's program fault.
    pub divisor: i64,
}

impl Sample {
    pub fn fields(&self) -> Vec<Value> {
        vec![
            Value::Time(self.time),
            Value::Int(self.k),
            Value::Int(self.serial),
            Value::Int(self.side),
            Value::Duration(self.shift),
            self.n.map_or(Value::Null, Value::Int),
            self.x.map_or(Value::Null, Value::Float),
            self.s.map_or(Value::Null, Value::text),
            Value::Int(self.divisor),
        ]
    }

    pub fn value(&self) -> Value {
        Value::Record(self.fields())
    }
}

fn some_float(random: &mut Random, seed: u64) -> f64 {
    let sign = random.pick(&[1.0, -1.0]);
    match (seed % 4, random.below(24)) {
        (_, 0) => f64::NAN,
        (0, 1) => sign * random.pick(&[1e16, f64::INFINITY, 1.7e308, 3e290, 5e-324, 0.0]),
        (0, _) => random.below(12) as f64 / 10.0,
        // Few bits far apart make sums that fall halfway between two floats.
        (1, _) => {
            sign * random.pick(&[1.0, 3.0]) * 2f64.powi(random.pick(&[-160, -107, -106, -54, -53, 0, 53, 54, 120]))
        }
        (2, _) => sign * random.below(1_i64 << 53) as f64 * 2f64.powi(random.below(200) - 150),
        _ => 1e12 + random.below(1000) as f64 / 7.0,
    }
}

/// Times are whole seconds, so many are equal or on the edge of a window. They run through 1970.
fn samples(seed: u64) -> Vec<Sample> {
    let mut random = Random(seed);
    let mut clock = -100 * SECOND;
    let sample = |serial| {
        clock += SECOND * if random.below(30) == 0 { random.below(25) } else { random.pick(&[0, 0, 0, 1, 1, 2]) };
        let n = if random.below(25) == 0 { random.pick(&[i64::MAX, i64::MIN]) } else { random.below(13) - 4 };
        let (x, s) = (some_float(&mut random, seed), random.pick(&["", "a", "b", "é", "more than fifteen bytes"]));
        Sample {
            time: clock,
            k: random.below(KEYS),
            serial,
            side: random.below(3),
            shift: if random.below(3) == 0 { (random.below(25) - 14) * SECOND } else { 0 },
            n: (random.below(5) > 0).then_some(n),
            x: (random.below(6) > 0).then_some(x),
            s: (random.below(4) > 0).then_some(s),
            divisor: i64::from(random.below(12) > 0),
        }
    };
    (0..240).map(sample).collect()
}

/// One key's events, as a model sees them.
pub struct Stream {
    pub key: Value,
    pub samples: Vec<Sample>,
    /// Where the clock stops.
    pub end: i64,
    /// Whether the events of one instant share its timer step, and so come before the operator's own timers.
    pub from_timers: bool,
}

#[derive(Default)]
pub struct Expected {
    pub rows: Vec<Vec<Value>>,
    pub faults: usize,
    pub late: usize,
    /// Whether the rows may come in any order.
    pub unordered: bool,
    /// The relative error that a float may have.
    pub tolerance: f64,
}

impl From<Vec<Vec<Value>>> for Expected {
    fn from(rows: Vec<Vec<Value>>) -> Expected {
        Expected { rows, ..Expected::default() }
    }
}

/// Checks `pipe`, which reads the keyed stream `events` and has the key as its second field, against `model`.
///
/// It does so in both engines, with events that come from the input and with events that come from timers.
pub fn check<E: Into<Expected>>(pipe: &str, model: impl Fn(&Stream) -> E) {
    let mut compared = 0;
    for from_timers in [false, true] {
        let (delay, source) = if from_timers { (SECOND, " | Delay()") } else { (0, "") };
        let program =
            compile(&format!("{DECLARATIONS}{DELAY}let events = samples | by .k{source}\noutput out = {pipe}\n"));
        for seed in 0..SEEDS {
            let samples = samples(seed);
            let end = samples.last().unwrap().time;
            let expected = Vec::from_iter((0..KEYS).map(|k| {
                let samples = samples.iter().filter(|sample| sample.k == k).cloned().collect();
                model(&Stream { key: Value::Int(k), samples, end, from_timers }).into()
            }));
            let input = Vec::from_iter(samples.iter().map(|s| Sample { time: s.time - delay, ..s.clone() }.value()));
            for engine in ENGINES {
                let case = format!("{pipe}: seed {seed}, {engine:?}, from timers: {from_timers}");
                let outcome = run(&program, engine, &input, |options| options.until = Some(Until::Time(end)));
                for (k, expected) in (0..).zip(&expected) {
                    let found = outcome.rows.iter().filter(|row| row[1] == Value::Int(k)).cloned().collect();
                    compare(expected, found, &format!("{case}, key {k}"));
                    compared += expected.rows.len();
                }
                let count = |kind| outcome.rejects.iter().filter(|reject| reject.kind == kind).count();
                let total = |part: fn(&Expected) -> usize| expected.iter().map(part).sum::<usize>();
                assert_eq!(count(RejectKind::Fault), total(|expected| expected.faults), "faults in {case}");
                assert_eq!(count(RejectKind::Late), total(|expected| expected.late), "late events in {case}");
            }
        }
    }
    assert!(compared > 200, "{pipe} gives too few rows to show anything");
}

fn compare(expected: &Expected, mut found: Vec<Vec<Value>>, case: &str) {
    let mut rows = expected.rows.clone();
    if expected.unordered {
        rows.sort();
        found.sort();
    }
    let near = |(expected_field, found_field): (&Value, &Value)| match (expected_field, found_field) {
        (Value::Float(a), Value::Float(b)) if a.is_finite() => (a - b).abs() <= a.abs() * expected.tolerance,
        (a, b) => a == b,
    };
    for (index, (row, found)) in rows.iter().zip(&found).enumerate() {
        let agree = row.len() == found.len() && row.iter().zip(found).all(near);
        assert!(agree, "{case}, row {index}\nexpected: {row:?}\n   found: {found:?}");
    }
    assert_eq!(found.len(), rows.len(), "the number of rows in {case}");
}
