use serde_json::{Value, json};

use crate::{HEAD, analysed, applied, each, examples, slice, with};

fn edges(analysis: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let edge = |it: &Value| {
        format!(
            "{}{} > {} {}",
            text(&it["from"]["node"]),
            text(&it["from"]["output"]),
            text(&it["to"]),
            text(&it["port"])
        )
    };
    analysis["graph"]["edges"].as_array().unwrap().iter().map(edge).collect()
}

#[test]
fn an_error_has_its_range_in_utf16_and_a_fix() {
    let text = format!("# 😀 é\n{HEAD}output o = trades | filter(.symbol != \"😀\" and .prise > 0)\n");
    let error = &analysed(&text)["diagnostics"][0];
    assert_eq!(
        (slice(&text, error), &error["severity"], &error["fix"]["insert"]),
        ("prise".into(), &json!("error"), &json!("price"))
    );
    let fix = with(&text, |document| document.diagnostics().unwrap().remove(0).fix.unwrap());
    assert_eq!(analysed(&applied(&text, &[fix]))["ok"], true);
}

#[test]
fn each_fix_makes_the_program_compile() {
    let mistakes = [
        "output o = trades | filter(price > 0)",
        "output o = trades | running(avg(.price))",
        "event Other { name: string }",
        "pattern P(trade: Trade) within 1m { one: trade; emit { trade.price } }\noutput o = trades | P()",
        "operator dear(events: stream) = events | filter(.prise > 0)\noutput o = trades | dear()",
    ];
    for mistake in mistakes {
        let text = format!("{HEAD}{mistake}\n");
        let fix = with(&text, |document| document.diagnostics().unwrap().remove(0).fix).expect(mistake);
        assert_eq!(analysed(&applied(&text, &[fix]))["ok"], true, "{mistake}");
    }
}

#[test]
fn an_error_in_a_used_file_is_at_its_use() {
    let text = "use \"missing.flow\"\nuse \"shared.flow\"\nuse \"wrong.flow\"\n";
    let errors = analysed(text)["diagnostics"].clone();
    assert_eq!([slice(text, &errors[0]), slice(text, &errors[1])], ["\"missing.flow\"", "\"wrong.flow\""]);
    assert_eq!((&errors[1]["related"][0]["file"], &errors[1]["related"][0]["line"]), (&json!("wrong.flow"), &json!(2)));
}

#[test]
fn the_graph_has_the_steps_as_written_and_the_stages_that_they_became() {
    let text = format!(
        "use \"shared.flow\"\n{HEAD}operator twice(events: stream) = events | dedupe(1s) | throttle(2s)
output pairs = join(keyed | twice(), keyed | large(least: 5), 1m)
let keyed = trades | by .symbol
let limit = 3 | max(4)\n"
    );
    let analysis = analysed(&text);
    assert_eq!(analysis["ok"], true, "{}", analysis["diagnostics"]);
    let nodes = &analysis["graph"]["nodes"];
    assert_eq!(each(nodes, "id"), ["input:trades", "keyed/0", "pairs/0", "pairs/1", "pairs/2", "output:pairs"]);
    assert_eq!(each(nodes, "name"), ["-", "keyed", "-", "-", "-", "-"]);
    assert_eq!([1, 3].map(|node| slice(&text, &nodes[node]["range"])), ["by .symbol", "large(least: 5)"]);
    assert_eq!(nodes[2]["stages"], json!(["pairs.dedupe", "pairs.throttle"]));
    assert_eq!(nodes[4]["stages"], json!(["pairs.join"]));
    assert_eq!(nodes[4]["arguments"][0]["value"], "1m");
    assert_eq!(nodes[5]["outputs"][0]["key"], json!([{ "name": "symbol", "type": "text" }]));
    assert_eq!(each(&nodes[5]["outputs"][0]["fields"], "name"), ["time", "left", "right"]);
    assert_eq!(
        edges(&analysis)[3..],
        ["pairs/0 > pairs/2 left", "pairs/1 > pairs/2 right", "pairs/2 > output:pairs stream"]
    );
}

#[test]
fn the_graph_outlives_errors() {
    let analysis = analysed(&format!(
        "{HEAD}let a = b | filter(.nope)\nlet b = a | nonesuch(1)\nlet c = (\noutput d = trades | top(3)\n"
    ));
    assert_eq!(analysis["ok"], false);
    assert!(each(&analysis["graph"]["nodes"], "id").ends_with(&["d/0", "output:d"]));
}

