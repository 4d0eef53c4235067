//! `tappet token`: the file that says who may use a service.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use clap::{Args, Subcommand, ValueHint};
use tappet::internal::events::time::{SECOND, time_text};
use tappet_server::tokens::{self, Entry, Grant};

use crate::console;
use crate::failure::{Failure, Outcome};

#[derive(Subcommand)]
pub enum Command {
    /// Make a token and print it; the file keeps only its hash
    Add {
        /// The client that it is for, which may have several
        #[arg(required_unless_present = "metrics")]
        client: Option<String>,
        /// Make one that reads every client's metrics, and nothing else
        #[arg(long, conflicts_with = "client")]
        metrics: bool,
        #[command(flatten)]
        file: File,
    },
    /// List the tokens' ids, and what each is for
    List(File),
    /// Revoke a token; a running service refuses it from then on
    Revoke {
        /// As `tappet token list` shows it
        id: String,
        #[command(flatten)]
        file: File,
    },
}

#[derive(Args)]
pub struct File {
    /// The file that `tappet serve --tokens` reads
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    tokens: PathBuf,
}

pub fn main(command: Command) -> Outcome {
    match command {
        Command::Add { client, file, .. } => {
            let now = time_text(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64 * SECOND);
            let grant = client.map_or(Grant::Metrics, Grant::Client);
            let (secret, entry) = tokens::add(&file.tokens, grant, now).map_err(Failure::Usage)?;
            console::say(&format!("added {} for {}; it cannot be shown again", entry.id(), purpose(&entry)));
            console::print(&format!("{secret}\n"))?;
        }
        Command::List(file) => {
            let entries = tokens::read(&file.tokens).map_err(Failure::Usage)?;
            let rows: Vec<_> = entries.iter().map(|it| [it.id().to_owned(), it.created.clone(), purpose(it)]).collect();
            console::print(&console::aligned(&rows))?;
        }
        Command::Revoke { id, file } => {
            let entry = tokens::revoke(&file.tokens, &id).map_err(Failure::Usage)?;
            console::say(&format!("revoked {id}, which was for {}", purpose(&entry)));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn purpose(entry: &Entry) -> String {
    match &entry.grants {
        Grant::Client(name) => format!("client {name}"),
        Grant::Metrics => "metrics".to_owned(),
    }
}
