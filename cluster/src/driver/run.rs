//! The driver's loop: batches in, messages both ways, output and checkpoints out, and a restart when all else fails.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tappet_engine::checkpoint::Checkpointer;
use tappet_engine::pieces::Pieces;
use tappet_engine::{RunError, Snapshot};
use tappet_events::Step;
use tappet_replication::{Bytes, Driver, DriverAction, DriverInput, Loss, NodeId, NodeState, SliceId};

use super::failed;
use super::input::Input;
use super::kept::Kept;
use super::nodes::{Change, Nodes};
use super::output::Output;
use super::watch::Watch;
use crate::job::protocol::pack_header;

/// After a node reports a failure, the batches before that one have this long to come through.
const FAILURE_WAIT: Duration = Duration::from_secs(2);
/// How long a restart waits for a node.
const RESTART_WAIT: Duration = Duration::from_secs(30);
/// Restarts in a row that get no further. The job itself may be what ends its processes.
const FRUITLESS_RESTARTS_MAX: u32 = 5;

/// Batches go by the numbers in their headers.
pub struct Run<'a, 'scope> {
    pieces: &'a Pieces,
    nodes: Nodes,
    watch: Watch<'a>,
    input: &'a mut Input<'scope>,
    output: &'a Output,
    checkpoints: Option<Checkpointer>,
    kept: Kept,
    /// The batches that have been given to the output, in any attempt.
    given: u64,
    /// The batch of a checkpoint that has failed. It is dropped once the sinks have marked it.
    abandoned: Option<u64>,
    failure: Option<Failure>,
}

/// One run id, and the core that goes with it.
struct Attempt {
    core: Driver,
    started: Instant,
    /// The batch that the core counts as its first.
    first: u64,
    /// These three are the first batch that the core has not been given, given back, and heard is written.
    submitted: u64,
    returned: u64,
    written: u64,
    drained: BTreeSet<NodeId>,
}

/// The run stops before `batch`.
struct Failure {
    batch: u64,
    error: RunError,
    deadline: Option<Instant>,
}

impl Attempt {
    fn tell(&mut self, input: DriverInput) {
        self.core.handle(self.started.elapsed(), input);
    }
}

impl<'a, 'scope> Run<'a, 'scope> {
    /// Runs to the end. An `Ok` leaves it to the output to say whether that failed.
    pub fn start(
        pieces: &'a Pieces,
        nodes: Nodes,
        watch: Watch<'a>,
        checkpoints: Option<Checkpointer>,
        resume: Option<Snapshot>,
        input: &'a mut Input<'scope>,
        output: &'a Output,
    ) -> Result<(), RunError> {
        let (kept, abandoned, failure) = (Kept::default(), None, None);
        let mut run = Run { pieces, nodes, watch, input, output, checkpoints, kept, given: 0, abandoned, failure };
        let (mut state, mut fruitless) = (resume, 0);
        loop {
            let given = run.given;
            let mut attempt = run.begin(state)?;
            let loss = run.drive(&mut attempt)?;
            if let Some(failure) = run.failure.take() {
                return Err(failure.error);
            }
            // The nodes have nothing more to give once the last batch is out.
            let Some(loss) = loss.filter(|_| !run.has_given_all()) else { return Ok(()) };
            fruitless = if run.given > given { 0 } else { fruitless + 1 };
            state = run.recover(&loss, fruitless)?;
        }
    }

    fn has_given_all(&mut self) -> bool {
        let last = self.given.checked_sub(1).and_then(|last| self.kept.get(last));
        last.is_some_and(|entry| entry.header.ending.is_some() && !entry.wants_states)
    }

    fn begin(&mut self, state: Option<Snapshot>) -> Result<Attempt, RunError> {
        let states = state.map(|state| self.pieces.split(&state)).transpose()?;
        let states = states.map(|states| states.into_iter().map(Bytes::from).collect());
        let (config, ready) =
            (self.nodes.terms.config(self.pieces).map_err(failed)?, Vec::from_iter(self.nodes.ready()));
        let (core, first) = (Driver::new(config, &ready, states, Duration::ZERO), self.kept.first());
        let (started, drained) = (Instant::now(), BTreeSet::new());
        let mut attempt = Attempt { core, started, first, submitted: first, returned: first, written: first, drained };
        self.nodes.introduce();
        for node in ready {
            attempt.tell(DriverInput::LinkUp(node));
            if self.nodes.is_draining(node) {
                attempt.tell(DriverInput::Drain(node));
            }
        }
        Ok(attempt)
    }