#[test]
fn every_stage_of_every_example_belongs_to_one_node() {
    for text in examples() {
        let compiled = with(&text, |document| document.with_request(tappet_language::compile)).unwrap();
        let mut expected: Vec<_> = compiled.program.nodes.iter().map(|node| node.name().to_owned()).collect();
        let graph = with(&text, |document| document.analyse().unwrap().graph);
        assert!(graph.nodes.iter().all(|node| node.outputs.iter().all(|output| output.stream.is_some())), "{text}");
        assert_eq!(graph.edges.len(), graph.nodes.iter().map(|node| node.ports.len()).sum::<usize>(), "{text}");
        let mut stages: Vec<_> = graph.nodes.into_iter().flat_map(|node| node.stages).collect();
        stages.sort();
        expected.sort();
        assert_eq!(stages, expected);
    }
}

#[test]
fn machines_and_patterns_have_diagrams() {
    let text = format!(
        "{HEAD}machine Split(trade: Trade) -> (high: Trade, low: Trade) {{
  state Idle {{ on trade if trade.price > 9 -> Busy {{ emit high trade }} }}
  state Busy {{ after 5m -> done }}
  on trade {{ emit low trade }}
}}
pattern Lone(trade: Trade) within 1m {{
  first: trade
  not trade if trade.price > first.price
  emit {{ first.price }}
}}
let split = trades | Split()
output lone = split.low | Lone()\n"
    );
    let analysis = analysed(&text);
    assert_eq!(edges(&analysis)[1], "split/0low > lone/0 trade");
    assert_eq!(each(&analysis["graph"]["nodes"], "machine"), ["-", "Split", "Lone", "-"]);
    let (machine, pattern) = (&analysis["machines"][0], &analysis["machines"][1]);
    assert_eq!(each(&machine["transitions"], "from"), ["Idle", "Busy", "-"]);
    assert_eq!(each(&machine["transitions"], "to"), ["Busy", "done", "-"]);
    assert_eq!(each(&machine["transitions"], "trigger"), ["on trade", "after 5m", "on trade"]);
    assert_eq!(each(&machine["transitions"], "action"), ["emit high trade", "-", "emit low trade"]);
    assert_eq!(each(&pattern["states"], "name"), ["Start", "first"]);
    assert_eq!(each(&pattern["transitions"], "trigger"), ["on trade", "on trade", "after 1m", "after 1m"]);
    assert_eq!((&pattern["transitions"][2]["emits"], &pattern["editable"]), (&json!(true), &json!(false)));
}

#[test]
fn the_palette_has_the_programs_own_and_its_used_files() {
    let palette = analysed(&format!(
        "use \"shared.flow\"\n{HEAD}# Mine.\nmachine top(trade: Trade, n: int = 3) {{}}\n"
    ))["palette"]
        .clone();
    assert_eq!(each(&palette, "name")[..4], ["top", "large", "by", "filter"]);
    assert_eq!(each(&palette, "name").iter().filter(|name| ["top", "merge"].contains(name)).count(), 2);
    assert_eq!(each(&palette, "doc")[..2], ["Mine.", "Passes large trades."]);
    assert_eq!(each(&palette, "origin")[..3], ["program", "shared.flow", "library"]);
    assert_eq!(each(&palette[0]["parameters"], "kind"), ["stream", "value"]);
    assert_eq!(palette[1]["signature"], "large(events: stream, least: int = 100)");
}

#[test]
fn formatting_changes_only_what_is_out_of_place() {
    let text = "# é😀\r\nlet a = 1\r\nlet   b = \"😀\"+\"x\"\r\nlet c = 3\r\n";
    let edits = with(text, |document| document.format().unwrap());
    assert_eq!(applied(text, &edits), "# é😀\r\nlet a = 1\r\nlet b = \"😀\" + \"x\"\r\nlet c = 3\r\n");
    assert!(edits.iter().all(|edit| (edit.range.start.line, edit.range.end.line) == (2, 2)));
    let mixed = "let a = 1\nlet b = 2\r\n";
    let edits = with(mixed, |document| document.format().unwrap());
    assert_eq!((edits[0].range.from, edits[0].range.to, &*edits[0].insert), (19, 21, "\n"), "a CRLF stays whole");
}
