//! Which events each window holds, also after faults and out of order.

use std::collections::BTreeMap;

use tappet::internal::events::Value;
use tappet::internal::events::time::{SECOND, parse_time, time_text};

use crate::events::{Expected, Sample, Stream, check};
use crate::harness::{ENGINES, compile, run};
use crate::model::{WITNESS, report, sound};

/// `holds` says whether an event is in the window of one that comes this many events and nanoseconds later.
fn at_each_event(stream: &Stream, holds: impl Fn(usize, i64) -> bool) -> Expected {
    let (samples, mut expected) = sound(&stream.samples);
    for (index, sample) in samples.iter().enumerate() {
        let window = (0..=index).filter(|&earlier| holds(index - earlier, sample.time - samples[earlier].time));
        let window = Vec::from_iter(window.map(|earlier| samples[earlier]));
        report(&mut expected, vec![Value::Time(sample.time), stream.key.clone()], &window);
    }
    expected
}

#[test]
fn sliding() {
    for span in [1, 10] {
        check(&format!("events | sliding({span}s, {WITNESS})"), |s| at_each_event(s, |_, age| age < span * SECOND));
    }
}

#[test]
fn recent() {
    for n in [1, 5] {
        check(&format!("events | recent({n}, {WITNESS})"), |stream| at_each_event(stream, |behind, _| behind < n));
    }
}

#[test]
fn running() {
    check(&format!("events | running({WITNESS})"), |stream| at_each_event(stream, |_, _| true));
}

/// Puts each event in every one of its windows that is still open.
fn hop(stream: &Stream, span: i64, every: i64, shifted: bool) -> Expected {
    let (span, every) = (span * SECOND, every * SECOND);
    let mut expected = Expected::default();
    let mut windows = BTreeMap::<i64, Vec<&Sample>>::new();
    for sample in &stream.samples {
        let time = sample.time + if shifted { sample.shift } else { 0 };
        let starts = (0..).map(|back| (time.div_euclid(every) - back) * every).take_while(|start| start + span > time);
        let is_open = |start: &i64| start + span > sample.time || start + span == sample.time && stream.from_timers;
        let open = Vec::from_iter(starts.clone().filter(is_open));
        if open.is_empty() {
            expected.late += usize::from(starts.count() > 0);
        } else if sample.divisor == 0 {
            expected.faults += 1;
        } else {
            open.into_iter().for_each(|start| windows.entry(start).or_default().push(sample));
        }
    }
    for (start, window) in windows {
        let faults = expected.faults;
        report(&mut expected, vec![Value::Time(start), stream.key.clone(), Value::Time(start + span)], &window);
        // A fault in `on end` abandons the rest of it.
        if expected.faults > faults && start + span > stream.end {
            break;
        }
    }
    expected
}

const SHIFTED: &str = "events | map({ .serial, .n, .divisor, time: .time + .shift })";

#[test]
fn tumbling() {
    check(&format!("events | tumbling(5s, {WITNESS})"), |stream| hop(stream, 5, 5, false));
    check(&format!("{SHIFTED} | tumbling(4s, {WITNESS})"), |stream| hop(stream, 4, 4, true));
}

#[test]
fn hopping() {
    for (span, every) in [(12, 3), (7, 3), (2, 5)] {
        check(&format!("events | hopping({span}s, {every}s, {WITNESS})"), |stream| hop(stream, span, every, false));
    }
}

#[test]
fn hopping_out_of_order() {
    for (span, every) in [(12, 3), (7, 3), (4, 4), (2, 5)] {
        check(&format!("{SHIFTED} | hopping({span}s, {every}s, {WITNESS})"), |stream| hop(stream, span, every, true));
    }
}

#[test]
fn session() {
    check(&format!("events | session(3s, {WITNESS})"), |stream| {
        let (samples, mut expected) = sound(&stream.samples);
        for session in samples.chunk_by(|before, after| after.time - before.time < 3 * SECOND) {
            let (start, end) = (session[0].time, session.last().unwrap().time + 3 * SECOND);
            report(&mut expected, vec![Value::Time(start), stream.key.clone(), Value::Time(end)], session);
        }
        expected
    });
}

