//! From the text of a group file to the group.

use std::path::Path;
use std::sync::Arc;

use tappet_cluster::file::split_address;
use tappet_cluster::file::table::{Problem, Table, problem};
use tappet_trust::{Group, PublicKey};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::key::from_hex;
use super::{GroupFile, Member, NAME_BYTES_MAX, Role, Tuning, VERSION, is_name, settings};

pub fn group_file(path: &Path, text: &str) -> Result<GroupFile, String> {
    let (tuning, members) =
        contents(text).map_err(|problem| format!("{}:{}: {}", path.display(), problem.line(text), problem.message))?;
    let keys = |role| members.iter().filter(|member| Role::of(member.party) == role).map(|member| member.key).collect();
    let group = Group::new(keys(Role::Replica), keys(Role::Producer), keys(Role::Consumer), tuning.protocol.clone());
    let group = Arc::new(group.map_err(|error| format!("{}: {error}", path.display()))?);
    Ok(GroupFile { path: path.to_owned(), tuning, members, group })
}

fn table_of<'a>(value: &'a Spanned<DeValue<'a>>, title: &'static str) -> Option<Table<'a>> {
    Some(Table { entries: value.get_ref().as_table()?, offset: value.span().start, title })
}

fn contents(text: &str) -> Result<(Tuning, Vec<Member>), Problem> {
    let root = DeTable::parse(text).map_err(|error| Problem {
        offset: error.span().map_or(0, |span| span.start),
        message: error.message().into(),
    })?;
    let table = Table { entries: root.get_ref(), offset: 0, title: "a group file" };
    // The version comes first, as a later one may have settings that this does not know.
    let version = table.optional("version", "a whole number", |value| value.as_integer())?;
    let version = version.ok_or_else(|| table.lacks(&format!("`version = {VERSION}`")))?;
    if version.as_str() != VERSION {
        let message = format!("this is a group file of version {version}, and this Tappet reads version {VERSION}");
        return Err(problem(&table.entries["version"], message));
    }
    table.allow(&["version", "settings", "replica", "producer", "consumer"])?;
    let tuning =
        table.optional("settings", "written `[settings]`", |_| table_of(&table.entries["settings"], "a group"))?;
    let tuning = tuning.as_ref().map(settings::read).transpose()?.unwrap_or_default();

    let mut members: Vec<Member> = Vec::new();
    for role in Role::ALL {
        let tables = table.optional(role.word(), &format!("written `[[{}]]`", role.word()), |value| {
            value.as_array()?.iter().map(|entry| table_of(entry, "a member")).collect::<Option<Vec<_>>>()
        })?;
        for (index, table) in (0..=u16::MAX).zip(tables.unwrap_or_default()) {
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
    let wanted = format!("up to {NAME_BYTES_MAX} bytes with no slash, starting with a letter or digit");
    let name = table.text("name", &wanted, is_name)?.ok_or_else(|| table.lacks("a `name`"))?;
    let key = table.optional("key", "64 hexadecimal digits, in quotes", |value| from_hex(value.as_str()?))?;
    let key = PublicKey(key.ok_or_else(|| table.lacks("a `key`"))?);
    let address_in = |setting| table.text(setting, "\"host:port\"", |address| split_address(address).is_some());
    let address = address_in("address")?.or((role != Role::Replica).then(String::new));
    let address = address.ok_or_else(|| table.lacks("an `address`"))?;
    let listen = address_in("listen")?.unwrap_or_else(|| address.clone());
    Ok(Member { name, party: role.party(index), key, address, listen })
}
