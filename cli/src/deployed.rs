//! `tappet program`: the programs that a service has.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde::Serialize;
use tappet::internal::connectors::printable;
use tappet_server::Client;
use tappet_service::{Feed, Start};

use crate::console::{self, grouped};
use crate::failure::{Failure, Outcome};
use crate::remote::ServerFlags;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    server: ServerFlags,
}

#[derive(Subcommand)]
enum Command {
    /// List the programs, with their counts
    List {
        /// Print all that the service says of them, of their streams and of their connectors
        #[arg(long)]
        json: bool,
    },
    /// Print a program's source
    Show {
        /// The program's name
        #[arg(value_name = "PROGRAM")]
        name: String,
        /// Print it with its version, its params and the files that it uses
        #[arg(long)]
        json: bool,
    },
    /// Print one key's state in each machine, as JSON Lines
    State {
        /// The program's name
        #[arg(value_name = "PROGRAM")]
        name: String,
        /// A bare value, or a JSON object if the key has several fields; none if the stream has no key
        #[arg(allow_negative_numbers = true)]
        key: Option<String>,
        /// Look only in this machine
        #[arg(long, value_name = "NAME")]
        machine: Option<String>,
    },
    /// Print the sequence of a program that was deployed with `--record`, for `tappet run` to replay
    Recording {
        /// The program's name
        #[arg(value_name = "PROGRAM")]
        name: String,
    },
    /// Remove a program, with its state and outputs
    Remove {
        /// The program's name
        #[arg(value_name = "PROGRAM")]
        name: String,
    },
}

pub fn main(arguments: Arguments) -> Outcome {
    let client = arguments.server.client()?;
    match arguments.command {
        Command::List { json: true } => console::print(&json_line(&client.status(None)?))?,
        Command::List { json: false } => list(&client)?,
        Command::Show { name, json: true } => console::print(&json_line(&client.get(&name)?))?,
        Command::Show { name, json: false } => console::print(&client.get(&name)?.source)?,
        Command::State { name, key, machine } => {
            let instances = client.key_state(&name, key.as_deref().unwrap_or_default(), machine.as_deref())?;
            if instances.is_empty() {
                console::say("no machine has an instance for that key");
            }
            console::print(&instances.iter().map(json_line).collect::<String>())?;
        }
        Command::Recording { name } => copy(client.download(&name, Feed::Recording, None, Start::After(0))?)?,
        Command::Remove { name } => {
            client.remove(&name)?;
            console::print(&format!("removed `{name}`\n"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data") + "\n"
}

fn list(client: &Client) -> Result<(), Failure> {
    let programs = client.status(None)?.programs;
    if programs.is_empty() {
        console::say("there are no programs; `tappet deploy` adds one");
        return Ok(());
    }
    let mut rows = vec![["NAME", "VERSION", "EVENTS", "OUTPUTS", "REJECTS", "KEYS", "STATE"].map(str::to_owned)];
    rows.extend(programs.into_iter().map(|it| {
        let [version, events, outputs, rejects, keys] =
            [it.version, it.events, it.outputs, it.rejects.values().sum(), it.keys].map(grouped);
        let state = it.failure.map_or("running".to_owned(), |failure| format!("halted: {}", printable(&failure)));
        [it.name, version, events, outputs, rejects, keys, state]
    }));
    Ok(console::print(&console::aligned(&rows))?)
}

fn copy(mut body: impl Read) -> Result<(), Failure> {
    let (mut out, mut buffer) = (io::stdout().lock(), vec![0; 256 << 10]);
    loop {
        match body.read(&mut buffer).map_err(|error| Failure::Failed(format!("the recording is cut short: {error}")))? {
            0 => return Ok(out.flush()?),
            count => out.write_all(&buffer[..count])?,
        }
    }
}
