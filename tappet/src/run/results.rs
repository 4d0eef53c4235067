//! What an embedded run gives back.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use tappet_engine::Executable;
use tappet_events::{Type, Value, json, wire};

use super::deserializer::Typed;
use super::{Reject, RunError, error};

/// What a run has given since its results were last taken.
#[derive(Clone)]
#[must_use]
pub struct Results {
    /// The events of every output, in the order that they were emitted.
    pub outputs: Vec<Output>,
    /// The events that were late or early, and the program's faults.
    pub rejects: Vec<Reject>,
    executable: Arc<Executable>,
}

impl Results {
    pub(super) fn new(executable: Arc<Executable>, mut bytes: &[u8], rejects: Vec<tappet_events::Reject>) -> Results {
        let mut outputs = Vec::new();
        while let Ok(index) = wire::take_word(&mut bytes) {
            let mut output = Output { executable: executable.clone(), index: index as usize, event: Value::Null };
            output.event = wire::take(output.ty(), &mut bytes).expect("the encoder wrote an event of this type");
            outputs.push(output);
        }
        Results { outputs, rejects: rejects.into_iter().map(Reject).collect(), executable }
    }

    /// The events of the output called `output`, each read with [`Output::deserialize`].
    pub fn events<'a, T: Deserialize<'a>>(&'a self, output: &str) -> Result<Vec<T>, RunError> {
        let names = self.executable.program().outputs.iter().map(|output| output.name.as_str());
        let index = error::find("output", output, names)?;
        self.outputs.iter().filter(|output| output.index == index).map(Output::deserialize).collect()
    }
}

impl fmt::Debug for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Results").field("outputs", &self.outputs).field("rejects", &self.rejects).finish()
    }
}

/// One event of an output. It displays as the JSON that `tappet run` writes for that output alone.
#[derive(Clone)]
pub struct Output {
    executable: Arc<Executable>,
    index: usize,
    event: Value,
}

impl Output {
    /// The name of its output.
    pub fn name(&self) -> &str {
        &self.executable.program().outputs[self.index].name
    }

    /// Reads the event into any type that its JSON would fit.
    ///
    /// A time also fits a [`SystemTime`](std::time::SystemTime), a duration a
    /// [`Duration`](std::time::Duration), and either an `i64` of nanoseconds.
    pub fn deserialize<'a, T: Deserialize<'a>>(&'a self) -> Result<T, RunError> {
        T::deserialize(Typed { ty: self.ty(), value: &self.event })
            .map_err(|cause| RunError::new(format!("cannot read {self} of output `{}`: {cause}", self.name())))
    }

    fn ty(&self) -> &Type {
        let program = self.executable.program();
        &program.streams[program.outputs[self.index].stream].event
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&json::value_text(self.ty(), &self.event))
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {self}", self.name())
    }
}
