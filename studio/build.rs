//! Lists the page's built files for `include_bytes!`. They are committed, so building needs no Node.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=web/dist");
    let mut paths = match fs::read_dir("web/dist") {
        Ok(entries) => entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(error),
    };
    paths.sort();
    let names = paths.iter().filter(|path| path.is_file()).filter_map(|path| path.file_name()?.to_str());
    let entry = |name| {
        format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/web/dist/\", {name:?}))),\n")
    };
    let out = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&out).join("bundle.rs"), format!("&[\n{}]", names.map(entry).collect::<String>()))
}
