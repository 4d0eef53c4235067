//! Where a run takes its batches from.

use std::io;
use std::task::Waker;

use tappet_language::ir::Input;

use super::{Next, Sequencer};
use crate::batch::Batch;
use crate::checkpoint::Checkpointer;
use crate::{InputReport, Job, RunError, Snapshot};

/// Gives a run its sequence, from the step after [`Job::resume`] to a batch with an ending.
///
/// It picks the batches after which checkpoints are taken, with [`Checkpointer::mark`].
pub trait Feed: Send {
    /// Workers call this, so it must not wait.
    fn poll(&mut self, waker: &Waker) -> Result<Next, RunError>;

    /// For each input, what the batches given so far held.
    fn reports(&self) -> Vec<InputReport>;
}

/// Sees each batch before it is run.
pub type BatchHandler = Box<dyn FnMut(&Batch) -> io::Result<()> + Send>;

impl Feed for Sequencer {
    fn poll(&mut self, waker: &Waker) -> Result<Next, RunError> {
        Sequencer::poll(self, waker)
    }

    fn reports(&self) -> Vec<InputReport> {
        Sequencer::reports(self)
    }
}

struct Watched {
    feed: Box<dyn Feed>,
    on_batch: Option<BatchHandler>,
    checkpoints: Option<Checkpointer>,
}

impl Feed for Watched {
    fn poll(&mut self, waker: &Waker) -> Result<Next, RunError> {
        self.checkpoints.as_ref().map_or(Ok(()), Checkpointer::take_failure)?;
        let next = self.feed.poll(waker)?;
        if let (Next::Batch(batch), Some(on_batch)) = (&next, &mut self.on_batch) {
            on_batch(batch).map_err(RunError::Sink)?;
        }
        Ok(next)
    }

    fn reports(&self) -> Vec<InputReport> {
        self.feed.reports()
    }
}

impl Job {
    /// Its feed, or else a sequencer of its sources.
    pub fn take_feed(&mut self, inputs: &[Input]) -> Result<Box<dyn Feed>, RunError> {
        let (sources, checkpoints) = (std::mem::take(&mut self.sources), self.checkpoints.clone());
        let feed = match self.feed.take() {
            Some(feed) if sources.is_empty() => feed,
            Some(_) => return Err(RunError::Setup("a job has sources or a feed, not both".to_owned())),
            None => {
                let sequencer =
                    Sequencer::new(inputs, sources, &self.options, self.resume.as_ref().map(Snapshot::step))?;
                Box::new(sequencer.checkpointed(checkpoints.clone()))
            }
        };
        Ok(Box::new(Watched { feed, on_batch: self.on_batch.take(), checkpoints }))
    }
}
