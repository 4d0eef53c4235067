//! Sinks. Encoders turn rows into text on every worker; the sink only frames and writes it.

mod columns;
mod delimited;
mod destination;
mod json;
mod plain;
mod reject;
mod scalars;
mod table;
mod tracked;

use std::io::{self, IsTerminal, Write};

use tappet_events::{Encoder, Mark, Position, Sink, Type, wire};

use columns::Columns;
use destination::Outlet;
pub use destination::{Destination, is_compressed};
pub use plain::printable;
pub use reject::write_reject;
use table::Table;
pub use tracked::Tracked;

use crate::OutputFormat;

/// One of a program's outputs.
#[derive(Clone, Debug)]
pub struct OutputSpec {
    /// Its index in the program.
    pub index: usize,
    pub name: String,
    /// A record whose first field is `time`.
    pub event: Type,
}

/// A file, standard output or any writer, taking some outputs in one format.
pub struct FileSink {
    indexes: Vec<usize>,
    outputs: Vec<OutputSpec>,
    format: OutputFormat,
    terminal: bool,
    outlet: Outlet,
    /// Whether a header or an opening bracket has been written.
    started: bool,
    finished: bool,
    table: Option<Table>,
    notices: Vec<String>,
}

/// Makes a sink for `outputs`, emptying a file that is there.
///
/// The default format follows a file's name. Otherwise it is a table on a terminal, and JSON Lines elsewhere.
pub fn create(destination: Destination, outputs: &[OutputSpec], format: Option<OutputFormat>) -> io::Result<FileSink> {
    create_with(destination, outputs, format, Outlet::open)
}

/// The same for a sink that can be marked, which goes on `from` a position if it is given one. It does not compress.
pub fn create_tracked(
    destination: Destination,
    outputs: &[OutputSpec],
    format: Option<OutputFormat>,
    from: Option<&Position>,
) -> io::Result<FileSink> {
    let mut sink = create_with(destination, outputs, format, |destination| Outlet::open_tracked(destination, from))?;
    if let Some(position) = from {
        let (name, format) = (sink.outlet.name().to_owned(), sink.format);
        let refuse = |_| io::Error::other(format!("cannot write {name} as {format}: it was begun in another format"));
        sink.restore_framing(&position.framing).map_err(refuse)?;
    }
    Ok(sink)
}

fn create_with(
    destination: Destination,
    outputs: &[OutputSpec],
    format: Option<OutputFormat>,
    open: impl FnOnce(Destination) -> io::Result<Outlet>,
) -> io::Result<FileSink> {
    let terminal = matches!(destination, Destination::Stdout) && io::stdout().is_terminal();
    let format = format.unwrap_or(match &destination {
        Destination::File(path) => OutputFormat::of_path(path),
        _ if terminal => OutputFormat::Table,
        _ => OutputFormat::JsonLines,
    });
    let mut notices = Vec::new();
    let outputs: Vec<_> = match outputs {
        [only] => vec![only.clone()],
        _ => outputs.iter().map(|output| make_room_for_stream(output, &mut notices)).collect(),
    };
    Ok(FileSink {
        indexes: outputs.iter().map(|output| output.index).collect(),
        table: (format == OutputFormat::Table).then(|| Table::new(&Columns::new(&outputs))),
        outputs,
        format,
        terminal,
        outlet: open(destination)?,
        started: false,
        finished: false,
        notices,
    })
}

/// Renames an event's own `stream`, since a reader relies on that field to tell the outputs apart.
fn make_room_for_stream(output: &OutputSpec, notices: &mut Vec<String>) -> OutputSpec {
    let mut free = "stream".to_owned();
    while output.event.field_index(&free).is_some() {
        free.push('_');
    }
    if free != "stream" {
        notices.push(format!(
            "the output `{}` shares its sink, where `stream` names the output, so its own `stream` is written as `{free}`",
            output.name
        ));
    }
    let fields = output.event.fields().iter();
    let event = Type::record(fields.map(|it| (if &*it.name == "stream" { &free } else { &*it.name }, it.ty.clone())));
    OutputSpec { event, ..output.clone() }
}

/// What `make` gives for each output, at the output's index.
fn by_index<T: Default>(outputs: &[OutputSpec], mut make: impl FnMut(&OutputSpec) -> T) -> Vec<T> {
    let mut made = Vec::new();
    made.resize_with(outputs.iter().map(|output| output.index + 1).max().unwrap_or(0), T::default);
    outputs.iter().for_each(|output| made[output.index] = make(output));
    made
}

impl FileSink {
    /// What the user should know about how the outputs are written.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// It is stored in checkpoints, so it must stay readable.
    fn framing(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        wire::put_text(self.format.to_string().as_bytes(), &mut bytes);
        wire::put_word(self.started.into(), &mut bytes);
        self.table.iter().for_each(|table| table.save(&mut bytes));
        bytes
    }

    fn restore_framing(&mut self, mut bytes: &[u8]) -> Result<(), wire::Malformed> {
        if wire::take_text(&mut bytes)? != self.format.to_string() {
            return Err(wire::Malformed);
        }
        self.started = wire::take_flag(&mut bytes)?;
        self.table.as_mut().map_or(Ok(()), |table| table.restore(&mut bytes))
    }

    fn delimiter(&self) -> Option<u8> {
        match self.format {
            OutputFormat::Csv => Some(b','),
            OutputFormat::Tsv => Some(b'\t'),
            _ => None,
        }
    }

    fn start(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.started, true) {
            return Ok(());
        }
        match self.delimiter() {
            Some(delimiter) => self.outlet.write_all(&delimited::header(&Columns::new(&self.outputs), delimiter)),
            None if self.format == OutputFormat::Json => self.outlet.write_all(b"["),
            None => Ok(()),
        }
    }
}

impl Sink for FileSink {
    fn outputs(&self) -> &[usize] {
        &self.indexes
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        let columns = || Columns::new(&self.outputs);
        match (self.format, self.delimiter()) {
            (_, Some(delimiter)) => Box::new(delimited::DelimitedEncoder::new(columns(), delimiter, self.terminal)),
            (OutputFormat::Table, _) => Box::new(table::TableEncoder::new(columns())),
            (OutputFormat::Lines, _) => Box::new(plain::LineEncoder::new(columns())),
            (OutputFormat::Json, _) => Box::new(json::JsonEncoder::new(&self.outputs, ",\n", "")),
            _ => Box::new(json::JsonEncoder::new(&self.outputs, "", "\n")),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        // Every element of an array is encoded with a comma before it, which the first must lose.
        let skipped = usize::from(self.format == OutputFormat::Json && !self.started);
        self.start()?;
        match &mut self.table {
            Some(table) => table.add(bytes, &mut self.outlet),
            None => self.outlet.write_all(&bytes[skipped..]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        // Elsewhere the widths would depend on when the run pauses.
        if let (Some(table), true) = (&mut self.table, self.terminal) {
            table.release(&mut self.outlet)?;
        }
        self.outlet.flush()
    }

    fn finish(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.finished, true) {
            return Ok(());
        }
        let has_events = self.started;
        self.start()?;
        if let Some(table) = &mut self.table {
            table.release(&mut self.outlet)?;
        } else if self.format == OutputFormat::Json {
            self.outlet.write_all(if has_events { b"\n]\n" } else { b"]\n" })?;
        }
        self.outlet.finish()
    }

    fn mark(&mut self) -> io::Result<Mark> {
        self.flush()?;
        let Mark { position, file } = self.outlet.mark()?;
        Ok(Mark { position: Position { framing: self.framing(), ..position }, file })
    }
}
