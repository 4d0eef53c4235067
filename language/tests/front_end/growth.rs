//! Expressions grown at random from those that compiled give IR that validates.
//!
//! Damaged programs seldom get past the types, so this is what reaches unusual mixes of null, effects and loops.

use tappet_language::{Request, SourceFile};
use tappet_seeds::Random;

const SEEDS: [&str; 22] = [
    "e",
    "e.n",
    "e.m",
    "e.b",
    "e.r",
    "n",
    "xs",
    "table",
    "ids",
    "row",
    "key",
    "now",
    "null",
    "[]",
    "0",
    "1.5",
    "1s",
    "true",
    "\"a\"",
    "next(n)",
    "table[e.n]",
    "fail(\"no\")",
];

/// Each `@` takes an expression.
const FORMS: [&str; 58] = [
    "@ + @",
    "@ * @",
    "@ // @",
    "@ / @",
    "-@",
    "@ < @",
    "@ == @",
    "@ != @",
    "@ and @",
    "@ or @",
    "not @",
    "@ ?? @",
    "@ in @",
    "[@, @]",
    "{ a: @ }",
    "{ a: @, b: @ }",
    "{ ..@, a: @ }",
    "@.a",
    "@.b",
    "@[@]",
    "\"{@}\"",
    "min(@, @)",
    "abs(@)",
    "float(@)",
    "@.len()",
    "@.back()",
    "@.first_key()",
    "@.key_after(@)",
    "@.values()",
    "@.sorted()",
    "@.sum()",
    "@.max()",
    "@.map(@)",
    "@.map({ it: ., b: @ })",
    "@.filter(. == @)",
    "@.sorted_by(@)",
    "@.any(@)",
    "range(@)",
    "if @ { @ } else { @ }",
    "if let v = @ { { v, b: @ } } else { null }",
    "if let v = @ { v } else { @ }",
    "if true { let v = @; [v, v] } else { [] }",
    "if true { var v = @; v = @; v } else { null }",
    "if e.b { for v in @ { if @ { break }; n += 1 }; n } else { return }",
    "xs.pop()",
    "xs.remove(@)",
    "ids.insert(@)",
    "table[@].a.pop()",
    "table.remove(@).b",
    "table[@].b",
    "same(@)",
    "both(@, @)",
    "inside(@)",
    "early(@)",
    "grow(xs, @)",
    "grow(table[@].a, @)",
    "each(@)",
    "if e.b { row = @; row } else { null }",
];

const DECLARATIONS: &str = "
    event Row { a: list<int?>, b: int? }
    input events: { time: time, n: int, m: int?, b: bool?, r: Row? }
    fn next(var n: int) -> int { n += 1; n }
    fn same(x: float?) { x }
    fn both(a: int?, b: int?) -> int? { a + b + a }
    fn inside(r: Row) { r.b + r.a[r.b] + r.a.back() + r.b }
    fn early(x: int?) -> int { if let v = x { return v }; 0 }
    fn grow(var xs: list<int?>, more: list<int?>) { xs.extend(more); more.len() }
    fn each(rows: map<int, Row>) { rows.values().map(inside(rows[.b] ?? .)) }
    let used = events | by .m | M()";

#[test]
fn grown_expressions_compile_to_valid_code() {
    let rounds = std::env::var("TAPPET_MUTATIONS").map_or(2_000, |rounds| rounds.parse().unwrap());
    let mut pool: Vec<_> = SEEDS.map(String::from).into();
    let mut random = Random(1);
    for _ in 0..rounds {
        let mut pieces = FORMS[random.below(FORMS.len())].split('@');
        let mut value = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let among = if random.below(2) == 0 { SEEDS.len() } else { pool.len() };
            value += &format!("({}){piece}", pool[random.below(among)]);
        }
        let text = format!(
            "machine M(e: stream) {{
               var n = 0; var xs: list<int?>; var table: map<int, Row>; var ids: set<int?>; var row: Row
               on e -> done {{ emit {{ value: {value} }} }}
             }}{DECLARATIONS}"
        );
        let program = SourceFile { name: "main.flow".into(), text };
        let request = Request {
            program,
            loader: &|_, _| Err(String::new()),
            library: &[],
            evaluate: &|_, _| Ok(None),
            params: &[],
        };
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| tappet_language::compile(&request)));
        match result.unwrap_or_else(|_| panic!("this panics: {value}")) {
            Ok(_) => pool.extend((value.len() < 300).then_some(value)),
            Err(errors) => assert!(errors.iter().all(|error| !error.labels.is_empty()), "{value}\n{errors:?}"),
        }
    }
    assert!(pool.len() > rounds / 10, "only {} expressions compiled", pool.len());
}
