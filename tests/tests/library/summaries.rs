//! Each summary, in a window that drops events and in one that never does.

use std::collections::BTreeSet;

use tappet::internal::events::Value;

use crate::events::{Expected, Sample, check};
use crate::model::exact_sum_over;

fn check_summary(summary: &str, tolerance: f64, model: impl Fn(&[Sample]) -> Vec<Value>) {
    for (operator, length) in [("recent(9, ", 9), ("running(", usize::MAX)] {
        check(&format!("events | {operator}{summary})"), |stream| {
            let row = |(index, sample): (usize, &Sample)| {
                let window = &stream.samples[(index + 1).saturating_sub(length)..=index];
                [vec![Value::Time(sample.time), stream.key.clone()], model(window)].concat()
            };
            Expected { rows: stream.samples.iter().enumerate().map(row).collect(), tolerance, ..Expected::default() }
        });
    }
}

fn floats(window: &[Sample]) -> Vec<f64> {
    window.iter().filter_map(|sample| sample.x).filter(|x| !x.is_nan()).collect()
}

fn ints(window: &[Sample]) -> Vec<f64> {
    window.iter().filter_map(|sample| sample.n).map(|n| n as f64).collect()
}

fn shifts(window: &[Sample]) -> Vec<f64> {
    window.iter().map(|sample| sample.shift as f64).collect()
}

fn float(number: Option<f64>) -> Value {
    number.map_or(Value::Null, Value::Float)
}

fn duration(nanoseconds: Option<f64>) -> Value {
    nanoseconds.map_or(Value::Null, |nanoseconds| Value::Duration(nanoseconds.round() as i64))
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| exact_sum_over(values, values.len()))
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

#[test]
fn counts() {
    check_summary("{ all: count(), x: count(.x), s: count(.s), high: count(.n > 3) }", 0.0, |window| {
        let count = |test: fn(&&Sample) -> bool| window.iter().filter(test).count();
        let counts = [window.len(), floats(window).len(), count(|e| e.s.is_some()), count(|e| e.n > Some(3))];
        counts.map(|count| Value::Int(count as i64)).into()
    });
}

#[test]
fn sums_are_exact() {
    check_summary("{ x: sum(.x), side: sum(.side), shift: sum(.shift) }", 0.0, |window| {
        vec![
            Value::Float(exact_sum_over(&floats(window), 1)),
            Value::Int(window.iter().map(|sample| sample.side).sum()),
            Value::Duration(window.iter().map(|sample| sample.shift).sum()),
        ]
    });
}

#[test]
fn means_are_the_exact_sum_over_the_count() {
    check_summary("{ x: mean(.x), n: mean(.n), shift: mean(.shift) }", 0.0, |window| {
        let total: i128 = window.iter().filter_map(|sample| sample.n).map(i128::from).sum();
        let count = ints(window).len();
        let of_ints = (count > 0).then(|| total as f64 / count as f64);
        vec![float(mean(&floats(window))), float(of_ints), duration(mean(&shifts(window)))]
    });
}

#[test]
fn standard_deviations_do_not_drift() {
    let stddev = |values: Vec<f64>| {
        // Half the mean squared distance between pairs, which needs no mean.
        let squares = Vec::from_iter(values.iter().flat_map(|a| values.iter().map(move |b| (a - b) * (a - b))));
        let pairs = values.len() * values.len().saturating_sub(1);
        (pairs > 0).then(|| (squares.iter().sum::<f64>() / pairs as f64 / 2.0).sqrt())
    };
    // Beyond 1e154 the squares overflow.
    check_summary("{ x: stddev(clamp(.x, -1e100, 1e100) + 0.0 * .x), n: stddev(.n) }", 1e-12, |window| {
        let clamped = floats(window).into_iter().filter(|x| x.is_finite()).map(|x| x.clamp(-1e100, 1e100));
        vec![float(stddev(clamped.collect())), float(stddev(ints(window)))]
    });
}

