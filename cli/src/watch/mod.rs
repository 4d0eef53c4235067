//! `tappet watch`.

mod printer;
mod typed;

use std::io::{BufRead, BufReader};
use std::num::NonZeroU64;
use std::process::{self, ExitCode};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{mem, thread};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tappet::internal::connectors::OutputFormat;
use tappet_server::{Client, ClientError, Code, Refusal};
use tappet_service::{Feed, ProgramSource, Start};

use self::printer::Printer;
use crate::failure::{Failure, Outcome};
use crate::remote::{self, Patience, ServerFlags};
use crate::signals::Signals;
use crate::{console, values};

#[derive(Args)]
pub struct Arguments {
    /// The program's name on the service
    program: String,

    /// Begin with the oldest that is kept, not with the next to be made
    #[arg(long)]
    from_start: bool,

    /// Begin after this id; ids count from 1
    #[arg(long, value_name = "ID", conflicts_with = "from_start")]
    after: Option<u64>,

    /// Exit after this many
    #[arg(long, value_name = "N", value_parser = values::count)]
    limit: Option<NonZeroU64>,

    /// Print what the events acknowledged so far have given, and exit
    #[arg(long)]
    no_follow: bool,

    /// Print only this output
    #[arg(long, value_name = "NAME")]
    output: Option<String>,

    /// Print rejects, as JSON Lines, in place of outputs
    #[arg(long, conflicts_with_all = ["output", "output_format"])]
    rejects: bool,

    /// The outputs' format [default: JSON Lines, or a table on a terminal]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(OutputFormat::NAMES).try_map(|name| name.parse::<OutputFormat>()))]
    output_format: Option<OutputFormat>,

    /// How long to keep trying while the service is away [default: for ever, or 5s if it has never answered]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    retry_for: Option<Duration>,

    #[command(flatten)]
    server: ServerFlags,
}

struct Watch<'a> {
    arguments: &'a Arguments,
    client: Client,
    patience: Patience,
    feed: Feed,
    start: Start,
    left: u64,
    /// The version whose halt has been reported.
    halted: Option<u64>,
    /// The service could not read the feed, and has given nothing since.
    is_stuck: bool,
    printer: Arc<Mutex<Printer>>,
}

pub fn main(arguments: Arguments) -> Outcome {
    let signals = Signals::block();
    let client = arguments.server.client()?;
    let printer = Arc::new(Mutex::new(Printer::new(&arguments, client.clone())));
    let interrupted = printer.clone();
    thread::spawn(move || {
        signals.wait();
        let mut printer = interrupted.lock().expect("no holder panics");
        process::exit(printer.finish().is_err().into());
    });
    let unless_given = if arguments.from_start || arguments.no_follow { Start::After(0) } else { Start::Next };
    let mut watch = Watch {
        arguments: &arguments,
        client,
        patience: Patience::new(arguments.retry_for, Duration::MAX),
        feed: if arguments.rejects { Feed::Rejects } else { Feed::Outputs },
        start: arguments.after.map_or(unless_given, Start::After),
        left: arguments.limit.map_or(u64::MAX, NonZeroU64::get),
        halted: None,
        is_stuck: false,
        printer: printer.clone(),
    };
    let outcome = watch.run();
    let mut printer = printer.lock().expect("no holder panics");
    let opened = if outcome.is_ok() { printer.open() } else { Ok(()) };
    outcome.and(opened).and(printer.finish()).map(|()| ExitCode::SUCCESS)
}

impl Watch<'_> {
    fn run(&mut self) -> Result<(), Failure> {
        while let Some(error) = if self.arguments.no_follow { self.download()? } else { self.follow()? } {
            self.print(None, true)?;
            match error {
                ClientError::Refused(Refusal { first: Some(first), .. })
                    if self.start == Start::After(0) && self.arguments.after.is_none() =>
                {
                    console::warning(&format!("the lines before id {first} are no longer kept"));
                    self.start = Start::Oldest;
                }
                error => self.patience.bear(error)?,
            }
        }
        Ok(())
    }

    /// Gives the error that kept it from beginning, if one did.
    fn download(&mut self) -> Result<Option<ClientError>, Failure> {
        let Arguments { program, output, .. } = self.arguments;
        let mut lines = match self.client.download(program, self.feed, output.as_deref(), self.start) {
            Ok(body) => BufReader::with_capacity(256 << 10, body),
            Err(error) => return Ok(Some(error)),
        };
        let cut_short =
            |error| Failure::Failed(format!("the service's answer is cut short ({error}); its log may say why"));
        let mut line = Vec::new();
        while self.left > 0 && lines.read_until(b'\n', &mut line).map_err(cut_short)? > 0 {
            self.print(Some(&line), false)?;
            line.clear();
        }
        self.warn_if_halted();
        Ok(None)
    }

    /// Gives what ended the connection, or None at the limit.
    fn follow(&mut self) -> Result<Option<ClientError>, Failure> {
        let Arguments { program, output, .. } = self.arguments;
        let mut following = match self.client.follow(program, self.feed, output.as_deref(), self.start) {
            Ok(following) => following,
            Err(error) => return Ok(Some(error)),
        };
        let mut is_first = true;
        while self.left > 0 {
            match following.read() {
                Ok(None) => self.print(None, true).map(|()| self.warn_if_halted())?,
                Ok(line) => self.print(line, false)?,
                Err(error) => {
                    let is_fault = matches!(&error, ClientError::Refused(it) if it.code == Code::Unavailable);
                    let is_repeated = mem::replace(&mut self.is_stuck, is_fault) && is_fault;
                    return if is_repeated { Err(error.into()) } else { Ok(Some(error)) };
                }
            }
            // Every connection begins with a bare id, which proves nothing about the feed.
            self.is_stuck &= mem::take(&mut is_first);
            self.start = following.resume();
            self.patience.relax();
            if following.is_drained() {
                self.print(None, true)?;
            }
        }
        Ok(None)
    }

    /// Whoever watches for alerts would take a halted program's silence for good news.
    fn warn_if_halted(&mut self) {
        if let Ok(ProgramSource { info, .. }) = self.client.get(&self.arguments.program)
            && let Some(failure) = &info.failure
            && self.halted.replace(info.version) != Some(info.version)
        {
            remote::warn_of_halt(&info.name, failure);
        }
    }

    fn print(&mut self, line: Option<&[u8]>, flush: bool) -> Result<(), Failure> {
        let mut printer = self.printer.lock().expect("no holder panics");
        if let Some(line) = line {
            self.left -= 1;
            printer.print(line)?;
        }
        if flush { printer.flush() } else { Ok(()) }
    }
}
