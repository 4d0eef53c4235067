//! Holds the command line to what has been released; see `tests/released/README.md`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::{Arg, Command, CommandFactory};

use crate::CommandLine;

const NEEDS: &str = " needs ";

/// A line for each way to write the command, its arguments and its subcommands.
fn describe(command: &Command, path: &str, with_hidden: bool, lines: &mut BTreeSet<String>) {
    let arguments = || command.get_arguments().filter(|it| it.get_id() != "help" && (with_hidden || !it.is_hide_set()));
    lines.insert(path.to_owned());
    lines.extend(arguments().filter(|it| it.is_required_set()).map(|it| format!("{path}{NEEDS}{}", spellings(it)[0])));
    for argument in arguments() {
        let is_repeated = matches!(argument.get_action(), clap::ArgAction::Append);
        for spelling in spellings(argument) {
            let start = format!("{path}: {spelling}");
            match argument.get_action().takes_values() {
                true => {
                    lines.insert(format!("{start} VALUE"));
                    lines.extend(is_repeated.then(|| format!("{start} VALUE...")));
                    let values = argument.get_possible_values().into_iter();
                    let values = values.filter(|it| with_hidden || !it.is_hide_set());
                    lines.extend(values.map(|value| format!("{start} {}", value.get_name())));
                }
                false => _ = lines.insert(start),
            }
        }
    }
    for inner in command.get_subcommands().filter(|it| it.get_name() != "help" && (with_hidden || !it.is_hide_set())) {
        for name in [inner.get_name()].into_iter().chain(inner.get_all_aliases().filter(|_| with_hidden)) {
            describe(inner, &format!("{path} {name}"), with_hidden, lines);
        }
    }
}

fn spellings(argument: &Arg) -> Vec<String> {
    let long = argument.get_long().into_iter().chain(argument.get_all_aliases().into_iter().flatten());
    let flags = long.map(|name| format!("--{name}")).chain(argument.get_short().map(|letter| format!("-{letter}")));
    flags.chain(argument.get_index().map(|position| format!("#{position}"))).collect()
}

fn present(with_hidden: bool) -> BTreeSet<String> {
    let (mut command, mut lines) = (CommandLine::command(), BTreeSet::new());
    command.build();
    describe(&command, "tappet", with_hidden, &mut lines);
    lines
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

fn released() -> BTreeSet<String> {
    let lists = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path().join("commands.txt"));
    let text: String = lists.filter(|list| list.exists()).map(|list| fs::read_to_string(list).unwrap()).collect();
    text.lines().map(str::to_owned).collect()
}

#[test]
fn every_released_command_and_flag_is_still_taken() {
    let (released, present) = (released(), present(true));
    let lost: Vec<_> = released.difference(&present).filter(|line| !line.contains(NEEDS)).collect();
    assert!(lost.is_empty(), "these were released, so keep them, hidden or as aliases: {lost:#?}");
    let is_of_old_command = |line: &&String| line.split_once(NEEDS).is_some_and(|(path, _)| released.contains(path));
    let needed: Vec<_> = present.difference(&released).filter(is_of_old_command).collect();
    assert!(needed.is_empty(), "these were released without such a need: {needed:#?}");
}

#[test]
fn every_command_and_flag_in_the_help_is_listed() {
    let new = &present(false) - &released();
    if env::var_os("TAPPET_BLESS").is_some() {
        let folder = folder().join(concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR")));
        fs::create_dir_all(&folder).unwrap();
        let listed = fs::read_to_string(folder.join("commands.txt")).unwrap_or_default();
        return fs::write(folder.join("commands.txt"), new.iter().fold(listed, |all, line| all + line + "\n")).unwrap();
    }
    assert!(new.is_empty(), "hide these, or promise them by running this test with `TAPPET_BLESS=1`: {new:#?}");
}
