//! Checks a case in a process of its own, so that a crash or a hang in native code still names its seed.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use crate::case::{Case, Tally};
use crate::shrink::shrink;

const CASE_VARIABLE: &str = "TAPPET_CASE";
/// A usual case takes a fraction of a second. About one seed in a thousand is heavy enough to take a minute.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Failure {
    /// The trial that had begun.
    pub trial: Option<usize>,
    pub message: String,
}

#[test]
#[ignore = "the other tests run it, with TAPPET_CASE naming a file"]
fn replay() {
    let Some(path) = env::var_os(CASE_VARIABLE) else { return };
    let case = Case::from_file(&fs::read_to_string(path).expect("the case can be read"));
    match case.check(|trial| println!("\ntrial {trial}")) {
        Ok(tally) => println!("\ntally {}", serde_json::json!(tally)),
        Err(message) => {
            eprintln!("{message}");
            std::process::exit(1);
        }
    }
}

pub fn check(case: &Case) -> Result<Tally, Failure> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, case.to_file()).unwrap();
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["isolate::replay", "--exact", "--ignored", "--nocapture", "--quiet"])
        .env(CASE_VARIABLE, file.path())
        // With glibc, this overwrites freed memory, so that a use after free changes the output.
        .env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165")
        .stdin(Stdio::null())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    let said = receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        child.kill().unwrap();
        receiver.recv().unwrap() + "it did not end\n"
    });
    let status = child.wait().unwrap();
    let last = |prefix| said.lines().rev().find_map(|line| line.strip_prefix(prefix));
    if let Some(tally) = last("tally ").filter(|_| status.success()) {
        return Ok(serde_json::from_str(tally).unwrap());
    }
    let is_news = |line: &&str| !line.is_empty() && !line.starts_with("trial ") && !line.starts_with("running ");
    let message: String = said.lines().filter(is_news).map(|line| format!("{line}\n")).collect();
    Err(Failure { trial: last("trial ").map(|trial| trial.parse().unwrap()), message: format!("{message}({status})") })
}

/// Checks a case. If it fails, makes it as small as it can and says how to run that again.
pub fn check_or_explain(name: &str, case: &Case) -> Result<Tally, String> {
    let failure = match check(case) {
        Ok(tally) => return Ok(tally),
        Err(failure) => failure,
    };
    let (small, failure) = shrink(case, failure);
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}.flow", case.seed));
    fs::write(&path, small.to_file()).unwrap();
    Err(format!(
        "{name}, seed {}: {}\n\n{}\n{}\nTo run it again:\n  {CASE_VARIABLE}={} cargo test --workspace --test promise -- --ignored --nocapture replay\n",
        case.seed,
        failure.message,
        small.text,
        small.describe_input(),
        path.display(),
    ))
}
