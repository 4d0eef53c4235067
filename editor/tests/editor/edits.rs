use serde_json::{Value, json};

use crate::{HEAD, analysed, applied, with};

fn try_edit(text: &str, edit: &Value) -> Result<(String, Option<String>), String> {
    let edited = with(text, |document| document.edit(&serde_json::from_value(edit.clone()).unwrap()))?;
    Ok((applied(text, &edited.edits), edited.node))
}

#[track_caller]
fn check(before: &str, edit: Value, after: &str) -> Option<String> {
    let (text, node) = try_edit(&format!("{HEAD}{before}"), &edit).unwrap();
    assert_eq!(text.strip_prefix(HEAD).unwrap_or(&text), after);
    assert_eq!(analysed(&text)["ok"], true, "{}", analysed(&text)["diagnostics"]);
    node
}

#[track_caller]
fn refuses(before: &str, edit: Value, words: &str) {
    let refusal = try_edit(&format!("{HEAD}{before}"), &edit).unwrap_err();
    assert!(refusal.contains(words), "{refusal}");
}

fn from(node: &str) -> Value {
    json!({ "node": node })
}

fn add(operator: &str, after: &str, arguments: Value) -> Value {
    json!({ "kind": "add_operator", "operator": operator, "from": from(after), "arguments": arguments })
}

fn remove(node: &str) -> Value {
    json!({ "kind": "remove", "node": node })
}

const PIPE: &str = "# About é😀.\noutput o = trades\n  | filter(.price > 0) # Sound ones.\n  # Each symbol.\n  | by .symbol\n  | dedupe(1s)\n";

#[test]
fn a_program_is_built_from_nothing() {
    let mut text = String::new();
    let mut step = |edit: Value| {
        let node;
        (text, node) = try_edit(&text, &edit).unwrap();
        node.unwrap()
    };
    let input = step(
        json!({ "kind": "add_input", "name": "pings", "event": "Ping", "fields": [{ "name": "host", "type": "text" }] }),
    );
    let keyed = step(add("by", &input, json!({ "key": ".host" })));
    let quiet = step(add("silence", &keyed, json!({ "span": "1m" })));
    assert_eq!(step(json!({ "kind": "add_output", "name": "lost", "from": from(&quiet) })), "output:lost");
    assert_eq!(
        text,
        "event Ping { host: text }\n\ninput pings: Ping\n\noutput lost = pings | by .host | silence(1m)\n"
    );
}

#[test]
fn a_step_goes_into_its_pipe_or_branches_off() {
    let longer = PIPE.replace("ones.\n", "ones.\n  | throttle(2s)\n");
    assert_eq!(check(PIPE, add("throttle", "o/0", json!({ "span": "2s" })), &longer).unwrap(), "o/1");
    let mut branch = add("throttle", "o/0", json!({ "span": "2s" }));
    (branch["branch"], branch["name"]) = (json!(true), json!("slow"));
    check(
        "output o = trades | filter(.price > 0) | dedupe(1s)\n",
        branch,
        "let filtered = trades | filter(.price > 0)\n\noutput o = filtered | dedupe(1s)\n\nlet slow = filtered | throttle(2s)\n",
    );
}

#[test]
fn a_step_can_read_streams_of_its_own_pipe() {
    let join = |after: &str, right: &str| {
        let mut edit = add("join", after, json!({ "within": "1m" }));
        edit["streams"] = json!({ "right": from(right) });
        edit
    };
    let before = "output o = trades | by .symbol | dedupe(1s)\n";
    check(
        before,
        join("o/1", "o/0"),
        "let keyed = trades | by .symbol\n\noutput o = keyed | dedupe(1s) | join(keyed, 1m)\n",
    );
    let branched =
        "let keyed = trades | by .symbol\n\noutput o = keyed | dedupe(1s)\n\nlet joined = keyed | join(o, 1m)\n";
    check(before, join("o/0", "o/1"), branched);
}

