//! `--state`: finding the checkpoint to resume from, and refusing one that is of another run.

use std::collections::BTreeMap;
use std::path::Path;

use clap::{Args, ValueHint};
use tappet::Program;
use tappet::internal::connectors::is_compressed;
use tappet::internal::engine::InputReport;
use tappet::internal::engine::checkpoint::{Checkpoint, Checkpointer, Every, Marker, Purpose, Recipe, Store};
use tappet::internal::events::time::{duration_text, time_text};
use tappet::internal::events::{Position, Step};
use tappet::internal::{self, Job, Report, RunError, Until, ir};
use tappet_brokers::Address;
use xxhash_rust::xxh3::xxh3_64;

use super::live::Stored;
use super::plan::Plan;
use super::routes::Route;
use super::{Arguments, writer};
use crate::console::{self, counted};
use crate::failure::Failure;
use crate::reading::is_dash;
use crate::values;

#[derive(Args)]
#[command(next_help_heading = "Checkpoints")]
pub struct StateFlags {
    /// Keep checkpoints in this folder, and resume from them
    #[arg(long = "state", value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: Option<std::path::PathBuf>,

    /// The time between checkpoints, or a number of events
    #[arg(long, value_name = "DURATION|N", value_parser = values::every, default_value = "5s", requires = "folder")]
    checkpoint_every: Every,
}

/// A locked folder, and what it held.
pub struct State<'a> {
    arguments: &'a Arguments,
    folder: &'a Path,
    store: Store,
    saved: Option<Checkpoint>,
    purpose: Purpose,
}

impl<'a> State<'a> {
    pub fn open(arguments: &'a Arguments) -> Result<Option<State<'a>>, Failure> {
        let Some(folder) = &arguments.state.folder else { return Ok(None) };
        let mut store = Store::open(folder)?;
        let saved = store.load(|warning| console::warning(&warning))?;
        Ok(Some(State { arguments, folder, store, saved, purpose: Purpose::default() }))
    }

    fn refuse(&self, change: String) -> Failure {
        let folder = self.folder.display();
        Failure::Usage(format!("cannot resume from {folder}: {change}\nundo that, or use another `--state` folder"))
    }

    /// A run that resumes is compiled with the library that it started with.
    pub fn compile(&mut self) -> Result<(Program, Recipe), Failure> {
        let (flags, saved) = (&self.arguments.compile, self.saved.as_ref().map(|saved| &saved.purpose().recipe));
        let source = internal::read_source(&self.arguments.program)?;
        if saved.is_some_and(|saved| saved.files.first().is_none_or(|(_, text)| *text != source.text)) {
            return Err(self.refuse(format!("the program {} has changed", source.name)));
        }
        let (compiled, recipe) =
            internal::lower_with_recipe(&flags.compiler(), source, saved.map(|it| &it.library[..]))?;
        if let Some(change) = saved.and_then(|saved| recipe_change(saved, &recipe)) {
            return Err(self.refuse(change));
        }
        self.purpose.recipe = recipe.clone();
        Ok((flags.link(compiled)?, recipe))
    }

    /// Refuses outputs that cannot be resumed, and flags that are not those of the checkpoint.
    pub fn check(&mut self, program: &ir::Program, plan: &Plan) -> Result<(), Failure> {
        let outputs = &plan.outputs;
        if let Some(route) = outputs.iter().find(|route| route.file().is_some_and(is_compressed)) {
            return Err(Failure::Usage(format!(
                "`--state` cannot resume a compressed output such as {}; compress it after the run",
                route.path.display()
            )));
        }
        self.purpose.settings = settings(self.arguments, program, plan);
        let Some(saved) = &self.saved else { return Ok(()) };
        if let Some(change) = difference(&saved.purpose().settings, &self.purpose.settings, str::to_owned) {
            return Err(self.refuse(change));
        }
        match saved.positions().len() == outputs.len() + self.logs().count() {
            true => Ok(()),
            false => Err(self.refuse("the outputs have changed".to_owned())),
        }
    }

    /// The files beside the outputs whose positions a checkpoint has, in order.
    fn logs(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        [&self.arguments.rejects, &self.arguments.record].into_iter().filter_map(Option::as_deref)
    }

    pub fn stored(&self) -> Stored<'_> {
        let (folder, saved) = (self.folder, self.saved.as_ref());
        Stored {
            folder,
            saved: saved.and_then(Checkpoint::feed),
            is_finished: saved.is_some_and(Checkpoint::is_finished),
        }
    }

    /// That of the checkpoint, if there is one.
    pub fn step(&self) -> Option<Step> {
        self.saved.as_ref().map(Checkpoint::step)
    }

    /// The name under which the run numbers the messages that it sends.
    pub fn writer(&self) -> Result<String, Failure> {
        let purpose = [self.purpose.recipe.to_bytes(), format!("{:?}", self.purpose.settings).into_bytes()].concat();
        writer::load_or_make(self.folder, xxh3_64(&purpose), self.saved.is_some())
    }

    /// Where the sink with this number goes on from. The rejects file and the recording come after the sinks.
    pub fn position(&self, index: usize) -> Option<Position> {
        self.saved.as_ref()?.positions().into_iter().nth(index)
    }

