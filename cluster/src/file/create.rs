//! Writing a new cluster file and its key.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::table::quote;
use super::{Cluster, Key, Node, VERSION, address, parse};

const DEFAULT_PORT: u16 = 7710;

pub enum Layout {
    /// This many nodes on free loopback ports.
    Local(usize),
    Remote(Remote),
}

pub struct Remote {
    /// Each is `[user@]host[:port]`, where the port is the node's.
    pub hosts: Vec<String>,
    pub ssh_options: Vec<String>,
    pub directory: Option<String>,
}

/// Writes the file at `path`, and a new key beside it.
pub fn create(path: &Path, layout: &Layout, replace: bool) -> Result<Cluster, String> {
    let key_path = path.with_extension("key");
    let key_name = key_path.file_name().and_then(|name| name.to_str()).filter(|_| key_path != path);
    let key_name = key_name.ok_or_else(|| format!("`{}` will not do; try `cluster.toml`", path.display()))?;
    let text = text(key_name, layout)?;
    parse::contents(&text).map_err(|problem| problem.message)?;
    if let Some(existing) = [path, &key_path].iter().find(|path| !replace && path.symlink_metadata().is_ok()) {
        return Err(format!("{} exists; `--force` replaces the cluster file and its key", existing.display()));
    }
    let key = Key::random().map_err(|error| error.to_string())?;
    for (path, text, mode) in [(key_path.as_path(), key.text(), 0o600), (path, text, 0o644)] {
        write_new(path, &text, mode).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    Cluster::read(path)
}

/// An old file is removed first, so that its mode is not inherited.
pub fn write_new(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?.write_all(text.as_bytes())
}

fn text(key_name: &str, layout: &Layout) -> Result<String, String> {
    let mut text = format!("version = {VERSION}\nkey = {}\n", quote(key_name));
    let nodes = match layout {
        Layout::Local(count) => {
            let node =
                |(index, address): (_, String)| Node { name: name(index), listen: address.clone(), address, ssh: None };
            address::free_on_loopback(*count)?.into_iter().enumerate().map(node).collect()
        }
        Layout::Remote(remote) => {
            let unique = getrandom::u32().map_err(|error| error.to_string())?;
            let directory = remote.directory.clone().unwrap_or_else(|| format!(".tappet/{unique:08x}"));
            text += &format!("directory = {}\n", quote(&directory));
            if !remote.ssh_options.is_empty() {
                let options: Vec<_> = remote.ssh_options.iter().map(|option| quote(option)).collect();
                text += &format!("ssh_options = [{}]\n", options.join(", "));
            }
            remote_nodes(&remote.hosts)?
        }
    };
    for node in nodes {
        text += &format!("\n[[node]]\nname = {}\naddress = {}\n", quote(&node.name), quote(&node.address));
        if node.listen != node.address {
            text += &format!("listen = {}\n", quote(&node.listen));
        }
        if let Some(destination) = &node.ssh {
            text += &format!("ssh = {}\n", quote(destination));
        }
    }
    Ok(text)
}

fn name(index: usize) -> String {
    format!("node{}", index + 1)
}

fn remote_nodes(hosts: &[String]) -> Result<Vec<Node>, String> {
    let mut nodes: Vec<Node> = Vec::new();
    for given in hosts.iter().map(|given| given.trim()) {
        let (user, place) = given.split_at(given.rfind('@').map_or(0, |at| at + 1));
        let wrong = || format!("`{given}` is not a host; write `host`, `user@host`, `host:port` or `[ipv6]:port`");
        let address =
            address::complete(place, DEFAULT_PORT, |address| nodes.iter().any(|node| node.address == address));
        let address = address.filter(|_| parse::is_destination(user)).ok_or_else(wrong)?;
        let (host, _) = address::split(&address).ok_or_else(wrong)?;
        let ssh = Some(format!("{user}{}", host.trim_matches(['[', ']'])));
        nodes.push(Node { name: name(nodes.len()), listen: address::to_listen(&address), address, ssh });
    }
    Ok(nodes)
}