/// The start, end and count of each window that `pipe` makes of events at these times.
fn check_bounds(pipe: &str, times: &[&str], expected: &[(&str, &str, i64)]) {
    let program = compile(&format!("event Tick {{ time: time }}\ninput ticks: Tick\noutput out = ticks | {pipe}"));
    let events = Vec::from_iter(times.iter().map(|time| Value::Record(vec![Value::Time(parse_time(time).unwrap())])));
    let row = |(start, end, count): &(_, _, _)| format!(r#"{{"time":"{start}","end":"{end}","count":{count}}}"#);
    for engine in ENGINES {
        let outcome = run(&program, engine, &events, |_| ());
        assert_eq!(outcome.rejects, [], "{pipe}, {engine:?}");
        assert_eq!(outcome.json(), Vec::from_iter(expected.iter().map(row)), "{pipe}, {engine:?}");
    }
}

#[test]
fn calendar_periods_follow_the_clocks() {
    check_bounds(
        r#"tumbling(day("Europe/Berlin"), count())"#,
        &["2024-03-30T23:00:00Z", "2024-03-31T21:59:59Z", "2024-03-31T22:00:00Z", "2024-10-27T22:30:00Z"],
        &[
            ("2024-03-30T23:00:00Z", "2024-03-31T22:00:00Z", 2),
            ("2024-03-31T22:00:00Z", "2024-04-01T22:00:00Z", 1),
            ("2024-10-26T22:00:00Z", "2024-10-27T23:00:00Z", 1),
        ],
    );
    check_bounds(
        r#"tumbling(week("America/New_York"), count())"#,
        &["2024-03-11T03:59:59Z", "2024-03-11T04:00:00Z"],
        &[("2024-03-04T05:00:00Z", "2024-03-11T04:00:00Z", 1), ("2024-03-11T04:00:00Z", "2024-03-18T04:00:00Z", 1)],
    );
    check_bounds(
        r#"tumbling(month("Asia/Kolkata"), count())"#,
        &["2024-01-31T18:30:00Z", "2024-02-29T18:29:59Z"],
        &[("2024-01-31T18:30:00Z", "2024-02-29T18:30:00Z", 2)],
    );
}

#[test]
fn a_window_that_closes_reaches_a_longer_one_that_closes_with_it() {
    check_bounds(
        "tumbling(1m, count()) | tumbling(1h, count())",
        &["2024-01-01T00:59:30Z", "2024-01-01T01:00:00Z", "2024-01-01T01:01:00Z"],
        &[("2024-01-01T00:00:00Z", "2024-01-01T01:00:00Z", 1), ("2024-01-01T01:00:00Z", "2024-01-01T02:00:00Z", 2)],
    );
}

#[test]
fn a_key_called_time_does_not_replace_the_start() {
    let window = [("2024-01-01T00:00:00Z", "2024-01-01T00:01:00Z", 1)];
    for operator in ["tumbling(period: 1m, summary: count())", "hopping(span: 1m, every: 1m, summary: count())"] {
        check_bounds(&format!("by .time | {operator}"), &["2024-01-01T00:00:30Z"], &window);
    }
}

#[test]
fn windows_are_cut_at_the_ends_of_time() {
    let (first, last) = (time_text(i64::MIN), time_text(i64::MAX));
    let times = ["1677-09-22T00:00:00Z", "2262-04-11T00:00:00Z"];
    check_bounds(
        "tumbling(year(), count())",
        &times,
        &[(&first, "1678-01-01T00:00:00Z", 1), ("2262-01-01T00:00:00Z", &last, 1)],
    );
    let (before, after) = ("1696-03-17T00:00:00Z", "2243-10-17T00:00:00Z");
    check_bounds("tumbling(100000d, count())", &times, &[(&first, before, 1), (after, &last, 1)]);
    check_bounds(
        "hopping(100000d, 50000d, count())",
        &times[1..],
        &[("2106-11-24T00:00:00Z", &last, 1), (after, &last, 1)],
    );
    check_bounds("session(100000d, count())", &times, &[(times[0], "1951-07-09T00:00:00Z", 1), (times[1], &last, 1)]);
}

#[test]
fn the_longest_span_does_not_overflow() {
    let longest = "106751d";
    check(&format!("events | sliding({longest}, {WITNESS})"), |stream| at_each_event(stream, |_, _| true));
}
