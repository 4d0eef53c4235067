//! Nodes as real processes: launching them, asking them, and the job processes that they run.

mod commands;
mod demonstration;
mod jobs;
#[cfg(target_os = "linux")]
mod ssh;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use support::{Ran, until};
use tempfile::TempDir;

/// A folder with a cluster in `c.toml`, whose nodes are stopped when it is dropped.
struct Site(TempDir);

impl Site {
    fn empty() -> Site {
        Site(TempDir::new().unwrap())
    }

    fn local(nodes: usize) -> Site {
        let site = Site::empty();
        support::init_with_own_ports(|| {
            site.tappet(&format!("cluster init c.toml --force --local {nodes}")).exits(0);
            site.read("c.toml")
        });
        site
    }

    fn running(nodes: usize) -> Site {
        let site = Site::local(nodes);
        site.tappet("cluster up c.toml").exits(0);
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn edit(&self, change: impl FnOnce(String) -> String) {
        fs::write(self.path("new.toml"), change(self.read("c.toml"))).unwrap();
        fs::rename(self.path("new.toml"), self.path("c.toml")).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = support::tappet();
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    fn tappet(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    fn status(&self) -> Vec<Value> {
        let out = self.tappet("cluster status c.toml --json --timeout 60s").exits(0).out;
        serde_json::from_str::<Value>(&out).unwrap()["nodes"].as_array().unwrap().clone()
    }

    fn ups(&self) -> Vec<bool> {
        self.status().iter().map(|node| node["up"].as_bool().unwrap()).collect()
    }

    fn pids(&self) -> Vec<i64> {
        self.status().iter().map(|node| node["pid"].as_i64().unwrap()).collect()
    }

    fn address(&self, index: usize) -> String {
        self.status()[index]["address"].as_str().unwrap().into()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.command("cluster down c.toml").output();
    }
}

fn signal(pid: i64, signal: i32) {
    // SAFETY: `kill` touches no memory.
    assert_eq!(unsafe { libc::kill(pid as libc::pid_t, signal) }, 0);
}

/// The first letter of the state that `ps` shows.
fn state(pid: i64) -> Option<char> {
    match fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(line) => line.rsplit(") ").next()?.chars().next(),
        Err(_) if cfg!(target_os = "linux") => None,
        Err(_) => Ran::of(Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()])).out.chars().next(),
    }
}

fn is_dead(pid: i64) -> bool {
    matches!(state(pid), None | Some('Z'))
}

fn freeze(pid: i64) {
    signal(pid, libc::SIGSTOP);
    until(|| state(pid) == Some('T'));
}
