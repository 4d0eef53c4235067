//! Why a call failed, and whether to try it again.

use std::io::{self, Read};
use std::time::Duration;
use std::{error, fmt};

use axum::http::header;

use super::Answer;
use crate::Refusal;
use crate::refusal::Envelope;

const REFUSAL_BYTES_MAX: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub enum ClientError {
    Refused(Refusal),
    /// No answer came, so the request may or may not have been carried out.
    Unreachable(String),
    Other(String),
}

impl ClientError {
    pub fn is_transient(&self) -> bool {
        match self {
            ClientError::Refused(refusal) => refusal.code.is_transient(),
            ClientError::Unreachable(_) => true,
            ClientError::Other(_) => false,
        }
    }

    /// The wait that the service asked for.
    pub fn retry_after(&self) -> Option<Duration> {
        let ClientError::Refused(refusal) = self else { return None };
        refusal.retry_seconds.map(Duration::from_secs)
    }

    pub(super) fn cut_off(url: &str, cause: &dyn fmt::Display) -> ClientError {
        ClientError::Unreachable(format!("lost the connection to {url}: {cause}"))
    }

    pub(super) fn of_transport(url: &str, error: ureq::Error) -> ClientError {
        let is_tls = |error: &io::Error| error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>());
        let unreachable = |cause: &dyn fmt::Display| ClientError::Unreachable(format!("cannot reach {url}: {cause}"));
        match &error {
            ureq::Error::Io(error) if is_tls(error) && error.to_string().contains("CaUsedAsEndEntity") => {
                let remedy = "make it with `-addext basicConstraints=critical,CA:FALSE`";
                ClientError::Other(format!("cannot use TLS with {url}: its certificate is an authority's; {remedy}"))
            }
            ureq::Error::Io(error) if is_tls(error) => ClientError::Other(format!(
                "cannot use TLS with {url}: {error}; it needs a certificate for that host, from an authority that the \
                 system or `--ca FILE` trusts"
            )),
            ureq::Error::Io(error) => unreachable(error),
            ureq::Error::Timeout(_) | ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => unreachable(&error),
            ureq::Error::Protocol(_) if url.starts_with("http:") => {
                ClientError::Other(format!("{url} does not answer in HTTP; if it has TLS, write `https://`"))
            }
            _ => ClientError::Other(format!("cannot ask {url}: {error}")),
        }
    }

    pub(super) fn of_answer(url: &str, answer: Answer) -> ClientError {
        let status = answer.status();
        let wait = answer.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        match serde_json::from_reader(io::BufReader::new(answer.into_body().take(REFUSAL_BYTES_MAX))) {
            Ok(Envelope { error }) => ClientError::Refused(Refusal { retry_seconds: wait, ..error }),
            Err(error) if error.is_io() => ClientError::cut_off(url, &error),
            // A proxy answers so while the service behind it restarts.
            Err(_) if matches!(status.as_u16(), 429 | 502..=504) => {
                ClientError::Unreachable(format!("{url} answers {status}"))
            }
            Err(_) => ClientError::Other(format!("{url} answers {status}, and not as a Tappet service")),
        }
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ClientError::Refused(Refusal { message, .. })
            | ClientError::Unreachable(message)
            | ClientError::Other(message) => f.write_str(message),
        }
    }
}

impl error::Error for ClientError {}
