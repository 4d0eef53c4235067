//! An expansion is plain, stable, and gives the same bytes.

use tappet::Compiler;
use tappet::internal::engine::interpreter::run_tests;
use tappet::internal::language::syntax::ast::{ItemKind, ParameterKind};
use tappet::internal::language::{self, SourceFile, syntax};
use tappet::internal::operators::LIBRARY;
use tappet::internal::{executable, ir, with_request};

use super::{flow_files, repository, source};
use crate::case::Case;
use crate::generate;
use crate::generated::chosen_seeds;
use crate::harness::{Setup, Task, compile};

pub const INPUTS: &str = "
event E { time: time, k: bool, n: int, x: float?, name: text, items: list<{ n: int }> }
input a: E as arrived
input b: E
";

pub fn try_expand(program: SourceFile) -> Result<String, String> {
    with_request(&Compiler::new(), program, language::expand).map_err(|errors| errors.render(false))
}

/// The expansion, once it is seen to hold only plain machines and to expand to itself.
#[track_caller]
pub fn expanded(program: &SourceFile) -> String {
    let text = try_expand(program.clone()).unwrap_or_else(|errors| panic!("{errors}\n{}", program.text));
    let mut machines = vec!["merge".to_owned()];
    for item in syntax::parse(0, &text).0.items {
        assert!(!matches!(item.kind, ItemKind::Operator(_) | ItemKind::Pattern(_) | ItemKind::Use(_)), "{text}");
        if let ItemKind::Machine(machine) = item.kind {
            assert!(machine.signature.parameters.iter().all(|it| matches!(it.kind, ParameterKind::Typed(_))), "{text}");
            machines.push(machine.signature.name.text);
        }
    }
    let lowered = tappet::internal::lower(&Compiler::new(), source(&text)).unwrap_or_else(|error| panic!("{error}"));
    for node in lowered.program.nodes.iter().filter(|node| matches!(node, ir::Node::Machine(_))) {
        let name = node.name().split(['.', '#']).nth(1).unwrap();
        assert!(machines.iter().any(|own| own == name), "`{name}` is still used in\n{text}");
    }
    assert_eq!(try_expand(source(&text)).as_ref(), Ok(&text), "expanding again changes nothing");
    text
}

/// Runs both on the case's input, and gives the number of lines that they agree on.
#[track_caller]
pub fn compare(case: &Case, expansion: &str) -> usize {
    let original = case.task().unwrap_or_else(|error| panic!("{error}"));
    let program = compile(expansion, original.ir().step_budget).unwrap_or_else(|error| panic!("{error}"));
    let copy = Task { program, ..original.clone() };
    let [expected, found] = [&original, &copy].map(|task| {
        let trace = task.run(Setup::REFERENCE);
        // A fault names a line and a machine, and those have changed.
        let rejects: Vec<_> = trace.rejects.iter().map(|reject| (reject.kind, reject.record.clone())).collect();
        let tests: Vec<_> = run_tests(executable(&task.program)).iter().map(|test| test.failure.is_none()).collect();
        (trace.sinks, rejects, trace.pending_timers, tests)
    });
    assert!(expected == found, "seed {}\n{}\ndiffers from\n{expansion}", case.seed, case.text);
    expected.0.iter().map(|text| text.lines().count()).sum()
}

/// Checks a program that reads [`INPUTS`], and gives its expansion.
#[track_caller]
pub fn check(declarations: &str) -> String {
    let text = format!("{INPUTS}{declarations}");
    let expansion = expanded(&source(&text));
    let mut lines = 0;
    let has_output = (0..8).any(|seed| {
        lines += compare(&Case::new(text.clone(), seed, false), &expansion);
        lines > 10
    });
    assert!(has_output, "this gives too little to compare:\n{declarations}");
    expansion
}

#[test]
fn every_operator_of_the_library() {
    let summary = "{ count: count(), total: sum(.n), low: min(.x), middle: quantile(.x, 0.5), names: distinct(.name) }";
    let uses = [
        "filter(.n > 0 or .k)".to_owned(),
        "map({ .name, half: 6 // .n, none: null })".to_owned(),
        "flatten(.items)".to_owned(),
        "lookup(b, wanted: .n, id: (row) => row.n + 1)".to_owned(),
        "during(b | filter(.n > 1) | by .k, b | filter(.n < 0) | by .k)".to_owned(),
        "dedupe(1s)".to_owned(),
        "throttle(1s)".to_owned(),
        "silence(1s)".to_owned(),
        "join(b | by .k, within: 2s)".to_owned(),
        "left_join(b | by .k, 2s)".to_owned(),
        "top(3, .name, .x)".to_owned(),
        "top(2, score: .time, id: { .n, .name })".to_owned(),
        "running(collect(.k))".to_owned(),
        format!("sliding(5s, {summary})"),
        format!("recent(4, {summary})"),
        format!("tumbling(3s, {summary})"),
        format!("hopping(6s, 2s, {summary})"),
        format!("session(1s, {summary})"),
        "tumbling(day(\"Asia/Tokyo\"), count()) | flatten([1, 2, 3])".to_owned(),
    ];
    for item in LIBRARY.iter().flat_map(|(_, text)| syntax::parse(0, text).0.items) {
        if let ItemKind::Machine(syntax::ast::Machine { signature, .. })
        | ItemKind::Operator(syntax::ast::Operator { signature, .. }) = item.kind
        {
            let name = signature.name.text;
            assert!(uses.iter().any(|it| it.starts_with(&format!("{name}("))), "`{name}` needs a use here");
        }
    }
    for used in uses {
        check(&format!("output out = a | by .k | {used}"));
    }
}

