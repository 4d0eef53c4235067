//! Any text in an editor: what the studio and the language server show of it, and the edits that its diagrams make.
//!
//! The text's hash chooses the cursor and the edits, so an input replays alike.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::{Value, json};
use tappet_editor::{Analysis, Document, Edit, TextEdit};
use tappet_fuzz::random::Random;
use tappet_fuzz::{mutation, seeds, watchdog};
use tappet_language::syntax::{lexer, parse};
use tappet_language::{SourceFile, format};
use xxhash_rust::xxh3::xxh3_64;

const EDITS_EACH: usize = 6;
/// What a user might type into a form.
const TYPED: [&str; 14] = [
    "x",
    "Other",
    "1",
    "10s",
    ".a > 1",
    "after 1s",
    "emit { a: 1 }",
    "a: { b: int }",
    "",
    "é",
    "a, b",
    "}",
    "x # y",
    "a\nb",
];

fuzz_mutator!(|data: &mut [u8], size: usize, size_max: usize, seed: u32| {
    mutation::mutate(data, size, size_max, seed, 25)
});

fuzz_target!(init: seeds::plant("editor", seeds::programs()), |data: &[u8]| {
    watchdog::reset();
    let text = String::from_utf8_lossy(data);
    let loader = &|_: &str, _: &str| Err("there is no such file".to_owned());
    let document = Document { name: "main.flow", text: &text, loader, params: &[] };
    let random = Random::new(xxh3_64(data), "editor");
    let Ok(analysis) = document.analyse() else { return };
    match random.below(4) {
        0 => check_answers(&document, &analysis, &random),
        _ => (0..EDITS_EACH).for_each(|_| check_edit(&document, &some_edit(&analysis, &random))),
    }
});

fn check_answers(document: &Document<'_>, analysis: &Analysis, random: &Random) {
    let units = document.text.encode_utf16().count();
    let cursor = random.below(units + 2) as u32;
    if let Ok(completions) = document.complete(cursor) {
        assert!(completions.from <= cursor, "a completion starts after the cursor, {cursor}");
    }
    _ = (document.hover(cursor), document.definition(cursor));
    for diagnostic in &analysis.diagnostics {
        assert!(diagnostic.range.from <= diagnostic.range.to && diagnostic.range.to as usize <= units);
        applied(document.text, diagnostic.fix.as_slice());
    }
    let expected = format(&SourceFile { name: document.name.to_owned(), text: document.text.to_owned() });
    assert_eq!(document.format().ok().map(|edits| applied(document.text, &edits)), expected.ok());
}

/// One that is made leaves a program that parses, and its comments unless it takes something away.
fn check_edit(document: &Document<'_>, asked: &Value) {
    let edit: Edit = serde_json::from_value(asked.clone()).unwrap();
    let Ok(edited) = document.edit(&edit) else { return };
    let text = applied(document.text, &edited.edits);
    if !parse(0, document.text).1.is_empty() {
        return;
    }
    assert!(parse(0, &text).1.is_empty(), "{asked} leaves\n{text}");
    if asked["kind"].as_str().unwrap().starts_with("add_") {
        for comment in lexer::tokenize(0, document.text, 0..document.text.len()).1 {
            let comment = document.text[comment.range()].trim_end();
            assert!(text.contains(comment), "{asked} loses {comment}");
        }
    }
}

/// As an editor does it. The edits must be in order, and split no character.
fn applied(text: &str, edits: &[TextEdit]) -> String {
    let (units, mut changed, mut at) = (Vec::from_iter(text.encode_utf16()), String::new(), 0);
    for edit in edits {
        changed += &String::from_utf16(&units[at..edit.range.from as usize]).unwrap();
        changed += &edit.insert;
        at = edit.range.to as usize;
    }
    changed + &String::from_utf16(&units[at..]).unwrap()
}

/// As the studio would send it, with names that are mostly the program's.
fn some_edit(analysis: &Analysis, random: &Random) -> Value {
    let shown = json!(analysis);
    let typed = || json!(random.pick(&TYPED));
    let one_of = |list: &Value| list.as_array().and_then(|list| random.find(list, |_| true)).unwrap_or_default();
    let name = |value: &Value| if value.is_string() && random.chance(95) { value.clone() } else { typed() };
    let maybe = |value: Value| if random.chance(70) { value } else { Value::Null };
    let stream = || {
        let node = one_of(&shown["graph"]["nodes"]);
        json!({ "node": name(&node["id"]), "output": one_of(&node["outputs"])["name"] })
    };
    let named = |list: &Value, value: &dyn Fn(&Value) -> Value| -> Value {
        let entries = list.as_array().into_iter().flatten().filter(|_| random.chance(80));
        entries.map(|entry| (entry["name"].as_str().unwrap().to_owned(), value(entry))).collect()
    };

    let [node, operator, machine] = [&shown["graph"]["nodes"], &shown["palette"], &shown["machines"]].map(one_of);
    let state = || name(&one_of(&machine["states"])["name"]);
    let (kinds, mut edit) = match random.below(6) {
        0 => (
            "add_declarations add_input add_machine",
            json!({ "text": typed(), "event": name(&one_of(&shown["events"])) }),
        ),
        1 => ("add_output add_operator", json!({ "from": stream(), "operator": name(&operator["name"]) })),
        2 => ("connect disconnect", json!({ "from": stream(), "to": name(&node["id"]) })),
        3 => ("remove set_arguments", json!({ "arguments": named(&node["arguments"], &|_| typed()) })),
        4 => ("add_state remove_state", json!({ "name": state() })),
        _ => {
            ("add_transition set_transition remove_transition", json!({ "from": maybe(state()), "to": maybe(state()) }))
        }
    };
    let common = json!({
        "kind": random.pick(&Vec::from_iter(kinds.split(' '))),
        "name": typed(),
        "node": name(&node["id"]),
        "port": name(&one_of(&node["ports"])),
        "branch": random.chance(50),
        "arguments": named(&operator["parameters"], &|parameter| name(&parameter["example"])),
        "streams": named(&operator["parameters"], &|_| stream()),
        "machine": name(&machine["id"]),
        "parameters": typed(),
        "state": typed(),
        "index": random.below(5),
        "trigger": name(&one_of(&machine["streams"])),
        "guard": maybe(typed()),
        "action": maybe(typed()),
    });
    for (field, value) in common.as_object().unwrap() {
        edit.as_object_mut().unwrap().entry(field).or_insert_with(|| value.clone());
    }
    edit
}
