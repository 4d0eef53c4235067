//! The operators that pass events on, or not.

use std::collections::BTreeMap;

use tappet::internal::events::Value;
use tappet::internal::events::time::SECOND;

use crate::events::{Expected, Sample, check};

const SPAN: i64 = 3 * SECOND;

fn rows<'a>(samples: impl Iterator<Item = &'a Sample>) -> Vec<Vec<Value>> {
    samples.map(Sample::fields).collect()
}

#[test]
fn filter_drops_what_is_false_or_null() {
    check("events | filter(.n > 2)", |stream| rows(stream.samples.iter().filter(|sample| sample.n > Some(2))));
}

#[test]
fn map_keeps_the_events_own_time() {
    check("events | map({ .k, .divisor, time: .time + .shift }) | map({ .k, share: 6 // .divisor })", |stream| {
        let (samples, expected) = crate::model::sound(&stream.samples);
        let row = |sample: &&Sample| vec![Value::Time(sample.time + sample.shift), stream.key.clone(), Value::Int(6)];
        Expected { rows: samples.iter().map(row).collect(), ..expected }
    });
}

#[test]
fn flatten_gives_nothing_for_an_empty_or_null_list() {
    check("events | flatten(if let n = .n { range(0, n % 4) } else { null })", |stream| {
        let items = |sample: &Sample| {
            let row = |item| [sample.fields(), vec![Value::Int(item)]].concat();
            Vec::from_iter((0..sample.n.unwrap_or(0).rem_euclid(4)).map(row))
        };
        Vec::from_iter(stream.samples.iter().flat_map(items))
    });
}

/// The samples in the order that a machine takes them, when it has a parameter for each side.
fn by_step_and_side(samples: &[Sample], from_timers: bool) -> Vec<&Sample> {
    let mut ordered = Vec::from_iter(samples);
    ordered.sort_by_key(|sample| (sample.time, if from_timers { sample.side } else { 0 }));
    ordered
}

#[test]
fn lookup_finds_the_latest_row() {
    let table = "events | filter(.side > 0) | map({ id: { .k, .s }, .serial })";
    let pipe = format!("lookup(events | filter(.side == 0), {table}, {{ .k, .s }}, .id)");
    check(&format!("{pipe} | map({{ .k, .serial, found: .found.serial }})"), |stream| {
        let (mut table, mut rows) = (BTreeMap::new(), Vec::new());
        let merged = Vec::from_iter(stream.samples.iter().map(|s| Sample { side: s.side.min(1), ..s.clone() }));
        for sample in by_step_and_side(&merged, stream.from_timers) {
            if sample.side > 0 {
                table.insert(sample.s, Value::Int(sample.serial));
            } else {
                let found = table.get(&sample.s).cloned().unwrap_or(Value::Null);
                rows.push(vec![Value::Time(sample.time), stream.key.clone(), Value::Int(sample.serial), found]);
            }
        }
        rows
    });
}

#[test]
fn during() {
    check("during(events | filter(.side == 0), events | filter(.side == 1), events | filter(.side == 2))", |stream| {
        let ordered = by_step_and_side(&stream.samples, stream.from_timers);
        let is_open =
            |index: usize| ordered[..index].iter().rfind(|earlier| earlier.side > 0).is_some_and(|e| e.side == 1);
        rows((0..ordered.len()).filter(|&index| ordered[index].side == 0 && is_open(index)).map(|index| ordered[index]))
    });
}

#[test]
fn dedupe() {
    check("events | dedupe(3s)", |stream| {
        rows(stream.samples.chunk_by(|before, after| after.time - before.time < SPAN).map(|burst| &burst[0]))
    });
}

#[test]
fn throttle() {
    check("events | throttle(3s)", |stream| {
        let mut passed: Vec<&Sample> = Vec::new();
        for sample in &stream.samples {
            if passed.iter().all(|earlier| sample.time - earlier.time >= SPAN) {
                passed.push(sample);
            }
        }
        rows(passed.into_iter())
    });
}

#[test]
fn silence() {
    check("events | silence(3s)", |stream| {
        let bursts = stream.samples.chunk_by(|before, after| after.time - before.time < SPAN);
        let alarms = bursts.map(|burst| burst.last().unwrap().time + SPAN).filter(|&time| time <= stream.end);
        Vec::from_iter(alarms.map(|time| vec![Value::Time(time), stream.key.clone()]))
    });
}
