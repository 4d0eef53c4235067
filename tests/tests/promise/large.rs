//! The promise at sizes that small random cases do not reach: many keys, large tables and huge steps.

use tappet::internal::ir::{CODE_DEPTH_MAX, TIMERS_MAX};

use crate::harness::{Setup, compile};
use crate::random::Random;
use crate::script::{EVENT, task};

/// Folds a stream into one number that depends on its order.
const CHECKSUM: &str = "
machine Checksum(e: stream) {
  var count = 0
  var sum = 0
  on e { count += 1; sum = (sum * 31 + e.n) % 1000000007 }
  on end { emit { count, sum } }
}
input events: E
";

fn whole(program: &str) -> String {
    format!("{EVENT}{CHECKSUM}{program}\noutput sum = all | by {{}} | Checksum()\n")
}

#[track_caller]
fn check(program: &str, events: &str, least_count: u64) {
    let task = task(&whole(program), events);
    let expected = task.run(Setup::REFERENCE);
    let last: serde_json::Value = serde_json::from_str(expected.sinks[0].strip_prefix("sum ").unwrap()).unwrap();
    assert!(last["count"].as_u64().unwrap() >= least_count && expected.rejects.is_empty(), "{expected:?}");
    let several = Setup { workers: 2, slices: 12, batch: 700, ..Setup::NATIVE };
    for found in [
        task.run(Setup::NATIVE),
        task.run(Setup { workers: 5, slices: 3, ..Setup::NATIVE }),
        task.run_in_two([several, Setup::NATIVE], task.records.len() as u64 / 2),
    ] {
        assert_eq!(expected.difference(&found), None);
    }
}

fn random_events(count: usize, keys: usize) -> String {
    let random = Random::new(1, "large");
    let event = |index: usize| {
        let key = random.below(keys);
        format!(
            "{} {}{key} {}",
            index / 200,
            if key.is_multiple_of(3) { "a-key-that-is-long-" } else { "" },
            random.below(1000)
        )
    };
    (0..count).map(event).collect::<Vec<_>>().join(",")
}

#[test]
fn thousands_of_keys_come_and_go_with_timers_that_move_both_ways() {
    let program = "
machine Wait(e: E) {
  var due = now
  var total = 0
  on e { due = now + 1s * (e.n % 9); total += e.n }
  at due -> done { emit { n: total } }
  on end { emit { n: total } }
}
let all = events | by .k | Wait()";
    check(program, &random_events(8000, 3000), 4000);
}

#[test]
fn one_step_emits_tens_of_thousands_of_events() {
    let program = r#"
machine Burst(e: E) {
  on e { for n in range(0, e.n) { emit { n, name: "number {n} of {e.k}" } } }
  after 1s -> done { for n in range(0, 5000) { emit { n: n + key.k.len(), name: "" } } }
}
machine Count(e: stream) {
  var seen = 0
  on e { seen += 1; emit { n: seen + e.n + e.name.len() } }
}
let all = events | by .k | Burst() | by { group: .n % 50 } | Count()"#;
    check(program, "0 a 10, 0 bb 30000, 0 ccc 3, 2 a 1", 45000);
}

#[test]
fn large_collections_grow_and_shrink_in_order() {
    let program = "
machine Keep(e: E) {
  var totals: map<text, int>
  var order: queue<text>
  on e {
    totals[e.k] += e.n
    if e.n % 2 == 0 { order.push_back(e.k) } else { order.push_front(e.k) }
    if e.n % 3 == 0 { totals.remove(order.pop_back() ?? e.k) }
    if e.n % 5 == 0 { totals.remove(totals.key_after(e.k) ?? e.k) }
    emit { n: totals.len() + (totals[totals.key_before(e.k) ?? e.k] ?? 0) + (order[e.n].len() ?? 0) }
  }
  on end { for name, total in totals { emit { n: total + name.len() } } }
}
let all = events | Keep()";
    check(program, &random_events(6000, 3000), 7000);
}

#[test]
fn a_machine_has_as_many_timers_as_it_may() {
    let timer = |index: usize| match index % 2 {
        0 => format!("after {}s {{ emit {{ n: {index} }} }}\n", 1 + index),
        _ => format!("at due + {}s {{ emit {{ n: {index} }} }}\n", index / 2),
    };
    let timers: String = (0..TIMERS_MAX).map(timer).collect();
    let program = format!(
        "machine Many(e: E) {{\nvar due = now\non e {{ due = now }}\n{timers}}}\nlet all = events | by .k | Many()"
    );
    check(&program, "0 a 0, 0 b 0, 7 a 0, 9 c 0, 40 b 0, 90 d 0", 120);
}

#[test]
fn more_inputs_than_a_word_has_bits_meet_in_one_machine() {
    let inputs: String = (1..70).map(|index| format!("input in{index}: E\n")).collect();
    let streams: String =
        (1..70).map(|index| format!(", in{index} | by .k, events | by {{ k: text(.n % {index}) }}")).collect();
    let events: Vec<String> =
        (0..140).map(|index| format!("{} k{} {index} {}", index / 9, index % 5, index * 3 % 70)).collect();
    check(&format!("{inputs}let all = merge(events | by .k{streams})"), &events.join(","), 250);
}

#[test]
fn an_event_has_hundreds_of_fields() {
    let field = |index: usize| match index % 3 {
        0 => format!("f{index}: .n + {index}, "),
        1 => format!("f{index}: \"{{.k}} is the text of field {index}\", "),
        _ => format!("f{index}: if .n % 2 == 0 {{ [.k] }} else {{ null }}, "),
    };
    let fields: String = (0..300).map(field).collect();
    let program = format!(
        r#"machine Previous(e: stream) {{
  var last: type(e)?
  on e {{ emit {{ n: "{{last}}".len() + e.f297 }}; last = e }}
}}
let all = events | map({{ {fields} }}) | by .f298 | Previous()"#
    );
    check(&program, &random_events(40, 6), 40);
}

#[test]
fn the_deepest_code_that_compiles_fits_on_a_usual_stack() {
    let program = |depth: usize| {
        let nested =
            (0..depth).fold("total += 1".to_owned(), |inner, level| format!("for x{level} in once {{\n{inner}\n}}"));
        format!(
            "machine Deep(e: E) {{\nvar total = 0\nvar once = [1]\non e {{\n{nested}\nemit {{ n: total }}\n}}\n}}\nlet all = events | Deep()"
        )
    };
    let sum = |depth| format!("let all = events | map({{ n: .n{} }})", " - .n".repeat(depth));
    for write in [&program as &dyn Fn(usize) -> String, &sum] {
        let depths: Vec<usize> = (1..=CODE_DEPTH_MAX).collect();
        let deepest = depths.partition_point(|&depth| compile(&whole(&write(depth)), 1).is_ok());
        assert!(deepest >= CODE_DEPTH_MAX / 4, "only {deepest} levels compile");
        check(&write(deepest), "0 a 1, 1 a 2", 2);
    }
}

#[test]
fn reading_a_large_collection_does_not_copy_it() {
    // With a copy for each read or write, this would move ten billion elements.
    let program = "
fn size(all: map<int, list<int>>) -> int { all[0].len() ?? 0 }
machine Grow(e: E) {
  var all: map<int, list<int>>
  on e {
    for n in range(0, e.n) { all[0].push(size(all) + (all[0][n // 2] ?? 0) % 7) }
    emit { n: all[0].back() ?? 0 }
  }
}
let all = events | Grow()";
    check(program, "0 a 70000, 1 a 70000", 2);
}
