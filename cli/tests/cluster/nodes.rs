//! A local cluster whose nodes are children of the test.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tappet::internal::cluster::file::Cluster;
use tempfile::TempDir;

use crate::{Process, comes_true, tappet};

/// Nodes are numbered from 1, as in their names.
pub struct Nodes {
    processes: Vec<Option<Process>>,
    folder: TempDir,
}

impl Nodes {
    /// None of them is up yet.
    pub fn init(count: usize) -> Nodes {
        let nodes = Nodes { processes: (0..count).map(|_| None).collect(), folder: TempDir::new().unwrap() };
        fs::write(nodes.path("job.flow"), include_str!("job.flow")).unwrap();
        crate::support::init_with_own_ports(|| {
            nodes.manage("init", &["--force", "--local", &count.to_string()]);
            fs::read_to_string(nodes.path("cluster.toml")).unwrap()
        });
        nodes
    }

    pub fn up(count: usize) -> Nodes {
        let mut nodes = Nodes::init(count);
        (1..=count).for_each(|node| nodes.start(node));
        nodes
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self) -> Command {
        let mut command = tappet();
        command.current_dir(&self.folder);
        command
    }

    /// Runs a `tappet cluster` command, which must succeed.
    pub fn manage(&self, action: &str, flags: &[&str]) -> Output {
        let output = self.command().args(["cluster", action, "cluster.toml"]).args(flags).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output
    }

    pub fn edit_file(&self, edit: impl FnOnce(String) -> String) {
        fs::write(self.path("next.toml"), edit(fs::read_to_string(self.path("cluster.toml")).unwrap())).unwrap();
        fs::rename(self.path("next.toml"), self.path("cluster.toml")).unwrap();
    }

    pub fn file(&self) -> Cluster {
        Cluster::read(&self.path("cluster.toml")).unwrap()
    }

    pub fn listens_at(&self, node: usize) -> String {
        self.file().nodes[node - 1].listen.clone()
    }

    pub fn start(&mut self, node: usize) {
        self.start_with(node, &[]);
    }

    pub fn start_with(&mut self, node: usize, flags: &[&str]) {
        let mut command = self.command();
        command.args(["node", "cluster.toml", "--name", &format!("node{node}")]).args(flags).stderr(Stdio::null());
        self.processes[node - 1] = Some(Process(command.spawn().unwrap()));
        let address = self.listens_at(node);
        assert!(comes_true(|| TcpStream::connect(&address).is_ok()), "node {node} does not listen");
    }

    /// As `kill -9`.
    pub fn kill(&mut self, node: usize) {
        self.processes[node - 1].take().expect("it is up");
    }

    pub fn signal(&self, node: usize, signal: libc::c_int) {
        self.processes[node - 1].as_ref().expect("it is up").signal(signal);
    }

    /// What `cluster status` says of each node.
    pub fn status(&self) -> Vec<Value> {
        let status: Value = serde_json::from_slice(&self.manage("status", &["--json"]).stdout).unwrap();
        status["nodes"].as_array().unwrap().clone()
    }

    pub fn slices(&self) -> Vec<Value> {
        self.status().iter().flat_map(|node| node["slices"].as_array().unwrap().clone()).collect()
    }
}
