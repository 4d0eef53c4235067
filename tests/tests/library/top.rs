//! `top`, against sorting every id after each step.

use std::collections::BTreeMap;

use tappet::internal::events::Value;

use crate::events::{Expected, Sample, Stream, check};

fn model(stream: &Stream, n: usize, id: fn(&Sample) -> Value, score: fn(&Sample) -> Option<Value>) -> Expected {
    let (mut scores, mut shown, mut expected) = (BTreeMap::new(), Vec::new(), Expected::default());
    for step in stream.samples.chunk_by(|a, b| stream.from_timers && a.time == b.time) {
        for sample in step {
            if sample.divisor == 0 {
                expected.faults += 1;
            } else if let Some(score) = score(sample) {
                scores.insert(id(sample), score);
            }
        }
        let mut board = Vec::from_iter(scores.clone());
        board.sort_by(|(_, a), (_, b)| b.cmp(a));
        board.truncate(n);
        for (place, (id, score)) in board.iter().enumerate().filter(|&(place, row)| shown.get(place) != Some(row)) {
            let (time, rank) = (Value::Time(step[0].time), Value::Int(place as i64 + 1));
            expected.rows.push(vec![time, stream.key.clone(), rank, id.clone(), score.clone()]);
        }
        shown = board;
    }
    expected
}

#[test]
fn int_scores_with_ties() {
    for n in [1, 4, 20] {
        check(&format!("events | top({n}, .serial % 11, if 1 // .divisor > 0 {{ .n }} else {{ null }})"), |stream| {
            model(stream, n, |sample| Value::Int(sample.serial % 11), |sample| sample.n.map(Value::Int))
        });
    }
}

#[test]
fn float_scores_and_ids_that_can_be_null() {
    check("events | top(3, .s, if 1 // .divisor > 0 { .x } else { null })", |stream| {
        let id = |sample: &Sample| sample.s.map_or(Value::Null, Value::text);
        model(stream, 3, id, |sample| sample.x.filter(|x| !x.is_nan()).map(Value::Float))
    });
}

#[test]
fn times_as_scores() {
    check("events | top(2, .side, .time + .shift * (1 // .divisor))", |stream| {
        model(stream, 2, |sample| Value::Int(sample.side), |sample| Some(Value::Time(sample.time + sample.shift)))
    });
}
