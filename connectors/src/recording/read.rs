//! A recording as a source. A thread reads it into blocks and ticks.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::mem;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, Waker};
use std::thread;

use tappet_events::{Block, InputSpec, Origin, Place, Reject, Rows, Source, SourceError};

use super::line::{self, Line};
use super::{SIGNATURE, VERSION};
use crate::read::{Opened, Reading, STACK_BYTES, Stop};
use crate::{Location, Progress, ReadOptions};

const BLOCK_RECORDS_MAX: usize = 4096;
const PARTS_AHEAD_MAX: usize = 16;
const LINE_BYTES_MAX: usize = 1 << 30;

/// It feeds all of a program's inputs, and must be its only source.
pub struct Recording {
    inputs: Vec<usize>,
    parts: Receiver<Part>,
    ahead: VecDeque<Part>,
    waker: Arc<Mutex<Option<Waker>>>,
    tick: Option<i64>,
    is_cut_short: bool,
    progress: Arc<Progress>,
}

enum Part {
    /// Records, and the time to which the clock then moves.
    Records(Block, Option<i64>),
    Last {
        is_whole: bool,
    },
    Failed(SourceError),
}

/// Whether this is a regular file, compressed or not, that starts as a recording does.
pub fn is_recording(path: &Path) -> bool {
    let start = |(opened, reading): (Opened, Reading)| {
        let (mut text, mut start) = (reading.text(opened).ok()?, Vec::new());
        text.by_ref().take(SIGNATURE.len() as u64 + 3).read_to_end(&mut start).ok().map(|_| start)
    };
    let opened = path.is_file().then(|| Reading::open(Location::File(path.to_owned()), &ReadOptions::default()).ok());
    opened.flatten().and_then(start).is_some_and(|start| start == format!("{{\"{SIGNATURE}\"").as_bytes())
}

impl Recording {
    /// `inputs` has all of the program's, in order.
    pub fn open(location: Location, inputs: Vec<InputSpec>) -> Result<Recording, SourceError> {
        let (opened, reading) = Reading::open(location, &ReadOptions::default())?;
        let (sender, parts) = mpsc::sync_channel(PARTS_AHEAD_MAX);
        let (progress, waker) = (reading.progress.clone(), Arc::new(Mutex::new(None)));
        let all = (0..inputs.len()).collect();
        let rows = inputs.iter().map(|spec| Rows::new(spec.event.words())).collect();
        let (arrival, rejects, now) = (Vec::new(), Vec::new(), i64::MIN);
        let mut reader = Reader { inputs, reading, sender, waker, rows, arrival, rejects, now, reached: now };
        let waker = reader.waker.clone();
        let read = move || {
            let outcome = reader.read_all(opened);
            let last = match outcome {
                Ok(is_whole) => Part::Last { is_whole },
                Err(Stop::Failed(error)) => Part::Failed(error),
                Err(Stop::Closed) => return,
            };
            let tick = (reader.now > reader.reached).then_some(reader.now);
            _ = reader.hand_on(tick).and_then(|()| reader.send(last));
        };
        let spawned = thread::Builder::new().name("tappet-read".to_owned()).stack_size(STACK_BYTES).spawn(read);
        spawned.map_err(|error| SourceError(format!("{}: cannot start a thread: {error}", progress.name())))?;
        Ok(Recording { inputs: all, parts, ahead: VecDeque::new(), waker, tick: None, is_cut_short: false, progress })
    }

    /// Waits for its first records, so that a recording that does not fit fails before any output is replaced.
    pub fn wait_for_start(&mut self) -> Result<(), SourceError> {
        while self.ahead.back().is_none_or(|part| matches!(part, Part::Records(block, _) if block.is_empty()))
            && self.ahead.len() < PARTS_AHEAD_MAX
        {
            match self.parts.recv() {
                Ok(Part::Failed(error)) => return Err(error),
                Ok(part) => self.ahead.push_back(part),
                Err(_) => break,
            }
        }
        Ok(())
    }

    pub fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }
}

impl Source for Recording {
    fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    fn is_recording(&self) -> bool {
        true
    }

    fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    fn take_tick(&mut self) -> Option<i64> {
        self.tick.take()
    }

    fn poll(&mut self, waker: &Waker) -> Poll<Result<Option<Block>, SourceError>> {
        *self.waker.lock().unwrap_or_else(PoisonError::into_inner) = Some(waker.clone());
        let name = self.progress.name();
        Poll::Ready(match self.ahead.pop_front().map_or_else(|| self.parts.try_recv(), Ok) {
            Ok(Part::Records(block, tick)) => {
                self.tick = tick;
                Ok(Some(block))
            }
            Ok(Part::Last { is_whole }) => {
                self.is_cut_short = !is_whole;
                Ok(None)
            }
            Ok(Part::Failed(error)) => Err(error),
            Err(TryRecvError::Empty) => return Poll::Pending,
            Err(TryRecvError::Disconnected) => {
                Err(SourceError(format!("{name}: the reader crashed; this is a fault in Tappet")))
            }
        })
    }
}

