//! What a cluster's links carry: greetings, frames, messages of replication, and chunks of rows for native code.
//!
//! The first byte chooses among them.

#![no_main]

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::task::Waker;

use libfuzzer_sys::fuzz_target;
use tappet_cluster::link::{BACKLOG_BYTES_MAX, FRAME_BYTES_MAX};
use tappet_engine::outlet::Delivery;
use tappet_engine::pieces::{Address, Chunk, Cut, Header, Pieces};
use tappet_engine::sequencer::{Next, Sequencer};
use tappet_engine::{Options, Report};
use tappet_fuzz::harness::{Setup, Task, compile};
use tappet_fuzz::{inputs, seeds, watchdog};
use tappet_replication::Message;

// These are private to their crate, and need no more of it than `LinkId` and `Event`.
#[path = "../../cluster/src/link/frames.rs"]
#[allow(dead_code)]
mod frames;
#[path = "../../cluster/src/link/greeting.rs"]
#[allow(dead_code)]
mod greeting;
#[path = "../../cluster/src/link/handoff.rs"]
mod handoff;

type LinkId = ();

#[derive(Debug, PartialEq)]
enum Event {
    Frame { link: LinkId, bytes: Vec<u8> },
}

const GREETING: u8 = 0;
const FRAMES: u8 = 1;
const MESSAGE: u8 = 2;
const CHUNKS: u8 = 3;

