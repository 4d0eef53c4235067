//! Writing a new cluster file and its key.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::net::TcpListener;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::{Cluster, Key, NODES_MAX, Node, VERSION, is_loopback, parse, split_address};

const DEFAULT_PORT: u16 = 7710;
/// Below the ports that systems give to outgoing connections, one of which could take a stopped node's.
const LOCAL_PORTS: Range<u16> = 20_000..32_000;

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
    // JSON's strings are also TOML's.
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    let mut text = format!("version = {VERSION}\nkey = {}\n", quote(key_name));
    let nodes = match layout {
        Layout::Local(count) => local_nodes(*count).map_err(|error| format!("cannot find free ports: {error}"))?,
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

pub fn local_nodes(count: usize) -> io::Result<Vec<Node>> {
    let mut nodes: Vec<Node> = Vec::new();
    let mut failure = io::Error::from(ErrorKind::AddrInUse);
    for _ in 0..16 * NODES_MAX {
        // At random, because another cluster's ports are also free until it is started.
        let offset = getrandom::u32().map_err(io::Error::other)? % LOCAL_PORTS.len() as u32;
        let address = format!("127.0.0.1:{}", LOCAL_PORTS.start + offset as u16);
        match TcpListener::bind(&address) {
            Ok(_) if nodes.iter().any(|node| node.address == address) => {}
            Ok(_) => nodes.push(Node { name: name(nodes.len()), listen: address.clone(), address, ssh: None }),
            Err(error) => failure = error,
        }
        if nodes.len() == count {
            return Ok(nodes);
        }
    }
    Err(failure)
}

fn remote_nodes(hosts: &[String]) -> Result<Vec<Node>, String> {
    let mut nodes: Vec<Node> = Vec::new();
    for given in hosts.iter().map(|given| given.trim()) {
        let (user, place) = given.split_at(given.rfind('@').map_or(0, |at| at + 1));
        let address = if split_address(place).is_some() {
            place.to_owned()
        } else {
            // A host that is listed again gets the next port.
            let mut addresses = (DEFAULT_PORT..=u16::MAX).map(|port| format!("{place}:{port}"));
            addresses.find(|address| nodes.iter().all(|node| node.address != *address)).unwrap_or_default()
        };
        let wrong = || format!("`{given}` is not a host; write `host`, `user@host`, `host:port` or `[ipv6]:port`");
        let (host, port) = split_address(&address).filter(|_| parse::is_destination(user)).ok_or_else(wrong)?;
        // A machine often knows its own name as a loopback address, and its public address not at all.
        let listen = match host {
            _ if is_loopback(&address) => address.clone(),
            _ if host.starts_with('[') => format!("[::]:{port}"),
            _ => format!("0.0.0.0:{port}"),
        };
        let ssh = Some(format!("{user}{}", host.trim_matches(['[', ']'])));
        nodes.push(Node { name: name(nodes.len()), address, listen, ssh });
    }
    Ok(nodes)
}
