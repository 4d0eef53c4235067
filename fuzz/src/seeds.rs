//! First inputs, from the repository's examples and fixtures.

use std::fs;
use std::path::{Path, PathBuf};

const FUZZ: &str = env!("CARGO_MANIFEST_DIR");

/// Adds `seeds` to the corpus of `target`, before libFuzzer reads it.
pub fn plant(target: &str, seeds: impl IntoIterator<Item = Vec<u8>>) {
    let folder = Path::new(FUZZ).join("corpus").join(target);
    fs::create_dir_all(&folder).unwrap();
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(folder.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Most targets have several parts, and the first bytes of an input choose among them.
pub fn tagged(tag: &[u8], bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [tag, bytes.as_ref()].concat()
}

pub fn path(from_root: &str) -> PathBuf {
    Path::new(FUZZ).join("..").join(from_root)
}

pub fn file(from_root: &str) -> Vec<u8> {
    fs::read(path(from_root)).unwrap_or_else(|error| panic!("cannot read {from_root}: {error}"))
}

/// The contents of the files with this extension, in these folders and below.
pub fn files(folders: &[&str], extension: &str) -> Vec<Vec<u8>> {
    let (mut left, mut found): (Vec<_>, Vec<_>) = (folders.iter().map(|folder| path(folder)).collect(), Vec::new());
    while let Some(next) = left.pop() {
        if next.is_dir() {
            left.extend(fs::read_dir(next).unwrap().map(|entry| entry.unwrap().path()));
        } else if next.extension().is_some_and(|own| own == extension) {
            found.push(next);
        }
    }
    found.sort();
    found.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// The program files, and the programs in the manual.
pub fn programs() -> Vec<Vec<u8>> {
    let mut programs = files(&["examples", "bench-debs2011", "cli/tests", "language/tests", "tests"], "flow");
    for page in files(&["docs"], "md") {
        let page = String::from_utf8(page).unwrap();
        programs.extend(page.split("```flow\n").skip(1).filter_map(|rest| Some(rest.split_once("```")?.0.into())));
    }
    programs
}