struct Reader {
    inputs: Vec<InputSpec>,
    reading: Reading,
    sender: SyncSender<Part>,
    waker: Arc<Mutex<Option<Waker>>>,
    /// The block that is being filled.
    rows: Vec<Rows>,
    arrival: Vec<u16>,
    rejects: Vec<(usize, Reject)>,
    /// The recorded clock, and that which the parts so far bring about.
    now: i64,
    reached: i64,
}

/// Nothing that was recorded as an event is rejected, so it is never asked.
struct Nowhere(Arc<str>);

impl Origin for Nowhere {
    fn place(&self, _: usize) -> Place {
        Place { file: self.0.clone(), line: 0 }
    }

    fn text(&self, _: usize) -> Option<String> {
        None
    }
}

/// False if the line is too long, of which only the start has then been read.
fn read_line(text: &mut impl BufRead, line: &mut Vec<u8>, bytes_max: usize) -> io::Result<bool> {
    let length = text.take(bytes_max as u64).read_until(b'\n', line)?;
    Ok(length < bytes_max || line.ends_with(b"\n"))
}

impl Reader {
    /// Says whether the recording has its end.
    fn read_all(&mut self, opened: Opened) -> Result<bool, Stop> {
        let (mut text, mut bytes) = (BufReader::with_capacity(1 << 16, self.reading.text(opened)?), Vec::new());
        let mut is_whole = false;
        for number in 1.. {
            bytes.clear();
            if !read_line(&mut text, &mut bytes, LINE_BYTES_MAX).map_err(|error| self.reading.failure(&error))? {
                return Err(Stop::at(&self.reading, number, format!("the line is longer than {LINE_BYTES_MAX} bytes")));
            }
            // A kill can tear the last line, and nothing that it describes had been run.
            if bytes.is_empty() || !bytes.ends_with(b"\n") && line::tree(&bytes).is_err() {
                if !is_whole {
                    let text = "the recording is cut short, so the replay stops here, as the run did";
                    self.reading.tell("end".to_owned(), number, text.to_owned());
                }
                break;
            }
            let line = match number {
                1 => check_version(&bytes).map(|()| None),
                _ if bytes.trim_ascii().is_empty() => Ok(None),
                _ if is_whole => Err("this follows the end of the recording".to_owned()),
                _ => line::read(&bytes, &self.inputs).map(Some),
            };
            if let Some(line) = line.map_err(|cause| Stop::at(&self.reading, number, cause))? {
                is_whole = matches!(line, Line::End);
                self.add(line, number)?;
            }
        }
        Ok(is_whole)
    }

    fn add(&mut self, line: Line, number: u64) -> Result<(), Stop> {
        match line {
            Line::Tick(now) => self.now = self.now.max(now),
            Line::End => {}
            Line::Reject(reject) => {
                self.make_room(i64::MIN)?;
                self.rejects.push((self.arrival.len(), *reject));
            }
            Line::Event { name, time, now, event } => {
                self.now = self.now.max(now.unwrap_or(time));
                let Some((input, event)) = event else {
                    let text = format!("the program has no input `{name}`, so its events are left out");
                    self.reading.tell(format!("input {name}"), number, text);
                    return Ok(());
                };
                self.make_room(if self.inputs[input].timed { time } else { i64::MIN })?;
                self.rows[input].push_value(&self.inputs[input].event, &event);
                self.arrival.push(input as u16);
            }
        }
        Ok(())
    }

    /// Prepares for a record that by itself brings the clock to `time`.
    fn make_room(&mut self, time: i64) -> Result<(), Stop> {
        if self.now > self.reached.max(time) {
            self.hand_on(Some(self.now))?;
        } else if self.arrival.len() + self.rejects.len() >= BLOCK_RECORDS_MAX {
            self.hand_on(None)?;
        }
        self.reached = self.now;
        Ok(())
    }

    fn hand_on(&mut self, tick: Option<i64>) -> Result<(), Stop> {
        let rows = self.rows.iter_mut().map(|rows| Arc::new(mem::replace(rows, Rows::new(rows.width)))).collect();
        let (arrival, rejects) = (mem::take(&mut self.arrival), mem::take(&mut self.rejects));
        let origin = Arc::new(Nowhere(self.reading.name.clone()));
        self.send(Part::Records(Block { rows, arrival, rejects, origin }, tick))
    }

    fn send(&self, part: Part) -> Result<(), Stop> {
        self.sender.send(part).map_err(|_| Stop::Closed)?;
        self.waker.lock().unwrap_or_else(PoisonError::into_inner).take().inspect(|waker| waker.wake_by_ref());
        Ok(())
    }
}

fn check_version(line: &[u8]) -> Result<(), String> {
    match line::tree(line)?.get(SIGNATURE).and_then(line::number::<u64>) {
        Some(version) if version == u64::from(VERSION) => Ok(()),
        Some(version) => Err(format!("the recording has format version {version}, which this release cannot read")),
        None => Err("this is not the first line of a recording".to_owned()),
    }
}

#[test]
fn a_line_is_read_no_further_than_its_limit() {
    let (mut text, mut line) = (BufReader::new(b"abc\n".chain(io::repeat(b'x'))), Vec::new());
    assert!(read_line(&mut text, &mut line, 4).unwrap());
    assert!(!read_line(&mut text, &mut line, 4).unwrap());
    assert_eq!(line, b"abc\nxxxx");
}
