//! A local cluster whose nodes are the studio's children.
//!
//! Each exits when its standard input closes, so none outlives the studio, however that ends.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tappet::internal::cluster::file::{self, Cluster, Layout};
use tappet_server::{Code, Refusal};

use crate::request::failed;
use crate::testing::own_binary;

pub struct Nodes {
    pub cluster: Cluster,
    /// In the order of the cluster's nodes.
    children: Vec<Option<Child>>,
}

impl Nodes {
    pub fn launch(folder: &Path, count: usize) -> Result<Nodes, String> {
        let cluster = file::create(&folder.join("cluster.toml"), &Layout::Local(count), false)?;
        let mut nodes = Nodes { children: cluster.nodes.iter().map(|_| None).collect(), cluster };
        (0..count).try_for_each(|index| nodes.spawn(index))?;
        Ok(nodes)
    }

    pub fn describe(&mut self) -> Vec<Value> {
        let pids: Vec<_> = (0..self.children.len()).map(|index| self.pid(index)).collect();
        let nodes = self.cluster.nodes.iter().zip(pids);
        nodes.map(|(node, pid)| json!({ "name": node.name, "up": pid.is_some(), "pid": pid })).collect()
    }

    /// It gets no warning, as in a crash.
    pub fn kill(&mut self, name: &str) -> Result<(), Refusal> {
        let index = self.index(name)?;
        self.children[index].take().into_iter().for_each(end);
        Ok(())
    }

    pub fn start(&mut self, name: &str) -> Result<(), Refusal> {
        let index = self.index(name)?;
        if self.pid(index).is_some() { Ok(()) } else { self.spawn(index).map_err(failed) }
    }

    fn index(&self, name: &str) -> Result<usize, Refusal> {
        let index = self.cluster.nodes.iter().position(|node| node.name == name);
        index.ok_or_else(|| Refusal::new(Code::NotFound, format!("the cluster has no node `{name}`")))
    }

    fn pid(&mut self, index: usize) -> Option<u32> {
        let child = self.children[index].as_mut()?;
        matches!(child.try_wait(), Ok(None)).then(|| child.id())
    }

    /// Returns once the node listens.
    fn spawn(&mut self, index: usize) -> Result<(), String> {
        let name = &self.cluster.nodes[index].name;
        let log = self.cluster.path.with_file_name(format!("{name}.log"));
        let spawn = || {
            let mut command = own_binary()?;
            command.arg("node").arg(&self.cluster.path).args(["--name", name, "--tied"]);
            // In a group of its own, Ctrl-C leaves it for the studio to stop in order.
            command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log)?).spawn()
        };
        let mut child = spawn().map_err(|error| format!("cannot start `{name}`: {error}"))?;
        let said = BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut String::new());
        if said.is_ok_and(|length| length > 0) {
            self.children[index] = Some(child);
            return Ok(());
        }
        end(child);
        Err(format!("cannot start `{name}`: {}", fs::read_to_string(log).unwrap_or_default().trim()))
    }
}

fn end(mut child: Child) {
    // It may have ended already.
    let _ = child.kill();
    let _ = child.wait();
}

impl Drop for Nodes {
    fn drop(&mut self) {
        self.children.drain(..).flatten().for_each(end);
    }
}
