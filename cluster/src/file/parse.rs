//! From the text of a cluster file to its settings.

use toml::de::DeValue;

use super::address::is_loopback;
use super::table::{self, Problem, Table, problem, text};
use super::{NODES_MAX, Node, VERSION, is_word};
use crate::link::NAME_BYTES_MAX;

#[derive(Debug)]
pub struct Contents {
    pub key: String,
    pub encrypt: bool,
    pub ssh_options: Vec<String>,
    pub directory: String,
    pub nodes: Vec<Node>,
}

pub fn contents(source: &str) -> Result<Contents, Problem> {
    let root = table::parse(source)?;
    let table = Table::root(&root, "a cluster file", VERSION)?;
    table.allow(&["version", "key", "encrypt", "ssh_options", "directory", "node"])?;

    let key = table.text("key", "the path of a file, in quotes", |_| true)?.ok_or_else(|| table.lacks("a `key`"))?;
    let nodes = nodes(&table)?;
    let is_exposed = nodes.iter().any(|node| !is_loopback(&node.address) || !is_loopback(&node.listen));
    let ssh_options = table.optional("ssh_options", "a list of strings", |value| {
        value.as_array()?.iter().map(|option| text(option.get_ref())).collect()
    })?;
    Ok(Contents {
        key,
        encrypt: table.optional("encrypt", "`true` or `false`", DeValue::as_bool)?.unwrap_or(is_exposed),
        ssh_options: ssh_options.unwrap_or_default(),
        directory: table.text("directory", "a path, in quotes", |_| true)?.unwrap_or_else(|| ".tappet".into()),
        nodes,
    })
}

fn nodes(root: &Table<'_>) -> Result<Vec<Node>, Problem> {
    let mut nodes: Vec<Node> = Vec::new();
    for table in root.tables("node", "a node")? {
        let node = node(&table)?;
        if nodes.iter().any(|other| other.name == node.name) {
            return Err(problem(&table.entries["name"], format!("there is already a node `{}`", node.name)));
        }
        if let Some(other) = nodes.iter().find(|other| other.address == node.address) {
            return Err(problem(&table.entries["address"], format!("`{}` already has this address", other.name)));
        }
        if nodes.len() == NODES_MAX {
            return Err(Problem { offset: table.offset, message: format!("a cluster has at most {NODES_MAX} nodes") });
        }
        nodes.push(node);
    }
    if nodes.is_empty() { Err(root.lacks("at least one `[[node]]`")) } else { Ok(nodes) }
}

fn node(table: &Table<'_>) -> Result<Node, Problem> {
    table.allow(&["name", "address", "listen", "ssh"])?;
    let wanted = format!("up to {NAME_BYTES_MAX} letters, digits, `-`, `_` and `.`, starting with a letter or digit");
    let name = table.text("name", &wanted, |name| is_word(name) && name.len() <= NAME_BYTES_MAX)?;
    let name = name.ok_or_else(|| table.lacks("a `name`"))?;
    let address = table.address("address")?.ok_or_else(|| table.lacks("an `address`"))?;
    let listen = table.address("listen")?.unwrap_or_else(|| address.clone());
    let ssh = table.text("ssh", "\"host\" or \"user@host\"", is_destination)?;
    Ok(Node { name, address, listen, ssh })
}

/// `ssh` may put a destination into a shell command of its configuration, so it is kept to harmless characters.
pub fn is_destination(text: &str) -> bool {
    !text.starts_with('-') && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.@:".contains(letter))
}
