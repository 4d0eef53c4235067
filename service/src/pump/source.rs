//! From an inlet to the journal. Messages and the position after them are one entry, so a crash repeats none.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tappet_brokers::{Address, Batch, Inlet, Kind, Position, Progress, Scheme, Stop};

use super::{Connector, End, POLL, RETRY_WAIT, rest};
use crate::Error;
use crate::entry::{Entry, Message, SourceName, SourceState};
use crate::runner::Lane;
use crate::tenant::Tenant;
use crate::wait::{block_for, lock};

/// While a sender may be waiting for an acknowledgement.
const BRIEF_POLL: Duration = Duration::from_millis(1);
/// A position also moves past messages of other subjects, which is worth a sync only this often.
const MOVE_GAP: Duration = Duration::from_secs(5);

type Outcome<T> = Result<T, tappet_brokers::Error>;

pub struct Pump {
    tenant: Arc<Tenant>,
    address: Address,
    name: SourceName,
    connector: Arc<Connector>,
    stop: Stop,
    listener: Option<Inlet>,
    /// As the journal last had it.
    state: SourceState,
    /// When a position that had moved without messages was last stored.
    moved: Instant,
    /// Positions to acknowledge, each once an entry of the journal is durable.
    unacknowledged: VecDeque<(u64, Position)>,
}

impl Pump {
    /// A listener is opened here, so that a port in use stops the start.
    pub fn new(
        tenant: Arc<Tenant>,
        (name, address): (SourceName, Address),
        position: Option<Vec<u8>>,
        stop: Stop,
    ) -> Result<Pump, Error> {
        let connector = Connector::new(&tenant, End::Stream(name.stream.clone()), &address);
        let (state, unacknowledged) = (SourceState { position, behind: Vec::new() }, VecDeque::new());
        let moved = Instant::now();
        let mut pump = Pump { tenant, address, name, connector, stop, listener: None, state, moved, unacknowledged };
        if pump.address.scheme() == Scheme::Tcp {
            pump.listener = Some(pump.open().map_err(|error| Error::Unavailable(error.to_string()))?);
        }
        Ok(pump)
    }

    fn open(&self) -> Outcome<Inlet> {
        let inlet = Inlet::open(&self.address, self.state.position.as_deref().map(Position::from_bytes).as_ref())?;
        *lock(&self.connector.health) = Some(inlet.health());
        let mut status = lock(&self.connector.status);
        (status.listening, status.problem) = (inlet.local_address().map(|address| address.to_string()), None);
        Ok(inlet)
    }

    pub fn run(mut self) {
        while !self.stop.is_stopped() {
            let opened = self.listener.take().map_or_else(|| self.open(), Ok);
            let Err(error) = opened.and_then(|inlet| self.pump(inlet)) else { return };
            self.connector.complain(&self.tenant, error.to_string());
            self.unacknowledged.clear();
            // An outage is not silence.
            self.store_state(SourceState { behind: vec![true; self.state.behind.len()], ..self.state.clone() });
            rest(&self.stop, if error.is_transient() { 5 * POLL } else { RETRY_WAIT });
        }
    }

    fn pump(&mut self, mut inlet: Inlet) -> Outcome<()> {
        let position = Some(inlet.position().as_bytes().to_vec());
        self.store_state(SourceState { position, behind: vec![true; inlet.partitions()] });
        let (mut paused, mut has_ended) = (Vec::new(), false);
        while !self.stop.is_stopped() && !self.tenant.is_abandoned() && !has_ended {
            self.acknowledge(&mut inlet)?;
            match self.tenant.obstacle(&self.name.stream) {
                None if self.pause_crowded(&mut inlet, &mut paused)? => {}
                Some(Error::Busy) => {
                    block_for(POLL, self.tenant.room());
                    continue;
                }
                _ => {
                    // What is not being read may be waiting.
                    self.store_state(SourceState { behind: vec![true; inlet.partitions()], ..self.state.clone() });
                    let next = self.tenant.processed.get() + 1;
                    block_for(POLL, self.tenant.processed.reach(next));
                    continue;
                }
            }
            let batch = inlet.receive(if self.unacknowledged.is_empty() { POLL } else { BRIEF_POLL })?;
            has_ended = batch.ended;
            if !self.store(batch) {
                break;
            }
        }
        if let Some(&(last, _)) = self.unacknowledged.back() {
            block_for(RETRY_WAIT, self.tenant.intake.durable.reach(last));
        }
        self.acknowledge(&mut inlet)
    }

