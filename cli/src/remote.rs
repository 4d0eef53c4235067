//! What the commands that talk to a service share: finding it, and trying again.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use clap::{Args, ValueHint};
use tappet::internal::ir;
use tappet_server::{Client, ClientError, Code};
use tappet_service::ProgramSource;

use crate::console;
use crate::failure::Failure;

const USUAL_URL: &str = "http://127.0.0.1:7700";
/// A service that has never answered is more likely misnamed than restarting.
const FIRST_CONTACT: Duration = Duration::from_secs(5);
const PAUSE_MIN: Duration = Duration::from_millis(20);
/// Well under the silence after which a live clock runs on.
const PAUSE_MAX: Duration = Duration::from_millis(250);

#[derive(Args)]
#[command(next_help_heading = "Service")]
pub struct ServerFlags {
    /// Where the service is [default: $TAPPET_SERVER, or http://127.0.0.1:7700]
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url, global = true)]
    pub server: Option<String>,

    /// A file that holds the token [default: the token is $TAPPET_TOKEN]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, global = true)]
    token_file: Option<PathBuf>,

    /// Trust the certificates in this PEM file, in place of the system's [default: $TAPPET_CA]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, global = true)]
    ca: Option<PathBuf>,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl ServerFlags {
    pub fn client(&self) -> Result<Client, Failure> {
        let url = self.server.clone().or_else(|| variable("TAPPET_SERVER"));
        // The path is not quoted, in case the token itself was given.
        let unreadable = |error| Failure::Usage(format!("cannot read the file that `--token-file` names: {error}"));
        let token = self.token_file.as_ref().map(fs::read_to_string).transpose().map_err(unreadable)?;
        let token = token.or_else(|| variable("TAPPET_TOKEN")).map(|token| token.trim().to_owned());
        let authority = self.ca.clone().or_else(|| variable("TAPPET_CA").map(PathBuf::from));
        Client::new(url.as_deref().unwrap_or(USUAL_URL), token, authority.as_deref()).map_err(Failure::Usage)
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Failure {
        let ClientError::Refused(refusal) = &error else { return Failure::Failed(error.to_string()) };
        match refusal.code {
            Code::Compile => Failure::Usage(refusal.message.trim_start_matches("error: ").to_owned()),
            Code::Invalid => Failure::Usage(error.to_string()),
            Code::Unauthorized => Failure::Failed(format!("{error}; give one in `TAPPET_TOKEN` or `--token-file`")),
            _ => Failure::Failed(error.to_string()),
        }
    }
}

/// Tries again, for a time, after errors that may pass.
pub struct Patience {
    span: Duration,
    usual: Duration,
    /// When the present trouble began.
    since: Option<Instant>,
    pause: Duration,
    has_warned: bool,
}

impl Patience {
    /// `usual` holds, unless a span is `given`, once the service has answered.
    pub fn new(given: Option<Duration>, usual: Duration) -> Patience {
        let (span, usual) = (given.unwrap_or(FIRST_CONTACT), given.unwrap_or(usual));
        Patience { span, usual, since: None, pause: PAUSE_MIN, has_warned: false }
    }

    pub fn attempt<T>(&mut self, mut call: impl FnMut() -> Result<T, ClientError>) -> Result<T, ClientError> {
        loop {
            match call() {
                Ok(value) => {
                    self.relax();
                    return Ok(value);
                }
                Err(error) => self.bear(error)?,
            }
        }
    }

    /// The service has answered.
    pub fn relax(&mut self) {
        (self.span, self.since, self.pause, self.has_warned) = (self.usual, None, PAUSE_MIN, false);
    }

    /// Pauses before another attempt, or gives the error back.
    pub fn bear(&mut self, error: ClientError) -> Result<(), ClientError> {
        if !error.is_transient() || self.since.get_or_insert_with(Instant::now).elapsed() >= self.span {
            return Err(error);
        }
        // Being slowed down is not a fault.
        let is_paced = matches!(&error, ClientError::Refused(it) if matches!(it.code, Code::RateLimited | Code::Busy));
        if !is_paced && !std::mem::replace(&mut self.has_warned, true) {
            console::warning(&format!("{error}; trying again"));
        }
        // One second is the least that `Retry-After` can say.
        let asked = error.retry_after().filter(|wait| wait.as_secs() > 1);
        thread::sleep(asked.unwrap_or(self.pause).min(self.span));
        self.pause = (2 * self.pause).min(PAUSE_MAX);
        Ok(())
    }
}

/// Compiles a deployed program here, for the types of its inputs and outputs.
pub fn compile(program: &ProgramSource) -> Result<ir::Program, Failure> {
    let differs = |error| format!("this release cannot compile the service's `{}`:\n{error}", program.info.name);
    program.compile().map(|compiled| compiled.program).map_err(|error| Failure::Failed(differs(error)))
}

pub fn warn_of_halt(program: &str, failure: &str) {
    console::warning(&format!("`{program}` has been halted, and takes no events until it is replaced: {failure}"));
}
