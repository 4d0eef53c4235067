//! The group file, which lists a group's members and settings, and the keys beside it.

mod create;
mod key;
mod parse;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use create::{Layout, add, create};
pub use key::{new_key, read_key};
pub use settings::{Clock, Tuning};
use tappet_cluster::file::table::read_text;
use tappet_trust::{Group, Identity, Party, PublicKey};

const VERSION: &str = "1";
const FILE_BYTES_MAX: u64 = 4 << 20;
const NAME_BYTES_MAX: usize = 64;
/// What [`is_name`] asks for.
pub(crate) const NAME_FORM: &str = "up to 64 bytes with no slash, starting with a letter or digit";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Replica,
    Producer,
    Consumer,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub party: Party,
    pub key: PublicKey,
    /// For a replica, where others reach it and where it listens. Otherwise empty.
    pub address: String,
    pub listen: String,
}

#[derive(Clone)]
pub struct GroupFile {
    pub path: PathBuf,
    pub tuning: Tuning,
    /// The replicas, then the producers, then the consumers.
    pub members: Vec<Member>,
    pub group: Arc<Group>,
}

impl Role {
    const ALL: [Role; 3] = [Role::Replica, Role::Producer, Role::Consumer];

    pub fn of(party: Party) -> Role {
        match party {
            Party::Replica(_) => Role::Replica,
            Party::Producer(_) => Role::Producer,
            Party::Consumer(_) => Role::Consumer,
        }
    }

    pub fn word(self) -> &'static str {
        ["replica", "producer", "consumer"][self as usize]
    }

    fn party(self, index: u16) -> Party {
        [Party::Replica, Party::Producer, Party::Consumer][self as usize](index)
    }
}

/// Whether a member or a rule can have this name, which is also the start of a file's.
pub(crate) fn is_name(name: &str) -> bool {
    (1..=NAME_BYTES_MAX).contains(&name.len())
        && name.starts_with(char::is_alphanumeric)
        && !name.contains(|letter: char| letter.is_control() || "/\\".contains(letter))
}

/// The folder that holds the keys of the group whose file is at `path`.
fn keys_folder(path: &Path) -> PathBuf {
    path.with_extension("keys")
}

fn key_path(path: &Path, name: &str) -> PathBuf {
    keys_folder(path).join(format!("{name}.key"))
}

impl GroupFile {
    pub fn read(path: &Path) -> Result<GroupFile, String> {
        parse::group_file(path, &read_text(path, FILE_BYTES_MAX)?)
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| Role::of(member.party) == role)
    }

    pub fn names(&self, role: Role) -> Vec<String> {
        self.with_role(role).map(|member| member.name.clone()).collect()
    }

    /// The member of this role and name, or without a name the only one.
    pub fn find(&self, role: Role, name: Option<&str>) -> Result<&Member, String> {
        let mut fitting = self.with_role(role).filter(|member| name.is_none_or(|name| member.name == name));
        if let (Some(only), None) = (fitting.next(), fitting.next()) {
            return Ok(only);
        }
        let (path, word, names) = (self.path.display(), role.word(), self.names(role).join("`, `"));
        Err(match name {
            _ if names.is_empty() => format!("{path} has no {word}; `tappet trust add` adds one"),
            Some(name) => format!("{path} has no {word} `{name}`; it has `{names}`"),
            None => format!("say with `--name` which {word} this is: `{names}`"),
        })
    }

    pub fn name(&self, party: Party) -> String {
        let member = self.members.iter().find(|member| member.party == party);
        member.map_or_else(|| party.to_string(), |member| member.name.clone())
    }

    pub fn key_path(&self, member: &Member) -> PathBuf {
        key_path(&self.path, &member.name)
    }

    /// Where a member keeps its state unless told otherwise.
    pub fn state_path(&self, member: &Member) -> PathBuf {
        self.path.with_extension("state").join(&member.name)
    }

    /// Reads a member's secret key, from `key` or else from its usual place.
    pub fn identity(&self, member: &Member, key: Option<&Path>) -> Result<Identity, String> {
        let path = key.map_or_else(|| self.key_path(member), Path::to_owned);
        let secret = read_key(&path)?;
        if secret.public().0 != member.key.0 {
            return Err(format!(
                "{} is not the key that {} has for `{}`",
                path.display(),
                self.path.display(),
                member.name
            ));
        }
        Identity::new(self.group.clone(), &secret).map_err(|error| error.to_string())
    }
}
