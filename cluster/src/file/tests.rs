use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::*;

const START: &str = "version = 1\nkey = 'k'\n";
const NODE: &str = "[[node]]\nname = 'a'\naddress = '127.0.0.1:1'\n";

#[track_caller]
fn refuses(text: &str, line: usize, words: &str) {
    let problem = parse::contents(text).unwrap_err();
    assert!(problem.message.contains(words) && problem.line(text) == line, "{problem:?} {}", problem.line(text));
}

fn node(name: &str, address: &str, listen: &str, ssh: Option<&str>) -> Node {
    Node { name: name.into(), address: address.into(), listen: listen.into(), ssh: ssh.map(String::from) }
}

fn hosts(hosts: &[&str]) -> Result<Cluster, String> {
    let hosts = hosts.iter().map(|&host| host.into()).collect();
    let remote = Remote { hosts, ssh_options: vec!["a \"b\" \\c".into()], directory: None };
    create(&TempDir::new().unwrap().path().join("c.toml"), &Layout::Remote(remote), false)
}

#[test]
fn version_1_is_read() {
    let contents = parse::contents(include_str!("../../fixtures/version-1.toml")).unwrap();
    let near = node("near", "127.0.0.1:7710", "127.0.0.1:7710", None);
    assert_eq!(contents.nodes, [near, node("far", "far.example:7711", "[::]:7711", Some("ops@far.example"))]);
    assert_eq!((&*contents.key, &*contents.directory, contents.encrypt), ("version-1.key", "/srv/tappet", false));
    assert_eq!(contents.ssh_options, ["-p", "2222"]);

    let text = include_str!("../../fixtures/version-1.key");
    let key = Key(Key::FILE.parse(text).unwrap());
    assert_eq!(key.0, std::array::from_fn(|index| index as u8));
    assert_eq!(key.text(), text);
}

#[test]
fn mistakes_name_their_line() {
    refuses("", 1, "needs `version = 1`");
    refuses("\nversion = 2\nnovelty = true", 2, "of version 2, and this Tappet reads version 1");
    refuses("version = 1\nkey = \n", 2, "");
    refuses(START, 1, "at least one `[[node]]`");
    refuses(&format!("{START}encrypt = 'yes'\n{NODE}"), 3, "`encrypt` must be `true` or `false`");
    refuses(&format!("{START}[node]\nname = 'a'"), 3, "written `[[node]]`");
    refuses(&format!("{START}{NODE}adress = 'x'"), 6, "a node has no setting `adress`");
    refuses(&format!("{START}{NODE}{NODE}"), 7, "already a node `a`");
    refuses(&format!("{START}{NODE}{}", NODE.replace("'a'", "'b'")), 8, "`a` already has this address");
    refuses(&format!("{START}{NODE}[[node]]\nname = 'b'"), 6, "a node needs an `address`");
    refuses(&format!("{START}{NODE}ssh = '-v'"), 6, "`ssh` must be");
    refuses(&format!("{START}{NODE}ssh = 'a b'"), 6, "`ssh` must be");
    for name in ["", "../a", "-a", &"a".repeat(65)] {
        refuses(&format!("{START}[[node]]\nname = '{name}'"), 4, "`name` must be");
    }
    for address in ["a", "a:0", "a:65536", ":1", "::1:1", "[a]:1"] {
        refuses(&format!("{START}{NODE}listen = '{address}'"), 6, "`listen` must be \"host:port\"");
    }
    let many: String = (1..=257).map(|n| format!("[[node]]\nname = 'n{n}'\naddress = 'a:{n}'\n")).collect();
    refuses(&format!("{START}{many}"), 3 + 3 * 256, "at most 256 nodes");
}

#[test]
fn encryption_is_on_unless_all_is_loopback() {
    let encrypts = |line| parse::contents(&format!("{START}{NODE}[[node]]\nname = 'b'\n{line}")).unwrap().encrypt;
    assert!(!encrypts("address = 'localhost:2'") && !encrypts("address = '[::1]:2'"));
    assert!(encrypts("address = 'b.example:2'") && encrypts("address = '127.0.0.1:2'\nlisten = '0.0.0.0:2'"));
}

#[test]
fn hosts_become_nodes() {
    let cluster = hosts(&["a.example", "ops@a.example", "[2001:db8::1]:9", "localhost"]).unwrap();
    let expected = [
        node("node1", "a.example:7710", "0.0.0.0:7710", Some("a.example")),
        node("node2", "a.example:7711", "0.0.0.0:7711", Some("ops@a.example")),
        node("node3", "[2001:db8::1]:9", "[::]:9", Some("2001:db8::1")),
        node("node4", "localhost:7710", "localhost:7710", Some("localhost")),
    ];
    assert_eq!(cluster.nodes, expected);
    assert_eq!(cluster.ssh_options, ["a \"b\" \\c"]);
    for wrong in ["", "a b", "-v@a", "a:b"] {
        assert!(hosts(&[wrong]).unwrap_err().contains("is not a host"), "{wrong}");
    }
}

#[test]
fn the_key_is_kept_private() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("c.toml");
    let first = create(&path, &Layout::Local(1), false).unwrap();
    assert!(create(&path, &Layout::Local(1), false).unwrap_err().contains("`--force`"));
    fs::set_permissions(&first.key_path, Permissions::from_mode(0o644)).unwrap();
    assert!(Cluster::read(&path).unwrap_err().contains("chmod 600"));

    let second = create(&path, &Layout::Local(1), true).unwrap();
    assert_ne!(first.key, second.key);
    assert_eq!(second.key_path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn damaged_keys_are_refused() {
    let text = Key([7; 32]).text();
    assert!(Key::FILE.parse("hello").unwrap_err().contains("not a cluster key"));
    assert!(Key::FILE.parse(&text.replace("key 1", "key 2")).unwrap_err().contains("version 2"));
    assert!(Key::FILE.parse(&text[..text.len() - 2]).unwrap_err().contains("damaged"));
    assert!(Key::FILE.parse(&text.replace("07", "é7")).unwrap_err().contains("damaged"));
}
