//! The workers' turns at the sequencer, and the bound on batches in flight.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Instant;

use timely::scheduling::SyncActivator;

use super::run::{Run, lock};
use super::stopwatch::Task;
use crate::InputReport;
use crate::batch::Batch;
use crate::native::pieces::Header;
use crate::sequencer::{Feed, Next};

/// Enough that no worker idles while another is slow with one batch.
const BATCHES_IN_FLIGHT_PER_WORKER: u64 = 4;

pub struct Intake {
    sequencer: Mutex<Box<dyn Feed>>,
    alarm: Arc<Alarm>,
    waker: Waker,
    in_flight_max: u64,
    taken: AtomicU64,
    /// A worker waits for a batch to be written.
    is_stalled: AtomicBool,
    /// The sequencer had nothing when it was last asked.
    is_idle: AtomicBool,
}

pub enum Turn {
    Batch(Header, Batch),
    Wait(Option<Instant>),
    Done,
}

/// Schedules every worker's source operator.
#[derive(Default)]
struct Alarm(Mutex<Vec<SyncActivator>>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        // A worker that has ended needs no waking.
        lock(&self.0).iter().for_each(|activator| _ = activator.activate());
    }
}

impl Intake {
    pub fn new(sequencer: Box<dyn Feed>, workers: usize) -> Intake {
        let alarm = Arc::new(Alarm::default());
        Intake {
            sequencer: Mutex::new(sequencer),
            waker: alarm.clone().into(),
            alarm,
            in_flight_max: BATCHES_IN_FLIGHT_PER_WORKER * workers as u64,
            taken: AtomicU64::new(0),
            is_stalled: AtomicBool::new(false),
            is_idle: AtomicBool::new(false),
        }
    }

    pub fn register(&self, activator: SyncActivator) {
        lock(&self.alarm.0).push(activator);
    }

    pub fn wake_all(&self) {
        self.waker.wake_by_ref();
    }

    /// Call when a batch has been written.
    pub fn relieve(&self) {
        if self.is_stalled.swap(false, SeqCst) {
            self.wake_all();
        }
    }

    /// Whether the run waits for input, having taken just this many batches.
    pub fn is_idle_after(&self, batches: u64) -> bool {
        self.is_idle.load(SeqCst) && self.taken.load(SeqCst) == batches
    }

    pub fn take(&self, run: &Run, worker: usize) -> Turn {
        let mut sequencer = lock(&self.sequencer);
        let number = self.taken.load(SeqCst);
        if !run.goes_on_to(number) {
            return Turn::Done;
        }
        let is_full = || number - run.exit.written() >= self.in_flight_max;
        if is_full() {
            // The second look catches a batch that was written just before the flag was set.
            self.is_stalled.store(true, SeqCst);
            if is_full() {
                return Turn::Wait(None);
            }
        }
        let next = run.stopwatch.time(Task::Sequence, || sequencer.poll(&self.waker));
        self.is_idle.store(matches!(next, Ok(Next::Wait(_))), SeqCst);
        match next {
            Ok(Next::Batch(batch)) => {
                self.taken.store(number + 1, SeqCst);
                if batch.checkpoint {
                    run.begin_checkpoint(number);
                }
                if batch.ending.is_some() {
                    self.wake_all();
                }
                Turn::Batch(Header::of(&batch, number, worker), batch)
            }
            Ok(Next::Wait(until)) => Turn::Wait(until),
            Ok(Next::Done) => Turn::Done,
            Err(error) => {
                run.fail(number, error);
                Turn::Done
            }
        }
    }

    pub fn reports(&self) -> Vec<InputReport> {
        lock(&self.sequencer).reports()
    }
}
