//! Files that nobody here wrote, read as they are by the real binary.
//!
//! The public data sets are not in the repository, so their tests pass trivially where `../shared/data` is absent.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

fn data(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(name);
    if !path.exists() {
        eprintln!("skipped: there is no {}", path.display());
    }
    path.exists().then_some(path)
}

fn tappet() -> Command {
    Command::new(env!("CARGO_BIN_EXE_tappet"))
}

fn infer(file: &Path) -> String {
    let output = tappet().arg("infer").arg(file).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The events and the messages of a run, which must end with `status`.
fn run(program: &str, file: &Path, status: i32) -> (Vec<Value>, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("program.flow");
    fs::write(&path, program).unwrap();
    let output = tappet().arg("run").arg(path).arg("--input").arg(file).output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{program}\n{messages}");
    (serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect(), messages)
}

fn of<'a>(events: &'a [Value], stream: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["stream"] == stream).collect()
}

fn total(events: &[&Value]) -> u64 {
    events.iter().map(|event| event["n"].as_u64().unwrap()).sum()
}

#[test]
fn machine_temperature() {
    let Some(file) = data("machine-temperature.csv") else { return };
    let program = infer(&file)
        + "output days = machine_temperature | tumbling(1d, { n: count() })
           output hot = machine_temperature | filter(.value > 100)";
    let (events, _) = run(&program, &file, 0);
    let days = of(&events, "days");
    assert_eq!((total(&days), days.len(), of(&events, "hot").len()), (22_695, 80, 1_586));

    let (events, messages) = run(&program.replace(" late 1h", ""), &file, 3);
    assert_eq!(total(&of(&events, "days")), 22_695 - 11);
    assert!(messages.contains("machine-temperature.csv:10151"), "{messages}");
}

#[test]
fn btc_trades() {
    let Some(file) = data("btc-trades.csv") else { return };
    let program = infer(&file)
        + "output minutes = btc_trades | tumbling(1m, { n: count(), high: max(.price) })
           output buys = btc_trades | filter(.side == \"buy\")";
    let (events, _) = run(&program, &file, 0);
    let minutes = of(&events, "minutes");
    assert_eq!((total(&minutes), minutes.len(), of(&events, "buys").len()), (5_882, 60, 3_465));
    let busiest = minutes.iter().max_by_key(|minute| minute["n"].as_u64()).unwrap();
    assert_eq!((&busiest["time"], &busiest["n"]), (&"2023-09-05T16:49:00Z".into(), &233.into()));
    assert_eq!(minutes.iter().filter_map(|minute| minute["high"].as_f64()).reduce(f64::max), Some(25_828.51));
}

#[test]
fn earthquakes() {
    let Some(file) = data("earthquakes.json") else { return };
    let program = infer(&file)
        + "output days = earthquakes | tumbling(1d, { n: count() })
           output strong = earthquakes | filter(.mag >= 4.5)
           output unfelt = earthquakes | filter(.felt == null) | map({ .id })";
    let (events, _) = run(&program, &file, 0);
    let days = of(&events, "days");
    assert_eq!((total(&days), days.len()), (1_707, 8));
    assert_eq!((of(&events, "strong").len(), of(&events, "unfelt").len()), (85, 1_580));
}

#[test]
fn auth_log() {
    let Some(file) = data("auth.log") else { return };
    let program = r"
        event Failure { time: time, address: text }
        input failures: Failure year 2017
          matching '^(?<time>\w+ +\d+ \S+) .*\]: Failed password for .* from (?<address>\S+) port'
        output all = failures | filter(true)";
    let (events, messages) = run(program, &file, 0);
    let mut counts = BTreeMap::new();
    events.iter().for_each(|event| *counts.entry(event["address"].as_str().unwrap()).or_insert(0) += 1);
    assert_eq!((events.len(), counts.len(), counts.values().max()), (628, 105, Some(&157)));
    assert!(messages.replace(',', "").contains(&(7_121 - 628).to_string()), "{messages}");
}

#[test]
fn what_is_inferred_from_awkward_names_compiles_and_reads_every_value() {
    let names = [
        "if",
        "time",
        "Time",
        "event",
        "input",
        "from",
        "as",
        "2nd",
        "a b",
        "a_b",
        "a.b",
        "a[0]",
        "{x}",
        "q\"'\\",
        "größe",
        "日本",
        "%",
        "#",
        "tab\there",
        "\u{1b}[0m",
        "_",
        "x²",
        "İ",
    ];
    let quoted: Vec<_> = names.iter().map(|name| format!("\"{}\"", name.replace('"', "\"\""))).collect();
    let numbers: Vec<_> = (0..names.len()).map(|number| number.to_string()).collect();
    let object = |first: usize| names.iter().zip(first..).map(|(name, n)| (*name, Value::from(n))).collect::<Value>();
    let mut nested = object(0);
    (nested["at"], nested["in.ner"]) = ("2024-01-01".into(), object(names.len()));

    let folder = tempfile::tempdir().unwrap();
    for (name, text, count) in [
        ("input.csv", format!("at,{}\n2024-01-01,{}\n", quoted.join(","), numbers.join(",")), names.len()),
        ("2024.jsonl", format!("{nested}\n"), 2 * names.len()),
    ] {
        let file = folder.path().join(name);
        fs::write(&file, text).unwrap();
        let program = infer(&file) + "output all = events | filter(true)";
        let (events, _) = run(&program, &file, 0);
        let values: BTreeSet<_> = events[0].as_object().unwrap().values().filter_map(Value::as_u64).collect();
        assert_eq!(values, (0..count as u64).collect(), "{program}");
        assert_eq!(events[0]["time"], "2024-01-01T00:00:00Z");
    }
}

#[test]
fn auth_log_as_it_is_inferred() {
    let Some(file) = data("auth.log") else { return };
    let program = infer(&file)
        + r#"output lines = auth | tumbling(1d, { n: count() })
             output failures = auth | filter(.process == "sshd" and .message.starts_with("Failed password"))"#;
    let (events, _) = run(&program, &file, 0);
    assert_eq!((total(&of(&events, "lines")), of(&events, "failures").len()), (7_121, 628));
}
