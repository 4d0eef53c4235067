//! `tappet graph`.

use std::fs;

use crate::{Ran, files, root, tappet};

fn graph(program: &str, flags: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("it.flow"), program).unwrap();
    tappet(folder.path(), ["graph", "it.flow"].iter().chain(flags).copied())
}

/// A machine with a chain of states, each of which can also go back to the first.
fn chain(states: usize, guard: &str) -> String {
    let state = |index| format!("state S{index} {{ on e if {guard} -> S{}; on e -> S0 }}\n", index + 1);
    let body: String = (0..states).map(state).collect();
    format!(
        "event E {{ time: time, name: text }}\ninput es: E\n\
         machine M(e: E) {{\n{body}state S{states} {{ always -> done {{ emit {{ n: 1 }} }} }}\n}}\noutput out = es | M()\n"
    )
}

#[test]
fn dot_shows_the_stages_and_every_transition() {
    let dot =
        tappet(root(), ["graph", "examples/basics/overheat.flow", "--output-format", "dot"]).succeeded("graph").stdout;
    for part in [
        r#"n0_0 [label="input readings""#,
        r#"n0_1 [label="by sensor""#,
        r#"n0_2 [label="alarms.Overheat""#,
        r#"n0_3 [label="output alarms""#,
        "n0_2 -> n0_3",
        r#"n1_1 [label="Hot\non reading""#,
        r#"n1_0 -> n1_1 [label="on reading if reading.celsius > 85.0"]"#,
        r#"n1_1 -> n1_2 [label="after 5m / emit"]"#,
        r#"n1_2 -> n1_3 [label="on reading if reading.celsius <= 85.0"]"#,
    ] {
        assert!(dot.contains(part), "{part} is not in\n{dot}");
    }
}

#[test]
fn every_example_is_drawn_as_svg() {
    for path in [files("examples", "flow"), files("examples/basics", "flow")].concat() {
        let path = path.to_str().unwrap();
        let svg = tappet(root(), ["graph", path]).succeeded(path).stdout;
        assert!(svg.starts_with("<svg ") && svg.ends_with("</svg>\n") && svg.contains(">output "), "{path}");
        assert!(!svg.contains("NaN"), "{path}");
    }
}

#[test]
fn text_in_a_program_stays_text() {
    let program = chain(1, "e.name == '</text><b>&lt;\"\\N\u{7f}'");
    let svg = graph(&program, &[]).succeeded("svg").stdout;
    assert!(svg.contains("&lt;/text&gt;&lt;b&gt;&amp;lt;") && !svg.contains("<b>") && !svg.contains('\u{7f}'), "{svg}");
    let dot = graph(&program, &["--output-format", "dot"]).succeeded("dot").stdout;
    assert!(dot.contains(r#"e.name == \"</text><b>&amp;lt;\\\"\\\\N�\""]"#), "{dot}");
}

#[test]
fn a_machine_too_large_for_svg_can_still_be_dot() {
    let program = chain(100, "e.name == \"a\"");
    let refused = graph(&program, &[]);
    assert!(refused.status == Some(1) && refused.stderr.contains("--output-format dot"), "{}", refused.stderr);
    assert!(graph(&program, &["--output-format", "dot"]).succeeded("dot").stdout.contains("S100"));
}

#[test]
fn the_name_of_the_file_chooses_the_format() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("it.flow"), chain(1, "e.name == \"a\"")).unwrap();
    for (name, start) in [("it.svg", "<svg"), ("it.dot", "digraph")] {
        tappet(folder.path(), ["graph", "it.flow", "--output", name]).succeeded(name);
        assert!(fs::read_to_string(folder.path().join(name)).unwrap().starts_with(start));
    }
    for name in ["it.png", "it.flow"] {
        assert_eq!(tappet(folder.path(), ["graph", "it.flow", "--output", name]).status, Some(2));
    }
}