#[test]
fn every_form_of_pattern() {
    let steps = [
        "p: e if e.n > 0; q: f if f.n >= p.n; emit { p.n, q.name }",
        "p: e{2}; q: f; emit { n: p[0].n }",
        "p: e+ if p.len() < 4; q: f if f.n > 0; emit { ..key, taken: p.len() }",
        "p: e; r: e?; q: f if f.name == p.name or f.n > 2; emit { r }",
        "p: e; not f if f.n == p.n; emit { p.n }",
        "p: e; not e if e.n < 0; q: f{1,3}; emit { q }",
        "p: e; q: f{1,} if p.items.all(.n != f.n); emit { n: q.len() }",
    ];
    for steps in steps {
        for mode in ["", "strict", "overlapping", "strict overlapping"] {
            check(&format!(
                "pattern P(e: E, f: E) within 9s {mode} {{ {steps} }}\noutput out = P(a | by .k, b | by .k)"
            ));
        }
    }
}

#[test]
fn a_pattern_that_is_a_template_gets_a_machine_for_each_use() {
    let text = check(
        "fn range(n: int) -> int { n + 1 }
        pattern Run(e: stream, n: int, test: fn) within 20s { # the same twice
          all: e{n} if test(e)
          emit { size: range(all.len()) }
        }
        pattern Unused(e: E) within 1s { one: e; emit one }
        operator runs(s: stream, n: int) = s | Run(n, .n > 0)
        output two = a | runs(2)
        output three = b | map({ .n }) | runs(3)",
    );
    assert!(text.contains("# the same twice") && !text.contains("Unused"), "{text}");
}

#[test]
fn every_program_in_the_repository() {
    let folders = ["examples", "bench-debs2011", "cli/tests/cases", "../shared/programs"];
    let files: Vec<_> = folders.iter().flat_map(|folder| flow_files(&repository().join(folder))).collect();
    let mut with_output = 0;
    for file in &files {
        let expansion = expanded(file);
        // A file that uses another cannot be run from its text alone, but its expansion can.
        if !file.text.lines().any(|line| line.starts_with("use ")) && file.text.contains("\ninput ") {
            with_output += usize::from(compare(&Case::new(file.text.clone(), 1, false), &expansion) > 0);
        }
    }
    assert!(with_output > 20 && with_output > files.len() * 2 / 3, "{with_output} of {} gave output", files.len());
}

#[test]
fn random_programs() {
    for seed in chosen_seeds().unwrap_or(0..12) {
        let case = Case::new(generate::program(seed), seed, true);
        compare(&case, &expanded(&source(&case.text)));
    }
}

#[test]
fn it_reads_as_if_a_person_had_written_it() {
    let program = "# Busy symbols.
event Trade { time: time, symbol: text, price: int }

param least = 10

input trades: Trade

# Once a minute.
output busy = trades
  | by .symbol
  | map({ .symbol, cost: .price * 2 })
  | filter(.cost >= least)
  | throttle(1m)
";
    let expected = "# Busy symbols.
event Trade { time: time, symbol: text, price: int }

param least = 10

input trades: Trade

# The library's `map`.
machine Map(event: Trade) {
  on event { emit { time: event.time, event.symbol, cost: event.price * 2 } }
}

event MapEvent { time: time, symbol: text, cost: int }

# The library's `filter`.
machine Filter(event: MapEvent) {
  on event if event.cost >= least { emit event }
}

# The library's `throttle`.
machine Throttle(event: MapEvent) {
  let span = 1m
  require span > 0s, \"the span must be longer than zero\"
";
    let text = expanded(&source(program));
    assert!(text.starts_with(expected), "{text}");
    let pipe = "}\n\n# Once a minute.\noutput busy = trades\n  | by .symbol\n  | Map()\n  | Filter()\n  | Throttle()\n";
    assert!(text.ends_with(pipe), "{text}");
}
