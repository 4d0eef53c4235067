//! `tappet fmt` and `tappet expand`.

use std::fs;

use crate::{ECHO, Scratch, samples};

const UNTIDY: &str = "let a = 1\nlet b=2";
const TIDY: &str = "let a = 1\nlet b = 2\n";

#[test]
fn fmt_rewrites_each_file_that_parses() {
    let scratch = Scratch::new(UNTIDY).with("bad.flow", "let a=(").with("q.flow", UNTIDY);
    scratch.tappet("fmt p.flow bad.flow gone.flow q.flow").exits(2).prints("").says("bad.flow:1").says("gone.flow");
    assert_eq!(["p.flow", "bad.flow", "q.flow"].map(|name| scratch.read(name)), [TIDY, "let a=(", TIDY]);
    assert_eq!(fs::read_dir(scratch.0.path()).unwrap().count(), 3, "no temporary file is left");
}

#[test]
fn fmt_check_changes_nothing_and_names_the_first_line_that_would() {
    let scratch = Scratch::new(UNTIDY).with("tidy.flow", TIDY);
    scratch.tappet("fmt --check tidy.flow p.flow").exits(1).prints("").says("not formatted: p.flow:2");
    scratch.tappet("fmt --check tidy.flow").exits(0);
    scratch.piped("fmt --check -", UNTIDY).exits(1).prints("");
    assert_eq!(scratch.read("p.flow"), UNTIDY);
}

#[test]
fn fmt_filters_standard_input() {
    let scratch = Scratch::new("");
    scratch.piped("fmt -", UNTIDY).exits(0).prints(TIDY);
    scratch.piped("fmt -", TIDY).exits(0).prints(TIDY);
    scratch.piped("fmt -", "let").exits(2).prints("").says("standard input:1");
}

#[test]
fn fmt_leaves_a_file_in_another_encoding_alone() {
    let (scratch, bytes) = (Scratch::new(""), b"let a=1\n# caf\xe9\n");
    fs::write(scratch.0.path().join("p.flow"), bytes).unwrap();
    scratch.tappet("fmt p.flow").exits(2).says("p.flow:2: this is not UTF-8");
    assert_eq!(fs::read(scratch.0.path().join("p.flow")).unwrap(), bytes);
}

#[cfg(unix)]
#[test]
fn fmt_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scratch = Scratch::new(UNTIDY).with("locked.flow", UNTIDY);
    let [file, link, locked] = ["p.flow", "link.flow", "locked.flow"].map(|name| scratch.0.path().join(name));
    symlink(&file, &link).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o664)).unwrap();
    fs::set_permissions(&locked, fs::Permissions::from_mode(0o444)).unwrap();
    scratch.tappet("fmt link.flow locked.flow").exits(1).says("locked.flow: it is read-only");
    assert_eq!([scratch.read("p.flow"), scratch.read("locked.flow")], [TIDY, UNTIDY]);
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o664);
}

#[test]
fn expand_prints_a_program_that_runs() {
    let scratch = Scratch::new(ECHO).with("bad.flow", "output out = nowhere");
    let expansion = scratch.tappet("expand p.flow").exits(0).out;
    assert!(expansion.contains("machine Filter(event: Sample)"), "{expansion}");
    scratch.tappet("expand bad.flow").exits(2).prints("").says("`nowhere` is not defined");
    let input = samples(&[(1, 5), (2, 7)]);
    scratch.with("plain.flow", &expansion).piped("run plain.flow", &input).exits(0).prints(&input);
}
