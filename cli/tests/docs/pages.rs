//! The code blocks in the README and the manual.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{files, root, tappet};

pub struct Block {
    /// The page and line, for messages.
    pub place: String,
    pub language: String,
    pub text: String,
}

pub fn pages() -> Vec<PathBuf> {
    ["", "docs", "examples", "bench-debs2011"].iter().flat_map(|folder| files(folder, "md")).collect()
}

pub fn blocks(page: &Path) -> Vec<Block> {
    let text = fs::read_to_string(page).unwrap();
    let mut lines = text.lines().zip(1..);
    let mut blocks = Vec::new();
    while let Some((line, number)) = lines.next() {
        let Some((indent, language)) = line.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) else {
            continue;
        };
        let body =
            lines.by_ref().map(|(line, _)| line.strip_prefix(indent).unwrap_or(line)).take_while(|line| *line != "```");
        let text = body.map(|line| format!("{line}\n")).collect();
        blocks.push(Block { place: format!("{}:{number}", page.display()), language: language.to_owned(), text });
    }
    blocks
}

#[test]
fn every_flow_block_compiles_and_passes_its_tests() {
    let folder = tempfile::tempdir().unwrap();
    let programs: Vec<Block> =
        pages().iter().flat_map(|page| blocks(page)).filter(|block| block.language == "flow").collect();
    assert!(programs.len() >= 5);
    let failures = programs.iter().filter_map(|block| {
        fs::write(folder.path().join("block.flow"), &block.text).unwrap();
        let has_tests = block.text.lines().any(|line| line.starts_with("test \""));
        let ran = tappet(folder.path(), [if has_tests { "test" } else { "check" }, "block.flow"]);
        (ran.status != Some(0)).then(|| format!("{}\n{}{}", block.place, ran.stdout, ran.stderr))
    });
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_readme_shows_real_results() {
    let blocks = blocks(&root().join("README.md"));
    let [program, alert, commands, scorecard, ..] = &blocks[..] else { panic!("the README has too few blocks") };
    let example = fs::read_to_string(root().join("examples/card-testing.flow")).unwrap();
    assert!(example.contains(&program.text), "{} is not the example's text", program.place);
    assert_eq!(alert.text, fs::read_to_string(root().join("examples/expected/card-testing.txt")).unwrap());
    let command = commands.text.lines().find_map(|line| line.strip_prefix("cargo run --release -- ")).unwrap();
    assert_eq!(tappet(root(), command.split_whitespace()).succeeded(command).stdout, scorecard.text);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading
            .trim()
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
            .replace(' ', "-")
    };
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        // Every second piece is code.
        let prose: String = text.split('`').step_by(2).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, wanted) = target.split_once('#').map_or((target, None), |(file, part)| (file, Some(part)));
            let path = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let has = |wanted: &str| {
                let text = fs::read_to_string(&path).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line.trim_start_matches('#')) == wanted)
            };
            links += 1;
            if !path.exists() || !wanted.is_none_or(has) {
                broken.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(links >= 100 && broken.is_empty(), "of {links} links, these lead nowhere:\n{}", broken.join("\n"));
}

/// Follows the tutorial as a reader would.
///
/// A `flow` block whose first line is a comment with a file's name is saved as that file. In a
/// `console` block, what follows a command is all of its standard output and then its standard error.
#[test]
fn the_tutorial_shows_what_its_commands_print() {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(root().join("examples/tutorial")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    let mut commands = 0;
    for Block { place, language, text } in blocks(&root().join("docs/tutorial.md")) {
        if language == "flow" {
            let name =
                text.lines().next().and_then(|line| line.strip_prefix("# ")).expect("a program starts with its name");
            fs::write(folder.path().join(name), &text).unwrap();
        } else if language == "console" {
            for exchange in format!("\n{}", text.trim_end()).split("\n$ ").skip(1) {
                let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
                let [printed, shown] = [&perform(folder.path(), command), shown].map(without_timings);
                assert!(printed == shown, "{place}: `{command}` printed\n{printed}\nbut the page shows\n{shown}");
                commands += 1;
            }
        }
    }
    assert!(commands >= 5);
}

fn perform(folder: &Path, command: &str) -> String {
    match command.split_once(' ') {
        Some(("cat", file)) => fs::read_to_string(folder.join(file)).unwrap(),
        Some(("tappet", arguments)) => {
            let ran = tappet(folder, arguments.split_whitespace());
            ran.stdout + &ran.stderr
        }
        _ => panic!("only `cat` and `tappet` can be run, not `{command}`"),
    }
}

/// A run's summary says how long it took.
fn without_timings(text: &str) -> String {
    let lines = text
        .lines()
        .map(|line| line.split_once(" in ").filter(|_| line.starts_with("read ")).map_or(line, |(counts, _)| counts));
    lines.collect::<Vec<_>>().join("\n")
}
