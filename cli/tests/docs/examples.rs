//! The programs in `examples/`.

use std::{env, fs};

use crate::{files, root, tappet};

#[test]
fn every_example_compiles_without_a_warning() {
    for path in [files("examples", "flow"), files("examples/basics", "flow")].concat() {
        let path = path.to_str().unwrap();
        let checked = tappet(root(), ["check", path]).succeeded(path);
        assert!(!checked.stderr.contains("warning"), "{}", checked.stderr);
    }
}

#[test]
fn every_example_has_tests_that_pass_and_is_listed() {
    let list = fs::read_to_string(root().join("examples/README.md")).unwrap();
    let examples = files("examples", "flow");
    assert!(examples.len() >= 12);
    for path in examples {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(list.contains(&format!("({name})")), "examples/README.md does not list {name}");
        assert!(fs::read_to_string(&path).unwrap().contains("\ntest \""), "{name} has no test");
        tappet(root(), ["test", path.to_str().unwrap()]).succeeded(name);
    }
}

#[test]
fn the_command_in_every_example_gives_its_kept_output() {
    for path in files("examples", "flow") {
        let text = fs::read_to_string(&path).unwrap();
        let command =
            text.lines().find_map(|line| line.strip_prefix("#   tappet ")).expect("an example shows its command");
        let ran = tappet(root(), command.split_whitespace()).succeeded(command);
        let kept = root().join("examples/expected").join(path.file_name().unwrap()).with_extension("txt");
        if env::var_os("TAPPET_BLESS").is_some() {
            fs::write(&kept, &ran.stdout).unwrap();
        }
        assert_ne!(ran.stdout, "", "{command}");
        assert_eq!(ran.stdout, fs::read_to_string(&kept).unwrap(), "{command}");
        let interpreted = tappet(root(), command.split_whitespace().chain(["--interpret"])).succeeded(command);
        assert_eq!(interpreted.stdout, ran.stdout, "{command} --interpret");
    }
}
