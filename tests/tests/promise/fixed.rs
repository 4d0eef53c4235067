//! The promise, on the programs in `examples/`.

use std::fs;
use std::path::Path;

use crate::case::Case;
use crate::generated::chosen_seeds;
use crate::isolate;

/// Checks each program in `folder`, and gives the names of those that never had any output.
fn check_folder(folder: &str) -> (usize, Vec<String>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "flow")).collect();
    let mut silent = Vec::new();
    for path in &paths {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let outputs = chosen_seeds().unwrap_or(0..2).map(|seed| {
            let case = Case::new(fs::read_to_string(path).unwrap(), seed, false);
            let tally = isolate::check_or_explain(name, &case).unwrap_or_else(|explanation| panic!("{explanation}"));
            tally.get("output").copied().unwrap_or(0)
        });
        silent.extend((outputs.sum::<u64>() == 0).then(|| name.to_owned()));
    }
    (paths.len(), silent)
}

#[test]
fn the_basic_programs_give_the_same_bytes_however_they_run() {
    assert_eq!(check_folder("examples/basics"), (6, Vec::new()));
}

#[test]
fn the_examples_give_the_same_bytes_however_they_run() {
    let (count, silent) = check_folder("examples");
    assert!(count >= 12 && silent.len() <= 2, "of {count} examples, these gave no output: {silent:?}");
}
