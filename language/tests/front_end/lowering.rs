//! What the IR says of a program's declarations, and that its code is lean.

use tappet_events::{Disorder, TimeSpelling, Type, Value};
use tappet_language::ir::{Change, Code, Machine, Node, Op, Program, Stmt};

use crate::{compile, compile_with, titles};

const TRADES: &str = "input trades: { symbol: text, price: int, time: time }\n";

fn lowered(text: &str) -> Program {
    compile(&format!("{TRADES}{text}")).unwrap().program
}

fn last_machine(program: &Program) -> &Machine {
    let Some(Node::Machine(machine)) = program.nodes.last() else { panic!("the last node is a machine") };
    machine
}

fn count(machine: &Machine, test: impl Fn(Code<'_>) -> bool) -> usize {
    let mut found = 0;
    for transition in &machine.transitions {
        let code = transition.guard.iter().map(Code::Expr).chain(transition.action.iter().map(Code::Stmt));
        code.for_each(|code| code.visit(&mut |code| found += usize::from(test(code))));
    }
    found
}

/// The constant that the program's last machine emits as its one field after `time`.
fn emitted(program: &Program) -> &Value {
    let [Stmt::Emit(_, event)] = &last_machine(program).transitions[0].action[..] else { panic!("it only emits") };
    let Op::Constant(value) = &event.op.operands()[1].op else { panic!("the field is folded") };
    value
}

#[test]
fn inputs_keep_their_order_and_options() {
    let program = compile(
        r#"output first = lines | filter(true)
           input stamped: { n: int = 2 * 3, time: time from "meta.at" as unix_ms } late 5s early 1h live
           input lines: { user: text? } late any zone "Europe/Berlin" year 2017 matching "^(?<user>\w{3}) \"\\d""#,
    );
    let program = program.unwrap().program;
    let [stamped, lines] = [0, 1].map(|index| &program.inputs[index].spec);
    assert_eq!(stamped.event, Type::record([("time", Type::Time), ("n", Type::Int)]));
    assert_eq!(stamped.fields[0].from.as_deref(), Some("meta.at"));
    assert_eq!(stamped.fields[0].spelling, Some(TimeSpelling::Unix { unit_ns: 1_000_000 }));
    assert_eq!(stamped.fields[1].default, Some(Value::Int(6)));
    assert_eq!((stamped.disorder, stamped.early), (Disorder::Late(5_000_000_000), Some(3_600_000_000_000)));
    assert_eq!([stamped.timed, stamped.live, lines.timed, lines.live], [true, true, false, false]);
    assert_eq!((lines.disorder, lines.zone.as_deref(), lines.year), (Disorder::Any, Some("Europe/Berlin"), Some(2017)));
    assert_eq!(lines.matching.as_deref(), Some(r#"^(?<user>\w{3}) "\d"#));
}

#[test]
fn nodes_are_named_after_their_stream_and_follow_what_they_read() {
    let program = lowered(
        "output late = early | by .symbol | filter(true) | filter(false)
         let early = merge(trades, trades)",
    );
    let names: Vec<_> = program.nodes.iter().map(Node::name).collect();
    assert_eq!(names, ["early.merge", "late.by", "late.filter", "late.filter#2"]);
}

#[test]
fn a_fault_in_the_library_has_the_line_of_the_users_call() {
    let program =
        lowered("output volume = trades\n| sliding(10s, {\n total: sum(.price),\n twice: max(\n.price * 2) })");
    let lines_of = |test: fn(&Op) -> bool| {
        let program = &program;
        let is_at = |line| move |code: Code<'_>| matches!(code, Code::Expr(it) if test(&it.op) && program.places[it.place as usize].line == line);
        (1..9).filter(|&line| count(last_machine(program), is_at(line)) > 0).collect::<Vec<_>>()
    };
    assert!(program.places.iter().all(|place| &*place.file == "main.flow"));
    assert_eq!(lines_of(|op| matches!(op, Op::Convert(_))), [4]);
    assert_eq!(lines_of(|op| matches!(op, Op::Binary(tappet_language::ir::BinaryOp::Multiply, ..))), [6]);
}

#[test]
fn a_param_is_read_by_its_type() {
    let set = |default: &str, text: &str| {
        compile_with(&format!("{TRADES}param p{default}\noutput o = trades | map({{ p }})"), &[], &[("p", text)])
    };
    for (default, text, value) in [
        (" = 1", "-20", Value::Int(-20)),
        (" = 1.5", "90", Value::Float(90.0)),
        (" = \"a\"", "{not} a \"hole\"", Value::text("{not} a \"hole\"")),
        (" = 1s", "1.5ms", Value::Duration(1_500_000)),
        (" = time(\"2024-01-01T00:00:00Z\")", "1970-01-02", Value::Time(86_400_000_000_000)),
        (": int? = 1", "null", Value::Null),
        (" = [1.5]", "[1, 2]", Value::List([Value::Float(1.0), Value::Float(2.0)].into())),
    ] {
        assert_eq!(emitted(&set(default, text).unwrap().program), &value, "{default}");
    }
    assert_eq!(titles(set(" = 1", "1.5")), ["cannot set `p` to `1.5`"]);
    assert_eq!(titles(set(" = [1]", "[1")), ["cannot set `p` to `[1`"]);
    assert_eq!(titles(set(" = [1]", "[p]")), ["`p` is not defined"]);
    assert_eq!(titles(compile_with("", &[], &[("q", "1")])), ["cannot set `q`: the program has no such `param`"]);
}

#[test]
fn use_brings_in_declarations_but_no_values() {
    let files = [
        ("a.flow", "use \"b.flow\"\nlet base = 40\nfn answer() -> int { base + two() }\nfn clash() {}\noutput o = 1"),
        ("b.flow", "use \"a.flow\"\nfn two() -> int { 2 }\nfn clash() {}\nfn sqrt(x: int) -> int { -1 }"),
    ];
    let using = |value: &str| {
        compile_with(&format!("use \"a.flow\"\n{TRADES}output o = trades | map({{ v: {value} }})"), &files, &[])
    };
    assert_eq!(emitted(&using("answer() * two() + sqrt(4)").unwrap().program), &Value::Int(83));
    assert_eq!(titles(using("base")), ["`base` is not defined"]);
    assert_eq!(titles(using("clash()")), ["`clash` is declared in both `a.flow` and `b.flow`"]);
    assert_eq!(
        titles(compile("use \"gone.flow\"\ninput i: FromIt")),
        ["cannot use `gone.flow`: there is no such file"]
    );
}

#[test]
fn a_programs_own_name_never_reaches_the_library() {
    let program = lowered(
        "fn saturating_add() {}\nextern fn sqrt(x: int) -> int\noutput o = trades | sliding(1s, stddev(sqrt(.price)))",
    );
    let linked: Vec<_> = program.externs.iter().map(|function| (&*function.name, function.library)).collect();
    assert_eq!(linked, [("sqrt", false), ("sqrt", true)]);
}

#[test]
fn an_extern_that_never_runs_need_not_be_supplied() {
    let program = lowered("extern fn score(x: int) -> int\nfn unused() -> int { score(1) }\nlet n: type(score(1)) = 2");
    assert!(program.externs.is_empty());
}

#[test]
fn a_summary_keeps_its_events_only_if_they_are_dropped() {
    let pushes = |text: &str| {
        let is_push = |code: Code<'_>| matches!(code, Code::Expr(it) if matches!(&it.op, Op::Change(_, change) if matches!(**change, Change::PushBack(_))));
        count(last_machine(&lowered(text)), is_push)
    };
    assert_eq!(pushes("output o = trades | running(sum(.price))"), 0);
    assert_eq!(pushes("output o = trades | recent(2, sum(.price))"), 1);
    let two = "machine M(t: stream) {
                 var all = sum(.price); var some = sum(.price)
                 on t { all.add(t); some.add(t); some.drop_oldest() }
               }
               output o = trades | M()";
    assert_eq!(pushes(two), 1);
}

#[test]
fn a_guard_on_an_optional_tests_it_once_and_copies_no_collection() {
    let program = lowered(
        "fn oldest(stamps: queue<time>) -> time? { stamps.front() }
         machine M(t: stream) { var stamps: queue<time>; on t if now - oldest(stamps) - 1s >= 10s -> done }
         output o = trades | M()",
    );
    let machine = last_machine(&program);
    assert_eq!(count(machine, |code| matches!(code, Code::Expr(it) if it.ty.is_optional())), 1);
    assert_eq!(count(machine, |code| matches!(code, Code::Stmt(_))), 0);
}

#[test]
fn the_validator_refuses_faulty_code() {
    let sound = lowered("output o = trades | map({ twice: .price * 2 })");
    let flaws: [fn(&mut Machine); 3] = [
        |machine| machine.transitions[0].action.push(Stmt::Break(0)),
        |machine| machine.transitions[0].trigger = tappet_language::ir::Trigger::End,
        |machine| {
            let Stmt::Emit(_, event) = &mut machine.transitions[0].action[0] else { panic!("it emits") };
            let Op::Record(fields) = &mut event.op else { panic!("a record") };
            fields[1].op = Op::Now;
        },
    ];
    for flaw in flaws {
        let mut program = sound.clone();
        let Node::Machine(machine) = &mut program.nodes[0] else { panic!("a machine") };
        flaw(machine);
        assert!(tappet_language::validate(&program).is_err());
    }
}
