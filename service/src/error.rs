//! Why a request was refused.

use std::fmt;

use crate::Plan;

#[derive(Clone, Debug)]
pub enum Error {
    /// A name, key or other argument is not well formed.
    Invalid(String),
    /// The diagnostics, rendered without colour.
    Compile(String),
    /// There is no such program, output or machine, or no program reads the stream.
    NotFound(String),
    /// The replacement would lose state, and was not allowed to.
    NeedsReset(Box<Plan>),
    /// The idempotency key was used before with other bytes, or the program has failed and has no state.
    Conflict(String),
    /// One request is larger than its limit.
    TooLarge(String),
    /// The client has used up one of its [`Limits`](crate::Limits).
    Limit(String),
    /// The client's backlog is full. Nothing was taken; try again after [`Client::room`](crate::Client::room).
    Busy,
    /// The id that was asked for is no longer kept. `first` is the oldest that is.
    Gone { first: u64 },
    /// The service has stopped, or is stopping.
    Stopped,
    /// The state folder cannot be read or written, or the cluster cannot be reached.
    Unavailable(String),
}

impl Error {
    pub(crate) fn no_program(name: &str) -> Error {
        Error::NotFound(format!("there is no program `{}`", name.escape_debug()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Invalid(text)
            | Error::Compile(text)
            | Error::NotFound(text)
            | Error::Conflict(text)
            | Error::TooLarge(text)
            | Error::Limit(text)
            | Error::Unavailable(text) => f.write_str(text),
            Error::NeedsReset(plan) => {
                let lost: Vec<_> = plan.reset.iter().map(|it| format!("`{}` ({})", it.machine, it.reason)).collect();
                write!(f, "the replacement would reset {}", lost.join(", "))
            }
            Error::Busy => f.write_str("the programs are behind; try again shortly"),
            Error::Gone { first } => write!(f, "that id is no longer kept; the oldest is {first}"),
            Error::Stopped => f.write_str("the service is stopping"),
        }
    }
}

impl std::error::Error for Error {}
