//! What a run reads and writes, and what kind of run that makes it.

use std::path::Path;

use tappet::Program;
use tappet::internal::{self, connectors};

use super::routes::{self, Route};
use super::{Arguments, addresses, files};
use crate::failure::Failure;
use crate::reading;

pub struct Plan {
    pub inputs: Vec<Route>,
    pub outputs: Vec<Route>,
    /// Its one source is a recording.
    pub is_replay: bool,
    pub is_live: bool,
    /// Its sequence is made by [`live`](super::live), and not from its sources alone.
    pub has_feed: bool,
    /// It is one of two drivers.
    pub is_shared: bool,
}

/// The files that a run writes beside its outputs, each with its flag.
fn logs(arguments: &Arguments) -> Vec<(&'static str, &Path)> {
    let logs = [
        ("--rejects", &arguments.rejects),
        ("--record", &arguments.record),
        ("--timeline", &arguments.spread.timeline),
    ];
    logs.into_iter().filter_map(|(flag, path)| Some((flag, path.as_deref()?))).collect()
}

impl Plan {
    /// Makes every check that needs no file to be opened for writing.
    pub fn new(arguments: &Arguments, program: &Program, has_state: bool) -> Result<Plan, Failure> {
        let ir = internal::executable(program).program();
        let given = [&arguments.input[..], &arguments.sources].concat();
        let inputs = routes::input_routes(&given, &program.inputs().collect::<Vec<_>>())?;
        let outputs = routes::output_routes(&arguments.output, &program.outputs().collect::<Vec<_>>())?;
        let logs = logs(arguments);
        logs.iter().try_for_each(|(_, path)| reading::refuse_address(path))?;
        files::refuse_clashes(&arguments.program, &inputs, &outputs, &logs)?;
        if arguments.output_format.is_none() {
            outputs.iter().filter_map(Route::file).try_for_each(files::refuse_foreign_format)?;
        }
        if let Some(path) = arguments.record.as_ref().filter(|path| connectors::is_compressed(path)) {
            return Err(Failure::Usage(format!(
                "a kill would spoil a compressed recording such as {}; compress it after the run",
                path.display()
            )));
        }
        addresses::check_flags(arguments, &inputs, &outputs)?;

        let recording = inputs.iter().filter_map(Route::file).find(|path| connectors::is_recording(path));
        let is_alone = inputs.len() == 1 && inputs[0].streams.len() == ir.inputs.len() && !arguments.follow;
        if let Some(path) = recording.filter(|_| !is_alone) {
            return Err(Failure::Usage(format!(
                "{} is a recording of all the inputs; give it alone, without a name or `--follow`",
                path.display()
            )));
        }
        let is_replay = recording.is_some();
        let is_marked_live = !is_replay && ir.inputs.iter().any(|input| input.spec.live);
        // Only a feed keeps the journal from which a live run resumes.
        let has_feed = addresses::any(&inputs) || arguments.follow || is_marked_live && has_state;
        let is_live = has_feed || is_marked_live;
        let is_shared = addresses::is_shared(arguments, ir, &inputs, &outputs)?;
        Ok(Plan { inputs, outputs, is_replay, is_live, has_feed, is_shared })
    }

    pub fn written_files<'a>(&'a self, arguments: &'a Arguments) -> impl Iterator<Item = &'a Path> {
        self.outputs.iter().filter_map(Route::file).chain(logs(arguments).into_iter().map(|(_, path)| path))
    }
}
