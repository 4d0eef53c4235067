//! Measures reading and writing, in memory, with one parser thread.
//!
//! `cargo run --release -p tappet-connectors --example speed`

use std::hint::black_box;
use std::io;
use std::task::Poll;
use std::thread;
use std::time::Instant;

use tappet_connectors::{Destination, Location, OutputFormat, OutputSpec, ReadOptions, create, open};
use tappet_events::time::{MILLISECOND, parse_time};
use tappet_events::wait::thread_waker;
use tappet_events::{Disorder, EventRef, InputField, InputSpec, Rows, Sink, Source, Type};

const EVENTS: usize = 1_000_000;
const RUNS: usize = 5;

fn trades(event: &Type) -> Rows {
    let (start, mut rows) = (parse_time("2024-01-01T00:00:00Z").expect("a time"), Rows::new(event.words()));
    let mut random = 42u64;
    for index in 0..EVENTS as i64 {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        rows.words.push((start + index / 10 * MILLISECOND) as u64);
        rows.push_text(&format!("S{}", (random >> 20) % 10_000));
        rows.words.push(1 + (random >> 44) % 1000);
    }
    rows
}

fn count(bytes: Vec<u8>, spec: &InputSpec) -> usize {
    let location = Location::Bytes { name: "trades".to_owned(), bytes };
    let mut source = open(location, &[(0, spec)], &ReadOptions::default()).expect("the options are sound");
    let (waker, mut count) = (thread_waker(), 0);
    loop {
        match source.poll(&waker).map(|next| next.expect("the text is sound")) {
            Poll::Ready(Some(block)) => count += block.len(),
            Poll::Ready(None) => return count,
            Poll::Pending => thread::park(),
        }
    }
}

/// The median time for one event, in nanoseconds.
fn measure<T>(mut prepare: impl FnMut() -> T, mut run: impl FnMut(T)) -> f64 {
    let mut times = [(); RUNS].map(|()| {
        let (prepared, start) = (prepare(), Instant::now());
        run(prepared);
        start.elapsed()
    });
    times.sort();
    times[RUNS / 2].as_nanos() as f64 / EVENTS as f64
}

fn main() -> io::Result<()> {
    let event = Type::record([("time", Type::Time), ("symbol", Type::Text), ("price", Type::Int)]);
    let spec = InputSpec {
        name: "trades".to_owned(),
        event: event.clone(),
        fields: vec![InputField::default(); 3],
        timed: true,
        disorder: Disorder::Late(0),
        early: None,
        live: false,
        zone: None,
        year: None,
        matching: None,
    };
    let rows = trades(&event);
    let event_at = |index: usize| EventRef { rows: &rows, offset: (index * rows.width) as u32, stream: 0 };
    let events: Vec<_> = (0..EVENTS).map(event_at).collect();
    let outputs = [OutputSpec { index: 0, name: "trades".to_owned(), event }];

    println!("format  read ns  write ns");
    for format in [OutputFormat::JsonLines, OutputFormat::Json, OutputFormat::Csv] {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("trades");
        let mut sink = create(Destination::File(path.clone()), &outputs, Some(format))?;
        let (mut encoder, mut bytes) = (sink.encoder(), Vec::new());
        encoder.encode(&events, &mut bytes);
        sink.write(&bytes).and_then(|()| sink.finish())?;
        let text = std::fs::read(path)?;

        let read = measure(|| text.clone(), |text| assert_eq!(count(text, &spec), EVENTS));
        let encode_all = |()| {
            for batch in events.chunks(4096) {
                bytes.clear();
                encoder.encode(batch, black_box(&mut bytes));
            }
        };
        println!("{:6}  {read:7.0}  {:8.0}", format.to_string(), measure(|| (), encode_all));
    }
    Ok(())
}
