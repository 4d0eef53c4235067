//! `expand` and `fmt` change how a program is written, and nothing that it does.

mod expand;
mod format;
mod hygiene;

use std::fs;
use std::path::{Path, PathBuf};

use tappet::internal::language::{self, SourceFile};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The `.flow` files in `folder` and below, in order.
fn flow_files(folder: &Path) -> Vec<SourceFile> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let is_hidden =
        |path: &PathBuf| path.file_name().is_some_and(|it| it == "target" || it.as_encoded_bytes()[0] == b'.');
    let files = paths.into_iter().filter(|path| !is_hidden(path)).flat_map(|path| match path.extension() {
        _ if path.is_dir() => flow_files(&path),
        Some(extension) if extension == "flow" => {
            vec![SourceFile { name: path.display().to_string(), text: fs::read_to_string(&path).unwrap() }]
        }
        _ => Vec::new(),
    });
    files.collect()
}

fn source(text: &str) -> SourceFile {
    SourceFile { name: "case.flow".to_owned(), text: text.to_owned() }
}

#[track_caller]
fn formatted(text: &str) -> String {
    language::format(&source(text)).unwrap_or_else(|errors| panic!("{errors:?}\n{text}"))
}
