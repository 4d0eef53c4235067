//! A replica with its journal and its connections.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use mio::Waker;
use tappet_events::time::time_text;
use tappet_trust::{self as protocol, Identity, ReplicaFault, ReplicaNotice};

use crate::clock::Clocks;
use crate::evidence::{keep_proof, rule_title};
use crate::file::{GroupFile, Member, Role};
use crate::journal::Journal;
use crate::metrics::Board;
use crate::net::Network;
use crate::net::handshake::Question;
use crate::rule::Programs;
use crate::{absence, status};

/// The journal is rewritten when it is this much longer than twice what it stands for.
const JOURNAL_SLACK_BYTES: u64 = 256 << 20;
const BOARD_PERIOD: Duration = Duration::from_millis(100);

pub struct Replica {
    core: protocol::Replica,
    network: Network,
    journal: Journal,
    clocks: Clocks,
    file: GroupFile,
    state: PathBuf,
    board: Board,
    stopper: Stopper,
    rules_stopped: Arc<AtomicU64>,
}

/// Ends [`Replica::run`] from another thread.
#[derive(Clone)]
pub struct Stopper {
    is_set: Arc<AtomicBool>,
    waker: Arc<Waker>,
}

impl Stopper {
    pub fn stop(&self) {
        self.is_set.store(true, Ordering::SeqCst);
        // It would otherwise notice at its next heartbeat.
        let _ = self.waker.wake();
    }
}

impl Replica {
    /// Takes up its state, and listens.
    pub fn open(file: &GroupFile, member: &Member, identity: Identity, state: &Path) -> Result<Replica, String> {
        let (journal, records) = Journal::open(state, [file.group.id().0, member.key.0])?;
        let network = Network::new(file, &identity)?;
        let rules_stopped = Arc::new(AtomicU64::new(0));
        let (stopped, names) = (rules_stopped.clone(), file.clone());
        let programs = Programs::new(file.names(Role::Producer), &file.tuning, move |owner| {
            stopped.fetch_add(1, Ordering::Relaxed);
            tracing::warn!(
                "a rule of `{}` takes too much time, and is stopped until it is replaced",
                names.name(owner)
            );
        });
        let core = protocol::Replica::new(identity, Box::new(programs), records)
            .map_err(|error| format!("cannot use the state in {}: {error}", state.display()))?;
        let stopper = Stopper { is_set: Arc::default(), waker: network.waker() };
        let (clocks, board) = (Clocks::new(file), Board::new(member));
        Ok(Replica {
            core,
            network,
            journal,
            clocks,
            file: file.clone(),
            state: state.into(),
            board,
            stopper,
            rules_stopped,
        })
    }

    pub fn misbehave(&mut self, fault: ReplicaFault) {
        self.core.misbehave(fault);
    }

    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    pub fn board(&self) -> Board {
        self.board.clone()
    }

    /// Serves until it is stopped, or cannot write its journal.
    pub fn run(mut self) -> Result<(), String> {
        let (mut frames, mut posted) = (Vec::new(), Instant::now());
        let mut refusals = HashMap::new();
        while !self.stopper.is_set.load(Ordering::SeqCst) {
            let now = self.clocks.now();
            // Refusals are counted, and come as notices.
            frames.drain(..).for_each(|frame| _ = self.core.receive(now, frame));
            let output = self.core.poll(now);
            self.journal.append(&output.store)?;
            self.network.send(output.send);
            if self.journal.bytes() > 2 * self.core.held_bytes() as u64 + JOURNAL_SLACK_BYTES {
                self.journal.replace(&self.core.records())?;
            }
            output.notices.into_iter().for_each(|notice| self.report(notice, &mut refusals));

            let counters = || {
                let own = [
                    ("journal_bytes", self.journal.bytes()),
                    ("rules_stopped", self.rules_stopped.load(Ordering::Relaxed)),
                ];
                [&self.core.counters().named()[..], &own].concat()
            };
            self.network.answer(|question| match question {
                Question::Status => status::answer(&counters()),
                Question::Absence(rule) => absence::answer(&self.core, rule),
            });
            if posted.elapsed() > BOARD_PERIOD {
                self.board.post(counters());
                posted = Instant::now();
            }
            self.network.wait(self.clocks.until(output.wake_at), &mut frames)?;
        }
        Ok(())
    }

    fn report(&self, notice: ReplicaNotice, refusals: &mut HashMap<String, u64>) {
        match notice {
            ReplicaNotice::Misbehaviour(proof) => {
                tracing::warn!("{}", keep_proof(&self.file, &self.state.join("proofs"), &proof));
            }
            ReplicaNotice::Refused { party, refusal } => {
                let message = format!("refused `{}`: {refusal}", self.file.name(party));
                // A forged frame can name any sender, so those that are not members are counted as one.
                let is_member = self.file.members.iter().any(|member| member.party == party);
                let count = refusals.entry(if is_member { message.clone() } else { String::new() }).or_default();
                *count += 1;
                if count.is_power_of_two() {
                    tracing::warn!(count, "{message}");
                }
            }
            ReplicaNotice::Revised { rule, revision, from } => {
                tracing::info!("`{}` has revision {revision} from {}", rule_title(&self.file, &rule), time_text(from));
            }
            ReplicaNotice::Synchronised { rule, context } => {
                let (rule, end) = (rule_title(&self.file, &rule), time_text(context.end));
                tracing::debug!("synchronised a context of `{rule}` that ends at {end}");
            }
            ReplicaNotice::View(view) => tracing::info!("agreement has moved to view {view}"),
        }
    }
}