    /// Gives the loss that ended the attempt, if one did.
    fn drive(&mut self, attempt: &mut Attempt) -> Result<Option<Loss>, RunError> {
        let (mut changes, mut reviewed) = (Vec::new(), Duration::MAX);
        loop {
            self.note_written(attempt);
            self.submit(attempt);
            if attempt.core.wake_at() <= attempt.started.elapsed() {
                attempt.tell(DriverInput::Tick);
            }
            // Any input may bring a heartbeat, so a tick is no sign of one.
            if reviewed != attempt.core.wake_at() {
                reviewed = attempt.core.wake_at();
                self.review(attempt)?;
            }
            while let Some(action) = attempt.core.poll_action() {
                match action {
                    DriverAction::Finished => return Ok(None),
                    DriverAction::Lost(loss) => return Ok(Some(loss)),
                    action => self.act(attempt, action),
                }
            }
            let is_due = |failure: &Failure| {
                self.given >= failure.batch || failure.deadline.is_some_and(|deadline| deadline <= Instant::now())
            };
            if self.output.has_failed() || self.failure.as_ref().is_some_and(is_due) {
                return Ok(None);
            }
            // What is replayed counts as written as soon as it comes back.
            let is_replaying = attempt.written < attempt.returned.min(self.output.written());
            let wait = attempt.core.wake_at().saturating_sub(attempt.started.elapsed());
            self.nodes.poll(if is_replaying { Duration::ZERO } else { wait }, &mut changes)?;
            changes.drain(..).for_each(|change| self.handle(attempt, change));
        }
    }

    fn note_written(&mut self, attempt: &mut Attempt) {
        let written = self.output.written();
        if attempt.written < written.min(attempt.returned) {
            attempt.written = written.min(attempt.returned);
            attempt.tell(DriverInput::Written(attempt.written - attempt.first));
        }
        let mut covered = Step::NEVER;
        if let Some(checkpoints) = &self.checkpoints {
            if self.abandoned.take_if(|batch| *batch < written).is_some() {
                checkpoints.abandon();
            }
            if self.kept.wants_checkpoint() {
                checkpoints.hasten();
            }
            covered = checkpoints.committed().unwrap_or(Step::START);
        }
        // The newest batch stays, to say whether the input has ended.
        self.kept.release(attempt.returned.min(self.kept.end().saturating_sub(1)), covered);
    }

    fn submit(&mut self, attempt: &mut Attempt) {
        while attempt.core.has_room() && self.failure.is_none() {
            if attempt.submitted == self.kept.end() {
                match self.input.poll() {
                    Ok(Some(entry)) => self.kept.push(entry),
                    Ok(None) => return,
                    Err(error) => return self.fail(attempt.submitted, error, None),
                }
            }
            let entry = self.kept.get(attempt.submitted).expect("a batch is kept until it has come back");
            let (header, chunks, checkpoint) = (pack_header(&entry.header), entry.chunks.clone(), entry.wants_states);
            attempt.tell(DriverInput::Submit { header, chunks, checkpoint });
            attempt.submitted += 1;
            if entry.header.ending.is_some() {
                attempt.tell(DriverInput::Finish);
            }
        }
    }

    /// The failure of the earliest batch is the one reported.
    fn fail(&mut self, batch: u64, error: RunError, deadline: Option<Instant>) {
        if self.failure.as_ref().is_none_or(|failure| batch < failure.batch) {
            self.failure = Some(Failure { batch, error, deadline });
        }
    }

    fn act(&mut self, attempt: &mut Attempt, action: DriverAction) {
        match action {
            DriverAction::Send(node, message) => self.nodes.send(node, &message),
            DriverAction::Output { chunks, .. } => {
                let batch = attempt.returned;
                attempt.returned += 1;
                let entry = self.kept.get(batch).expect("a batch is kept until it has come back");
                if self.failure.as_ref().is_none_or(|failure| batch < failure.batch)
                    && let Some(taken) = entry.taken.take()
                {
                    self.output.give(entry.header.clone(), taken, chunks);
                    self.given = batch + 1;
                }
            }
            DriverAction::Checkpoint { batch, snapshots } => {
                self.close_checkpoint(attempt.first + batch - 1, Some(snapshots))
            }
            DriverAction::CheckpointFailed { batch } => self.close_checkpoint(attempt.first + batch - 1, None),
            DriverAction::Drained(node) => {
                self.watch.news(format!("node `{}` is drained", self.nodes.name(node)));
                attempt.drained.insert(node);
            }
            DriverAction::Finished | DriverAction::Lost(_) => unreachable!("these end the attempt"),
        }
    }

