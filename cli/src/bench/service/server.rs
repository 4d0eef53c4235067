//! A service in a process of its own, as users run it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use tappet_bench::harness::Failure;
use tappet_server::Client;
use tappet_service::{Deployment, Feed, ProgramStatus, Start};
use tempfile::TempDir;

pub struct Server {
    pub client: Client,
    process: Process,
    _state: TempDir,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn tappet() -> Result<Command, Failure> {
    Ok(Command::new(std::env::current_exe()?))
}

impl Server {
    pub fn start(flags: &[&str]) -> Result<Server, Failure> {
        let state = TempDir::new()?;
        let mut command = tappet()?;
        command.args(["serve", "--listen=127.0.0.1:0", "--log-level=error", "--state"]).arg(state.path()).args(flags);
        let (mut process, mut url) = (Process(command.stdout(Stdio::piped()).spawn()?), String::new());
        if BufReader::new(process.0.stdout.take().expect("it is piped")).read_line(&mut url)? == 0 {
            return Err("the service did not start".into());
        }
        Ok(Server { client: Client::new(url.trim(), None, None)?, process, _state: state })
    }

    pub fn deploy(&self, name: &str, source: &str) -> Result<(), Failure> {
        self.client.deploy(name, &Deployment { source: source.to_owned(), ..Deployment::default() })?;
        Ok(())
    }

    /// Returns when every acknowledged event has run, and its outputs can be read.
    pub fn catch_up(&self, program: &str) -> Result<(), Failure> {
        Ok(self.client.download(program, Feed::Outputs, None, Start::Next).map(drop)?)
    }

    /// Fails if a program has been halted or has rejected anything, since its figures would then flatter.
    pub fn programs(&self) -> Result<Vec<ProgramStatus>, Failure> {
        let programs = self.client.status(None)?.programs;
        match programs.iter().find(|it| it.failure.is_some() || it.rejects.values().any(|count| *count > 0)) {
            Some(it) => {
                Err(format!("`{}` did not take every event: {:?}, {:?}", it.name, it.failure, it.rejects).into())
            }
            None => Ok(programs),
        }
    }

    pub fn resident_bytes(&self) -> Result<u64, Failure> {
        self.memory("VmRSS:")
    }

    pub fn peak_bytes(&self) -> Result<u64, Failure> {
        self.memory("VmHWM:")
    }

    /// Where there is no `/proc`, `ps` gives what is resident now.
    fn memory(&self, field: &str) -> Result<u64, Failure> {
        let id = self.process.0.id().to_string();
        let figure = match fs::read_to_string(format!("/proc/{id}/status")) {
            Ok(status) => status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or_default().to_owned(),
            Err(_) => String::from_utf8(Command::new("ps").args(["-o", "rss=", "-p", &id]).output()?.stdout)?,
        };
        Ok(figure.split_whitespace().next().ok_or("the service has ended")?.parse::<u64>()? * 1024)
    }
}
