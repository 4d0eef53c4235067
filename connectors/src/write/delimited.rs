//! CSV and TSV that a spreadsheet opens without running anything.

use tappet_events::{Encoder, EventRef};

use super::columns::Columns;
use super::plain::printable;
use crate::values::number::Decimal;

pub struct DelimitedEncoder {
    columns: Columns,
    delimiter: u8,
    terminal: bool,
    scratch: Vec<u8>,
}

pub fn header(columns: &Columns, delimiter: u8) -> Vec<u8> {
    let mut out = Vec::new();
    for (index, name) in columns.names.iter().enumerate() {
        out.extend((index > 0).then_some(delimiter));
        write_text(name.as_bytes(), &mut out);
    }
    out.push(b'\n');
    out
}

impl DelimitedEncoder {
    pub fn new(columns: Columns, delimiter: u8, terminal: bool) -> DelimitedEncoder {
        DelimitedEncoder { columns, delimiter, terminal, scratch: Vec::new() }
    }
}

impl Encoder for DelimitedEncoder {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        for event in events {
            for (index, cell) in self.columns.cells[event.stream as usize].iter_mut().enumerate() {
                if index > 0 {
                    out.push(self.delimiter);
                }
                if !cell.is_free_text() {
                    cell.write(event.row(), out);
                    continue;
                }
                self.scratch.clear();
                cell.write(event.row(), &mut self.scratch);
                match self.terminal {
                    true => write_text(printable(&String::from_utf8_lossy(&self.scratch)).as_bytes(), out),
                    false => write_text(&self.scratch, out),
                }
            }
            out.push(b'\n');
        }
    }
}

/// Whether a spreadsheet might take `text` for a formula. Some of them skip spaces, or take wide signs.
fn is_formula(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        _ if matches!(text.first(), Some(b'\t' | b'\r')) => true,
        [b'=' | b'@', ..] => true,
        signed @ [b'+' | b'-', _, ..] => Decimal::parse(signed).is_none(),
        wide @ [0xef, ..] => ["＝", "＋", "－", "＠"].iter().any(|sign| wide.starts_with(sign.as_bytes())),
        _ => false,
    }
}

/// Any delimiter gets quotes, since a spreadsheet may split at another than the one meant.
fn write_text(text: &[u8], out: &mut Vec<u8>) {
    let quoted = text.trim_ascii().len() < text.len()
        || text.iter().any(|byte| matches!(byte, b',' | b';' | b'\t' | b'"' | b'\r' | b'\n'));
    out.extend(quoted.then_some(b'"'));
    out.extend(is_formula(text).then_some(b'\''));
    if !quoted {
        return out.extend_from_slice(text);
    }
    for piece in text.split_inclusive(|byte| *byte == b'"') {
        out.extend_from_slice(piece);
        out.extend(piece.last().filter(|byte| **byte == b'"'));
    }
    out.push(b'"');
}
