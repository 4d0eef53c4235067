//! Printing accepted events in any of a run's formats.

use std::io::{self, IsTerminal};

use tappet::internal::Sink;
use tappet::internal::connectors::{self, Destination, JsonDecoder, OutputFormat, OutputSpec};
use tappet::internal::events::{Disorder, EventRef, InputField, InputSpec, Rows};
use tappet::internal::group::rule::Line;

use crate::console;
use crate::failure::Failure;
use crate::trust::consume;

/// What replicas sign is JSON, so for another format it is read back into rows.
pub fn print(lines: &[Line], outputs: &[OutputSpec], format: Option<OutputFormat>) -> Result<(), Failure> {
    if format.map_or(!io::stdout().is_terminal(), |format| format == OutputFormat::JsonLines) {
        return consume::print(lines);
    }
    let (rows, places) = match read_back(lines, outputs) {
        Ok(read) => read,
        Err(cause) => {
            console::warning(&format!("the results are shown as JSON, as they were signed: {cause}"));
            return consume::print(lines);
        }
    };
    let events: Vec<_> =
        places.iter().map(|&(stream, offset)| EventRef { rows: &rows[stream as usize], offset, stream }).collect();
    let (mut sink, mut bytes) = (connectors::create(Destination::Stdout, outputs, format)?, Vec::new());
    sink.encoder().encode(&events, &mut bytes);
    sink.write(&bytes)?;
    Ok(sink.finish()?)
}

/// An event's output, and the word at which it starts.
type Place = (u32, u32);

fn read_back(lines: &[Line], outputs: &[OutputSpec]) -> Result<(Vec<Rows>, Vec<Place>), String> {
    if outputs.len() > 1 && outputs.iter().any(|output| output.event.field_index("stream").is_some()) {
        return Err("an output has a field `stream`".to_owned());
    }
    let decoder = |output: &OutputSpec| {
        JsonDecoder::new(&InputSpec {
            name: output.name.clone(),
            event: output.event.clone(),
            fields: vec![InputField::default(); output.event.fields().len()],
            timed: true,
            disorder: Disorder::AsArrived,
            early: None,
            live: false,
            zone: None,
            year: None,
            matching: None,
        })
    };
    let mut decoders = outputs.iter().map(decoder).collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    let mut rows: Vec<_> = outputs.iter().map(|output| Rows::new(output.event.words())).collect();
    let mut places = Vec::new();
    for (output, text) in lines.iter().filter_map(|line| Some((usize::from(line.output.as_ref()?.0), &line.text))) {
        places.push((output as u32, rows[output].words.len() as u32));
        decoders[output].decode(text.as_bytes(), &mut rows[output])?;
    }
    Ok((rows, places))
}
