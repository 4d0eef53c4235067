//! The connectors against servers on loopback.

mod addresses;
mod jetstream;
mod kafka;
mod logins;
mod mqtt;
mod replayable;
mod stored;
mod tcp;
mod webhook;

use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use tappet_brokers::testing::PATIENCE;
use tappet_brokers::{Address, Batch, Error, Inlet, Outlet, Progress, Stop, Writer};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

const CACHE: &str = env!("CARGO_TARGET_TMPDIR");
const WAIT: Duration = Duration::from_millis(20);

/// Starts a broker with the topic `t`, or skips the test.
#[macro_export]
macro_rules! broker {
    ($scheme:expr) => {
        $crate::broker!($scheme, 1)
    };
    ($scheme:expr, $partitions:expr) => {{
        let Some(broker) = tappet_brokers::testing::Broker::start($scheme, $crate::CACHE) else { return };
        broker.create("t", $partitions);
        broker
    }};
}

fn events(numbers: Range<u64>) -> Vec<String> {
    numbers.map(|number| format!(r#"{{"n":{number}}}"#)).collect()
}

#[track_caller]
fn until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "it never came true");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Receives until the condition holds of a batch and of the messages so far, which it gives.
#[track_caller]
fn receive_until(inlet: &mut Inlet, mut done: impl FnMut(&Batch, &[String]) -> bool) -> Vec<String> {
    let mut texts = Vec::new();
    until(|| {
        let batch = inlet.receive(WAIT).unwrap();
        let messages = batch.partitions.iter().flat_map(|partition| partition.messages.iter());
        texts.extend(messages.map(|message| String::from_utf8_lossy(message.payload).into_owned()));
        done(batch, &texts)
    });
    texts
}

#[track_caller]
fn take(inlet: &mut Inlet, count: usize) -> Vec<String> {
    receive_until(inlet, |_, texts| texts.len() >= count)
}

/// Receives until every partition stands so.
#[track_caller]
fn reach(inlet: &mut Inlet, progress: Progress) -> Vec<String> {
    receive_until(inlet, |batch, _| batch.partitions.iter().all(|partition| partition.progress == progress))
}

#[track_caller]
fn failure(inlet: &mut Inlet) -> Error {
    let mut failure = None;
    until(|| {
        failure = inlet.receive(WAIT).err();
        failure.is_some()
    });
    failure.unwrap()
}

fn acknowledge(inlet: &mut Inlet) {
    inlet.acknowledge(&inlet.position().clone()).unwrap();
}

fn outlet(address: &Address, memo: Option<&Path>) -> Outlet {
    let writer = Writer { id: "w".to_owned(), memo: memo.map(Path::to_owned), shared: false };
    Outlet::open(address, writer, &Stop::default()).unwrap()
}

fn try_send(outlet: &mut Outlet, numbers: Range<u64>) -> Result<(), Error> {
    numbers.clone().zip(events(numbers)).try_for_each(|(number, event)| outlet.send(number, event.as_bytes()))?;
    outlet.flush()
}

#[track_caller]
fn send(outlet: &mut Outlet, numbers: Range<u64>) {
    try_send(outlet, numbers).unwrap();
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, words: &str) -> Error {
    let error = result.err().unwrap_or_else(|| panic!("it did not fail with {words:?}"));
    assert!(error.to_string().contains(words), "{error}");
    error
}

/// What any test's clients have logged since the first call, at every level.
fn log() -> String {
    static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());
    static STARTED: Once = Once::new();
    struct Recorder;
    impl std::io::Write for Recorder {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            LOG.lock().unwrap().extend_from_slice(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    // async-nats also logs each message that passes, which would come to hundreds of megabytes.
    let wanted = filter_fn(|event| {
        let is_traffic = ["op", "subject", "bytes"].iter().any(|name| event.fields().field(name).is_some());
        !is_traffic && (event.target(), *event.level()) != ("async_nats", tracing::Level::DEBUG)
    });
    let recorder = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(|| Recorder);
    STARTED.call_once(|| recorder.finish().with(wanted).init());
    String::from_utf8_lossy(&LOG.lock().unwrap()).into_owned()
}
