//! The `tappet` commands in the manual's `sh` blocks. Each page's are run in order, in one folder.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::pages::{blocks, pages};
use crate::root;
use crate::support::{PATIENCE, Process, Ran, Scratch};

/// A command with one of these in it is not run, and only its flags are checked.
const ONLY_PARSED: [&[&str]; 4] = [
    // It needs a broker, other hosts or a fixed port.
    &["://", "--hosts", "--listen", "tappet trust "],
    // It measures, or never ends.
    &["tappet bench ", "tappet studio ", "tail -f"],
    // It needs another program.
    &["| dot "],
    // It needs files that the reader has, or that such a command made.
    &["logs/*", "orders.csv", "monday.jsonl"],
];

/// Stands for the reader's own program, under each name that the manual gives one.
const PROGRAM: &str = "\
event Reading { time: time, celsius: float }

input readings: Reading

output alerts = readings | filter(.celsius > 89)
";
const READINGS: &str = "{\"time\":\"2024-05-06T09:00:00Z\",\"celsius\":90}\n";

struct Reader {
    scratch: Scratch,
    /// The service that the page has started, and its URL.
    service: Option<(Process, String)>,
}

impl Reader {
    fn new() -> Reader {
        let scratch = Scratch::empty();
        for name in ["alerts.flow", "job.flow", "rules.flow", "rules/a.flow"] {
            scratch.write(name, PROGRAM);
        }
        ["events.jsonl", "readings.jsonl"].iter().for_each(|name| scratch.write(name, READINGS));
        ["examples", "bench-debs2011"].iter().for_each(|name| symlink(root().join(name), scratch.path(name)).unwrap());
        Reader { scratch, service: None }
    }

    fn shell(&self, line: &str) -> Ran {
        let binaries = Path::new(env!("CARGO_BIN_EXE_tappet")).parent().unwrap();
        // `watch` waits for ever for an output that a wrong page does not cause.
        let mut shell = Command::new("timeout");
        shell.arg(PATIENCE.as_secs().to_string()).args(["bash", "-o", "pipefail", "-c", line]);
        shell.current_dir(self.scratch.0.path()).stdin(Stdio::null());
        shell.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
        // Without a service of its own, a client fails on this, and so never reaches the developer's.
        shell.env("TAPPET_SERVER", self.service.as_ref().map_or("none://", |(_, url)| url));
        Ran::of(shell.env_remove("TAPPET_TOKEN").env_remove("TAPPET_CA"))
    }

    /// Whether the command was run.
    fn follow(&mut self, line: &str) -> Result<bool, Ran> {
        let Some(start) = line.find("tappet ").filter(|&at| at == 0 || line[..at].ends_with("| ")) else {
            return Ok(false);
        };
        let lacks_cluster = line.contains("--cluster") && !self.scratch.path("cluster.toml").exists();
        let is_run = !lacks_cluster && !ONLY_PARSED.concat().iter().any(|mark| line.contains(mark));
        let arguments = line[start..].split(' ').take_while(|word| !["|", ">", "<", "&"].contains(word));
        let command = arguments.collect::<Vec<_>>().join(" ");
        let ran = if !is_run {
            self.shell(&format!("{command} --help"))
        } else if line.starts_with("tappet serve ") {
            let mut service = self.scratch.start(&format!("{} --listen 127.0.0.1:0", &command["tappet ".len()..]));
            service.until(|service| service.out().contains('\n'));
            let url = service.out().trim_end().to_owned();
            self.service = Some((service, url));
            return Ok(true);
        } else if line.starts_with("tappet watch ") && !line.contains("--limit") {
            self.shell(&format!("{line} --no-follow"))
        } else {
            self.shell(line)
        };
        if ran.status == 0 { Ok(is_run) } else { Err(ran) }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if fs::exists(self.scratch.path("cluster.toml")).unwrap_or(false) {
            self.scratch.tappet("cluster down cluster.toml");
        }
    }
}

#[test]
fn every_command_succeeds_or_at_least_has_real_flags() {
    let (mut run, mut failures) = (0, Vec::new());
    for page in pages() {
        let mut reader = Reader::new();
        for block in blocks(&page).iter().filter(|block| block.language == "sh") {
            let text = block.text.replace("\\\n", "").replace("cargo run --release -- ", "tappet ");
            for line in text.lines().map(|line| line.split_once(" # ").map_or(line, |(code, _)| code).trim_end()) {
                match reader.follow(line) {
                    Ok(was_run) => run += usize::from(was_run),
                    Err(ran) => failures.push(format!("{}: `{line}`\n{}", block.place, ran.err)),
                }
            }
        }
    }
    assert!(run >= 30 && failures.is_empty(), "{run} commands succeeded\n{}", failures.join("\n"));
}
