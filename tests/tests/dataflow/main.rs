//! How a native run behaves when its source or sink is slow or fails.

use std::io;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use tappet::Compiler;
use tappet::internal::events::{Block, Encoder, EventRef, Origin, Place, SourceError};
use tappet::internal::{Job, Report, Rows, RunError, Sink, Source, executable};

const BLOCK_EVENTS: u64 = 10;

const COUNTING: &str = "
    event Tick { time: time, n: int }
    input ticks: Tick
    output counts = ticks | by { k: .n % 7 } | recent(3, { n: max(.n) }) | by { k: .n % 5 } | recent(2, { n: max(.n) })
      | map({ n: .n ?? -1 })
";

/// Gives the numbers from 0, and fails when it has given `fails_after`.
struct Ticks {
    given: Arc<AtomicU64>,
    fails_after: u64,
}

struct Nowhere;

impl Origin for Nowhere {
    fn place(&self, event: usize) -> Place {
        Place { file: "ticks".into(), line: event as u64 }
    }

    fn text(&self, _: usize) -> Option<String> {
        None
    }
}

impl Source for Ticks {
    fn inputs(&self) -> &[usize] {
        &[0]
    }

    fn poll(&mut self, _: &Waker) -> Poll<Result<Option<Block>, SourceError>> {
        if self.given.load(SeqCst) >= self.fails_after {
            return Poll::Ready(Err(SourceError("the source broke".to_owned())));
        }
        let first = self.given.fetch_add(BLOCK_EVENTS, SeqCst);
        let words = (first..first + BLOCK_EVENTS).flat_map(|number| [number, number]).collect();
        let rows = vec![Arc::new(Rows { width: 2, words, heap: Vec::new() })];
        Poll::Ready(Ok(Some(Block { rows, arrival: Vec::new(), rejects: Vec::new(), origin: Arc::new(Nowhere) })))
    }
}

/// Hands each batch's numbers to a closure.
struct Numbers<F>(F);

struct SecondWords {
    panics_at: u64,
}

impl Encoder for SecondWords {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        for number in events.iter().map(|event| event.row().words[1]) {
            assert_ne!(number, self.panics_at, "the test asked for this panic");
            out.extend(number.to_le_bytes());
        }
    }
}

impl<F: FnMut(Vec<u64>) -> io::Result<()> + Send> Sink for Numbers<F> {
    fn outputs(&self) -> &[usize] {
        &[0]
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(SecondWords { panics_at: 4000 })
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn run(
    workers: usize,
    source: Ticks,
    write: impl FnMut(Vec<u64>) -> io::Result<()> + Send + 'static,
    adjust: impl FnOnce(&mut Job),
) -> Result<Report, RunError> {
    let program = Compiler::new().compile_text("counting.flow", COUNTING).unwrap();
    let mut job = Job::default();
    job.sources.push(Box::new(source));
    job.sinks.push(Box::new(Numbers(write)));
    job.options.workers = NonZeroUsize::new(workers).unwrap();
    job.options.batch = NonZeroUsize::new(BLOCK_EVENTS as usize).unwrap();
    adjust(&mut job);
    executable(&program).run(job)
}

fn endless() -> Ticks {
    Ticks { given: Arc::default(), fails_after: u64::MAX }
}

#[test]
fn the_source_stays_a_bounded_way_ahead_of_the_sink_and_a_sink_error_ends_the_run() {
    for workers in [1, 3] {
        let source = endless();
        let (given, mut written) = (source.given.clone(), 0);
        let write = move |numbers: Vec<u64>| {
            // The other workers get every chance to run ahead.
            (0..20).for_each(|_| std::thread::yield_now());
            let ahead = given.load(SeqCst) - written;
            written += numbers.len() as u64;
            match written {
                _ if ahead > (4 * workers as u64 + 3) * BLOCK_EVENTS => Err(io::Error::other(format!("{ahead} ahead"))),
                3000.. => Err(io::Error::other("the disk is full")),
                _ => Ok(()),
            }
        };
        assert_eq!(run(workers, source, write, |_| {}).unwrap_err().to_string(), "the disk is full");
    }
}

#[test]
fn all_that_was_read_before_a_source_failed_is_written() {
    for (workers, interpret) in [(1, true), (1, false), (3, false)] {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let sink = seen.clone();
        let write = move |numbers| {
            sink.lock().unwrap().extend(numbers);
            Ok(())
        };
        let error =
            run(workers, Ticks { fails_after: 500, ..endless() }, write, |job| job.options.interpret = interpret);
        assert_eq!(error.unwrap_err().to_string(), "the source broke");
        assert_eq!(*seen.lock().unwrap(), (0..500).collect::<Vec<u64>>());
    }
}

#[test]
fn a_panic_on_one_worker_ends_them_all() {
    let error = run(3, endless(), |_| Ok(()), |_| {}).unwrap_err();
    assert_eq!(error.to_string(), "a worker stopped on an internal error");
}

#[test]
fn slices_for_an_unknown_stage_are_refused_with_the_stages_that_there_are() {
    let adjust = |job: &mut Job| job.options.stage_slices.push(("count".to_owned(), NonZeroUsize::MIN));
    assert_eq!(
        run(1, endless(), |_| Ok(()), adjust).unwrap_err().to_string(),
        "there is no stage `count` to slice. The program's stages are: `counts.recent`, `counts.recent#2`"
    );
}

#[test]
fn a_stage_too_large_for_native_code_is_refused_by_name() {
    let fields: String = (0..900).map(|field| format!("f{field}: int, ")).collect();
    let outputs: String = (0..300).map(|output| format!("output copy{output} = wide\n")).collect();
    let text = format!("event Wide {{ time: time, {fields} }}\ninput wide: Wide\n{outputs}");
    let program = Compiler::new().compile_text("wide.flow", &text).unwrap();
    let error = executable(&program).prepare().unwrap_err().to_string();
    assert!(error.starts_with("`input` is too large to compile"), "{error}");
}
