//! Files that must survive, and outputs that fail.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use crate::{ECHO, Ran, Scratch, sample};

#[test]
fn no_output_replaces_an_input_or_a_program() {
    let scratch = Scratch::new(ECHO).with("in.jsonl", &sample(0, 1)).with("used.flow", "# kept");
    let path = |name| scratch.0.path().join(name);
    fs::hard_link(path("in.jsonl"), path("hard.jsonl")).unwrap();
    std::os::unix::fs::symlink("in.jsonl", path("soft.jsonl")).unwrap();
    for target in ["./in.jsonl", "hard.jsonl", "soft.jsonl", "p.flow", "used.flow"] {
        for flag in ["--output", "--rejects"] {
            scratch.tappet(&format!("run p.flow in.jsonl {flag} {target}")).exits(2).says("will not write to");
        }
    }
    let from_file = scratch.command("run p.flow -o in.jsonl").stdin(File::open(path("in.jsonl")).unwrap()).output();
    Ran::from(from_file.unwrap()).exits(2);
    let appending = File::options().append(true).open(path("in.jsonl")).unwrap();
    Ran::from(scratch.command("run p.flow in.jsonl").stdout(appending).output().unwrap()).exits(2);
    assert_eq!((scratch.read("in.jsonl"), scratch.read("p.flow")), (sample(0, 1), ECHO.to_owned()));
}

#[test]
fn a_wrong_command_leaves_earlier_results_alone() {
    let scratch = Scratch::new(ECHO)
        .with("in.jsonl", &sample(0, 1))
        .with("out.jsonl", "earlier")
        .with("bad.flow", "output x = y")
        .with("sorts.flow", &ECHO.replace(": Sample\n", ": Sample late any\n"));
    for rest in [
        "bad.flow in.jsonl",
        "p.flow absent.jsonl",
        "p.flow in.jsonl --slices absent=2",
        "p.flow in.jsonl --workers 0",
        "p.flow in.jsonl --encoding klingon",
        "p.flow in.jsonl --output absent/out.jsonl",
        "p.flow in.jsonl --output report.xlsx",
        "p.flow in.jsonl --rejects absent/rejects.jsonl",
        "p.flow in.jsonl --rejects ./out.jsonl",
        "sorts.flow in.jsonl --follow",
    ] {
        scratch.tappet(&format!("run --output out.jsonl --output new.jsonl {rest}")).exits(2);
        assert_eq!(scratch.read("out.jsonl"), "earlier", "{rest}");
        assert!(!scratch.0.path().join("new.jsonl").exists(), "{rest}");
    }
}

#[test]
fn a_file_with_the_wrong_columns_leaves_earlier_results_alone() {
    let scratch = Scratch::new(ECHO).with("in.csv", "time,price\n2024-01-01,1\n").with("out.jsonl", "earlier");
    scratch.tappet("run p.flow in.csv -o out.jsonl").exits(1).says("no column `value`");
    assert_eq!(scratch.read("out.jsonl"), "earlier");
    scratch.tappet("run in.csv p.flow").exits(2).says("`tappet run p.flow in.csv`");
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let scratch = Scratch::new(ECHO).with("in.jsonl", &sample(0, 1).repeat(50_000));
    let mut child = scratch.command("run p.flow in.jsonl").spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(first + "\n", sample(0, 1));
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).exits(0).err, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_the_run() {
    let (scratch, input) = (Scratch::new(ECHO), sample(1, 1) + &sample(0, 1));
    scratch.piped("run p.flow --output /dev/full", &input).exits(1).says("/dev/full");
    scratch.piped("run p.flow --rejects /dev/full", &input).exits(1).says("/dev/full");
}
