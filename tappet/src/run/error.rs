//! The one error of a run.

use std::fmt;

/// An event that does not fit, a name that the program lacks, or the failure of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunError {
    message: String,
    fatal: bool,
}

impl RunError {
    pub(crate) fn new(message: impl fmt::Display) -> RunError {
        RunError { message: message.to_string(), fatal: false }
    }

    pub(crate) fn into_fatal(self) -> RunError {
        RunError { fatal: true, ..self }
    }

    /// Whether a run that had started has stopped, so that later calls on it will fail too.
    pub fn is_fatal(&self) -> bool {
        self.fatal
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for RunError {}

/// The position of `wanted` among the names of the program's inputs or outputs.
pub fn find<'a>(kind: &str, wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Result<usize, RunError> {
    names.clone().position(|name| name == wanted).ok_or_else(|| {
        let known: Vec<String> = names.map(|name| format!("`{name}`")).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        RunError::new(format!("the program has no {kind} `{wanted}`; it has {known}"))
    })
}
