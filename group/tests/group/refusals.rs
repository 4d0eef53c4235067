//! Programs that are refused, events that do not fit, and rules that take too much.

use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;
use tappet_group::file::Tuning;
use tappet_group::protocol::{Event, Party, Placements, Rules};
use tappet_group::rule::{Plan, Programs};

use crate::harness::{deploy_and_send, encode, source, through_group};

const INPUT: &str = "input a: { time: time, k: text, n: int }\n";

fn record(second: u32, n: i64) -> serde_json::Value {
    json!({ "stream": "a", "time": format!("2024-01-01T00:00:{second:02}Z"), "producer": "p0", "k": "x", "n": n })
}

#[test]
fn an_unbounded_program_is_told_how_to_be_bounded() {
    let own = "machine tumbling(e: stream, period: duration) { var n = 0; on e { n += 1; emit { n } } }";
    for (pipes, cause) in [
        ("output o = a | running(count())", "`o.running` may remember events for any time"),
        ("output o = a | session(1m, count())", "`o.session` may remember"),
        (&format!("{own}\noutput o = a | tumbling(1m)"), "`o.tumbling` may remember"),
        ("pattern P(e: stream) within 1m { x: e; y: e; emit { x.n } }\noutput o = a | P()", "`o.P` may remember"),
        ("output o = a | tumbling(1m, count()) | tumbling(1h, count())", "look at different spans"),
        ("output o = a | sliding(1m, count()) | sliding(1m, count())", "look at different spans"),
        ("output o = a | map({ time: .time + 1s }) | tumbling(1m, count())", "`time` is changed before `o.tumbling`"),
        ("output o = merge(a | map({ count: .n }), a | sliding(1m, count()))", "without passing through `o.sliding`"),
    ] {
        let error = Plan::new(&source(&format!("{INPUT}{pipes}"))).err().expect(pipes);
        assert!(error.contains(cause) && error.contains("add `context by KEY per PERIOD`"), "{error}");
        assert!(Plan::new(&source(&format!("{INPUT}context by {{}} per 1h\n{pipes}"))).is_ok(), "{pipes}");
    }
}

