//! Text that is safe to show, and the `lines` format.

use std::borrow::Cow;

use tappet_events::{Encoder, EventRef};

use super::columns::{Cell, Columns};

/// Whether a terminal would act on `c`, or reorder or break the line at it.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with its control characters escaped, so that it stays on its line and cannot drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// An event with one field beside its time is just that value. Any other is its time and `name=value` pairs.
pub struct LineEncoder {
    columns: Columns,
    scratch: Vec<u8>,
}

impl LineEncoder {
    pub fn new(columns: Columns) -> LineEncoder {
        LineEncoder { columns, scratch: Vec::new() }
    }
}

impl Encoder for LineEncoder {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        let bare = self.columns.names.len() == 2;
        for event in events {
            let cells = self.columns.cells[event.stream as usize].iter_mut().zip(&self.columns.names);
            for (index, (cell, name)) in cells.enumerate().skip(usize::from(bare)) {
                if matches!(cell, Cell::Absent) {
                    continue;
                }
                self.scratch.clear();
                let present = cell.write(event.row(), &mut self.scratch);
                let text = String::from_utf8_lossy(&self.scratch);
                if bare || index == 0 {
                    out.extend_from_slice(printable(&text).as_bytes());
                    continue;
                }
                out.extend([" ", name, "="].map(str::as_bytes).into_iter().flatten());
                if present && (text.is_empty() || text.contains(|c| " \"=\\".contains(c) || is_unsafe(c))) {
                    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
                    out.extend(["\"", &printable(&escaped), "\""].map(str::as_bytes).into_iter().flatten());
                } else {
                    out.extend_from_slice(text.as_bytes());
                }
            }
            out.push(b'\n');
        }
    }
}
