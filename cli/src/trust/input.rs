//! Reading files as a run does, but into the bodies that a group carries.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use tappet::internal::engine::batch::Batch;
use tappet::internal::engine::sequencer::{Next, Sequencer};
use tappet::internal::events::wait::{park_until, thread_waker};
use tappet::internal::events::{Disorder, InputSpec, Row};
use tappet::internal::group::body::Codec;
use tappet::internal::{Options, Source, connectors, ir};

use crate::console::{self, grouped};
use crate::failure::Failure;
use crate::reading::{self, ReadFlags};
use crate::run::routes;

const SHOWN_MAX: u64 = 10;
/// How the notice of a table without that column ends. It is untrue here, where the field comes from the sender's key.
const NO_PRODUCER: &str = "`producer` always has its default";

#[derive(Args)]
pub struct InputFlags {
    /// A file or `-`, for one input or for all; may be repeated
    #[arg(short, long, value_name = "[NAME=]SOURCE", value_hint = ValueHint::FilePath)]
    pub input: Vec<PathBuf>,

    #[command(flatten)]
    read: ReadFlags,
}

/// The events of some sources, in order of time.
pub struct Reader {
    sequencer: Sequencer,
    codecs: Vec<Codec>,
    progress: Vec<std::sync::Arc<connectors::Progress>>,
    body: Vec<u8>,
}

pub struct Event<'a> {
    pub input: usize,
    pub time: i64,
    pub body: &'a [u8],
    /// What its own `producer` field says.
    pub producer: Option<&'a [u8]>,
}

/// Counts warnings of one kind, and shows the first few.
#[derive(Default)]
pub struct Warnings {
    pub count: u64,
}

impl Warnings {
    pub fn add(&mut self, cause: &str) {
        self.count += 1;
        if self.count <= SHOWN_MAX {
            console::warning(cause);
        } else if self.count.is_power_of_two() {
            console::warning(&format!("{} such warnings so far; the latest: {cause}", grouped(self.count)));
        }
    }
}

impl Reader {
    /// Reads `given` into `specs`. Events give their inputs as indexes into those.
    pub fn open(flags: &InputFlags, given: &[PathBuf], specs: &[InputSpec], follow: bool) -> Result<Reader, Failure> {
        let in_order = |spec: &InputSpec| {
            // Replicas sort by time whatever the order of arrival.
            let sorted = if follow || spec.live { Disorder::Late(0) } else { Disorder::Any };
            let disorder = if spec.disorder == Disorder::AsArrived { sorted } else { spec.disorder };
            ir::Input { spec: InputSpec { disorder, ..spec.clone() }, stream: 0 }
        };
        let inputs: Vec<_> = specs.iter().map(in_order).collect();
        let mut options = flags.read.options();
        options.follow = follow;
        let (mut sources, mut progress) = (Vec::<Box<dyn Source>>::new(), Vec::new());
        for route in routes::input_routes(given, &specs.iter().map(|spec| spec.name.as_str()).collect::<Vec<_>>())? {
            let fed: Vec<_> = route.streams.iter().map(|&input| (input, &inputs[input].spec)).collect();
            let path = route.file().ok_or_else(|| {
                Failure::Usage(format!(
                    "`{}` cannot be read here; pipe `tappet run` to `--input -`",
                    route.path.display()
                ))
            })?;
            let source =
                connectors::open(reading::location(path)?, &fed, &options).map_err(|it| Failure::Usage(it.0))?;
            progress.push(source.progress());
            sources.push(Box::new(source));
        }
        let codecs = specs.iter().map(Codec::new).collect::<Result<_, _>>().map_err(Failure::Usage)?;
        let sequencer = Sequencer::new(&inputs, sources, &Options::default(), None)?;
        Ok(Reader { sequencer, codecs, progress, body: Vec::new() })
    }

    /// Waits for some events, and calls `each` with them. Gives the clock after them, or none at the end.
    pub fn read(&mut self, rejects: &mut Warnings, mut each: impl FnMut(Event<'_>)) -> Result<Option<i64>, Failure> {
        let Some(batch) = self.next_batch()? else { return Ok(None) };
        let notices = self.progress.iter().flat_map(|source| source.take_notices());
        notices.filter(|notice| !notice.ends_with(NO_PRODUCER)).for_each(|notice| console::warning(&notice));
        batch.rejects.iter().for_each(|(_, reject)| rejects.add(&reject.to_string()));
        let mut events: Vec<(u64, usize, Row<'_>)> = Vec::with_capacity(batch.events());
        for run in &batch.runs {
            events.extend(
                run.steps.iter().zip(run.first_row..).map(|(step, row)| (step.entry, run.input, run.rows.row(row))),
            );
        }
        events.sort_by_key(|(entry, ..)| *entry);
        for (_, input, row) in events {
            self.body.clear();
            self.codecs[input].encode(row, &mut self.body);
            each(Event {
                input,
                time: row.time(),
                body: &self.body,
                producer: self.codecs[input].claimed_producer(row),
            });
        }
        Ok(Some(batch.last.now))
    }

    fn next_batch(&mut self) -> Result<Option<Batch>, Failure> {
        let waker = thread_waker();
        loop {
            match self.sequencer.poll(&waker)? {
                Next::Batch(batch) => return Ok(Some(batch)),
                Next::Wait(until) => park_until(until),
                Next::Done => return Ok(None),
            }
        }
    }
}
