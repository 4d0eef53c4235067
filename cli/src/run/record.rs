//! `--record`: each batch goes to the file before it is run, so a recording covers all that a killed run wrote.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use tappet::internal::connectors::{Recorder, Tracked};
use tappet::internal::engine::batch::Batch;
use tappet::internal::engine::checkpoint::Marker;
use tappet::internal::engine::sequencer::BatchHandler;
use tappet::internal::events::{Position, Step};
use tappet::internal::ir;

/// A run that resumes gives the file's position and the checkpoint's step.
pub fn create(
    path: &Path,
    program: &ir::Program,
    from: Option<(Position, Step)>,
) -> io::Result<(BatchHandler, Marker)> {
    let (position, step) = from.unzip();
    let mut file = Tracked::open(super::destination(path), position.as_ref())?;
    let name = path.display().to_string();
    let named = move |error: io::Error| io::Error::new(error.kind(), format!("cannot write {name}: {error}"));
    let mut bytes = Vec::new();
    if position.is_none() {
        Recorder::header(&mut bytes);
        file.write_all(&bytes).map_err(&named)?;
    }
    let mut recorder = Recorder::new(program.inputs.iter().map(|input| &input.spec), step.unwrap_or(Step::START).now);
    // The recording runs ahead of the outputs, so its position is kept until the checkpoint asks.
    let marks = Arc::new(Mutex::new(VecDeque::new()));
    let kept = marks.clone();
    let mut record = move |batch: &Batch| {
        bytes.clear();
        batch.entries().for_each(|(now, entry)| recorder.add(now, entry, &mut bytes));
        file.write_all(&bytes).and_then(|()| file.flush())?;
        if batch.checkpoint || batch.ending.is_some() {
            kept.lock().expect("no holder panics").push_back(file.mark()?);
        }
        Ok(())
    };
    let marker = move || {
        let mark = marks.lock().expect("no holder panics").pop_front();
        mark.ok_or_else(|| io::Error::other("a checkpoint lacks the position of the recording"))
    };
    Ok((Box::new(move |batch| record(batch).map_err(&named)), Box::new(marker)))
}
