//! A producer on a thread of its own, which goes on resending while its caller waits for events.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use bytes::Bytes;
use mio::Waker;
use tappet_events::time::time_text;
use tappet_trust::{self as protocol, Identity, ProducerFault, ProducerNotice, PushError};

use crate::clock::{Clocks, wall_time};
use crate::file::GroupFile;
use crate::net::Network;
use crate::rule::{Source, take_event};

const COMMANDS_MAX: usize = 64;
/// It reads acknowledgements and sends at least once for this many bytes of events.
const TURN_BYTES: usize = 256 << 10;

pub struct ProducerOptions {
    /// It gives up when it has been unable to reach enough replicas, or has waited for a change, for this long.
    pub timeout: Duration,
    pub fault: Option<ProducerFault>,
}

/// What became of a producer's events.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sent {
    pub events: u64,
    /// They were older than its own mark, or than what the replicas had sealed.
    pub late: u64,
    /// They were too far ahead of the clock, and were not sent.
    pub early: u64,
    pub too_large: u64,
}

enum Command {
    /// What [`crate::rule::put_event`] writes, and then a mark.
    Events(Vec<u8>, Option<i64>),
    Filter(i64, Option<Bytes>, Sender<Result<u64, String>>),
    Drain(Sender<Sent>),
}

/// A change of the pre-filter whose outcome is awaited.
struct Changing {
    serial: u64,
    began: Instant,
    outcome: Sender<Result<u64, String>>,
}

pub struct Producer {
    commands: SyncSender<Command>,
    waker: Arc<Waker>,
    thread: Option<JoinHandle<Result<(), String>>>,
}

struct Worker {
    core: protocol::Producer,
    network: Network,
    clocks: Clocks,
    file: GroupFile,
    timeout: Duration,
    commands: Receiver<Command>,
    /// The command at hand, and how many bytes of its events have been pushed.
    current: Option<(Command, usize)>,
    changing: Option<Changing>,
    sent: Sent,
    has_warned_of_late: bool,
    /// Since when 2f+1 replicas have had everything.
    drained: Option<Instant>,
}

impl Producer {
    pub fn start(file: &GroupFile, identity: Identity, options: ProducerOptions) -> Result<Producer, String> {
        let network = Network::new(file, &identity)?;
        let mut core = protocol::Producer::new(identity, wall_time() as u64).map_err(|error| error.to_string())?;
        options.fault.into_iter().for_each(|fault| core.misbehave(fault));
        let ((sender, commands), waker) = (mpsc::sync_channel(COMMANDS_MAX), network.waker());
        let worker = Worker {
            core,
            network,
            clocks: Clocks::new(file),
            file: file.clone(),
            timeout: options.timeout,
            commands,
            current: None,
            changing: None,
            sent: Sent::default(),
            has_warned_of_late: false,
            drained: None,
        };
        let thread = thread::Builder::new().name("tappet-producer".into()).spawn(|| worker.run());
        let thread = thread.map_err(|error| format!("cannot start a thread: {error}"))?;
        Ok(Producer { commands: sender, waker, thread: Some(thread) })
    }

    /// Sends what [`crate::rule::put_event`] wrote, and then promises that nothing will come from before `mark`.
    ///
    /// It waits while the replicas are too far behind. A mark of `i64::MAX` ends this producer for ever.
    pub fn send(&mut self, events: Vec<u8>, mark: Option<i64>) -> Result<(), String> {
        self.command(Command::Events(events, mark))
    }

    /// Has the replicas drop, from that time on, those of its events that no output of `program` takes.
    pub fn set_filter(&mut self, from: i64, program: Option<&Source>) -> Result<u64, String> {
        let (sender, outcome) = mpsc::channel();
        self.command(Command::Filter(from, program.map(|source| source.to_bytes().into()), sender))?;
        outcome.recv().map_err(|_| self.failure())?
    }

    /// Waits until 2f+1 replicas have stored everything, and for a while longer for the others.
    pub fn drain(&mut self) -> Result<Sent, String> {
        let (sender, sent) = mpsc::channel();
        self.command(Command::Drain(sender))?;
        sent.recv().map_err(|_| self.failure())
    }

    fn command(&mut self, command: Command) -> Result<(), String> {
        self.commands.send(command).map_err(|_| self.failure())?;
        self.waker.wake().map_err(|error| format!("cannot wake the producer's thread: {error}"))
    }

    fn failure(&mut self) -> String {
        let cause = self.thread.take().and_then(|thread| thread.join().ok()?.err());
        cause.unwrap_or_else(|| "the producer has already failed".to_owned())
    }
}

/// A producer may run for ever, so its totals would tell nobody.
fn count_drop(count: &mut u64, time: i64, cause: &str) {
    *count += 1;
    if count.is_power_of_two() {
        tracing::warn!(count = *count, "dropped the event at {}, as {cause}", time_text(time));
    }
}