    fn close_checkpoint(&mut self, batch: u64, states: Option<Vec<(SliceId, Bytes)>>) {
        self.kept.get(batch).into_iter().for_each(|entry| entry.wants_states = false);
        if let Some(line) = self.watch.line {
            return line.give_states(states);
        }
        let checkpoints = self.checkpoints.as_ref().expect("only a run with checkpoints asks for one");
        match states {
            None => self.abandoned = Some(batch),
            Some(states) if states.is_empty() => checkpoints.add_no_state(),
            Some(states) => {
                let count = states.len();
                states.into_iter().for_each(|(_, bytes)| checkpoints.add_state(bytes.into(), count));
            }
        }
    }

    fn handle(&mut self, attempt: &mut Attempt, change: Change) {
        match change {
            Change::Message(node, message) => attempt.tell(DriverInput::Message(node, message)),
            Change::Ready(node) => {
                self.nodes.introduce();
                attempt.tell(DriverInput::LinkUp(node));
                self.watch.joined(self.nodes.name(node));
            }
            Change::Left(node, reason) => {
                self.forget(attempt, node);
                self.watch.lost(self.nodes.name(node), &reason);
            }
            Change::Refused(reason) => self.watch.trouble(format!("going on without {reason}")),
            Change::Draining(node, true) => attempt.tell(DriverInput::Drain(node)),
            Change::Draining(_, false) => {}
            Change::Failed { node, batch, cause } => {
                let error = failed(format!("{cause} (on node `{}`)", self.nodes.name(node)));
                self.fail(batch, error, Some(Instant::now() + FAILURE_WAIT));
            }
        }
    }

    fn forget(&mut self, attempt: &mut Attempt, node: NodeId) {
        attempt.drained.remove(&node);
        attempt.tell(DriverInput::LinkDown(node));
        attempt.tell(DriverInput::Gone(node));
        self.nodes.introduce();
    }

    fn review(&mut self, attempt: &mut Attempt) -> Result<(), RunError> {
        let status = attempt.core.status();
        // A node may have joined while it was being drained.
        for each in &status.nodes {
            if each.state == NodeState::Up && self.nodes.is_draining(each.node) {
                attempt.tell(DriverInput::Drain(each.node));
            }
        }
        // A drain lasts as long as the process, so undoing it takes a new one.
        if let Some(&node) = attempt.drained.iter().find(|&&node| !self.nodes.is_draining(node)) {
            self.nodes.replace(node);
            self.forget(attempt, node);
        }
        self.watch.review(&status, &mut self.nodes)
    }

    /// Makes the nodes ready for another attempt, and gives the state that it starts from.
    fn recover(&mut self, loss: &Loss, fruitless: u32) -> Result<Option<Snapshot>, RunError> {
        let loss = match loss {
            Loss::NoNodes => "no node can be reached".to_owned(),
            Loss::Slice { slice, nodes } => {
                let names: Vec<_> = nodes.iter().map(|&node| format!("`{}`", self.nodes.name(node))).collect();
                let place = if names.is_empty() { String::new() } else { format!(" with {}", names.join(" and ")) };
                let stage = self.pieces.stage_name(slice.stage.into());
                format!("every copy of slice {} of `{stage}` was lost{place}", slice.index)
            }
        };
        if let Some(line) = self.watch.line {
            line.note_loss();
            return Err(failed(loss));
        }
        let Some(checkpoints) = &self.checkpoints else {
            let advice = "The output so far is right; with `--state DIR` a run goes on from its last checkpoint";
            return Err(failed(format!("{loss}. {advice}")));
        };
        let give_up =
            |why: &str| failed(format!("{loss}, and {why}. The same command resumes from the last checkpoint"));
        if fruitless >= FRUITLESS_RESTARTS_MAX {
            return Err(give_up(&format!("{fruitless} restarts have got no further")));
        }
        let state = checkpoints.latest()?;
        let step = state.as_ref().map_or(Step::START, Snapshot::step);
        if !self.kept.follows(step) {
            return Err(give_up("the input since the last checkpoint was too much to keep"));
        }
        self.kept.release(self.given, step);
        let from = if state.is_some() { "the last checkpoint" } else { "the beginning" };
        self.watch.trouble(format!("{loss}; restarting from {from}"));
        self.nodes.replace_all()?;
        let absences = self.nodes.gather(RESTART_WAIT, true)?;
        if self.nodes.ready().next().is_none() {
            return Err(give_up(&format!("no node has come back ({})", absences.join("; "))));
        }
        Ok(state)
    }
}