#[test]
fn arguments_are_set_added_and_dropped() {
    let machine = "machine M(t: Trade, a: int = 1, b: int = 2, c: int = 3) {}\n\n";
    let set = |arguments| json!({ "kind": "set_arguments", "node": "o/0", "arguments": arguments });
    let [before, after] = ["M(5, 6)", "M(b: 7, c: 8)"].map(|call| format!("{machine}output o = trades | {call}\n"));
    check(&before, set(json!({ "a": "", "b": "7", "c": "8" })), &after);
    check(PIPE, set(json!({ "test": ".price > 9" })), &PIPE.replace("> 0", "> 9"));
    refuses(PIPE, set(json!({ "test": "" })), "`filter` needs `test`");
    refuses(PIPE, set(json!({ "test": "true) | map(." })), "one value");
    refuses(PIPE, set(json!({ "test": ".price >" })), "does not parse");
    refuses(PIPE, add("sliding", "o/0", json!({ "span": "1s" })), "`sliding` needs `summary`");
}

#[test]
fn connecting_keeps_the_steps_that_it_cuts_off() {
    let connect =
        |source: &str, to: &str, port: &str| json!({ "kind": "connect", "from": from(source), "to": to, "port": port });
    let before = "output o = trades | by .symbol | throttle(1s) | dedupe(1s)\n";
    let after =
        "let keyed = trades | by .symbol\n\nlet throttle = keyed | throttle(1s)\n\noutput o = keyed | dedupe(1s)\n";
    assert_eq!(check(before, connect("o/0", "o/2", "event"), after).unwrap(), "o/0");
    refuses(before, connect("o/2", "o/0", "stream"), "cycle");
    let [two, three] = ["", ", trades"].map(|more| format!("output o = merge(trades, trades{more})\n"));
    check(&two, connect("input:trades", "o/0", "new"), &three);
    check(&three, json!({ "kind": "disconnect", "to": "o/0", "port": "stream2" }), &two);
    refuses(before, json!({ "kind": "disconnect", "to": "o/1", "port": "event" }), "must read a stream");
}

#[test]
fn removing_closes_the_gap_and_keeps_the_comments() {
    check(PIPE, remove("o/1"), &PIPE.replace("  | by .symbol\n", ""));
    check(PIPE, remove("output:o"), &PIPE.replace("output", "let"));
    check("let a = trades | dedupe(1s)\noutput o = merge(a, a)\n", remove("a/0"), "output o = merge(trades, trades)\n");
    let after = "let throttle = trades | throttle(1s)\n\noutput o = trades | dedupe(1s)\n";
    check("output o = merge(trades | dedupe(1s), trades | throttle(1s))\n", remove("o/2"), after);
    refuses(PIPE, remove("input:trades"), "still read");
}

#[test]
fn a_sample_gets_free_names() {
    let edit =
        json!({ "kind": "add_declarations", "text": "# Guessed.\nevent Trade { n: int }\n\ninput trades: Trade\n" });
    let after = format!("# Guessed.\nevent Trade2 {{ n: int }}\n\ninput trades2: Trade2\n\n{PIPE}");
    assert_eq!(check(PIPE, edit, &after).unwrap(), "input:trades2");
}

