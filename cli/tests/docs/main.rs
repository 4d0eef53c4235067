//! Everything that the manual and the examples show, run through the built binary.
//!
//! With `TAPPET_BLESS=1` the examples' kept output is written anew. Read the change before you commit it.

mod commands;
mod examples;
mod graph;
mod pages;
mod starter;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The files of a folder of the repository that end in `extension`, in order.
fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> =
        paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    paths.sort();
    paths
}

struct Ran {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

fn tappet<'a>(folder: &Path, arguments: impl IntoIterator<Item = &'a str>) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tappet"));
    let Output { status, stdout, stderr } =
        command.args(arguments).current_dir(folder).stdin(Stdio::null()).output().unwrap();
    Ran {
        status: status.code(),
        stdout: String::from_utf8(stdout).unwrap(),
        stderr: String::from_utf8(stderr).unwrap(),
    }
}

impl Ran {
    #[track_caller]
    fn succeeded(self, what: &str) -> Ran {
        assert_eq!(self.status, Some(0), "{what}\n{}{}", self.stdout, self.stderr);
        self
    }
}
