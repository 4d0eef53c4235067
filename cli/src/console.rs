//! Writing to the terminal, without the panic that `println!` has for a closed pipe.

use std::env;
use std::io::{self, IsTerminal, Write};

use tappet::internal::connectors::printable;

pub const RED: &str = "1;91";
pub const GREEN: &str = "1;92";
pub const YELLOW: &str = "1;33";

/// Whether standard error takes colour.
pub fn colour() -> bool {
    takes_colour(&io::stderr())
}

pub fn takes_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn paint(text: &str, style: &str, colour: bool) -> String {
    if colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
}

/// Writes a result to standard output, as it is.
pub fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let written = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    written.map_err(|error| io::Error::new(error.kind(), format!("cannot write to standard output: {error}")))
}

/// Writes a line to standard error, as it is. If that fails, there is nowhere left to say so.
pub fn say(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn error(message: &str) {
    labelled("error", RED, message);
}

pub fn warning(message: &str) {
    labelled("warning", YELLOW, message);
}

/// Messages quote users' data, which must not be able to drive the terminal.
pub fn labelled(label: &str, style: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    say(&format!("{}: {}", paint(label, style, colour()), lines.join("\n  ")));
}

/// `1 event`, `12,345 events`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// Names in backquotes, with commas between.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// Rows of cells, in columns.
pub fn aligned<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
