//! No text crashes or hangs the compiler, and large but honest programs still compile.

use crate::{compile, compile_with, titles};

const INPUT: &str = "input s: { time: time, n: int, m: int?, t: text }\n";

fn mapped(declarations: &str, value: &str) -> String {
    format!("{INPUT}{declarations}\noutput o = s | map({{ v: {value} }})")
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|index| line(index) + "\n").collect()
}

#[track_caller]
fn refused(text: &str, reason: &str) {
    let errors = compile(text).err().expect("it is refused");
    let said = errors.render(false);
    assert!(errors.iter().any(|error| error.title.contains(reason)), "{said:.2000}");
    assert!(said.len() < 200_000, "the message has {} bytes", said.len());
}

#[track_caller]
fn accepted(text: &str) {
    assert_eq!(titles(compile(text)), [""; 0]);
}

#[test]
fn deep_nesting_and_long_chains_are_refused() {
    let n = 3_000;
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{ a: ", " }"),
        ("- ", ""),
        ("not ", ""),
        ("abs(", ")"),
        ("\"{", "}\""),
        ("if true { ", " } else { 1 }"),
        ("", " + 1"),
        ("", " ?? 1"),
        ("", ".a"),
        ("", "[0]"),
        ("", " | f()"),
        ("x => (", ")"),
    ] {
        refused(&mapped("", &format!("{}.n{}", open.repeat(n), close.repeat(n))), "nested too deeply");
    }
    refused(&format!("event E {{ a: {}int{} }}", "list<".repeat(n), ">".repeat(n)), "nested too deeply");
    refused(&format!("fn f() {{ {} }}", "for x in [] { ".repeat(n)), "nested too deeply");
    refused(&mapped("", &format!(".n{}", " + .n".repeat(400))), "nested too deeply");
    refused(
        &mapped("", &format!("{}.m{}", format!("min({}", ".m, ".repeat(240)).repeat(150), ")".repeat(150))),
        "too large",
    );
}

#[test]
fn a_file_of_too_many_tokens_is_refused_before_it_has_a_tree() {
    let list = format!("[{}]", "1,".repeat(1_000_000));
    refused(&format!("let a = {list}"), "a file has at most 2000000 tokens");
    refused(&format!("let a = \"{{{list}}}\""), "a file has at most 2000000 tokens");
}

#[test]
fn long_chains_of_declarations_are_refused() {
    let n = 5_000;
    refused(&(lines(n, |i| format!("let c{i} = c{}", i + 1)) + "let c5001 = 1"), "nested too deeply");
    refused(
        &mapped(&(lines(n, |i| format!("fn f{i}(x: int) {{ f{}(x) }}", i + 1)) + "fn f5001(x: int) { x }"), "f1(.n)"),
        "nested too deeply",
    );
    refused(
        &format!("{INPUT}let s0 = s\n{}", lines(n, |i| format!("let s{i} = s{} | by .n", i - 1))),
        "too many steps",
    );
}

#[test]
fn what_doubles_at_each_step_is_refused() {
    let doubling = |first: &str, next: &str| {
        first.to_owned() + "\n" + &lines(60, |i| next.replace('@', &(i - 1).to_string()).replace('$', &i.to_string()))
    };
    for ty in ["int", "int?"] {
        let functions =
            doubling(&format!("fn f0(x: {ty}) {{ x + 1 }}"), &format!("fn f$(x: {ty}) {{ f@(x) + f@(x) }}"));
        refused(&mapped(&functions, if ty == "int" { "f60(.n)" } else { "f60(.m)" }), "too large");
    }
    refused(&mapped(&doubling("fn f0() { missing }", "fn f$() { f@(); f@() }"), "f60()"), "is not defined");
    refused(&doubling("event E0 {}", "event E$ { a: E@, b: E@ }"), "too large");
    refused(&doubling("let c0 = 1", "let c$ = { a: [c@], b: [c@] }"), "too large");
    refused(&doubling("let c0 = 1", "let c$ = [c@, c@, c@, c@]"), "too large");
    refused(&doubling("let c0 = \"ab\"", "let c$ = c@ + c@"), "must be a constant");
    let operators = doubling("operator p0(s: stream) = s | by .n", "operator p$(s: stream) = s | p@() | p@()");
    refused(&format!("{INPUT}{operators}output o = s | p60()"), "too many steps");
}

#[test]
fn what_is_merely_huge_is_refused() {
    refused(&" ".repeat(9 << 20), "too long");
    refused(&format!("let {} = 1", "a".repeat(100_000)), "a name has at most");
    refused(&format!("let a = {}", "9".repeat(100_000)), "not an int");
    refused("let a = 1e999", "too large");
    refused("let a = 999999999999d", "not a number or a duration");
    refused(&format!("event E {{ {} }}", lines(3_000, |i| format!("f{i}: int"))), "too large");
    refused(&mapped("", &format!("min({})", "1, ".repeat(1_000))), "at most 250");
    refused(
        &format!("{INPUT}machine M(e: stream) {{ {} }}\nlet m = s | M()", lines(33, |_| "after 1s".into())),
        "timers",
    );
    refused(
        &format!(
            "{INPUT}machine M(e: stream) {{ var v = 0; on e {{ {} }} }}\nlet m = s | M()",
            "v += e.n;".repeat(15_000)
        ),
        "too large",
    );
    refused(&"} ] ) \u{0} \u{202e} é 🦀 \"\\\n".repeat(10_000), "expected a declaration");
    let said = compile(&lines(10_000, |i| format!("let a{i} = b"))).err().unwrap().render(false);
    assert!(said.ends_with("only the first 50 problems are shown\n"));
}

#[test]
fn a_file_may_use_itself() {
    assert_eq!(titles(compile_with("use \"a\"", &[("a", "use \"a\"; use \"a\"")], &[])), [""; 0]);
}

#[test]
fn large_programs_that_people_write_compile() {
    accepted(&mapped("", &(lines(2_000, |i| format!("if .n == {i} {{ \"{i}\" }} else")) + "{ null }")));
    accepted(&mapped("", &format!("false {}", lines(400, |i| format!("or .m == {i}")))));
    accepted(&mapped(&format!("param blocked = [{}]", lines(50_000, |i| format!("\"{i}\","))), ".t in blocked"));
    accepted(&format!("{INPUT}output o = s {}", "| filter(.n > 0)".repeat(200)));
    accepted(&format!(
        "input wide: {{ {} }}\noutput o = wide | map({{ ..., extra: 1 }})",
        lines(600, |i| format!("f{i}: text?"))
    ));
    accepted(&mapped("", &format!(".m{}", " + .m".repeat(100))));
    accepted(&format!("\u{feff}# é\r\n{}", mapped("let größe = 1", "größe").replace('\n', "\r\n")));
}
