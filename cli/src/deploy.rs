//! `tappet deploy`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, ValueHint};
use tappet::Compiler;
use tappet::internal;
use tappet::internal::connectors::printable;

use tappet_server::{ClientError, Refusal};
use tappet_service::{Deployed, Deployment, Plan};

use crate::failure::{Failure, Outcome};
use crate::remote::{Patience, ServerFlags};
use crate::{console, values};

#[derive(Args)]
pub struct Arguments {
    /// The `.flow` file; the files that it uses go with it
    #[arg(value_hint = ValueHint::FilePath)]
    program: PathBuf,

    /// Its name on the service [default: the file's, without `.flow`]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,

    /// Override a `param`; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::assignment)]
    set: Vec<(String, String)>,

    /// Only say which machines would keep their state, and which would be reset
    #[arg(long)]
    dry_run: bool,

    /// Go ahead even if state is lost
    #[arg(long)]
    reset: bool,

    /// Keep the program's sequence, for `tappet program recording`
    #[arg(long)]
    record: bool,

    /// How long to wait for a service that is still starting
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = values::duration)]
    retry_for: Duration,

    /// Print the service's answer, as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    server: ServerFlags,
}

pub fn main(arguments: Arguments) -> Outcome {
    let stem = || arguments.program.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let name = arguments.name.clone().unwrap_or_else(stem);
    let deployment = gather(&arguments)?;
    tappet_service::check_name("program", &name).map_err(|error| Failure::Usage(format!("{error}; see `--name`")))?;
    let client = arguments.server.client()?;
    // The deployment itself is sent once, since one that got no answer may have taken effect.
    Patience::new(Some(arguments.retry_for), arguments.retry_for).attempt(|| client.raw("GET", "/ready", &[], &[]))?;
    let deployed = match client.deploy(&name, &deployment) {
        Err(ClientError::Refused(Refusal { plan: Some(plan), .. })) => {
            let problem = format!("`{name}` was not replaced, because state would be lost; `--reset` allows that");
            return Err(Failure::Failed(format!("{problem}\n{}", describe(&plan))));
        }
        outcome => outcome?,
    };
    let json = || serde_json::to_string(&deployed).expect("it is plain data") + "\n";
    console::print(&if arguments.json { json() } else { report(&name, &deployed, &deployment) })?;
    Ok(ExitCode::SUCCESS)
}

/// Compiling it here finds the files that it uses, and shows mistakes as `tappet check` does.
fn gather(arguments: &Arguments) -> Result<Deployment, Failure> {
    let compiler = arguments.set.iter().fold(Compiler::new(), |compiler, (name, value)| compiler.set(name, value));
    let (compiled, recipe) = internal::lower_with_recipe(&compiler, internal::read_source(&arguments.program)?, None)?;
    crate::program::show_warnings(&compiled);
    let mut files = recipe.files.into_iter();
    let (file, source) = files.next().expect("a recipe starts with the program");
    let Arguments { record, reset, dry_run, .. } = *arguments;
    let params = recipe.params.into_iter().collect();
    Ok(Deployment { file, source, files: files.collect(), params, record, reset, dry_run })
}

fn report(name: &str, Deployed { plan, version, .. }: &Deployed, deployment: &Deployment) -> String {
    let heading = match (plan.replaces, deployment.dry_run) {
        (false, false) => format!("created `{name}`"),
        (false, true) => format!("would create `{name}`"),
        (true, false) => format!("replaced `{name}` with version {version}"),
        (true, true) if plan.reset.is_empty() => format!("would replace `{name}` with version {version}"),
        (true, true) => format!("would replace `{name}` with version {version}, given `--reset`"),
    };
    let machines =
        describe(plan).lines().filter(|_| plan.replaces).map(|line| format!("  {line}\n")).collect::<String>();
    format!("{heading}\n{machines}")
}

/// A line for each machine.
fn describe(plan: &Plan) -> String {
    let kept = plan.kept.iter().map(|machine| format!("kept   {machine}"));
    let added = plan.added.iter().map(|machine| format!("new    {machine}"));
    let reset = plan.reset.iter().map(|reset| format!("reset  {}: {}", reset.machine, reset.reason));
    kept.chain(added).chain(reset).map(|line| format!("{}\n", printable(&line))).collect()
}
