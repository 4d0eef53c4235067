//! Runs `test` blocks in a process of its own, which the system ends if a test loops or grows without end.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, thread};

use axum::{Extension, Json};
use serde_json::{Value, json};
use tappet::internal::engine::checkpoint::Recipe;
use tappet::internal::engine::interpreter::run_tests;
use tappet::internal::language::limits::STACK_BYTES;
use tappet_server::{Code, Refusal};

use crate::desk::Own;
use crate::limits::{TEST_BYTES_MAX, TEST_SECONDS_MAX};
use crate::request::{Answer, Body, failed, unfit};
use crate::source::Source;

/// The hidden subcommand that sets the limits and calls [`child`].
pub const COMMAND: &str = "studio-tests";
const FAILURE_CHARS_MAX: usize = 4_000;

/// Each test's name and failure, or why the program cannot run.
type Outcomes = Result<Vec<(String, Option<String>)>, String>;

/// Reads a recipe from standard input, and writes the outcomes to standard output.
pub fn child() -> io::Result<()> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let run = move || -> Outcomes {
        let outcomes = run_tests(&Recipe::from_bytes(&bytes)?.compile()?).into_iter().map(|outcome| {
            let failure = outcome.failure.map(|it| format!("{}: {}", it.place, it.message));
            (outcome.name, failure.map(|text| text.chars().take(FAILURE_CHARS_MAX).collect()))
        });
        Ok(outcomes.collect())
    };
    let outcomes = thread::Builder::new().stack_size(STACK_BYTES).spawn(run)?.join();
    let outcomes = outcomes.unwrap_or_else(|_| Err("the tests crashed; this is a fault in Tappet".into()));
    io::stdout().write_all(&serde_json::to_vec(&outcomes)?).and_then(|()| io::stdout().flush())
}

pub(crate) async fn run(Extension(desk): Own, Body(source): Body<Source>) -> Answer<Value> {
    let answer = desk.work(move |desk| {
        let _running = match desk.testing.try_lock() {
            Err(std::sync::TryLockError::WouldBlock) => {
                return Err(Refusal::new(Code::Busy, "tests are already running"));
            }
            running => running,
        };
        let outcomes =
            in_child(&source.lower(desk)?.1).map_err(|error| failed(format!("cannot run the tests: {error}")))?;
        let mut ranges = source.with_document(desk, |document| document.tests())?.map_err(failed)?.into_iter();
        let described = |(name, failure)| json!({ "name": name, "range": ranges.next(), "failure": failure });
        Ok(json!({ "tests": outcomes.map_err(unfit)?.into_iter().map(described).collect::<Value>() }))
    });
    answer.await.map(Json)
}

fn in_child(recipe: &Recipe) -> io::Result<Outcomes> {
    let mut child =
        own_binary()?.arg(COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    // The child writes nothing until it has read everything.
    let written = child.stdin.take().expect("it is piped").write_all(&recipe.to_bytes());
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let limits = format!("{TEST_SECONDS_MAX} s of processor time, or {} GiB", TEST_BYTES_MAX >> 30);
        return Ok(Err(format!("the tests were stopped ({}); the studio gives them {limits}", output.status)));
    }
    written.and_then(|()| Ok(serde_json::from_slice(&output.stdout)?))
}

pub(crate) fn own_binary() -> io::Result<Command> {
    // On Linux this is the running binary even when an upgrade has replaced the file.
    let mut command =
        Command::new(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? });
    command.arg0("tappet");
    Ok(command)
}
