//! Joins, against a comparison of every left event with every right one.

use tappet::internal::events::Value;
use tappet::internal::events::time::SECOND;

use crate::events::{Expected, Stream, check};

fn check_join(operator: &str, within: i64) {
    let sides = "events | filter(.side == 0), events | filter(.side == 1)";
    let pipe = format!("{operator}({sides}, {within}s) | map({{ .left.k, left: .left.serial, right: .right.serial }})");
    check(&pipe, |stream| model(stream, within * SECOND, operator == "left_join"));
}

fn model(stream: &Stream, within: i64, keeps_alone: bool) -> Expected {
    let side = |side| stream.samples.iter().filter(move |sample| sample.side == side);
    // Each row with what orders it: when it is made, and then by the older event.
    let mut rows = Vec::new();
    for left in side(0) {
        let row = |time, right| vec![Value::Time(time), stream.key.clone(), Value::Int(left.serial), right];
        let partners = Vec::from_iter(side(1).filter(|right| (right.time - left.time).abs() < within));
        for right in &partners {
            let time = left.time.max(right.time);
            let order = (time, left.serial.max(right.serial), left.serial.min(right.serial));
            rows.push((order, row(time, Value::Int(right.serial))));
        }
        if keeps_alone && partners.is_empty() {
            rows.push(((left.time + within, -1, left.serial), row(stream.end.min(left.time + within), Value::Null)));
        }
    }
    rows.sort();
    // Within a step, all the left events come first.
    let unordered = stream.from_timers;
    Expected { rows: rows.into_iter().map(|(_, row)| row).collect(), unordered, ..Expected::default() }
}

#[test]
fn join() {
    check_join("join", 1);
    check_join("join", 8);
}

#[test]
fn left_join() {
    check_join("left_join", 2);
    check_join("left_join", 8);
}
