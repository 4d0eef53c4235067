use std::fs;
use std::process::Command;

use crate::{PROGRAM, Scratch, records};

const OUTPUTS: &str = "-o all.json -o totals=totals.csv";

impl Scratch {
    /// The run must fail with these words, and leave every file as it was.
    #[track_caller]
    fn assert_refused(&self, flags: &str, status: i32, words: &str) {
        let before = self.everything();
        self.resume(flags).exits(status).says(words);
        assert!(self.everything() == before, "a file has changed");
    }

    /// The same while one file is changed.
    #[track_caller]
    fn assert_change_refused(&self, name: &str, changed: String, status: i32, words: &str) {
        let original = self.read(name);
        assert_ne!(original, changed);
        self.write(name, changed);
        self.assert_refused(OUTPUTS, status, words);
        self.write(name, original);
    }

    #[track_caller]
    fn assert_nothing_is_lost(&self) {
        self.assert_as_if_whole(&self.resume(OUTPUTS).exits(3), OUTPUTS);
    }
}

#[test]
fn a_changed_program_or_flag_is_refused() {
    let scratch = Scratch::killed(OUTPUTS);
    scratch.assert_change_refused("p.flow", PROGRAM.replace("20s", "30s"), 2, "the program p.flow has changed");
    let shared = scratch.read("shared.flow").replace("> 3", "> 4");
    scratch.assert_change_refused("shared.flow", shared, 2, "the program has changed, in shared.flow");
    for (flags, words) in [
        ("--set scale=7", "`--set scale` has changed: it was not given, and is `7`"),
        ("--step-budget 9", "`--step-budget` has changed"),
        ("--until +1h", "`--until` has changed"),
        ("--follow", "`--follow` has changed"),
        ("--strict", "`--strict` has changed"),
        ("--output-format csv", "`--output-format` has changed"),
        ("-o more.csv", "`--output` has changed"),
    ] {
        scratch.assert_refused(&format!("{OUTPUTS} {flags}"), 2, words);
    }
    scratch.assert_nothing_is_lost();
}

#[test]
fn a_changed_input_is_refused() {
    let scratch = Scratch::killed(OUTPUTS);
    let input = scratch.read("in.jsonl");
    for changed in [
        input.replacen("\"value\":4}", "\"value\":5}", 1),
        input.replacen("not inline", "not inlinE", 1),
        input.replacen("broken 35", "broken 53", 1),
        records(400)[1..].concat(),
        records(150).concat(),
        String::new(),
    ] {
        scratch.assert_change_refused("in.jsonl", changed, 1, "the input has changed");
    }
    scratch.write("in.jsonl", records(400)[1..].concat());
    scratch.assert_refused(&format!("{OUTPUTS} --interpret"), 1, "the input has changed");
    // What comes after the checkpoint may differ, even if the killed run had written more.
    scratch.write("in.jsonl", records(220).concat());
    scratch.assert_nothing_is_lost();
}

#[test]
fn an_output_that_is_cut_short_replaced_or_missing_is_refused() {
    let scratch = Scratch::killed(OUTPUTS);
    for name in ["all.json", "totals.csv", "rejects.jsonl"] {
        let text = scratch.read(name);
        scratch.assert_change_refused(
            name,
            text[..10].to_owned(),
            1,
            &format!("cannot resume {name}: it has 10 bytes"),
        );
        scratch.assert_change_refused(name, text.replacen('1', "2", 1), 1, "are not those that the checkpoint had");
        fs::remove_file(scratch.path(name)).unwrap();
        scratch.assert_refused(OUTPUTS, 1, &format!("cannot resume {name}"));
        scratch.write(name, text);
    }
    scratch.assert_nothing_is_lost();
}

#[test]
fn a_second_run_on_one_folder_is_refused() {
    let scratch = Scratch::new(400);
    let first = scratch.start_partly(OUTPUTS);
    scratch.resume(OUTPUTS).exits(1).says("another run is using state");
    drop(first);
    scratch.assert_nothing_is_lost();
}

#[test]
fn a_disk_that_takes_no_more_is_an_error_that_loses_nothing() {
    for (records, checkpoints, words) in
        [(330, 1, "cannot write a checkpoint in state"), (4000, 3, "cannot write all.json")]
    {
        let scratch = Scratch::killed(OUTPUTS);
        // A limit on the size of files, in blocks of 512 bytes, stands for the disk.
        let blocks = checkpoints * scratch.path("state/checkpoint-00000002").metadata().unwrap().len() / 512 - 4;
        scratch.write("in.jsonl", crate::records(records).concat());
        let run = scratch.command(&format!("{OUTPUTS} --state state --checkpoint-every 100 --rejects rejects.jsonl"));
        let mut limited = Command::new("sh");
        limited.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh"]);
        limited.arg(run.get_program()).args(run.get_args()).current_dir(scratch.path("."));
        scratch.finish(&mut limited).exits(1).says(words);
        assert_eq!(scratch.files_in("state").len(), 3);
        scratch.assert_as_if_whole(&scratch.resume(OUTPUTS).says("resuming"), OUTPUTS);
    }
}

#[test]
fn checkpoints_that_cannot_be_read_are_refused() {
    let scratch = Scratch::killed(OUTPUTS);
    let mut bytes = fs::read(scratch.path("state/checkpoint-00000002")).unwrap();
    bytes[4] = 9;
    scratch.write("state/checkpoint-00000002", bytes);
    scratch.assert_refused(OUTPUTS, 1, "has format version 9");
    ["state/checkpoint-00000001", "state/checkpoint-00000002"].iter().for_each(|name| scratch.write(name, "torn"));
    scratch.assert_refused(OUTPUTS, 1, "remove state to start from the beginning");
}

#[test]
fn what_cannot_be_resumed_is_refused_from_the_start() {
    let scratch = Scratch::new(10);
    scratch.resume("-o all.jsonl.gz").exits(2).says("cannot resume a compressed output");
    scratch.run("--checkpoint-every 5").exits(2).says("--state");
    scratch.resume("--checkpoint-every soon").exits(2).says("expected a duration");
    scratch.run("--state in.jsonl").exits(1).says("cannot keep checkpoints in in.jsonl");
    assert!(!scratch.path("rejects.jsonl").exists() && scratch.checkpoints().is_empty());
}
