//! The thread that reads one address.

use std::mem;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tappet::internal::RunError;
use tappet_brokers::{Address, Inlet, Kind, Position, Progress, Stop};

use super::entry::Received;
use crate::console;

const RECEIVE_WAIT: Duration = Duration::from_millis(50);
/// What it may have read ahead, and so the most that the pump takes in one turn.
pub const REPORTS_AHEAD_MAX: usize = 4;
/// How long a shared stream goes without a tick before this driver publishes one.
const SHARED_TICK_PERIOD: Duration = Duration::from_millis(200);

pub struct Report {
    pub received: Received,
    pub has_ended: bool,
}

/// What the pump asks of the thread.
#[derive(Default)]
pub struct Wishes {
    pub acknowledge: Option<Position>,
    /// For each partition, if there are several.
    pub paused: Vec<bool>,
}

pub struct InletReader {
    address: Address,
    is_quiet: bool,
    opened: Option<Inlet>,
    running: Option<(Receiver<tappet_brokers::Result<Report>>, JoinHandle<()>)>,
    wishes: Arc<Mutex<Wishes>>,
    stop: Stop,
}

fn failed(error: impl ToString) -> RunError {
    RunError::Source(error.to_string())
}

fn announce(inlet: &Inlet, is_quiet: bool) {
    if let Some(address) = inlet.local_address().filter(|_| !is_quiet) {
        console::say(&format!("listening on tcp://{address}"));
    }
}

impl InletReader {
    pub fn new(address: Address, opens_now: bool, is_quiet: bool) -> Result<InletReader, RunError> {
        let opened = opens_now.then(|| Inlet::open(&address, None)).transpose().map_err(failed)?;
        opened.iter().for_each(|inlet| announce(inlet, is_quiet));
        Ok(InletReader { address, is_quiet, opened, running: None, wishes: Arc::default(), stop: Stop::default() })
    }

    /// Where an inlet that is open already will start.
    pub fn first_position(&self) -> Option<Position> {
        self.opened.as_ref().map(|inlet| inlet.position().clone())
    }

    pub fn start(&mut self, position: Option<Position>, is_shared: bool, waker: Waker) -> Result<(), RunError> {
        let (sender, reports) = mpsc::sync_channel(REPORTS_AHEAD_MAX);
        let (address, opened, stop) = (self.address.clone(), self.opened.take(), self.stop.clone());
        let (reading, is_quiet) = (Reading { sender, waker, wishes: self.wishes.clone(), is_shared }, self.is_quiet);
        let read = move || {
            let open =
                || Inlet::open_patiently(&address, position.as_ref(), &stop).inspect(|it| announce(it, is_quiet));
            if let Err(error) = opened.map_or_else(open, Ok).and_then(|inlet| reading.read(inlet, &stop)) {
                reading.send(Err(error));
            }
        };
        let thread = thread::Builder::new().name("tappet-inlet".to_owned()).spawn(read);
        let thread = thread.map_err(|error| failed(format!("{}: cannot start a thread: {error}", self.address)))?;
        self.running = Some((reports, thread));
        Ok(())
    }

    /// An inlet that is well reports many times a second, with or without messages.
    pub fn poll(&self) -> Result<Option<Report>, RunError> {
        match self.running.as_ref().map_or(Err(TryRecvError::Empty), |(reports, _)| reports.try_recv()) {
            Ok(report) => report.map(Some).map_err(failed),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(super::crashed()),
        }
    }

    pub fn wishes(&self) -> MutexGuard<'_, Wishes> {
        self.wishes.lock().expect("no holder panics")
    }

    /// Waits until the last acknowledgement is on its way.
    pub fn close(&mut self) {
        self.stop.stop();
        if let Some((reports, thread)) = self.running.take() {
            drop(reports);
            // A panic has been printed, and nothing more was wanted of the thread.
            _ = thread.join();
        }
    }
}

impl Drop for InletReader {
    fn drop(&mut self) {
        self.stop.stop();
    }
}

struct Reading {
    sender: SyncSender<tappet_brokers::Result<Report>>,
    waker: Waker,
    wishes: Arc<Mutex<Wishes>>,
    is_shared: bool,
}

impl Reading {
    fn send(&self, report: tappet_brokers::Result<Report>) {
        // A pump that has gone has also set the stop.
        _ = self.sender.send(report);
        self.waker.wake_by_ref();
    }

    fn read(&self, mut inlet: Inlet, stop: &Stop) -> tappet_brokers::Result<()> {
        let (mut paused, mut ticked, mut has_ended) = (Vec::new(), Instant::now(), false);
        loop {
            let is_stopped = stop.is_stopped();
            self.grant_wishes(&mut inlet, &mut paused)?;
            if is_stopped {
                return Ok(());
            }
            if has_ended {
                thread::sleep(RECEIVE_WAIT);
                continue;
            }
            let batch = inlet.receive(RECEIVE_WAIT)?;
            let partitions = batch.partitions.iter().map(|it| (it.progress != Progress::CaughtUp, it.messages.clone()));
            let received = Received { partitions: partitions.collect(), position: batch.position.clone() };
            has_ended = batch.ended;
            if let (true, [(is_behind, messages)]) = (self.is_shared, &received.partitions[..]) {
                if messages.iter().any(|message| message.kind == Kind::Tick) {
                    ticked = Instant::now();
                } else if !is_behind && ticked.elapsed() >= SHARED_TICK_PERIOD {
                    ticked = Instant::now();
                    inlet.publish_tick()?;
                }
            }
            self.send(Ok(Report { received, has_ended }));
        }
    }

    fn grant_wishes(&self, inlet: &mut Inlet, paused: &mut Vec<bool>) -> tappet_brokers::Result<()> {
        let mut wishes = self.wishes.lock().expect("no holder panics");
        let (position, wished) = (wishes.acknowledge.take(), wishes.paused.clone());
        drop(wishes);
        paused.resize(wished.len(), false);
        for (partition, (is, &wished)) in paused.iter_mut().zip(&wished).enumerate() {
            if mem::replace(is, wished) != wished {
                inlet.pause(partition, wished)?;
            }
        }
        position.map_or(Ok(()), |position| inlet.acknowledge(&position))
    }
}
