//! The thread that checks, merges, encodes and writes each batch's output.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::Waker;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use tappet_engine::RunError;
use tappet_engine::outlet::{Delivery, Outlet};
use tappet_engine::pieces::{Address, Chunk, Encoders, Header, Latencies, OutputStage, Pieces};
use tappet_replication::{Received, SliceId};

use super::failed;
use super::kept::Taken;
use super::timeline::Interval;
use crate::job::protocol::{SliceKeys, label, unpack_chunk, unpack_words};

/// The longest that output stays in a sink's buffer, as long as more keeps coming.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

type Arrived = (Header, Taken, Vec<Received>);

/// What takes each batch's output.
pub trait Target: Send {
    /// A checkpoint follows the batch if `is_marked`.
    fn take(&mut self, delivery: &mut Delivery, is_marked: bool) -> Result<(), RunError>;

    fn note_keys(&mut self, _slice: SliceId, _keys: SliceKeys) {}

    /// There is no more for the moment.
    fn flush(&mut self) -> Result<(), RunError> {
        Ok(())
    }
}

impl Target for Outlet {
    fn take(&mut self, delivery: &mut Delivery, is_marked: bool) -> Result<(), RunError> {
        self.deliver(delivery)?;
        if is_marked { self.mark() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), RunError> {
        Outlet::flush(self)
    }
}

pub struct Output {
    /// The bound on batches in flight bounds it.
    queue: Sender<Arrived>,
    written: Arc<AtomicU64>,
}

/// How the thread ended.
pub struct Written<T> {
    pub target: T,
    pub outcome: Result<(), RunError>,
    pub pending_timers: u64,
    /// Between two batches.
    pub longest_gap: Duration,
}

struct Writer<'a, T> {
    target: T,
    pieces: &'a Pieces,
    latencies: Option<&'a Latencies>,
    interval: Option<Arc<Interval>>,
    pending_timers: u64,
    last_write: Option<Instant>,
    longest_gap: Duration,
}

impl Output {
    pub fn start<'scope, T: Target + 'scope>(
        scope: &'scope Scope<'scope, '_>,
        (target, encoders): (T, Encoders),
        pieces: &'scope Pieces,
        strict: bool,
        (latencies, interval): (Option<&'scope Latencies>, Option<Arc<Interval>>),
        waker: Waker,
    ) -> (Output, ScopedJoinHandle<'scope, Written<T>>) {
        let ((queue, arrivals), written) = (mpsc::channel(), Arc::new(AtomicU64::new(0)));
        let (last_write, longest_gap, count) = (None, Duration::ZERO, written.clone());
        let mut writer = Writer { target, pieces, latencies, interval, pending_timers: 0, last_write, longest_gap };
        let thread = scope.spawn(move || {
            let outcome = writer.write_all(&arrivals, pieces.output_stage(encoders, strict), |batches| {
                count.store(batches, SeqCst);
                waker.wake_by_ref();
            });
            let Writer { target, pending_timers, longest_gap, .. } = writer;
            Written { target, outcome, pending_timers, longest_gap }
        });
        (Output { queue, written }, thread)
    }

    pub fn give(&self, header: Header, taken: Taken, chunks: Vec<Received>) {
        // A thread that has ended says why in `finish`.
        let _ = self.queue.send((header, taken, chunks));
    }

    /// The number of batches that have been written. The waker is woken when it rises.
    pub fn written(&self) -> u64 {
        self.written.load(SeqCst)
    }

    /// The thread shares the count for as long as it runs.
    pub fn has_failed(&self) -> bool {
        Arc::strong_count(&self.written) == 1
    }

    /// Waits until it has written what it was given.
    pub fn finish<T>(self, thread: ScopedJoinHandle<'_, Written<T>>) -> Result<Written<T>, RunError> {
        drop(self.queue);
        thread.join().map_err(|_| failed("the output stopped on an internal error"))
    }
}

impl<T: Target> Writer<'_, T> {
    fn write_all(
        &mut self,
        arrivals: &Receiver<Arrived>,
        mut stage: OutputStage,
        done: impl Fn(u64),
    ) -> Result<(), RunError> {
        let mut delivery = Delivery::default();
        let (mut next, mut flushed) = (arrivals.recv().ok(), Instant::now());
        while let Some((header, Taken { rejects, due, events, checkpoint }, received)) = next {
            let chunks = self.read(&header, &received)?;
            stage.encode(&header, &chunks, rejects, &mut delivery);
            self.target.take(&mut delivery, checkpoint)?;
            done(header.batch + 1);

            let now = Instant::now();
            // The last batch may have the work of `on end`, which is no pause.
            let gap = self
                .last_write
                .replace(now)
                .filter(|_| header.ending.is_none())
                .map_or(Duration::ZERO, |last| now - last);
            self.longest_gap = self.longest_gap.max(gap);
            self.latencies.inspect(|latencies| latencies.record_end_to_end(due, events));
            self.interval.as_ref().inspect(|interval| interval.record(due, events, gap));

            next = arrivals.try_recv().ok();
            if next.is_none() || now - flushed >= FLUSH_INTERVAL {
                self.target.flush()?;
                flushed = now;
            }
            next = next.or_else(|| arrivals.recv().ok());
        }
        Ok(())
    }

    fn read(&mut self, header: &Header, received: &[Received]) -> Result<Vec<Chunk>, RunError> {
        let mut chunks = Vec::new();
        for Received { from, edge, bytes } in received {
            let (stage, mut words) = (usize::from(from.stage), unpack_words(bytes));
            match (*edge, self.latencies) {
                (label::TIMERS, _) => self.pending_timers = words.fold(self.pending_timers, u64::saturating_add),
                (label::KEYS, _) => self.target.note_keys(*from, serde_json::from_slice(bytes).unwrap_or_default()),
                (label::TIMING, Some(latencies)) => {
                    let finished_ns = words.next().unwrap_or(0);
                    let sent: Vec<_> = std::iter::from_fn(|| Some((words.next()?, words.next()? as usize))).collect();
                    latencies.record_stage(stage, &sent, finished_ns);
                }
                _ => match unpack_chunk(self.pieces, header, bytes) {
                    Ok((_, chunk)) if self.pieces.address(&chunk) == Address::Sinks => chunks.push(chunk),
                    _ => return Err(failed(format!("`{}` sent damaged rows", self.pieces.stage_name(stage)))),
                },
            }
        }
        Ok(chunks)
    }
}
