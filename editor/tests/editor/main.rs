//! The editor's answers. In a test's text, `§` is the cursor.

mod analysis;
mod completion;
mod edits;
mod hostile;
mod hover;
mod words;

use serde_json::Value;
use tappet_editor::{Document, TextEdit};
use tappet_language::SourceFile;

const HEAD: &str = "event Trade { time: time, symbol: text, price: int, tags: list<text> }\n\ninput trades: Trade\n\n";
const SHARED: &str =
    "# Passes large trades.\noperator large(events: stream, least: int = 100) = events | filter(.price >= least)\n";

fn with<T>(text: &str, work: impl FnOnce(&Document<'_>) -> T) -> T {
    let loader = |_: &str, written: &str| match written {
        "shared.flow" => Ok(SourceFile { name: written.into(), text: SHARED.into() }),
        "wrong.flow" => Ok(SourceFile { name: written.into(), text: "\nfn broken( {".into() }),
        _ => Err("there is no such file".to_owned()),
    };
    work(&Document { name: "p.flow", text, loader: &loader, params: &[] })
}

fn at_cursor<T>(text: &str, work: impl FnOnce(&Document<'_>, u32) -> T) -> T {
    let (before, after) = text.split_once('§').expect("there is a cursor");
    with(&format!("{before}{after}"), |document| work(document, before.encode_utf16().count() as u32))
}

fn analysed(text: &str) -> Value {
    serde_json::to_value(with(text, |document| document.analyse().unwrap())).unwrap()
}

/// The text of something with `from` and `to`.
fn slice(text: &str, range: &Value) -> String {
    let units: Vec<_> = text.encode_utf16().collect();
    String::from_utf16(&units[range["from"].as_u64().unwrap() as usize..range["to"].as_u64().unwrap() as usize])
        .unwrap()
}

fn applied(text: &str, edits: &[TextEdit]) -> String {
    assert!(edits.windows(2).all(|pair| pair[0].range.to <= pair[1].range.from));
    let mut units: Vec<_> = text.encode_utf16().collect();
    for edit in edits.iter().rev() {
        units.splice(edit.range.from as usize..edit.range.to as usize, edit.insert.encode_utf16());
    }
    String::from_utf16(&units).unwrap()
}

/// One field of each element of a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|element| element[field].as_str().unwrap_or("-")).collect()
}

/// The text of every example, which between them use most of the language.
fn examples() -> Vec<String> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files = ["examples", "examples/basics", "bench-debs2011", "bench-debs2011/programs"]
        .map(|folder| std::fs::read_dir(root.join(folder)));
    let mut paths: Vec<_> = files.into_iter().flatten().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "flow"));
    paths.sort();
    let texts = paths.iter().map(|path| std::fs::read_to_string(path).unwrap());
    let texts: Vec<_> = texts.filter(|text| !text.contains("\nuse ")).collect();
    assert!(texts.len() > 10);
    texts
}