#[test]
fn a_machine_is_drawn_state_by_state() {
    let mut text = format!("{HEAD}output o = trades\n");
    let mut step = |edit: Value| {
        text = try_edit(&text, &edit).unwrap().0;
        text[HEAD.len()..].replace("\n\noutput o = trades\n", "")
    };
    step(json!({ "kind": "add_machine", "name": "M", "parameters": "t: Trade", "state": "Calm" }));
    step(json!({ "kind": "add_state", "machine": "M", "name": "Hot" }));
    step(
        json!({ "kind": "add_transition", "machine": "M", "from": "Calm", "to": "Hot", "trigger": "on t", "guard": "t.price > 9" }),
    );
    step(json!({ "kind": "add_transition", "machine": "M", "from": "Hot", "to": "done", "trigger": "after 1m" }));
    let drawn = step(
        json!({ "kind": "set_transition", "machine": "M", "index": 1, "to": "Calm", "trigger": "after 2m", "action": "# Tell.\nemit {}" }),
    );
    let states = "  state Calm {\n    on t if t.price > 9 -> Hot\n  }\n  state Hot {\n    after 2m -> Calm {\n      # Tell.\n      emit {}\n    }\n  }\n";
    assert_eq!(drawn, format!("machine M(t: Trade) {{\n{states}}}"));
    let left = step(json!({ "kind": "remove_state", "machine": "M", "name": "Hot" }));
    assert!(!left.contains("Hot") && left.contains("state Calm") && left.contains("# Tell."), "{left}");
    let wrong = json!({ "kind": "add_transition", "machine": "M", "to": "Gone", "trigger": "on t" });
    assert_eq!(try_edit(&text, &wrong).unwrap_err(), "`M` has no state `Gone`");
}

#[test]
fn a_files_own_layout_and_line_ends_stay() {
    let text = format!("{HEAD}output   o=trades\n    | dedupe( 1s )\n").replace('\n', "\r\n");
    let (edited, node) = try_edit(&text, &add("throttle", "o/0", json!({ "span": "2s" }))).unwrap();
    assert_eq!((edited, node.unwrap()), (text + "    | throttle(2s)\r\n", "o/1".into()));
}

/// Every edit that the graph offers, on a program with a comment wherever one fits.
#[test]
fn no_edit_loses_a_comment_or_breaks_the_syntax() {
    let program = "machine M(t: Trade) { @\n@\nstate A { @\non t @\n-> B { @\nemit t @\n} @\n} @\nstate B { after 1s -> A } @\n}\n@\n\
                   let a = @\ntrades @\n| dedupe( @\n1s @\n) @\n@\noutput o = merge( @\n( @\na | throttle(1s) @\n), @\n\
                   M(t: a @\n| filter(true)), @\n) @\n| by .symbol @\n";
    let comments = program.matches('@').count();
    let text = (0..comments)
        .fold(format!("{HEAD}{program}"), |text, number| text.replacen('@', &format!("# note {number};"), 1));
    let graph = with(&text, |document| document.analyse().unwrap()).graph;
    assert_eq!(analysed(&text)["ok"], true, "{}", analysed(&text)["diagnostics"]);
    let mut edits =
        vec![json!({ "kind": "set_transition", "machine": "M", "index": 0, "trigger": "on t", "to": "done" })];
    edits.extend(["A", "B"].map(|name| json!({ "kind": "remove_state", "machine": "M", "name": name })));
    edits.extend([0, 1].map(|index| json!({ "kind": "remove_transition", "machine": "M", "index": index })));
    for node in &graph.nodes {
        edits.extend([remove(&node.id), add("throttle", &node.id, json!({ "span": "1s" }))]);
        edits.push(json!({ "kind": "add_output", "name": "more", "from": from(&node.id) }));
        for port in &node.ports {
            edits.push(json!({ "kind": "disconnect", "to": node.id, "port": port }));
            edits.extend(
                graph
                    .nodes
                    .iter()
                    .map(|other| json!({ "kind": "connect", "from": from(&other.id), "to": node.id, "port": port })),
            );
        }
    }
    for edit in edits {
        match try_edit(&text, &edit) {
            Ok((new, _)) => {
                assert!(
                    (0..comments).all(|number| new.matches(&format!("# note {number};")).count() == 1),
                    "{edit}\n{new}"
                );
                // Streams may no longer fit together, but every name must still be found.
                let errors = analysed(&new)["diagnostics"].to_string();
                assert!(!errors.contains("\"error\"") || errors.contains("streams"), "{edit}\n{new}\n{errors}");
            }
            Err(refusal) => {
                assert!(["cycle", "must read", "still read"].iter().any(|it| refusal.contains(it)), "{edit}: {refusal}")
            }
        }
    }
}
