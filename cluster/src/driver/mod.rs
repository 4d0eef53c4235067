//! The driver: it feeds a job's input to the nodes, and merges and writes what they give back.
//!
//! The `input` thread has the sequencer, and the `output` thread the sinks. Between them the calling thread, in `run`,
//! joins the links to the core of replication, so that neither a long read nor a slow sink holds up a link.

mod input;
mod kept;
mod nodes;
mod output;
mod run;
pub mod standing;
mod timeline;
mod watch;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use tappet_engine::checkpoint::Recipe;
use tappet_engine::outlet::Outlet;
use tappet_engine::pieces::Pieces;
use tappet_engine::{Executable, Job, Linger, Options, Report, RunError};
pub use tappet_replication::Replication;

use self::input::Input;
use self::nodes::Nodes;
use self::output::Output;
use self::run::Run;
use self::timeline::Timeline;
use self::watch::Watch;
use crate::file::Cluster;
use crate::job::protocol::Terms;
use crate::job::usual_workers;

const USUAL_REPLICAS: usize = 2;
/// Messages grow with the slices, so a large cluster does not get one for every thread unless it asks.
const USUAL_SLICES_MAX: usize = 256;
/// A batch costs more between processes than between threads, so fewer are sent.
const BATCH_GAP: Duration = Duration::from_micros(500);
/// How long the first node has to answer at the start.
const START_WAIT: Duration = Duration::from_secs(15);

/// How a job is spread and copied. None of it changes the output.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Copies of each slice. If it is given, so many nodes must be up at the start.
    pub replicas: Option<NonZeroUsize>,
    pub replication: Replication,
    /// The share of its workers' time above which a node's secondaries turn passive.
    pub passive_above: f64,
    pub passive_buffer_bytes: usize,
    /// On each node. The default is its share of its machine's cores.
    pub workers: Option<NonZeroUsize>,
    /// A file that gets a line of JSON ten times a second.
    pub timeline: Option<PathBuf>,
    /// Has each slice report its keys with every batch. Only a standing job shows them.
    pub measure_keys: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            replicas: None,
            replication: Replication::Auto,
            passive_above: 0.5,
            passive_buffer_bytes: 16 << 20,
            workers: None,
            timeline: None,
            measure_keys: false,
        }
    }
}

/// Something that the user should hear of while a job runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Trouble(String),
    News(String),
}

/// A job whose nodes have compiled it, and wait for input.
pub struct Driver {
    pieces: Pieces,
    nodes: Nodes,
    timeline: Option<Timeline>,
}

pub struct Outcome {
    pub report: Report,
    /// The longest time between the writing of two batches.
    pub longest_gap: Duration,
}

fn failed(cause: impl ToString) -> RunError {
    RunError::Failed(cause.to_string())
}

fn draw_run_id() -> Result<u64, RunError> {
    getrandom::u64().map_err(|error| failed(format!("cannot draw a random number: {error}")))
}

impl Driver {
    /// Starts a job process on every node that answers. `executable` is what `recipe` compiles to.
    pub fn connect(
        cluster: Cluster,
        (executable, recipe): (&Executable, &Recipe),
        options: &Options,
        settings: &Settings,
        tell: &mut dyn FnMut(Notice),
    ) -> Result<Driver, RunError> {
        let (listed, path) = (cluster.nodes.len(), cluster.path.display().to_string());
        let replicas = settings.replicas.map_or(USUAL_REPLICAS.min(listed), usize::from);
        if replicas > listed {
            return Err(RunError::Setup(format!("{replicas} replicas need as many nodes, and {path} has {listed}")));
        }
        let workers = settings.workers.map(usize::from);
        let threads = |node| workers.unwrap_or_else(|| usual_workers(nodes::on_host_of(&cluster, node)));
        let threads: usize = cluster.nodes.iter().map(|node| threads(&node.address)).sum();
        let pieces = Pieces::new(executable, options, threads.min(USUAL_SLICES_MAX))?;
        let terms = Terms {
            run: draw_run_id()?,
            recipe: recipe.to_bytes(),
            slices: pieces.cut().slices.clone(),
            seed: pieces.cut().seed,
            state_bytes_max: options.state_bytes_max,
            workers,
            replicas,
            replication: settings.replication,
            passive_above: settings.passive_above,
            passive_buffer_bytes: settings.passive_buffer_bytes,
            measure_latency: options.measure_latency,
            measure_keys: settings.measure_keys,
        };
        terms.config(&pieces).map_err(RunError::Setup)?;

        let mut nodes = Nodes::new(cluster, recipe.files.first().map_or("", |(name, _)| name), terms)?;
        let absences = nodes.gather(START_WAIT, false)?;
        let (ready, reasons) = (nodes.ready().count(), absences.join("; "));
        if ready == 0 {
            return Err(failed(format!("no node can run the job: {reasons}. `tappet cluster up {path}` starts them")));
        }
        if ready < replicas && settings.replicas.is_some() {
            return Err(failed(format!("{replicas} replicas need as many nodes, and only {ready} can run: {reasons}")));
        }
        absences.into_iter().for_each(|reason| tell(Notice::Trouble(format!("going on without {reason}"))));
        if ready < replicas {
            tell(Notice::Trouble("each slice has only one copy until another node joins".to_owned()));
        }
        let timeline = settings.timeline.as_deref().map(|path| Timeline::create(path, &pieces)).transpose()?;
        Ok(Driver { pieces, nodes, timeline })
    }

    /// `executable` and the job's options are those that the driver was connected with.
    pub fn run(
        mut self,
        executable: &Executable,
        mut job: Job,
        tell: &mut dyn FnMut(Notice),
    ) -> Result<Outcome, RunError> {
        if let Linger::Spaced(gap) = &mut job.options.linger {
            *gap = BATCH_GAP.max(*gap);
        }
        let sequencer = job.take_feed(&executable.program().inputs)?;
        let Job { sinks, on_reject, options, resume, checkpoints, .. } = job;
        if options.interpret || options.suspend_after.is_some() {
            return Err(RunError::Setup("a run on a cluster cannot be interpreted or suspended".to_owned()));
        }
        let (program, pieces, waker) = (executable.program(), &self.pieces, self.nodes.endpoint().waker());
        let outlet = Outlet::new(program.outputs.len(), sinks, on_reject, options.strict);
        let outlet = outlet.checkpointed(checkpoints.clone());
        let latencies = options.measure_latency.then(|| pieces.latencies());
        let timeline = self.timeline;

        let (report, longest_gap) = thread::scope(|scope| {
            let mut input = Input::start(scope, sequencer, (pieces, None), latencies.as_ref(), waker.clone());
            let interval = timeline.as_ref().map(Timeline::interval);
            let encoders = outlet.sinks().iter().map(|sink| (sink.outputs().to_vec(), sink.encoder())).collect();
            let (output, writer) =
                Output::start(scope, (outlet, encoders), pieces, options.strict, (latencies.as_ref(), interval), waker);
            let watch = Watch::new(pieces, timeline, None, tell);
            let outcome = Run::start(pieces, self.nodes, watch, checkpoints, resume, &mut input, &output);
            let inputs = input.finish();
            let written = output.finish(writer)?;
            let (mut report, longest_gap) = (written.target.finish(written.outcome.and(outcome))?, written.longest_gap);
            (report.inputs, report.pending_timers) = (inputs, written.pending_timers);
            report.latency = latencies.as_ref().map(|latencies| latencies.finish());
            Ok::<_, RunError>((report, longest_gap))
        })?;
        Ok(Outcome { report, longest_gap })
    }
}
