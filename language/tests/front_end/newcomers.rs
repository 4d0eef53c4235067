//! Habits from other languages: each works, or draws a message that leads to the right form.

use crate::compile;

const INPUT: &str = "input rows: { time: time, name: text, items: list<int> }\n";

/// All that the compiler says, without the quoted source.
fn said(program: &str) -> String {
    let said = compile(program).map_or_else(|errors| errors, |compiled| compiled.warnings);
    let line = |it: &tappet_language::Diagnostic| {
        format!("{:?}: {} / {}", it.severity, it.title, it.hint.as_deref().unwrap_or(""))
    };
    said.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// An empty expectation means that the compiler says nothing.
fn expect(cases: &[(&str, &str)], program: impl Fn(&str) -> String) {
    for (case, expected) in cases {
        let said = said(&program(case));
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{case}\n{said}");
    }
}

#[test]
fn an_input_without_a_time_draws_a_warning_only_where_the_clock_matters() {
    let warning = "Warning: `log` declares no `time`, but `out.tumbling` goes by the clock";
    let cases = [
        ("\noutput out = log | by .name | tumbling(1m, count())", warning),
        ("live\noutput out = log | by .name | tumbling(1m, count())", ""),
        ("\noutput out = log | by .name | running(count())", ""),
        ("\noutput out = lookup(rows, log, .name, .name) | tumbling(1m, count())", ""),
    ];
    expect(&cases, |rest| format!("{INPUT}input log: {{ stamp: time, name: text }} {rest}"));
}

#[test]
fn a_pattern_that_would_report_an_event_twice_draws_a_warning() {
    let warning = "Warning: the last event of a match will match again by itself";
    let cases = [
        ("{ all: row+", warning),
        ("strict { all: row{1,3}", warning),
        ("{ all: row+; not row if row.name == \"stop\"", warning),
        ("overlapping { all: row+", ""),
        ("{ all: row{2,}", ""),
        ("{ all: row{1}", ""),
        ("{ all: row+; last: row if row.name == \"stop\"", ""),
    ];
    let head = "output out = rows | Run()\npattern Run(row: { name: text }) within 1m";
    expect(&cases, |steps| format!("{INPUT}{head} {steps}; emit {{ count: all.len() }} }}"));
}

#[test]
fn an_event_cannot_have_the_name_of_a_built_in_type() {
    let cases = [("map", "Error: `map` is a built-in type"), ("text", "Error: `text` is a built-in type"), ("Map", "")];
    expect(&cases, |name| format!("event {name} {{ n: int }}"));
}

#[test]
fn a_context_frees_instances_so_they_need_no_done() {
    let machine = "machine Count(row: { name: text }) { var n = 0; on row { n += 1; emit { n } } }";
    let cases = [("", "Warning: `Count` never reaches `done`"), ("context by .name per 1h", "")];
    expect(&cases, |context| format!("{INPUT}{machine}\noutput out = rows | by .name | Count()\n{context}"));
}

#[test]
fn pipes() {
    let cases = [
        (r#"filter(matches(.name, "^a{3}$"))"#, "Error: in double quotes, braces make a hole"),
        (r#"map({ v: .name.capture("(a{3})", 1) })"#, "Error: in double quotes, braces make a hole"),
        (r#"filter(matches(.name, '^a{3}$') or matches("{3}", "^{.name}$"))"#, ""),
        ("map({ v: .items[-1] })", "Warning: a negative position always gives `null` / `last()`"),
        ("by(.name) | map({ key.name })", ""),
        ("where(true)", "`filter(test)`"),
        ("running(avg(1))", "`mean`"),
        ("map({ v: sort(.items) })", "`sorted(items)`"),
        ("map({ v: .items.sort() })", "`sorted(items)`"),
        ("map({ v: .items.sum(. * 2) })", "`items.map(.field).sum()`"),
        ("map({ v: None })", "`null`"),
        ("map({ v: int(.time) })", "`unix_seconds(t)`"),
        ("map({ v: 2 ** 3 })", "`pow(x, exponent)`"),
        ("map({ v: true ? 1 : 2 })", "`if test"),
        ("filter(.name = 'a')", "`==`"),
        ("filter(.name <> 'a')", "`!=`"),
        ("filter(.name is null)", "`== null`"),
    ];
    expect(&cases, |pipe| format!("{INPUT}output out = rows | {pipe}"));
}

#[test]
fn statements() {
    let cases = [
        ("items.sorted()", "Warning: the result of `sorted` is not used / `sort`"),
        ("row.name.trim()", "Warning: the result of `trim` is not used"),
        ("items.sort(); items.pop(); seen.remove('a'); if true { items.push(1) } else { items.clear() }", ""),
        ("if seen.insert('a', 1) == null { emit row }", "Error: this `insert` gives no value"),
        ("let old = items.push(1)", "Error: this `push` gives no value"),
        ("seen = {}; var names: set<text> = {}; if names.insert('a') { emit row }", ""),
        ("for i in 0..2 { }", "`range(from, to)`"),
    ];
    expect(&cases, |action| {
        format!(
            "{INPUT}machine M(row: stream) {{ var items: list<int>; var seen: map<text, int>
             on row {{ {action}\n emit row }} }}\noutput out = rows | M()"
        )
    });
}

#[test]
fn fields() {
    let cases = [(r#"time as "yyyy-MM-dd""#, "has no `%` directive"), ("[int]", "`list<int>`")];
    expect(&cases, |ty| format!("event Row {{ field: {ty} }}"));
}

#[test]
fn a_method_of_a_constant_list_is_not_taken_for_the_summary_of_its_name() {
    let constants = [
        ("max(limits)", "7"),
        ("min(limits)", "2"),
        ("limits.sum()", "12"),
        ("sum([0.5, 1.0])", "1.5"),
        ("first(limits)", "3"),
        ("last([1s, 2s])", "2s"),
        ("max(names)", "\"b\""),
        ("{ top: max(limits) }.top", "7"),
    ];
    for (written, value) in constants {
        let program = format!(
            "{INPUT}param limits = [3, null, 7, 2]\nlet names: set<text> = [\"b\", \"a\"]\nlet found = {written}
             machine M(row: stream) {{ require found == {value}, \"wrong\"; on row {{ emit row }} }}
             output out = rows | M()"
        );
        assert_eq!(said(&program), "", "{written}");
    }
    let summaries = ["max(.name)", "sum(1)", "last(.items)", "last((row) => row.items)", "last(now)", "max(size)"];
    let head = "fn size(row: { items: list<int> }) { row.items.len() }\noutput out = rows | running(found)";
    expect(&summaries.map(|it| (it, "")), |written| format!("{INPUT}{head}\nlet found = {written}"));
    expect(&[("sum([9223372036854775807, 1])", "Error: this must be a constant")], |it| format!("let found = {it}"));
}

#[test]
fn an_optional_field_without_a_group_draws_a_warning() {
    let cases = [
        ("port: int?", "Warning: there is no group `(?<port>…)`, so `port` is always null / is `prot` meant to be it?"),
        ("n: int from \"count\" = 1", "Warning: there is no group `(?<count>…)`, so `n` always has its default"),
        ("at: { host: text, rack: int }?", "Warning: there is no group `(?<at.rack>…)`, so `at.rack` is always null"),
        ("port: int? from \"prot\", at: { host: text }?", ""),
    ];
    expect(&cases, |fields| {
        format!("input log: {{ {fields} }} matching '(?P<at.host>.+) (?<prot>.+)'\noutput out = log")
    });
}
