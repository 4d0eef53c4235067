//! From the text of a group file to the group.

use std::path::Path;
use std::sync::Arc;

use tappet_cluster::file::table::{self, Problem, Table, problem};
use tappet_trust::{Group, PublicKey};

use super::key::from_hex;
use super::{GroupFile, Member, NAME_FORM, Role, Tuning, VERSION, is_name, settings};

pub fn group_file(path: &Path, text: &str) -> Result<GroupFile, String> {
    let (tuning, members) = contents(text).map_err(|problem| problem.describe(path, text))?;
    let keys = |role| members.iter().filter(|member| Role::of(member.party) == role).map(|member| member.key).collect();
    let group = Group::new(keys(Role::Replica), keys(Role::Producer), keys(Role::Consumer), tuning.protocol.clone());
    let group = Arc::new(group.map_err(|error| format!("{}: {error}", path.display()))?);
    Ok(GroupFile { path: path.to_owned(), tuning, members, group })
}

fn contents(text: &str) -> Result<(Tuning, Vec<Member>), Problem> {
    let root = table::parse(text)?;
    let table = Table::root(&root, "a group file", VERSION)?;
    table.allow(&["version", "settings", "replica", "producer", "consumer"])?;
    let tuning =
        table.optional("settings", "written `[settings]`", |_| Table::of(&table.entries["settings"], "a group"))?;
    let tuning = tuning.as_ref().map(settings::read).transpose()?.unwrap_or_default();

    let mut members: Vec<Member> = Vec::new();
    for role in Role::ALL {
        for (index, table) in (0..=u16::MAX).zip(table.tables(role.word(), "a member")?) {
            let member = member(&table, role, index)?;
            for other in &members {
                let is_same_place = !other.address.is_empty() && other.address == member.address;
                let clashes =
                    [("name", other.name == member.name), ("key", other.key == member.key), ("address", is_same_place)];
                if let Some((setting, _)) = clashes.into_iter().find(|(_, clashes)| *clashes) {
                    return Err(problem(
                        &table.entries[setting],
                        format!("`{}` already has this {setting}", other.name),
                    ));
                }
            }
            members.push(member);
        }
    }
    Ok((tuning, members))
}

fn member(table: &Table<'_>, role: Role, index: u16) -> Result<Member, Problem> {
    table.allow(if role == Role::Replica { &["name", "key", "address", "listen"] } else { &["name", "key"] })?;
    let name = table.text("name", NAME_FORM, is_name)?.ok_or_else(|| table.lacks("a `name`"))?;
    let key = table.optional("key", "64 hexadecimal digits, in quotes", |value| from_hex(value.as_str()?))?;
    let key = PublicKey(key.ok_or_else(|| table.lacks("a `key`"))?);
    let address = table.address("address")?.or((role != Role::Replica).then(String::new));
    let address = address.ok_or_else(|| table.lacks("an `address`"))?;
    let listen = table.address("listen")?.unwrap_or_else(|| address.clone());
    Ok(Member { name, party: role.party(index), key, address, listen })
}
