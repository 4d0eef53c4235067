//! The programs and checkpoints of every release; see `cli/tests/released/README.md`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tappet::internal::language::survey::{built_in_names, declared};
use tappet::internal::language::syntax::ast::ItemKind;
use tappet::internal::language::syntax::{self, lexer};
use tappet::internal::operators::LIBRARY;

use crate::{Ran, Scratch, support};

/// A line of a `runs.txt`.
struct Run {
    folder: PathBuf,
    name: String,
    status: i32,
    arguments: Vec<String>,
    input: String,
}

fn runs() -> Vec<Run> {
    let mut runs = Vec::new();
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")).unwrap();
    for folder in folders.map(|entry| entry.unwrap().path()).filter(|folder| folder.join("runs.txt").exists()) {
        for line in fs::read_to_string(folder.join("runs.txt")).unwrap().lines() {
            let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
            let [name, status, arguments @ .., _, input] = &words[..] else { panic!("{line}") };
            let (folder, name, status) = (folder.clone(), name.clone(), status.parse().unwrap());
            runs.push(Run { folder, name, status, arguments: arguments.to_vec(), input: input.clone() });
        }
    }
    assert!(!runs.is_empty());
    runs
}

impl Run {
    fn command(&self, flags: &str) -> Command {
        let mut command = support::tappet();
        command.current_dir(&self.folder).args(&self.arguments).args(flags.split_whitespace());
        command.stdin(fs::File::open(self.folder.join(&self.input)).unwrap());
        command
    }

    fn program(&self) -> String {
        fs::read_to_string(self.folder.join(&self.arguments[1])).unwrap()
    }

    fn expected(&self) -> PathBuf {
        self.folder.join("expected").join(&self.name)
    }

    fn checkpoint(&self) -> Option<Vec<u8>> {
        fs::read(self.folder.join("checkpoints").join(&self.name)).ok()
    }

    #[track_caller]
    fn assert_same(&self, found: &str, expected: &str) {
        let first = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
        assert!(found == expected, "{}: the output or its length has changed: {first:#?}", self.expected().display());
    }
}

/// A reject's words are not promised.
fn without_causes(rejects: &str) -> String {
    let without = |line: &str| {
        let mut reject: Value = line.parse().unwrap();
        reject.as_object_mut().unwrap().remove("cause").unwrap();
        reject.sort_all_objects();
        format!("{reject}\n")
    };
    rejects.lines().map(without).collect()
}

#[test]
fn every_program_gives_the_bytes_that_it_was_released_with() {
    for run in runs() {
        let out = Ran::of(&mut run.command("")).exits(run.status).out;
        let out = if run.name.ends_with(".rejects") { without_causes(&out) } else { out };
        if env::var_os("TAPPET_BLESS").is_some() && !run.expected().exists() {
            fs::write(run.expected(), &out).unwrap();
        }
        run.assert_same(&out, &fs::read_to_string(run.expected()).unwrap());
    }
}

#[test]
fn every_test_block_still_passes() {
    let programs = runs().into_iter().filter(|run| run.program().contains("\ntest \""));
    let paths: BTreeSet<_> = programs.map(|run| run.folder.join(&run.arguments[1])).collect();
    Ran::of(support::tappet().arg("test").args(paths)).exits(0);
}

#[test]
fn both_engines_go_on_from_every_checkpoint() {
    for (run, checkpoint) in runs().iter().filter_map(|run| Some((run, run.checkpoint()?))) {
        for engine in ["--interpret", "--workers 2 --slices 3"] {
            let scratch = Scratch::empty();
            scratch.write("checkpoint-00000001", &checkpoint);
            let ran = Ran::of(run.command(engine).arg("--state").arg(scratch.path(""))).exits(run.status);
            let (_, rest) = ran.err.split_once("goes on after its first ").unwrap_or_else(|| panic!("{ran:#?}"));
            let written: usize = rest.split(' ').next().unwrap().parse().unwrap();
            run.assert_same(&ran.out, &fs::read_to_string(run.expected()).unwrap()[written..]);
        }
    }
}

#[test]
fn every_built_in_and_library_name_is_in_a_program_that_has_a_checkpoint() {
    let mut used = BTreeSet::new();
    for text in runs().iter().filter(|run| run.checkpoint().is_some()).map(Run::program) {
        let (tokens, _) = lexer::tokenize(0, &text, 0..text.len());
        let words: Vec<_> = tokens.iter().map(|token| &text[token.span.range()]).collect();
        used.extend(words.iter().map(|word| word.to_string()));
        used.extend(words.windows(2).filter(|pair| pair[1] == "(").map(|pair| pair.concat()));
    }
    let mut wanted: BTreeSet<_> = built_in_names().map(|name| format!("{name}(")).collect();
    for item in LIBRARY.iter().flat_map(|(_, text)| syntax::parse(0, text).0.items) {
        let call = if matches!(item.kind, ItemKind::Event(_) | ItemKind::Let(_)) { "" } else { "(" };
        wanted.extend(declared(&item).map(|(name, _)| name.text.clone() + call).filter(|name| !name.starts_with('_')));
    }
    assert_eq!(&wanted - &used, BTreeSet::new());
}
