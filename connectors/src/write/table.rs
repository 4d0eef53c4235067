//! Aligned columns. The first rows set the widths, and a column grows when a later value needs it.

use std::io::{self, Write};

use tappet_events::wire::{self, Malformed};
use tappet_events::{Encoder, EventRef, Type};
use unicode_width::UnicodeWidthStr;

use super::columns::{Cell, Columns};
use super::plain::printable;

/// The rows that are held back to measure them.
const MEASURED_ROWS: usize = 100;

/// The widest that a column gets. A longer value is shown whole, and pushes the rest of its row along.
const WIDTH_MAX: usize = 48;

/// Gives rows of cells between tabs, which no escaped cell holds. The [`Table`] aligns them.
pub struct TableEncoder {
    columns: Columns,
    scratch: Vec<u8>,
}

impl TableEncoder {
    pub fn new(columns: Columns) -> TableEncoder {
        TableEncoder { columns, scratch: Vec::new() }
    }
}

impl Encoder for TableEncoder {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        for event in events {
            for (index, cell) in self.columns.cells[event.stream as usize].iter_mut().enumerate() {
                out.extend((index > 0).then_some(b'\t'));
                self.scratch.clear();
                if !cell.write(event.row(), &mut self.scratch) && !matches!(cell, Cell::Absent) {
                    out.extend_from_slice(b"null");
                }
                out.extend_from_slice(printable(&String::from_utf8_lossy(&self.scratch)).as_bytes());
            }
            out.push(b'\n');
        }
    }
}

pub struct Table {
    widths: Vec<usize>,
    /// Whether each column holds only numbers.
    to_the_right: Vec<bool>,
    /// The header and the first rows, until they are written.
    held: Vec<String>,
}

impl Table {
    pub fn new(columns: &Columns) -> Table {
        let is_numeric = |column: usize| {
            let mut types = columns.cells.iter().filter_map(|cells| cells.get(column)?.ty());
            types.all(|ty| matches!(ty, Type::Int | Type::Float | Type::Duration))
        };
        Table {
            widths: columns.names.iter().map(|name| name.width()).collect(),
            to_the_right: (0..columns.names.len()).map(is_numeric).collect(),
            held: vec![columns.names.join("\t")],
        }
    }

    pub fn save(&self, out: &mut Vec<u8>) {
        self.widths.iter().for_each(|&width| wire::put_word(width as u64, out));
        self.held.iter().for_each(|row| wire::put_text(row.as_bytes(), out));
    }

    /// Takes all of `bytes`.
    pub fn restore(&mut self, bytes: &mut &[u8]) -> Result<(), Malformed> {
        for width in &mut self.widths {
            *width = (wire::take_word(bytes)? as usize).min(WIDTH_MAX).max(*width);
        }
        self.held.clear();
        while !bytes.is_empty() {
            self.held.push(wire::take_text(bytes)?.to_owned());
        }
        Ok(())
    }

    pub fn add(&mut self, rows: &[u8], out: &mut impl Write) -> io::Result<()> {
        for row in String::from_utf8_lossy(rows).split_terminator('\n') {
            for (width, cell) in self.widths.iter_mut().zip(row.split('\t')) {
                *width = cell.width().min(WIDTH_MAX).max(*width);
            }
            if self.held.is_empty() {
                self.write_row(row, out)?;
                continue;
            }
            self.held.push(row.to_owned());
            if self.held.len() > MEASURED_ROWS {
                self.release(out)?;
            }
        }
        Ok(())
    }

    /// Writes what is held back, unless that is only the header.
    pub fn release(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.held.len() < 2 {
            return Ok(());
        }
        let mut held = std::mem::take(&mut self.held);
        held.insert(1, self.widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join("\t"));
        held.iter().try_for_each(|row| self.write_row(row, out))
    }

    fn write_row(&self, row: &str, out: &mut impl Write) -> io::Result<()> {
        let mut line = String::new();
        for ((cell, width), to_the_right) in row.split('\t').zip(&self.widths).zip(&self.to_the_right) {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            line.extend(if *to_the_right { [&padding, cell, "  "] } else { [cell, &padding, "  "] });
        }
        writeln!(out, "{}", line.trim_end_matches(' '))
    }
}
