//! `tappet new`.

use std::fs;

use crate::tappet;

#[test]
fn the_starter_runs_passes_its_tests_and_is_formatted() {
    let scratch = tempfile::tempdir().unwrap();
    tappet(scratch.path(), ["new", "rules/door-2.flow"]).succeeded("new");
    let folder = scratch.path().join("rules/door-2");
    let text = fs::read_to_string(folder.join("door-2.flow")).unwrap();
    let shown: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("#   tappet ")).collect();
    let ran = tappet(&folder, shown[0].split(' ')).succeeded(shown[0]);
    assert_eq!(ran.stdout, "{\"time\":\"2024-05-06T09:02:10Z\",\"user\":\"eve\",\"failures\":3}\n");
    let tested = tappet(&folder, shown[1].split(' ')).succeeded(shown[1]);
    assert!((tested.stdout + &tested.stderr).contains("2 passed"));
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    tappet(&folder, ["fmt", "--check", "door-2.flow"]).succeeded("fmt");
}

#[test]
fn it_replaces_nothing_and_leaves_nothing_when_it_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let refused = |name: &str, cause: &str| {
        let ran = tappet(scratch.path(), ["new", "--", name]);
        assert!(ran.status == Some(2) && ran.stderr.contains(cause), "{name}: {}", ran.stderr);
    };
    for name in [".", "a b", "-x", "a/..", "a\n;"] {
        refused(name, "cannot name a program");
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);

    for (name, file) in [("a", "a/a.flow"), ("b", "b/b.csv"), ("c", "c")] {
        let path = scratch.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "mine").unwrap();
        refused(name, &format!("{file} is there already"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
        assert!(fs::read_dir(scratch.path().join(name)).is_ok_and(|files| files.count() == 1) || name == file);
    }
}
