//! Making the sinks of a run: files, and addresses that take each output event as a numbered message.

use std::io;

use tappet::internal::connectors::{self, Destination, FileSink, OutputFormat, OutputSpec};
use tappet::internal::engine::checkpoint::Recipe;
use tappet::internal::events::{Encoder, Mark, Position};
use tappet::internal::{Sink, ir};
use tappet_brokers::{Address, Outlet, Stop, Writer};

use super::plan::Plan;
use super::routes::Route;
use super::state::State;
use super::{Arguments, addresses, destination};
use crate::console;
use crate::failure::Failure;

/// An outlet for each output that is an address. A new run fails at once on one that it cannot reach.
pub fn connect(
    plan: &Plan,
    recipe: &Recipe,
    origin: u64,
    state: Option<&State<'_>>,
) -> Result<Vec<Option<Outlet>>, Failure> {
    let run = state.filter(|_| addresses::any(&plan.outputs)).map(State::writer).transpose()?;
    let run = run.unwrap_or_else(Writer::random_id);
    let connect = |index: usize, route: &Route, address: &Address| {
        let shared = address.writer().map(|name| addresses::shared_id(name, recipe, origin, &plan.inputs, route));
        let id = shared.unwrap_or_else(|| format!("{run}.{index}"));
        let memo = state.map(|state| state.stored().folder.join(format!("sent-{id}")));
        let mut outlet =
            Outlet::open(address, Writer { id, memo, shared: address.writer().is_some() }, &Stop::default())?;
        if state.and_then(State::step).is_none() {
            outlet.connect()?;
        }
        Ok(outlet)
    };
    let outlets = plan.outputs.iter().enumerate();
    let outlets = outlets.map(|(index, route)| route.address.as_ref().map(|it| connect(index, route, it)).transpose());
    Ok(outlets.collect::<Result<_, _>>().map_err(failed)?)
}

/// A run that takes checkpoints has `tracking`, which holds the sink's position if it resumes.
pub fn create(
    arguments: &Arguments,
    program: &ir::Program,
    (route, outlet): (&Route, Option<Outlet>),
    tracking: Option<Option<Position>>,
) -> io::Result<Box<dyn Sink>> {
    let spec = |&index: &usize| {
        let ir::Output { name, stream } = &program.outputs[index];
        OutputSpec { index, name: name.clone(), event: program.streams[*stream].event.clone() }
    };
    let specs: Vec<OutputSpec> = route.streams.iter().map(spec).collect();
    let format = arguments.output_format;
    let sink = match (&outlet, &tracking) {
        (Some(_), _) => {
            connectors::create(Destination::Writer(Box::new(io::sink())), &specs, Some(OutputFormat::JsonLines))?
        }
        (None, Some(from)) => connectors::create_tracked(destination(&route.path), &specs, format, from.as_ref())?,
        (None, None) => connectors::create(destination(&route.path), &specs, format)?,
    };
    sink.notices().iter().for_each(|notice| console::warning(notice));
    Ok(match outlet {
        Some(_) => Box::new(Messages { format: sink, outlet, sent: tracking.flatten().map_or(0, |from| from.bytes) }),
        None => Box::new(sink),
    })
}

struct Messages {
    /// Only for its encoder.
    format: FileSink,
    /// None once it is closed.
    outlet: Option<Outlet>,
    /// The same event has the same number in every run of the sequence, by which the outlet drops repeats.
    sent: u64,
}

/// A broken connection must not look like a closed pipe, which ends a run quietly.
fn failed(error: tappet_brokers::Error) -> io::Error {
    io::Error::other(error.to_string())
}

impl Sink for Messages {
    fn outputs(&self) -> &[usize] {
        self.format.outputs()
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        self.format.encoder()
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let outlet = self.outlet.as_mut().expect("nothing is written after the end");
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.sent += 1;
            outlet.send(self.sent, &bytes[start..end]).map_err(failed)?;
            start = end + 1;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.outlet.as_mut().map_or(Ok(()), Outlet::flush).map_err(failed)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.outlet.take().map_or(Ok(()), Outlet::close).map_err(failed)
    }

    fn mark(&mut self) -> io::Result<Mark> {
        self.flush()?;
        Ok(Mark { position: Position { bytes: self.sent, ..Position::default() }, file: None })
    }
}
