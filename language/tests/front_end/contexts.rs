//! `context by`, and what the IR says of how far a machine looks.

use tappet_language::ir::{Node, Period, Reach};
use tappet_language::{Request, SourceFile};

use crate::{compile, titles};

const INPUT: &str = "input es: { time: time, id: int, lat: float, lon: float }\n";

fn last_reach(text: &str) -> Reach {
    let program = compile(&format!("{INPUT}{text}")).unwrap().program;
    let Some(Node::Machine(machine)) = program.nodes.last() else { panic!("{text} ends in no machine") };
    machine.reach.clone()
}

fn warnings(text: &str) -> Vec<String> {
    compile(&format!("{INPUT}{text}")).unwrap().warnings.iter().map(|warning| warning.title.clone()).collect()
}

#[test]
fn only_the_librarys_operators_are_vouched_for() {
    assert_eq!(last_reach("output o = es | tumbling(5ns, count())"), Reach::Tumbling(Period::Fixed(5)));
    assert_eq!(
        last_reach("output o = es | hopping(every: 2ns, span: 6ns, summary: count())"),
        Reach::Hopping { span: 6, every: 2 }
    );
    assert_eq!(
        last_reach("operator mine(s: stream) = s | sliding(7ns, count())\noutput o = es | mine()"),
        Reach::Back(7)
    );
    let own = "machine tumbling(e: stream, period: duration) { var n = 0; on e { n += 1; emit { n } } }";
    assert_eq!(last_reach(&format!("{own}\noutput o = es | tumbling(5ns)")), Reach::Unknown);
    let pattern = |words| {
        format!(
            "pattern P(e: stream, span: duration) within span {words} {{ a: e; b: e; emit {{ a.id }} }}\noutput o = es | P(9ns)"
        )
    };
    assert_eq!(last_reach(&pattern("overlapping")), Reach::Forward(9));
    assert_eq!(last_reach(&pattern("")), Reach::Unknown);
}

#[test]
fn mistakes_are_named() {
    for (text, title) in [
        ("context by .id per 0s", "the period must be a duration longer than zero"),
        ("context by .id per 5", "the period must be a duration longer than zero"),
        ("context by .id per 1h\ncontext by .id per 2h", "a program has only one `context by`"),
        ("context by .id + 1 per 1h", "this key needs a name"),
        ("context by .idd per 1h", "no field `idd`"),
    ] {
        let found = titles(compile(&format!("{INPUT}{text}\noutput o = es | running(count())")));
        assert!(matches!(&found[..], [only] if only.contains(title)), "{text}: {found:?}");
    }
}

#[test]
fn a_key_that_is_lost_gets_a_warning() {
    let area = "{ area: cell(.lat, .lon, 500) }";
    for (key, pipe, is_lost) in [
        (".id", "", false),
        (".id", "| by { ..key, .lat }", false),
        (".id", "| by {} | map({ other: .id }) | by .other", false),
        (".id", "| by { .lat, .id } | tumbling(1m, count()) | by .id", false),
        (area, &format!("| by {area}"), false),
        (area, "| by { area: cell(.lat, .lon, 900) }", true),
        (".id", "| map({ id: .id + 1 }) | by .id", true),
        (".id", "| by {}", true),
    ] {
        let found = warnings(&format!("context by {key} per 1h\noutput o = es {pipe} | running(count())"));
        assert_eq!(found, ["`o.running` does not keep this key"][..usize::from(is_lost)], "{key} {pipe}");
    }
}

#[test]
fn it_survives_fmt_and_expand() {
    let text = format!(
        "{INPUT}\ncontext by {{ .id, area: cell(.lat, .lon, 500) }} per day(\"UTC\")\n\noutput o = es | running(count())\n"
    );
    let source = |text: &str| SourceFile { name: "main.flow".into(), text: text.into() };
    assert_eq!(
        tappet_language::format(&source(&text.replace(" per ", "   per  ").replace("by {", "by{"))).unwrap(),
        text
    );
    assert!(tappet_language::format(&source("context  by.id per 1h")).unwrap().contains("context by .id per 1h"));
    let expanded = tappet_language::expand(&Request {
        program: source(&text),
        loader: &|_, _| Err(String::new()),
        library: tappet_operators::LIBRARY,
        evaluate: &tappet_operators::functions::evaluate,
        params: &[],
    });
    let [before, after] = [text, expanded.unwrap()].map(|text| compile(&text).unwrap().program);
    assert_eq!(before.streams.last().unwrap().key, after.streams.last().unwrap().key);
    assert_eq!(before.context.unwrap().period, after.context.unwrap().period);
}
