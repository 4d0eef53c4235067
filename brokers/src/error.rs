//! Failures, told apart by whether to try again.

use std::fmt::{self, Display};
use std::io;

use crate::Address;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    outlook: Outlook,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outlook {
    Transient,
    Refused,
    Fatal,
    Stopped,
}

impl Error {
    fn new(outlook: Outlook, message: impl Display) -> Error {
        // Part of it may be a server's words, which must not steer a terminal or forge a log line.
        Error { outlook, message: message.to_string().replace(char::is_control, " ") }
    }

    pub(crate) fn transient(message: impl Display) -> Error {
        Error::new(Outlook::Transient, message)
    }

    /// A wrong login or a missing topic. It is a mistake in an address that has never worked, and an outage in one that
    /// has.
    pub(crate) fn refused(message: impl Display) -> Error {
        Error::new(Outlook::Refused, message)
    }

    pub(crate) fn fatal(message: impl Display) -> Error {
        Error::new(Outlook::Fatal, message)
    }

    pub(crate) fn stopped() -> Error {
        Error::new(Outlook::Stopped, "stopped while waiting")
    }

    /// A failure of a socket. One that TLS raised will not pass by waiting.
    pub(crate) fn network(error: io::Error) -> Error {
        match error.get_ref() {
            Some(cause) if cause.is::<rustls::Error>() => Error::refused(format!("TLS: {cause}")),
            _ => Error::transient(error),
        }
    }

    pub(crate) fn at(self, address: &Address) -> Error {
        Error { message: format!("{address}: {}", self.message), ..self }
    }

    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        self.outlook == Outlook::Transient
    }

    /// Whether a [`Stop`](crate::Stop) ended the call.
    pub fn is_stopped(&self) -> bool {
        self.outlook == Outlook::Stopped
    }

    /// Whether to keep trying an address that has worked before.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self.outlook, Outlook::Transient | Outlook::Refused)
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> io::Error {
        io::Error::other(error)
    }
}
