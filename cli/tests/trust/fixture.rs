//! What the first release wrote: a group file, keys that guard nothing, journals that hold a rule and an open window,
//! a certificate and a proof.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::Scratch;
use crate::{Group, json_lines};

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), &target).unwrap();
            fs::set_permissions(target, Permissions::from_mode(0o600)).unwrap();
        }
    }
}

#[test]
fn a_group_of_version_1_goes_on() {
    let scratch = Scratch::empty();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/trust/version-1"), &scratch.path(""));
    let verified = scratch.tappet("trust verify evidence").exits(0).says("`bob` tried to change another's rule");
    assert_eq!(json_lines(&verified.out)[0]["total"], 1);

    // Its ports may be in use, so it takes those of a new group.
    scratch.tappet("trust init ports.toml").exits(0);
    let ports = scratch.read("ports.toml");
    let mut addresses = ports.lines().filter(|line| line.starts_with("address"));
    let moved =
        |line: &str| format!("{}\n", if line.starts_with("address") { addresses.next().unwrap() } else { line });
    scratch.write("group.toml", scratch.read("group.toml").lines().map(moved).collect::<String>());
    let mut group = Group { replicas: Vec::new(), scratch };
    group.replicas = (0..4).map(|index| group.start_replica(index, "")).collect();
    let mut consumer = group.scratch.start("trust consume p --name ann");
    group
        .scratch
        .piped("trust produce p.flow --name new --last", "{\"time\":\"2024-01-01T00:01:30Z\",\"n\":40}")
        .exits(0);
    consumer
        .end()
        .exits(0)
        .prints("{\"time\":\"2024-01-01T00:01:00Z\",\"end\":\"2024-01-01T00:02:00Z\",\"total\":42}\n");

    group.replicas[0].kill();
    let path = "group.state/replica1/journal";
    let mut later = fs::read(group.scratch.path(path)).unwrap();
    later[4] = 2;
    group.scratch.write(path, later);
    group.scratch.tappet("trust replica --name replica1").exits(1).says("is a journal of version 2");
}
