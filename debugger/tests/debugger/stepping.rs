use tappet_debugger::Breakpoint;
use tappet_debugger::views::{Cause, Instance};

use crate::{THREE, debug, node, stream};

fn variables(instance: &Option<Instance>) -> String {
    let variables = instance.iter().flat_map(|instance| &instance.variables);
    variables.map(|variable| format!("{}={}", variable.name, variable.value)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_step_shows_guards_variables_and_timers() {
    let session = debug(THREE, "0 a 1, 1 b 1, 2 a 1, 3 a 0, 4 a 1, 20 c 1");
    let trace = session.trace();
    let three = Some(node(&trace, "alerts.Three"));

    let second = trace.step(2, three, None, 0).unwrap().turns.remove(0);
    assert_eq!((variables(&second.before), variables(&second.after)), ("seen=1".to_owned(), "seen=2".to_owned()));
    let tried: Vec<_> = second.tried.iter().map(|tried| (tried.line, tried.guard, tried.taken)).collect();
    assert_eq!(tried, [(6, Some(false), false), (7, None, true)]);
    assert_eq!(second.tried[0].comparisons[0].text, "1 >= 2");
    let timer = &second.after.unwrap().timers[0];
    assert_eq!((timer.line, &*timer.deadline), (8, "2024-01-01T00:00:12Z"));

    assert_eq!(trace.step(3, three, None, 0).unwrap().total, 0);
    let third = trace.step(4, three, None, 0).unwrap().turns.remove(0);
    assert!(third.after.is_none() && third.emitted[0].json.ends_with(r#""total":3}"#));

    let timeout = trace.step(5, None, None, 0).unwrap();
    assert_eq!((timeout.kind, &*timeout.now), (Cause::Timers, "2024-01-01T00:00:11Z"));
    assert_eq!(timeout.turns[0].key.as_deref(), Some(r#"{"k":"b"}"#));
    assert_eq!(trace.step(7, None, None, 0).unwrap().kind, Cause::End);
    assert_eq!(trace.step(8, None, None, 0).unwrap_err(), "there is no step 8: the run has 8, from 0");
}

#[test]
fn any_order_of_looking_gives_the_same_variables_with_shared_ones() {
    let program = "input rates: E
machine Sum(e: E, shared rate: E) {
  shared var factor = 1
  var total = 0
  shared on rate { factor = rate.n }
  on e if e.n == 0 -> done
  on e { total += e.n * factor }
}
output out = es | by .k | Sum(rates)";
    let (mut events, mut expected, mut totals, mut factor) = (Vec::new(), Vec::new(), [0; 2], 1);
    for step in 0..3000usize {
        let (key, n) = (step % 2, i64::from(step % 1100 != 1000));
        if step % 7 == 3 {
            factor = step as i64;
            events.push(format!("{step} x {factor} rates"));
            continue;
        }
        totals[key] = (totals[key] + factor) * n;
        events.push(format!("{step} {key} {n}"));
        expected.push((step, if n == 0 { String::new() } else { format!("total={} factor={factor}", totals[key]) }));
    }
    let session = debug(program, &events.join(","));
    let trace = session.trace();
    for at in (0..400).map(|turn| (expected.len() - 1 + turn * 977) % expected.len()) {
        let (step, variables_after) = &expected[at];
        let turn = trace.step(*step, Some(node(&trace, "out.Sum")), None, 0).unwrap().turns.remove(0);
        assert_eq!(variables(&turn.after), *variables_after, "step {step}");
    }
}

#[test]
fn it_breaks_on_a_state_a_key_and_an_output_in_both_directions() {
    let session = debug(THREE, "0 a 1, 1 b 1, 2 a 1, 3 a 0, 4 a 1, 20 c 1");
    let trace = session.trace();
    let stops = |breakpoint: Breakpoint, backwards| {
        let next = |from| trace.seek(from, backwards, std::slice::from_ref(&breakpoint)).unwrap().step;
        std::iter::successors(next(None), |&step| next(Some(step))).collect::<Vec<_>>()
    };
    let text = |text: &str| Some(text.to_owned());
    assert_eq!(stops(Breakpoint { state: text("Counting"), ..Breakpoint::default() }, false), [0, 1, 6]);
    assert_eq!(stops(Breakpoint { state: text("done"), ..Breakpoint::default() }, true), [5, 4]);
    assert_eq!(stops(Breakpoint { key: text("a"), ..Breakpoint::default() }, false), [0, 2, 3, 4]);
    assert_eq!(stops(Breakpoint { key: text(r#"{"k":"b"}"#), ..Breakpoint::default() }, false), [1, 5]);
    let alerts = Some(stream(&trace, "alerts"));
    assert_eq!(stops(Breakpoint { stream: alerts, ..Breakpoint::default() }, false), [4]);
    assert_eq!(stops(Breakpoint { stream: alerts, key: text("b"), ..Breakpoint::default() }, false), [0; 0]);
}

#[test]
fn it_says_why_a_key_gave_nothing() {
    let session = debug(THREE, "0 a 1, 1 b 1, 2 a 1, 3 z 0, 4 a 1, 5 broken true");
    let verdict = |key| session.trace().why(key).verdict;
    assert_eq!(verdict("a"), "It gave 1 event on `alerts`.");
    assert_eq!(
        verdict("b"),
        "`alerts.Three` had 1 event and gave none; the last left it in `Counting`, with a timer set for 2024-01-01T00:00:11Z. \
         It did not meet `0 >= 2` on line 6."
    );
    assert_eq!(
        verdict("z"),
        "`alerts.filter` had 1 event and gave none; for the last, the guard on line 11 did not hold, as `0 > 0` is false."
    );
    assert_eq!(verdict("broken"), "No event has this key, but it is in 1 rejected record.");
    assert_eq!(verdict("nobody"), "No event of the sample has this key.");
}

#[test]
fn a_pattern_shows_the_guards_of_its_steps_and_none_of_its_own() {
    let program = "pattern Rise(e: E) within 1m {
  low: e if e.n < 3
  high: e{2} if e.n > 50 + low.n
  emit { ..key }
}
output out = es | by .k | Rise()";
    let session = debug(program, "0 a 2, 1 a 30");
    let trace = session.trace();
    let turn = trace.step(1, Some(node(&trace, "out.Rise")), None, 0).unwrap().turns.remove(0);
    let mut compared: Vec<_> =
        turn.tried.iter().flat_map(|it| &it.comparisons).map(|it| (it.line, &*it.text)).collect();
    compared.sort_unstable();
    assert_eq!(compared, [(4, "30 < 3"), (5, "30 > 52")]);
}
