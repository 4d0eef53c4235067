//! A consumer with its connections, driven by its caller.

use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tappet_trust::{self as protocol, ConsumerFault, ConsumerNotice, Edit, Identity, Party, RuleId};

use crate::clock::{Clocks, wall_time};
use crate::file::{GroupFile, Member, NAME_FORM, Role, is_name};
use crate::journal::Journal;
use crate::metrics::Board;
use crate::net::Network;

/// Only the last record matters, so the journal is rewritten once it is this long.
const JOURNAL_BYTES_MAX: u64 = 1 << 20;

pub struct Consumer {
    core: protocol::Consumer,
    network: Network,
    journal: Option<Journal>,
    clocks: Clocks,
    file: GroupFile,
    party: Party,
    board: Board,
    /// What the last poll asked for. It waits until the caller has dealt with that poll's notices.
    store: Option<Bytes>,
    send: Vec<(Party, Bytes)>,
    wake_at: Duration,
    /// What came while it waited for a change.
    held: Vec<ConsumerNotice>,
}

impl Consumer {
    /// With `state`, it goes on from where it last stopped.
    pub fn open(
        file: &GroupFile,
        member: &Member,
        identity: Identity,
        state: Option<&Path>,
    ) -> Result<Consumer, String> {
        let opened = state.map(|state| Journal::open(state, [file.group.id().0, member.key.0])).transpose()?;
        let (journal, records) = opened.unzip();
        let network = Network::new(file, &identity)?;
        let core = protocol::Consumer::new(identity, wall_time() as u64, records.and_then(|mut all| all.pop()));
        Ok(Consumer {
            core: core.map_err(|error| error.to_string())?,
            network,
            journal,
            clocks: Clocks::new(file),
            file: file.clone(),
            party: member.party,
            board: Board::new(member),
            store: None,
            send: Vec::new(),
            wake_at: Duration::ZERO,
            held: Vec::new(),
        })
    }

    /// The rule that `NAME` or `OWNER/NAME` stands for.
    pub fn rule(&self, title: &str) -> Result<RuleId, String> {
        let (owner, name) = match title.split_once('/') {
            Some((owner, name)) => (self.file.find(Role::Consumer, Some(owner))?.party, name),
            None => (self.party, title),
        };
        if !is_name(name) {
            return Err(format!("`{name}` cannot be the name of a rule, which must be {NAME_FORM}"));
        }
        Ok(RuleId { owner, name: name.to_owned() })
    }

    pub fn watch(&mut self, rule: RuleId) -> Result<(), String> {
        self.wake_at = Duration::ZERO;
        self.core.watch(rule).map_err(|error| error.to_string())
    }

    pub fn misbehave(&mut self, fault: ConsumerFault) {
        self.core.misbehave(fault);
    }

    pub fn board(&self) -> Board {
        self.board.clone()
    }

    /// If it cannot reach enough replicas to accept anything, a line for each that it lacks.
    pub fn outage(&self) -> Option<String> {
        (self.network.problems().count() > self.file.group.faults()).then(|| self.network.describe_problems(&self.file))
    }

    /// Has the replicas agree on a change, and gives the rule's new revision.
    pub fn change(&mut self, rule: RuleId, from: i64, edit: Edit, timeout: Duration) -> Result<u64, String> {
        let (serial, began) = (self.core.change(rule, from, edit).map_err(|error| error.to_string())?, Instant::now());
        self.wake_at = Duration::ZERO;
        while let Some(left) = timeout.checked_sub(began.elapsed()) {
            let mut outcome = None;
            for notice in self.turn(left)? {
                match notice {
                    ConsumerNotice::Changed(changed) if changed.serial == serial => outcome = Some(changed.outcome),
                    other => self.held.push(other),
                }
            }
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
        Err(self.network.describe_stalled_change(&self.file))
    }

    /// Waits until something happens, at most for `timeout`. The next call takes the notices as dealt with.
    pub fn poll(&mut self, timeout: Duration) -> Result<Vec<ConsumerNotice>, String> {
        if self.held.is_empty() { self.turn(timeout) } else { Ok(std::mem::take(&mut self.held)) }
    }

    /// Takes back notices that have not been dealt with after all. They are the next to be given.
    pub fn put_back(&mut self, notices: Vec<ConsumerNotice>) {
        self.held.splice(..0, notices);
    }

    /// Records that all notices so far have been dealt with.
    pub fn commit(&mut self) -> Result<(), String> {
        if let Some(journal) = self.journal.as_mut().filter(|_| self.held.is_empty())
            && let Some(record) = self.store.take()
        {
            if journal.bytes() > JOURNAL_BYTES_MAX { journal.replace(&[record]) } else { journal.append(&[record]) }?;
        }
        self.network.send(std::mem::take(&mut self.send));
        Ok(())
    }

    fn turn(&mut self, timeout: Duration) -> Result<Vec<ConsumerNotice>, String> {
        self.commit()?;
        let mut frames = Vec::new();
        self.network.wait(timeout.min(self.clocks.until(self.wake_at)), &mut frames)?;
        let now = self.clocks.now();
        // Refusals are counted.
        frames.into_iter().for_each(|frame| _ = self.core.receive(now, frame));
        let mut output = self.core.poll(now);
        (self.store, self.send, self.wake_at) = (output.store.pop().or(self.store.take()), output.send, output.wake_at);
        self.board.post(self.core.counters().named());
        Ok(output.notices)
    }
}
