//! A workload's input as a file, for `tappet run` or another engine.

use std::io::Write;

use tappet::internal;
use tappet::internal::events::{Type, Value, json};

use super::{Failure, compile};
use crate::Load;
use crate::feed;
use crate::workloads::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    JsonLines,
    Csv,
}

/// If there are several inputs, each record has a `stream`, and CSV has the columns of them all.
pub fn write_input(
    workload: &Workload,
    load: impl Into<Load>,
    format: Format,
    mut file: impl Write,
) -> Result<(), Failure> {
    let program = compile(workload)?;
    let inputs: Vec<_> = internal::executable(&program).program().inputs.iter().map(|input| &input.spec).collect();
    let mut columns = if inputs.len() > 1 { vec!["stream"] } else { Vec::new() };
    for field in inputs.iter().flat_map(|input| input.event.fields()) {
        if !columns.contains(&&*field.name) {
            columns.push(&field.name);
        }
    }
    if format == Format::Csv {
        writeln!(file, "{}", columns.join(","))?;
    }
    let mut bytes = Vec::new();
    for block in workload.blocks(load) {
        feed::for_each_row(&block, |input, row| {
            let input = inputs[input];
            let cells = columns.iter().map(|&column| match input.event.field_index(column) {
                Some(index) => {
                    let ty = &input.event.fields()[index].ty;
                    Some((ty, row.skip(input.event.field_offset(index)).to_value(ty)))
                }
                None => (column == "stream").then(|| (&Type::Text, Value::text(&input.name))),
            });
            let mut opening = if format == Format::Csv { &b""[..] } else { b"{" };
            for (column, cell) in columns.iter().zip(cells).filter(|(_, cell)| format == Format::Csv || cell.is_some())
            {
                bytes.extend_from_slice(opening);
                opening = b",";
                match (format, cell) {
                    (_, None) => {}
                    // No generated text needs quotes.
                    (Format::Csv, Some((ty, value))) => bytes.extend(json::plain_text(ty, &value).bytes()),
                    (Format::JsonLines, Some((ty, value))) => {
                        json::write_text(column.as_bytes(), &mut bytes);
                        bytes.push(b':');
                        json::write_value(ty, &value, &mut bytes);
                    }
                }
            }
            bytes.extend_from_slice(if format == Format::Csv { b"\n" } else { b"}\n" });
        });
        file.write_all(&bytes)?;
        bytes.clear();
    }
    Ok(file.flush()?)
}