#[test]
fn extremes() {
    check_summary("{ a: min(.x), b: max(.x), c: min(.s), d: max(.n), e: max(.time) }", 0.0, |window| {
        let x = sorted(floats(window));
        vec![
            float(x.first().copied()),
            float(x.last().copied()),
            window.iter().filter_map(|sample| sample.s).min().map_or(Value::Null, Value::text),
            window.iter().filter_map(|sample| sample.n).max().map_or(Value::Null, Value::Int),
            Value::Time(window.last().unwrap().time),
        ]
    });
}

#[test]
fn first_last_collect_and_distinct() {
    let summary = "{ a: first(.x), b: last(.x), c: collect(.x), d: distinct(.x), e: first(.s), f: distinct(.s) }";
    check_summary(summary, 0.0, |window| {
        let x = floats(window);
        let values = || x.iter().copied().map(Value::Float);
        let texts = || window.iter().filter_map(|sample| sample.s);
        vec![
            float(x.first().copied()),
            float(x.last().copied()),
            Value::List(values().collect()),
            Value::Int(BTreeSet::from_iter(values()).len() as i64),
            texts().next().map_or(Value::Null, Value::text),
            Value::Int(BTreeSet::from_iter(texts()).len() as i64),
        ]
    });
}

fn quantile(values: Vec<f64>, q: f64) -> Option<f64> {
    let values = sorted(values);
    let rank = q * values.len().checked_sub(1)? as f64;
    let (below, above, share) = (values[rank.floor() as usize], values[rank.ceil() as usize], rank.fract());
    Some(match above - below {
        _ if share == 0.0 => below,
        apart if apart.is_finite() => below + apart * share,
        _ => below * (1.0 - share) + above * share,
    })
}

#[test]
fn quantiles_interpolate() {
    let summary = "{ a: median(.x), b: quantile(.x, 0.9), c: quantile(.n, 0), d: quantile(.n, 1), e: median(.shift) }";
    check_summary(summary, 0.0, |window| {
        vec![
            float(quantile(floats(window), 0.5)),
            float(quantile(floats(window), 0.9)),
            float(quantile(ints(window), 0.0)),
            float(quantile(ints(window), 1.0)),
            duration(quantile(shifts(window), 0.5)),
        ]
    });
}

#[test]
fn trimmed_means() {
    let trimmed = |values: Vec<f64>, share: f64| {
        let cut = (share * values.len() as f64) as usize;
        float(mean(&sorted(values.clone())[cut..values.len() - cut]))
    };
    check_summary("{ a: trimmed_mean(.x, 0.2), b: trimmed_mean(.n, 0.49), c: trimmed_mean(.x, 0) }", 0.0, |window| {
        vec![trimmed(floats(window), 0.2), trimmed(ints(window), 0.49), trimmed(floats(window), 0.0)]
    });
}

#[test]
fn dropping_from_an_empty_summary_changes_nothing() {
    let text = "
        event Sample { time: time, n: int }
        input samples: Sample
        machine Eager(sample: stream, of: summary) {
          var totals = of
          on sample {
            totals.drop_oldest(); totals.drop_oldest(); totals.drop_oldest()
            totals.add(sample); totals.add({ ..sample, n: 9 }); totals.drop_oldest(); totals.add(sample)
            emit totals.value()
          }
        }
        output out = samples | Eager({
          a: count(), b: sum(.n), c: mean(.n), d: min(.n), e: first(.n), f: last(.n), g: median(.n), h: distinct(.n),
        })";
    let program = crate::harness::compile(text);
    let events = [3, 5].map(|n| Value::Record(vec![Value::Time(0), Value::Int(n)]));
    for engine in crate::harness::ENGINES {
        assert_eq!(
            crate::harness::run(&program, engine, &events, |_| ()).json()[1],
            r#"{"time":"1970-01-01T00:00:00Z","a":2,"b":14,"c":7.0,"d":5,"e":9,"f":5,"g":7.0,"h":2}"#
        );
    }
}
