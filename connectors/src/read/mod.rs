//! Sources. One thread reads, decodes and cuts chunks; others parse them into typed rows.

mod buffer;
mod builder;
mod convert;
pub(crate) mod cut;
mod document;
mod encoding;
pub(crate) mod feed;
mod flaw;
mod follow;
pub(crate) mod header;
mod message;
mod object;
mod origin;
pub(crate) mod parser;
mod pipeline;
pub(crate) mod plan;
mod reading;
pub(crate) mod row;
mod single;
pub(crate) mod sniff;
mod split;
pub(crate) mod survey;
mod unpack;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::thread;

use tappet_events::{Block, InputSpec, Source, SourceError};

pub use buffer::{BufferReader, Stated};
pub(crate) use encoding::to_text;
use follow::Follower;
pub use message::MessageReader;
use pipeline::Pipeline;
pub(crate) use reading::{Opened, Reading, Stop};
pub use single::JsonDecoder;
pub use split::{Piece, split};

use crate::{Location, Progress, ReadOptions};

/// Enough for the deepest JSON that the options allow, also in a debug build.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// A file, pipe or buffer that is being read. Dropping it stops the reading, and does not wait.
pub struct FileSource {
    inputs: Vec<usize>,
    followed: bool,
    pipeline: Arc<Pipeline>,
    progress: Arc<Progress>,
}

/// Starts to read `location` into `inputs`, each given with its index in the program.
///
/// It never waits for content: what is wrong with that is reported by [`Source::poll`].
pub fn open(
    location: Location,
    inputs: &[(usize, &InputSpec)],
    options: &ReadOptions,
) -> Result<FileSource, SourceError> {
    let (opened, mut reading) = Reading::open(location, options)?;
    if inputs.is_empty() || inputs.len() > usize::from(u16::MAX) {
        return Err(SourceError(format!("{}: a source feeds from 1 to {} inputs", reading.name, u16::MAX)));
    }
    reading.declare(inputs.iter().map(|(_, spec)| *spec))?;
    let reading = Arc::new(reading);
    let source = FileSource {
        inputs: inputs.iter().map(|(index, _)| *index).collect(),
        followed: options.follow,
        pipeline: Arc::new(Pipeline::new(options.threads.get())),
        progress: reading.progress.clone(),
    };
    for _ in 0..options.threads.get() {
        let reading = reading.clone();
        source.spawn("tappet-parse", move |pipeline| _ = pipeline.parse(reading))?;
    }
    source.spawn("tappet-read", move |pipeline| {
        if let Err(Stop::Failed(error)) = read_all(opened, &reading, pipeline) {
            pipeline.end(Err(error));
        }
        pipeline.end(Ok(()));
    })?;
    Ok(source)
}

fn read_all(opened: Opened, reading: &Reading, pipeline: &Pipeline) -> Result<(), Stop> {
    let read = |bytes: unpack::Bytes<'_>, at_rest| {
        let mut feed = reading.feed(bytes, at_rest)?;
        let shape = sniff::sniff(&mut feed, reading)?;
        cut::cut(&mut feed, &shape, reading, &mut |chunk| pipeline.push(chunk))
    };
    let (path, file) = match opened {
        Opened::File(path, file) if reading.options.follow => (path, file),
        opened => return opened.into_bytes(reading).and_then(|(bytes, at_rest)| read(bytes, at_rest)),
    };
    let is_closed = || pipeline.is_closed();
    let mut follower = Follower::new(path, file, &is_closed);
    loop {
        read(Box::new(&mut follower), false)?;
        if is_closed() {
            return Ok(());
        }
        let what = follower.restart();
        reading.tell(what.to_owned(), 1, format!("the file was {what}, so it is read again from its start"));
    }
}

impl FileSource {
    pub fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }

    fn spawn(&self, name: &str, work: impl FnOnce(&Pipeline) + Send + 'static) -> Result<(), SourceError> {
        let (pipeline, file) = (self.pipeline.clone(), self.progress.name().to_owned());
        let run = move || {
            if panic::catch_unwind(AssertUnwindSafe(|| work(&pipeline))).is_err() {
                pipeline.fail(SourceError(format!("{file}: the reader crashed; this is a fault in Tappet")));
            }
        };
        match thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(run) {
            Ok(_) => Ok(()),
            Err(error) => Err(SourceError(format!("{}: cannot start a thread: {error}", self.progress.name()))),
        }
    }
}

impl Source for FileSource {
    fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    fn is_live(&self) -> bool {
        self.followed
    }

    fn poll(&mut self, waker: &Waker) -> Poll<Result<Option<Block>, SourceError>> {
        while let Some(parsed) = ready!(self.pipeline.poll(waker))? {
            self.progress.add_skipped(parsed.skipped);
            parsed.notices.into_iter().for_each(|notice| self.progress.tell(notice));
            if !parsed.block.is_empty() || !parsed.block.rejects.is_empty() {
                return Poll::Ready(Ok(Some(parsed.block)));
            }
        }
        Poll::Ready(Ok(None))
    }
}

impl Drop for FileSource {
    fn drop(&mut self) {
        self.pipeline.close();
    }
}
