//! Prints a feed's lines of JSON through the sinks that `run` has.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::time::Duration;

use tappet::internal::connectors::{self, Destination, FileSink, OutputFormat, OutputSpec};
use tappet::internal::events::{Encoder, EventRef};
use tappet::internal::{Rows, Sink};
use tappet_server::Client;

use super::{Arguments, typed};
use crate::failure::Failure;
use crate::remote::{self, Patience};

pub struct Printer {
    client: Client,
    program: String,
    output: Option<String>,
    format: OutputFormat,
    plain: BufWriter<Stdout>,
    /// Formats other than JSON Lines need the outputs' types.
    layout: Option<Layout>,
}

struct Layout {
    outputs: Vec<OutputSpec>,
    sink: FileSink,
    encoder: Box<dyn Encoder>,
    /// Whether the program has been fetched since the last line that fitted.
    is_fresh: bool,
}

impl Printer {
    pub fn new(arguments: &Arguments, client: Client) -> Printer {
        let is_table = io::stdout().is_terminal() && !arguments.rejects;
        Printer {
            client,
            program: arguments.program.clone(),
            output: arguments.output.clone(),
            format: arguments.output_format.unwrap_or(if is_table {
                OutputFormat::Table
            } else {
                OutputFormat::JsonLines
            }),
            plain: BufWriter::with_capacity(64 << 10, io::stdout()),
            layout: None,
        }
    }

    /// Learns the outputs' types, if they are needed and not yet known.
    pub fn open(&mut self) -> Result<(), Failure> {
        if self.format == OutputFormat::JsonLines || self.layout.is_some() { Ok(()) } else { self.fetch() }
    }

    /// If the types have changed, the earlier table or array is ended and another begun.
    fn fetch(&mut self) -> Result<(), Failure> {
        let mut patience = Patience::new(Some(Duration::from_secs(120)), Duration::ZERO);
        let program = remote::compile(&patience.attempt(|| self.client.get(&self.program))?)?;
        let wanted = program.outputs.iter().filter(|it| self.output.as_ref().is_none_or(|name| *name == it.name));
        let outputs: Vec<_> = (wanted.enumerate())
            .map(|(index, it)| OutputSpec {
                index,
                name: it.name.clone(),
                event: program.streams[it.stream].event.clone(),
            })
            .collect();
        let shape = |it: &OutputSpec| (it.name.clone(), it.event.clone());
        match &mut self.layout {
            Some(layout) if layout.outputs.iter().map(shape).eq(outputs.iter().map(shape)) => layout.is_fresh = true,
            _ => {
                self.finish()?;
                let sink = connectors::create(Destination::Stdout, &outputs, Some(self.format))?;
                self.layout = Some(Layout { outputs, encoder: sink.encoder(), sink, is_fresh: true });
            }
        }
        Ok(())
    }

    pub fn print(&mut self, line: &[u8]) -> Result<(), Failure> {
        self.open()?;
        let Some(layout) = &mut self.layout else { return Ok(self.plain.write_all(line)?) };
        if let Some((output, event)) = typed::event(&layout.outputs, line) {
            let mut rows = Rows::new(output.event.words());
            rows.push_value(&output.event, &event);
            let mut bytes = Vec::new();
            layout.encoder.encode(&[EventRef { rows: &rows, offset: 0, stream: output.index as u32 }], &mut bytes);
            layout.is_fresh = false;
            return Ok(layout.sink.write(&bytes)?);
        }
        if !layout.is_fresh {
            return self.fetch().and_then(|()| self.print(line));
        }
        if self.format != OutputFormat::Table {
            let cause = "another version of the program wrote other fields";
            return Err(Failure::Failed(format!("{cause}, which only `--output-format jsonl` can show")));
        }
        layout.sink.flush()?;
        let line = connectors::printable(String::from_utf8_lossy(line).trim_end()).into_owned();
        Ok(writeln!(self.plain, "{line}").and_then(|()| self.plain.flush())?)
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        Ok(self.layout.as_mut().map_or_else(|| self.plain.flush(), |layout| layout.sink.flush())?)
    }

    pub fn finish(&mut self) -> Result<(), Failure> {
        Ok(self.layout.as_mut().map_or_else(|| self.plain.flush(), |layout| layout.sink.finish())?)
    }
}