/// It has no timer, since a header may move the clock on by centuries.
const PROGRAM: &str = r#"
event E { time: time, k: text, n: int, odd: bool?, names: set<text>, groups: map<float, list<text?>> }
machine Keep(e: E, shared rule: E) {
  shared var rules: map<text, int>
  var last: E?
  var names: set<text>
  shared on rule { rules[rule.k] = rule.n }
  on e {
    for name in e.names { names.insert(name) }
    emit { share: 6 // e.n, k: "{e.k} {rules}", names, last }
    last = e
  }
  on end { emit { share: 0, k: key.k, names, last } }
}
input events: E
input rules: E
output kept = Keep(events | by .k, rules)
"#;

static TASK: LazyLock<(Task, Pieces)> = LazyLock::new(|| {
    let task = Task::new(compile(PROGRAM, 9).unwrap(), Vec::new());
    let executable = tappet::internal::executable(&task.program);
    let cut = Pieces::new(executable, &Options::default(), 1).unwrap().cut().clone();
    let pieces = Pieces::with_cut(executable, Cut { seed: 1, ..cut }).unwrap();
    (task, pieces)
});

fuzz_target!(init: seeds::plant("frames", first_inputs()), |data: &[u8]| {
    watchdog::reset();
    match data {
        [GREETING, bytes @ ..] => check_greeting(bytes),
        [FRAMES, size, bytes @ ..] => check_frames(bytes, usize::from(*size) + 1),
        [MESSAGE, bytes @ ..] => check_message(bytes),
        [CHUNKS, bytes @ ..] => _ = run_chunks(bytes),
        _ => {}
    }
});

fn first_inputs() -> Vec<Vec<u8>> {
    let mut inputs = vec![
        seeds::tagged(&[GREETING], greeting::Opening::greeting("0.1.0/1", true, 7).unwrap().0),
        seeds::tagged(&[FRAMES, 2], send(&[b"a frame", b"another", b""])),
    ];
    for tag in 0..12 {
        let padded = |length| [&[0; 8][..], &[tag], &vec![1; length]].concat();
        let whole = (0..60).map(padded).find(|bytes| Message::decode(bytes.clone().into()).is_ok());
        inputs.push(seeds::tagged(&[MESSAGE], whole.unwrap_or_else(|| padded(8))));
    }
    inputs.extend((0..8).flat_map(real_chunks).map(|bytes| seeds::tagged(&[CHUNKS], bytes)));
    inputs
}

/// A node reads a greeting, and passes it to its child with the socket.
fn check_greeting(bytes: &[u8]) {
    let Some(&sent) = bytes.first_chunk().filter(|_| greeting::may_start_greeting(bytes)) else { return };
    assert!(greeting::Opening(sent).version().bytes().all(|byte| byte.is_ascii_graphic()));
    let ((node, child), (mut caller, accepted)) = (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
    handoff::send(&node, accepted.as_fd(), &sent).unwrap();
    let (socket, received) = handoff::receive(&child).unwrap();
    let mut heard = [0];
    caller.write_all(&[7]).and_then(|()| UnixStream::from(socket).read_exact(&mut heard)).unwrap();
    assert_eq!((received, heard), (sent, [7]));
}

fn send(messages: &[&[u8]]) -> Vec<u8> {
    let (mut outbox, mut stream) = (frames::Outbox::default(), Vec::new());
    for message in messages {
        outbox.push_frame(&<[&[u8]; 2]>::from(message.split_at(message.len() / 2))).unwrap();
        while outbox.backlog() > 0 {
            stream.extend_from_slice(outbox.next_bytes());
            outbox.wrote(outbox.next_bytes().len());
        }
    }
    stream
}

fn receive(stream: &[u8], size: usize) -> (Vec<Event>, Result<(), String>) {
    let (mut inbox, mut events) = (frames::Inbox::default(), Vec::new());
    let outcome = stream.chunks(size).try_for_each(|bytes| inbox.feed(bytes, (), &mut events));
    (events, outcome)
}

/// As a stream, they read the same however they arrive. As messages, they arrive as they were sent.
fn check_frames(bytes: &[u8], size: usize) {
    assert_eq!(receive(bytes, size), receive(bytes, usize::MAX));
    let messages: Vec<&[u8]> = bytes.split(|&byte| byte == 0xff).collect();
    let events = messages.iter().map(|message| Event::Frame { link: (), bytes: message.to_vec() });
    assert_eq!(receive(&send(&messages), size), (events.collect(), Ok(())));
}

fn check_message(bytes: &[u8]) {
    let Ok(message) = Message::decode(bytes.to_vec().into()) else { return };
    let mut again = Vec::new();
    message.encode(&mut again);
    assert!(again.len() <= bytes.len());
    assert_eq!(Message::decode(again.into()), Ok(message));
}

fn written(header: &Header, chunks: &[Chunk]) -> Vec<u8> {
    let mut bytes = Vec::new();
    header.write(&mut |part| bytes.extend_from_slice(part));
    chunks.iter().for_each(|chunk| chunk.write(&mut |part| bytes.extend_from_slice(part)));
    bytes
}

/// What the input stage gives for a few events, and what the machine makes of that.
fn real_chunks(seed: u64) -> [Vec<u8>; 2] {
    let (task, pieces) = &*TASK;
    let sources = inputs::sources(task.ir(), &inputs::records(task.ir(), seed, 4, &[]), true, 4);
    let mut sequencer = Sequencer::new(&task.ir().inputs, sources, &Options::default(), None).unwrap();
    let batch = loop {
        if let Next::Batch(batch) = sequencer.poll(Waker::noop()).unwrap() {
            break batch;
        }
    };
    let (header, chunks) = pieces.input_stage().run(0, &batch).unwrap();
    let given = pieces.with_host(|host| host.run((1, 0), &header, &chunks)).unwrap();
    [written(&header, &chunks), written(&header, &given)]
}

/// Whatever passes the check is safe to run, to save and to write out.
fn run_chunks(mut bytes: &[u8]) -> Option<()> {
    let ((task, pieces), header) = (&*TASK, Header::read(&mut bytes).ok()?);
    let chunks = std::iter::from_fn(|| pieces.read_chunk(&header, &mut bytes).ok());
    let (mut for_sinks, for_machine): (Vec<_>, Vec<_>) =
        chunks.partition(|chunk| pieces.address(chunk) == Address::Sinks);
    if for_sinks.is_empty() && for_machine.is_empty() {
        return None;
    }
    pieces.with_host(|host| {
        for_sinks.extend(host.run((1, 0), &header, &for_machine).unwrap());
        host.save((1, 0), header.last);
    });
    task.run_with(Setup::NATIVE, |_, job| {
        let encoders = job.sinks.iter().map(|sink| (sink.outputs().to_vec(), sink.encoder())).collect();
        pieces.output_stage(encoders, false).encode(&header, &for_sinks, Vec::new(), &mut Delivery::default());
        Ok(Report::default())
    });
    Some(())
}