    /// Has `run` go on from the checkpoint, unless that is of a run that finished. A feed says what it had `read`.
    pub fn run(
        mut self,
        program: &ir::Program,
        mut job: Job,
        markers: Vec<Marker>,
        read: Option<Vec<InputReport>>,
        run: impl FnOnce(Job) -> Result<Report, RunError>,
    ) -> Result<Report, RunError> {
        if let Some(saved) = self.saved.as_ref().filter(|saved| saved.is_finished()) {
            let mut report = saved.report();
            report.inputs = match read {
                Some(read) => read,
                None => saved.confirm(&program.inputs, job.sources, &job.options)?.inputs,
            };
            console::warning(&format!(
                "the run in {} has already finished; nothing was written",
                self.folder.display()
            ));
            return Ok(report);
        }
        job.resume = self.saved.as_mut().and_then(Checkpoint::take_snapshot);
        if let Some(snapshot) = job.resume.as_ref().filter(|_| !self.arguments.quiet) {
            let Step { now, entry } = snapshot.step();
            let clock = if entry > 0 { format!(", at {}", time_text(now)) } else { String::new() };
            console::say(&format!("resuming from the checkpoint after {}{clock}", counted(entry, "step")));
        }
        let every = self.arguments.state.checkpoint_every;
        let checkpointer = Checkpointer::new(self.store, self.saved, self.purpose, every, markers);
        job.checkpoints = Some(checkpointer.clone());
        checkpointer.conclude(run(job))
    }

    /// Says where each output that cannot be put back, such as a pipe, goes on from.
    pub fn warn_of_streams(&self, outputs: &[Route]) {
        let Some(saved) = self.saved.as_ref().filter(|saved| !saved.is_finished()) else { return };
        let paths = outputs.iter().map(Route::file).chain(self.logs().map(Some)).zip(saved.positions());
        for (path, position) in paths {
            let Some(path) = path.filter(|path| is_dash(path) || !path.is_file()) else { continue };
            let name = if is_dash(path) { "standard output".to_owned() } else { path.display().to_string() };
            let bytes = position.bytes;
            console::warning(&format!("{name} goes on after its first {bytes} bytes, and repeats any that followed"));
        }
    }
}

fn recipe_change(saved: &Recipe, now: &Recipe) -> Option<String> {
    let is_changed = |index: &usize| saved.files.get(*index).is_none_or(|(_, text)| *text != now.files[*index].1);
    if let Some(index) = (0..now.files.len()).find(is_changed) {
        return Some(format!("the program has changed, in {}", now.files[index].0));
    }
    let budget =
        |recipe: &Recipe| Vec::from_iter(recipe.step_budget.map(|it| ("--step-budget".into(), it.to_string())));
    difference(&saved.params, &now.params, |name| format!("--set {name}"))
        .or_else(|| difference(&budget(saved), &budget(now), str::to_owned))
}

/// Describes the first name whose value differs.
fn difference(saved: &[(String, String)], now: &[(String, String)], flag: impl Fn(&str) -> String) -> Option<String> {
    let [saved, now] = [saved, now].map(|pairs| pairs.iter().cloned().collect::<BTreeMap<_, _>>());
    let name = saved.keys().chain(now.keys()).find(|name| saved.get(*name) != now.get(*name))?;
    let [was, is] =
        [&saved, &now].map(|values| values.get(name).map_or("not given".to_owned(), |it| format!("`{it}`")));
    Some(format!("`{}` has changed: it was {was}, and is {is}", flag(name)))
}

/// Flags for reading are left out, because the digest of the input covers them. Files may move between folders.
fn settings(arguments: &Arguments, program: &ir::Program, plan: &Plan) -> Vec<(String, String)> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let route = |route: &Route| {
        let streams: Vec<_> = route.streams.iter().map(|&output| program.outputs[output].name.as_str()).collect();
        format!(
            "{}={}",
            streams.join(","),
            route.address.as_ref().map_or_else(|| name(&route.path), Address::topic_identity)
        )
    };
    let source = |route: &Route| {
        let streams: Vec<_> = route.streams.iter().map(|&input| program.inputs[input].spec.name.as_str()).collect();
        format!("{}={}", streams.join(","), route.address.as_ref().map_or("FILE".to_owned(), Address::topic_identity))
    };
    let writers = plan.outputs.iter().filter_map(|route| route.address.as_ref()?.writer()).collect::<Vec<_>>();
    let until = arguments.options().until.map(|until| match until {
        Until::Time(time) => time_text(time),
        Until::After(span) => format!("+{}", duration_text(span)),
    });
    let settings = [
        ("--input", plan.has_feed.then(|| plan.inputs.iter().map(source).collect::<Vec<_>>().join(" "))),
        ("writer", plan.is_shared.then(|| writers.join(" "))),
        ("--record", arguments.record.as_deref().map(name)),
        ("--output", Some(plan.outputs.iter().map(route).collect::<Vec<_>>().join(" "))),
        ("--output-format", arguments.output_format.map(|format| format.to_string())),
        ("--rejects", arguments.rejects.as_deref().map(name)),
        ("--follow", arguments.follow.then(|| "on".to_owned())),
        ("--strict", arguments.strict.then(|| "on".to_owned())),
        ("--until", until),
    ];
    settings.into_iter().filter_map(|(flag, value)| Some((flag.to_owned(), value?))).collect()
}