#[test]
fn a_rule_reads_no_file_and_calls_no_code() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("other.flow");
    std::fs::write(&path, "fn one() -> int { 1 }").unwrap();
    for (text, cause) in [
        (
            &*format!("use \"{}\"\noutput o = a | map({{ n: one() }})", path.display()),
            "it did not come with the program",
        ),
        ("extern fn f(n: int) -> bool\noutput o = a | filter(f(.n))", "nothing supplies `extern fn f`"),
        ("output o = lookup(a, a, .k, .k)", "is also read as events"),
        ("input b: { producer: int }\noutput o = b", "must be `text`"),
        ("output o = a | hopping(1h, 1s, count())", "over 1000 contexts"),
        (&format!("output o = a\n#{}", "-".repeat(200_000)), "at most 128 KiB"),
        ("", "needs an `output`"),
    ] {
        let mut programs = Programs::new(Vec::new(), &Tuning::default(), drop);
        let error =
            programs.rule(Party::Consumer(0), &source(&format!("{INPUT}{text}")).to_bytes(), &[]).err().expect(text);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn fields_go_by_name_and_the_producer_cannot_be_chosen() {
    let sender = Plan::new(&source("input a: { time: time, n: int, producer: text, k: text }\noutput o = a")).unwrap();
    let (_, time, body) = encode(&sender, &record(1, 7));
    let mut events: Vec<_> = (0..body.len()).map(|length| (2, time, body[..length].to_vec())).collect();
    events.insert(0, (1, time, body));
    let rule =
        "input a: { time: time, k: text, producer: text, n: float, gone: int?, unit: text = \"kg\" }\noutput o = a";
    let trace = deploy_and_send(&source(rule), Vec::new(), &events);
    assert_eq!(
        trace.lines,
        [r#"{"time":"2024-01-01T00:00:01Z","k":"x","producer":"p1","n":7.0,"gone":null,"unit":"kg"}"#]
    );
    // The two shortest name no stream.
    assert_eq!(trace.rejects, vec!["an event from `p2`: field `k` of `a` is missing"; events.len() - 3]);
    let trace = deploy_and_send(&source("input a: { time: time, n: text? }\noutput o = a"), Vec::new(), &events[..1]);
    assert_eq!(trace.rejects, ["an event from `p1`: field `n` of `a` has another type at its producer"]);
}

#[test]
fn a_context_that_passes_a_limit_is_reported_and_spares_the_others() {
    for (action, cause) in [
        ("for i in range(e.n) { for j in range(e.n) { total += j } }", "turns"),
        ("for i in range(e.n) { held.push_back(\"{i}{long}\") }", "state has passed its limit"),
        ("for i in range(e.n - 1) { emit { n: 0, long } }", "bytes"),
    ] {
        let text = format!(
            "{INPUT}context by .k per 1s
             let long = \"{}\"
             machine M(e: stream) {{
               var total = 0
               var held: queue<text>
               on e {{ {action}; emit {{ e.n, long: \"\" }} }}
             }}
             output o = a | M() | map({{ .n, .long }})",
            "-".repeat(50_000)
        );
        let trace = through_group(&text, &[record(1, 1), record(2, 1 << 20), record(3, 1)]);
        assert_eq!(trace.lines.len(), 2, "{action}");
        assert!(
            matches!(&trace.rejects[..], [only] if only.contains("gave no result") && only.contains(cause)),
            "{:?}",
            trace.rejects
        );
    }
}

#[test]
fn a_rule_that_takes_too_long_is_stopped_and_others_go_on() {
    let slow = "fn slow(n: int) -> bool {
                  var t = \"-\"
                  for _ in range(22) { t = \"{t}{t}\" }
                  var total = 0
                  for i in range(n) { total += \"{i}{t}\".len() }
                  total > 0
                }
                output o = a | filter(slow(.n))";
    let (sender, stops) = mpsc::channel();
    let tuning = Tuning { rule_burst: Duration::from_secs(1), ..Tuning::default() };
    let mut programs = Programs::new(Vec::new(), &tuning, move |owner| sender.send(owner).unwrap());
    let sources = [slow, "output o = a"].map(|pipes| source(&format!("{INPUT}{pipes}")));
    let (_, time, body) = encode(&Plan::new(&sources[1]).unwrap(), &record(1, 10_000_000));
    let event = Event { time, producer: 0, number: 0, body: body.into() };
    let stopped = [0, 1].map(|owner| {
        let mut rule = programs.rule(Party::Consumer(owner), &sources[usize::from(owner)].to_bytes(), &[]).unwrap();
        rule.place(&[&event], &mut Placements::default());
        rule.is_stopped()
    });
    assert_eq!((stopped, stops.recv()), ([true, false], Ok(Party::Consumer(0))));
}

#[test]
fn no_time_that_a_producer_can_send_harms_a_replica() {
    let text = format!(
        "{INPUT}pattern P(e: stream) within 1h overlapping {{ x: e; not e if e.n < 0; emit {{ x.n }} }}
         output each = a
         output fixed = a | tumbling(7h, count())
         output months = a | tumbling(month(\"Pacific/Kiritimati\"), count())
         output hops = a | hopping(3h, 2h, count())
         output before = a | sliding(1h, count())
         output around = left_join(a, a, 1h)
         output after = a | P()"
    );
    let (_, time, body) = encode(&Plan::new(&source(&text)).unwrap(), &record(1, 1));
    let alone = deploy_and_send(&source(&text), Vec::new(), &[(0, time, body.clone())]).lines;
    let times = [i64::MIN, i64::MIN + 1, time, i64::MAX - 1_000_000_000, i64::MAX - 2, i64::MAX - 1, i64::MAX];
    let lines = deploy_and_send(&source(&text), Vec::new(), &times.map(|time| (0, time, body.clone()))).lines;
    assert!(alone.len() >= 7 && lines.starts_with(&alone), "{lines:#?}");
}
