//! Group files and keys.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tappet_group::file::{self, GroupFile, Layout, Role};

fn layout(faults: usize) -> Layout {
    Layout { faults, producers: vec!["sensor 1".into()], consumers: vec!["control".into()], ..Layout::default() }
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn keys_are_private_and_belong_to_one_member() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("g.toml");
    let group = file::create(&path, &layout(2), false).unwrap();
    assert_eq!((group.group.replicas(), group.members.len()), (7, 9));
    assert!(file::create(&path, &layout(1), false).err().unwrap().contains("--force"));
    let (member, key) = (&group.members[0], group.key_path(&group.members[0]));
    assert_eq!([mode(&key), mode(key.parent().unwrap())], [0o600, 0o700]);
    assert_eq!(group.identity(member, None).unwrap().party(), member.party);
    assert!(group.identity(&group.members[1], Some(&key)).err().unwrap().contains("is not the key that"));
    fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap();
    assert!(group.identity(member, None).err().unwrap().contains("chmod 600"));
    fs::write(&key, "tappet trust key 2\n").unwrap();
    assert!(group.identity(member, None).err().unwrap().contains("is a key of version 2"));
}

#[test]
fn adding_a_member_keeps_the_group_and_a_bad_one_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("g.toml");
    let before = file::create(&path, &layout(1), false).unwrap();
    let after = file::add(&path, Role::Producer, "second", None).unwrap();
    assert_eq!(
        (after.group.id(), after.names(Role::Producer)),
        (before.group.id(), vec!["sensor 1".into(), "second".into()])
    );
    let text = fs::read_to_string(&path).unwrap();
    for (name, key, cause) in
        [("control", None, "already has this name"), ("../x", None, "no slash"), ("x", Some("12"), "64 hexadecimal")]
    {
        let error = file::add(&path, Role::Consumer, name, key).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), text);
    assert_eq!(fs::read_dir(folder.path().join("g.keys")).unwrap().count(), 7);
}

#[test]
fn a_mistake_in_the_file_names_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("g.toml");
    file::create(&path, &layout(1), false).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    for (from, to, cause) in [
        ("version = 1", "version = 2", "g.toml:1: this is a group file of version 2"),
        ("[settings]", "[settings]\ngrace = 5", "g.toml:4: `grace` must be a duration"),
        ("[settings]", "[settings]\ngrase = \"5s\"", "g.toml:4: a group has no setting `grase`"),
        ("replica2", "replica1", "g.toml:11: `replica1` already has this name"),
        ("[[producer]]", "[[replica]]\naddress = \"localhost:1\"", "3f+1 replicas"),
    ] {
        fs::write(&path, text.replace(from, to)).unwrap();
        let error = GroupFile::read(&path).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_file_that_is_too_long_is_refused_and_not_cut_short() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("g.toml");
    file::create(&path, &layout(1), false).unwrap();
    let text = format!("{}# {}\n", fs::read_to_string(&path).unwrap(), "-".repeat(4 << 20));
    fs::write(&path, &text).unwrap();
    assert!(GroupFile::read(&path).err().unwrap().contains("over the limit"));
    assert!(file::add(&path, Role::Producer, "second", None).is_err() && fs::read_to_string(&path).unwrap() == text);
}
