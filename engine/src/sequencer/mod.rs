//! Merges the sources into the one sequence, and cuts it into batches.

use std::task::Waker;
use std::time::Instant;

use tappet_events::{Source, Step};
use tappet_language::ir::Input;

use crate::batch::Batch;
use crate::{InputReport, Options, RunError};

pub enum Next {
    Batch(Batch),
    /// Poll again when the waker is woken, or at this time.
    Wait(Option<Instant>),
    /// The batch with an `ending` has been given.
    Done,
}

/// It is `Send`, and never blocks: the workers take turns to poll it.
pub struct Sequencer {}

impl Sequencer {
    /// Everything up to and including `resume_after` is read and skipped.
    pub fn new(
        _inputs: &[Input],
        _sources: Vec<Box<dyn Source>>,
        _options: &Options,
        _resume_after: Option<Step>,
    ) -> Result<Sequencer, RunError> {
        Ok(Sequencer {})
    }

    pub fn poll(&mut self, _waker: &Waker) -> Result<Next, RunError> {
        Ok(Next::Done)
    }

    pub fn reports(&self) -> Vec<InputReport> {
        Vec::new()
    }
}
