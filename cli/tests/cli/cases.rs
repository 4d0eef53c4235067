//! Every folder of `cli/tests/cases`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::Scratch;

fn run_all(engine_flags: &str) {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap();
    let folders: Vec<_> = folders.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    let values = |lines: &str| lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    let mut failures = Vec::new();
    for folder in folders {
        let read = |name| fs::read_to_string(folder.join(name)).unwrap();
        let program = read("program.flow");
        let setting = |name| program.lines().find_map(|line| line.strip_prefix(name));
        let (flags, status) = (setting("# flags: ").unwrap_or(""), setting("# status: ").unwrap_or("0"));
        let scratch = Scratch::new(&program).with("input.jsonl", &read("input.jsonl"));
        let ran = scratch.tappet(&format!("run p.flow --input input.jsonl {flags} {engine_flags}"));
        if ran.status.to_string() != status || values(&ran.out) != values(&read("expected.jsonl")) {
            failures.push(format!("{}: status {}\n{}{}", folder.display(), ran.status, ran.out, ran.err));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn compiled() {
    run_all("");
}

#[test]
fn compiled_in_small_pieces() {
    run_all("--workers 3 --slices 5 --batch 1");
}

#[test]
fn interpreted() {
    run_all("--interpret");
}
