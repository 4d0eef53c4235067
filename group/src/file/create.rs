//! Writing a new group file and its keys, and adding a member to one.

use std::fs;
use std::path::Path;

use tappet_cluster::file::table::{quote, read_text};
use tappet_cluster::file::{address, write_new};
use tappet_trust::Secret;

use super::key::hex;
use super::{FILE_BYTES_MAX, GroupFile, NAME_FORM, Role, VERSION, is_name, key_path, keys_folder, new_key, parse};

const DEFAULT_PORT: u16 = 7720;
const FAULTS_MAX: usize = 33;

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// How many replicas may be faulty.
    pub faults: usize,
    /// Each replica's `host[:port]`. If there are none, they get free loopback ports.
    pub hosts: Vec<String>,
    pub producers: Vec<String>,
    pub consumers: Vec<String>,
    /// The name and value of each setting that is not to have its default.
    pub settings: Vec<(String, String)>,
}

fn entry(role: Role, name: &str, key: &str) -> Result<String, String> {
    if !is_name(name) {
        return Err(format!("`{name}` cannot be the name of a {}, which must be {NAME_FORM}", role.word()));
    }
    Ok(format!("\n[[{}]]\nname = {}\nkey = {}\n", role.word(), quote(name), quote(key)))
}

/// A public key that stands in for one that is not drawn yet.
fn stand_in(number: usize) -> String {
    hex(Secret::from_bytes(blake3::hash(&number.to_le_bytes()).into()).public().0)
}

/// Checks a file that is not written yet, whose lines would mean nothing to the user.
fn check(text: &str) -> Result<(), String> {
    let outcome = parse::group_file(Path::new(""), text);
    outcome.map(drop).map_err(|error| error.split_once(": ").map_or(error.clone(), |(_, cause)| cause.to_owned()))
}

/// Writes the file at `path`, and a key for each member in a folder beside it.
pub fn create(path: &Path, layout: &Layout, replace: bool) -> Result<GroupFile, String> {
    let (keys, state) = (keys_folder(path), path.with_extension("state"));
    if path.file_name().is_none() || keys == path || state == path {
        return Err(format!("`{}` will not do; try `group.toml`", path.display()));
    }
    if let Some(existing) = [path, &keys].iter().find(|path| !replace && path.symlink_metadata().is_ok()) {
        return Err(format!("{} exists; `--force` replaces the group file and its keys", existing.display()));
    }
    let addresses = addresses(layout)?;
    let mut numbers = 0..;
    check(&text(layout, &addresses, |_| Ok(stand_in(numbers.next().unwrap_or_default())))?)?;
    let unwritable = |error| format!("cannot write {}: {error}", path.display());
    fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).map_err(unwritable)?;
    write_new(path, &text(layout, &addresses, |name| new_key(&key_path(path, name)))?, 0o644).map_err(unwritable)?;
    GroupFile::read(path)
}

fn text(
    layout: &Layout,
    addresses: &[String],
    mut key_of: impl FnMut(&str) -> Result<String, String>,
) -> Result<String, String> {
    let mut text = format!("version = {VERSION}\n\n[settings]\n");
    for (name, value) in &layout.settings {
        let is_bare = value.parse::<u64>().is_ok() || value.parse::<bool>().is_ok();
        let name = if name.chars().all(|it| it.is_ascii_lowercase() || it == '_') { name.clone() } else { quote(name) };
        text += &format!("{name} = {}\n", if is_bare { value.clone() } else { quote(value) });
    }
    for (address, number) in addresses.iter().zip(1..) {
        let name = format!("replica{number}");
        text += &entry(Role::Replica, &name, &key_of(&name)?)?;
        text += &format!("address = {}\n", quote(address));
        if !address::is_loopback(address) {
            text += &format!("listen = {}\n", quote(&address::to_listen(address)));
        }
    }
    for (role, names) in [(Role::Producer, &layout.producers), (Role::Consumer, &layout.consumers)] {
        for name in names {
            text += &entry(role, name, &key_of(name)?)?;
        }
    }
    Ok(text)
}

fn addresses(layout: &Layout) -> Result<Vec<String>, String> {
    if !(1..=FAULTS_MAX).contains(&layout.faults) {
        return Err(format!("a group withstands from 1 to {FAULTS_MAX} faulty replicas"));
    }
    let (faults, count, given) = (layout.faults, 3 * layout.faults + 1, layout.hosts.len());
    if given == 0 {
        return address::free_on_loopback(count);
    }
    if given != count {
        return Err(format!("{count} replicas withstand {faults} faulty, but {given} hosts are given"));
    }
    let mut addresses: Vec<String> = Vec::new();
    for host in layout.hosts.iter().map(|host| host.trim()) {
        let address = address::complete(host, DEFAULT_PORT, |address| addresses.iter().any(|other| other == address));
        addresses.push(address.ok_or_else(|| format!("`{host}` is not `host`, `host:port` or `[ipv6]:port`"))?);
    }
    Ok(addresses)
}

/// Appends a producer or a consumer. Without its public key, a key is drawn and put with the others.
pub fn add(path: &Path, role: Role, name: &str, public_key: Option<&str>) -> Result<GroupFile, String> {
    let old = read_text(path, FILE_BYTES_MAX)?;
    let members = parse::group_file(path, &old)?.members.len();
    let with = |key: &str| Ok::<_, String>(format!("{}\n{}", old.trim_end(), entry(role, name, key)?));
    check(&with(public_key.unwrap_or(&stand_in(members)))?)?;
    let secret = key_path(path, name);
    let text = match public_key {
        Some(key) => with(key)?,
        None if secret.symlink_metadata().is_ok() => return Err(format!("{} exists already", secret.display())),
        None => with(&new_key(&secret)?)?,
    };
    let draft = path.with_extension("new");
    let written = write_new(&draft, &text, 0o644).and_then(|()| fs::rename(&draft, path));
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    GroupFile::read(path)
}
