//! Which file feeds which inputs, and which takes which outputs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tappet_brokers::Address;

use super::files::Identity;
use crate::console::{self, listed};
use crate::failure::Failure;
use crate::reading::{is_dash, refuse_address};

/// A file, an address or `-`, with some of the program's inputs or outputs, in declaration order.
pub struct Route {
    /// For an address, as it may be shown: without its secrets.
    pub path: PathBuf,
    pub address: Option<Address>,
    pub streams: Vec<usize>,
}

impl Route {
    /// `check` says whether an address can play this part.
    fn new(
        path: PathBuf,
        streams: Vec<usize>,
        check: fn(&Address) -> tappet_brokers::Result<()>,
    ) -> Result<Route, Failure> {
        let Some(text) = path.to_str().filter(|text| Address::is_address(text)) else {
            return refuse_address(&path).map(|()| Route { path, address: None, streams });
        };
        let address = Address::parse(text).and_then(|address| check(&address).map(|()| address));
        let address = address.map_err(|error| Failure::Usage(error.to_string()))?;
        Ok(Route { path: address.to_string().into(), address: Some(address), streams })
    }

    /// Its path or `-`, unless it is an address.
    pub fn file(&self) -> Option<&Path> {
        self.address.is_none().then_some(&self.path)
    }
}

pub fn input_routes(given: &[PathBuf], names: &[&str]) -> Result<Vec<Route>, Failure> {
    let given = split_all(given, names, "input", |path| path.exists())?;
    let all = || 0..names.len();
    let unnamed: Vec<usize> = all().filter(|input| given.iter().all(|(named, _)| *named != Some(*input))).collect();
    if given.iter().all(|(named, _)| named.is_some()) {
        for name in unnamed.iter().map(|&input| names[input]) {
            console::warning(&format!("input `{name}` is empty; give it a source with `--input {name}=FILE`"));
        }
    }
    if given.iter().filter(|(_, path)| is_dash(path)).count() > 1 {
        let message = "standard input can be read only once; one `--input -` feeds several inputs by a `stream` field";
        return Err(Failure::Usage(message.to_owned()));
    }
    let shared = if unnamed.is_empty() { all().collect() } else { unnamed };
    let route = |(named, path): (Option<usize>, PathBuf)| {
        Route::new(path, named.map_or_else(|| shared.clone(), |input| vec![input]), Address::check_source)
    };
    given.into_iter().map(route).collect()
}

/// Outputs that are sent to one file, under whatever names, share one route.
pub fn output_routes(given: &[PathBuf], names: &[&str]) -> Result<Vec<Route>, Failure> {
    let in_folder = |path: &Path| path.exists() || path.parent().is_some_and(Path::is_dir);
    let mut routes: Vec<Route> = Vec::new();
    for (named, path) in split_all(given, names, "output", in_folder)? {
        let streams = named.map_or(0..names.len(), |output| output..output + 1);
        let new = Route::new(path, streams.collect(), Address::check_sink)?;
        let identity = new.file().and_then(Identity::of_output);
        let same = |route: &&mut Route| {
            route.path == new.path && route.address == new.address
                || identity.is_some() && Identity::of_output(&route.path) == identity
        };
        match routes.iter_mut().find(same) {
            Some(route) => {
                route.streams.extend(new.streams);
                route.streams.sort_unstable();
                route.streams.dedup();
            }
            None => routes.push(new),
        }
    }
    Ok(routes)
}

/// Splits each `[NAME=]PATH`. With no such name, one that `is_path` approves is a path with `=` in it.
fn split_all(
    given: &[PathBuf],
    names: &[&str],
    kind: &str,
    is_path: impl Fn(&Path) -> bool,
) -> Result<Vec<(Option<usize>, PathBuf)>, Failure> {
    let split = |whole: &PathBuf| {
        let (named, path) = match split_name(whole) {
            None => (None, whole.as_path()),
            Some((name, path)) => match names.iter().position(|known| *known == name) {
                Some(index) => (Some(index), path),
                None if is_path(whole) => (None, whole.as_path()),
                None => {
                    let known = listed(names.iter().copied());
                    return Err(Failure::Usage(format!("the program has no {kind} `{name}`; it has {known}")));
                }
            },
        };
        if path.as_os_str().is_empty() {
            return Err(Failure::Usage(format!("`--{kind} {}` names no file", whole.display())));
        }
        Ok((named, path.to_owned()))
    };
    if given.is_empty() { Ok(vec![(None, "-".into())]) } else { given.iter().map(split).collect() }
}

fn split_name(whole: &Path) -> Option<(&str, &Path)> {
    let bytes = whole.as_os_str().as_bytes();
    let equals = bytes.iter().position(|&byte| byte == b'=')?;
    let name = str::from_utf8(&bytes[..equals]).ok()?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    is_name.then(|| (name, Path::new(OsStr::from_bytes(&bytes[equals + 1..]))))
}