    fn acknowledge(&mut self, inlet: &mut Inlet) -> Outcome<()> {
        let durable = self.tenant.intake.durable.get();
        let safe = std::iter::from_fn(|| self.unacknowledged.pop_front_if(|(entry, _)| *entry <= durable)).last();
        safe.map_or(Ok(()), |(_, position)| inlet.acknowledge(&position))
    }

    /// False if the whole inlet is to be left unread.
    fn pause_crowded(&self, inlet: &mut Inlet, paused: &mut Vec<bool>) -> Outcome<bool> {
        paused.resize(inlet.partitions(), false);
        for (partition, is_paused) in paused.iter_mut().enumerate() {
            let lane = Lane::of_partition(&self.name, partition);
            let should_pause = lock(&self.tenant.crowding).should_pause(&lane.name, *is_paused);
            if std::mem::replace(is_paused, should_pause) != should_pause && self.address.scheme() == Scheme::Kafka {
                inlet.pause(partition, should_pause)?;
            }
        }
        Ok(!paused.iter().all(|&is_paused| is_paused))
    }

    /// Journals a change that brings no messages.
    fn store_state(&mut self, state: SourceState) {
        if state != self.state && !state.behind.is_empty() {
            let partitions = vec![Vec::new(); state.behind.len()];
            let entry = Entry::Read { source: self.name.clone(), state: state.clone(), partitions };
            // It fails only when the client is ending.
            self.state = self.tenant.intake.add(entry, Bytes::new(), None).map_or(self.state.clone(), |_| state);
        }
    }

    /// Waits for room. False if it was stopped first, in which case the batch is read again after the next start.
    fn store(&mut self, batch: &Batch) -> bool {
        let behind = batch.partitions.iter().map(|it| it.progress != Progress::CaughtUp && !batch.ended).collect();
        lock(&self.connector.status).lag = batch.partitions.iter().map(|partition| partition.lag).sum();
        if batch.is_empty() {
            let is_due = batch.ended || self.stop.is_stopped() || self.moved.elapsed() > MOVE_GAP;
            let position = is_due.then(|| batch.position.as_bytes().to_vec()).or(self.state.position.clone());
            self.moved = if is_due { Instant::now() } else { self.moved };
            self.store_state(SourceState { position, behind });
            return true;
        }
        let state = SourceState { position: Some(batch.position.as_bytes().to_vec()), behind };
        let (partitions, body) = contents(batch);
        let messages: usize = partitions.iter().map(Vec::len).sum();
        let entry = Entry::Read { source: self.name.clone(), state: state.clone(), partitions };
        let position = loop {
            match self.tenant.offer(&self.name.stream, entry.clone(), body.clone()) {
                Ok(receipt) => break receipt.position,
                Err(_) if self.tenant.is_abandoned() => return false,
                // A stop takes what has been read, which some senders would not send again.
                Err(_) if self.stop.is_stopped() => match self.tenant.intake.add(entry, body, None) {
                    Ok(position) => break position,
                    Err(_) => return false,
                },
                Err(Error::Busy) => _ = block_for(POLL, self.tenant.room()),
                Err(_) => rest(&self.stop, POLL),
            }
        };
        self.state = state;
        self.unacknowledged.push_back((position, batch.position.clone()));
        lock(&self.connector.status).messages += messages as u64;
        true
    }
}

/// Ticks that drivers have put in a stream are left out: the service has its own.
fn contents(batch: &Batch) -> (Vec<Vec<Message>>, Bytes) {
    let mut body = Vec::with_capacity(batch.partitions.iter().map(|it| it.messages.as_lines().len()).sum());
    let mut keep = |message: tappet_brokers::Message<'_>| {
        body.extend_from_slice(message.payload);
        body.push(b'\n');
        Message { offset: message.offset, bytes: message.payload.len(), is_overlong: message.kind == Kind::TooLong }
    };
    let partitions = batch.partitions.iter().map(|partition| {
        partition.messages.iter().filter(|message| message.kind != Kind::Tick).map(&mut keep).collect()
    });
    (partitions.collect(), body.into())
}
