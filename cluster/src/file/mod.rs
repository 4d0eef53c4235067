//! The cluster file, which lists the nodes and names their key.

pub mod address;
mod create;
mod key;
mod parse;
pub mod table;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use create::{Layout, Remote, create, write_new};
pub(crate) use key::hex;
pub use key::{Key, KeyFile};

use crate::link::Peer;

pub const NODES_MAX: usize = 256;
const FILE_BYTES_MAX: u64 = 1 << 20;
const VERSION: &str = "1";

#[derive(Clone, Debug)]
pub struct Cluster {
    pub path: PathBuf,
    pub key_path: PathBuf,
    pub key: Key,
    pub encrypt: bool,
    /// Arguments for `ssh`, before the destination.
    pub ssh_options: Vec<String>,
    /// Where nodes that are launched over ssh keep their files, from the account's home.
    pub directory: String,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    /// The `host:port` that others connect to.
    pub address: String,
    /// The `host:port` that it binds.
    pub listen: String,
    /// The destination for `ssh`, unless it is launched on this machine.
    pub ssh: Option<String>,
}

impl Node {
    /// The node itself, rather than one of its job processes.
    pub fn peer(&self) -> Peer {
        Peer { name: self.name.clone(), address: self.address.clone(), process: 0 }
    }
}

impl Cluster {
    /// Reads the file and its key. The error is ready to print.
    pub fn read(path: &Path) -> Result<Cluster, String> {
        Cluster::read_with_key(path, None)
    }

    /// `key_path` takes the place of the one in the file.
    pub fn read_with_key(path: &Path, key_path: Option<&Path>) -> Result<Cluster, String> {
        let parse::Contents { key, encrypt, ssh_options, directory, nodes } = read_contents(path)?;
        let key_path = key_path.map_or_else(|| path.with_file_name(key), Path::to_path_buf);
        let key = Key(Key::FILE.read(&key_path)?);
        Ok(Cluster { path: path.into(), key_path, key, encrypt, ssh_options, directory, nodes })
    }

    /// The nodes that the file lists now.
    pub fn reread_nodes(&self) -> Result<Vec<Node>, String> {
        read_contents(&self.path).map(|contents| contents.nodes)
    }

    pub fn node(&self, name: &str) -> Result<&Node, String> {
        self.nodes.iter().find(|node| node.name == name).ok_or_else(|| {
            let names: Vec<_> = self.nodes.iter().map(|node| format!("`{}`", node.name)).collect();
            format!("{} has no node `{name}`; its nodes are {}", self.path.display(), names.join(", "))
        })
    }
}

fn read_contents(path: &Path) -> Result<parse::Contents, String> {
    let text = table::read_text(path, FILE_BYTES_MAX)?;
    parse::contents(&text).map_err(|problem| problem.describe(path, &text))
}

/// Whether `text` is safe as the name of a file and as an argument.
fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}