impl Worker {
    fn run(mut self) -> Result<(), String> {
        let (mut frames, mut reached) = (Vec::new(), Instant::now());
        loop {
            let now = self.clocks.now();
            // What a faulty replica sends is of no use to a producer.
            frames.drain(..).for_each(|frame| _ = self.core.receive(now, frame));
            let Some(has_more) = self.obey() else { return Ok(()) };
            let output = self.core.poll(now);
            self.network.send(output.send);
            output.notices.into_iter().try_for_each(|notice| self.note(notice))?;
            if self.network.problems().count() <= self.file.group.faults() {
                reached = Instant::now();
            } else if reached.elapsed() > self.timeout {
                return Err(format!("cannot reach enough replicas{}", self.network.describe_problems(&self.file)));
            }
            if let Some(changing) = self.changing.take_if(|changing| changing.began.elapsed() > self.timeout) {
                let _ = changing.outcome.send(Err(self.network.describe_stalled_change(&self.file)));
            }
            self.network
                .wait(if has_more { Duration::ZERO } else { self.clocks.until(output.wake_at) }, &mut frames)?;
        }
    }

    /// Does what can be done of the commands. Gives whether more can be done at once, or none if the handle is gone.
    fn obey(&mut self) -> Option<bool> {
        let mut bytes = 0;
        while bytes < TURN_BYTES {
            let (command, mut done) =
                match self.current.take().map_or_else(|| self.commands.try_recv().map(|it| (it, 0)), Ok) {
                    Ok(current) => current,
                    Err(TryRecvError::Empty) => return Some(false),
                    Err(TryRecvError::Disconnected) => return None,
                };
            let is_finished = match &command {
                Command::Events(events, mark) => {
                    bytes += events.len() - done;
                    let is_pushed = self.push(events, &mut done);
                    mark.filter(|_| is_pushed)
                        .into_iter()
                        .for_each(|time| self.core.mark(self.file.tuning.clock.safe_mark(time)));
                    is_pushed
                }
                Command::Filter(from, program, outcome) => {
                    match self.core.set_filter(*from, program.clone()) {
                        Ok(serial) => {
                            self.changing = Some(Changing { serial, began: Instant::now(), outcome: outcome.clone() })
                        }
                        Err(error) => _ = outcome.send(Err(error.to_string())),
                    }
                    true
                }
                Command::Drain(sent) => {
                    let is_drained = self.is_drained();
                    // The last receipts may have come in this turn, and their notices are not yet read.
                    let late = self.sent.late + self.core.counters().late_events;
                    let _ = is_drained.then(|| sent.send(Sent { late, ..self.sent }));
                    is_drained
                }
            };
            if !is_finished {
                self.current = Some((command, done));
                return Some(false);
            }
        }
        Some(true)
    }

    /// False if the rest must wait.
    fn push(&mut self, events: &[u8], done: &mut usize) -> bool {
        let (mut rest, latest) = (&events[*done..], self.file.tuning.clock.latest_event());
        while let Ok((time, body)) = take_event(&mut rest) {
            match (time <= latest).then(|| self.core.push(time, body)) {
                None => count_drop(&mut self.sent.early, time, "it is over five minutes ahead of the clock"),
                Some(Ok(())) => self.sent.events += 1,
                Some(Err(PushError::Full)) => return false,
                Some(Err(PushError::Late)) => {
                    count_drop(&mut self.sent.late, time, "this producer has marked a later time")
                }
                Some(Err(PushError::TooLarge)) => count_drop(&mut self.sent.too_large, time, "it is too large"),
            }
            *done = events.len() - rest.len();
        }
        true
    }

    /// A replica that is merely slow would miss events, and cost synchronisations, if the producer left at once.
    fn is_drained(&mut self) -> bool {
        let since = self.core.is_drained().then(|| self.drained.unwrap_or_else(Instant::now));
        let settings = &self.file.tuning.protocol;
        let wait = if self.network.problems().next().is_some() { settings.patience } else { settings.grace };
        let is_drained = since.is_some_and(|since| self.core.is_drained_everywhere() || since.elapsed() > wait);
        self.drained = since.filter(|_| !is_drained);
        is_drained
    }

    fn note(&mut self, notice: ProducerNotice) -> Result<(), String> {
        match notice {
            ProducerNotice::Changed(changed) => {
                let changing = self.changing.take_if(|changing| changing.serial == changed.serial);
                let _ = changing.map(|changing| changing.outcome.send(changed.outcome));
            }
            ProducerNotice::Late { .. } => {
                if !std::mem::replace(&mut self.has_warned_of_late, true) {
                    tracing::warn!("the replicas are dropping events that are older than what they have sealed");
                }
            }
            ProducerNotice::LeftBehind { replica } => {
                let name = self.file.name(protocol::Party::Replica(replica));
                tracing::warn!("`{name}` is too far behind, and will miss some events");
            }
            ProducerNotice::Superseded => return Err("a later process is using this producer's key".to_owned()),
        }
        Ok(())
    }
}
