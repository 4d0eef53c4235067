//! What all the threads of one source know: its name, its options and its inputs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use tappet_events::{InputSpec, SourceError, Type};

use super::feed::Feed;
use super::plan::Plan;
use super::unpack::{Bytes, unpack};
use crate::progress::Notice;
use crate::{InputFormat, Location, Progress, ReadOptions};

/// The highest that the limits can be set. Places in a chunk are 32 bits, and nesting takes stack.
const RECORD_BYTES_CEILING: usize = 1 << 30;
const NESTING_CEILING: usize = 1_000;
/// Wider rows are read in smaller chunks, so that short records cannot make a block of any size.
const USUAL_WIDTH_MAX: usize = 32;

pub struct Reading {
    pub name: Arc<str>,
    /// The format that the name suggests.
    pub hint: Option<InputFormat>,
    pub options: ReadOptions,
    pub plans: Vec<Arc<Plan>>,
    pub progress: Arc<Progress>,
    encoding: Option<&'static Encoding>,
}

pub enum Opened {
    File(PathBuf, File),
    /// A named pipe or a device, which can take any time to open.
    Special(PathBuf),
    Bytes(Vec<u8>),
    Pipe(Box<dyn Read + Send>),
}

/// Why reading ends early.
pub enum Stop {
    /// Nobody wants more.
    Closed,
    Failed(SourceError),
}

impl Stop {
    pub fn at(reading: &Reading, line: u64, cause: String) -> Stop {
        Stop::Failed(SourceError(format!("{}:{line}: {cause}", reading.name)))
    }
}

impl Reading {
    pub fn open(location: Location, options: &ReadOptions) -> Result<(Opened, Reading), SourceError> {
        let name = location.name();
        let encoding = check(options).map_err(SourceError)?;
        let (opened, size) = match location {
            Location::File(path) | Location::Named { path, .. } => {
                open_file(path).map_err(|error| SourceError(format!("cannot read {name}: {error}")))?
            }
            Location::Stdin => (Opened::Pipe(Box::new(io::stdin())), None),
            Location::Bytes { bytes, .. } => {
                let size = bytes.len() as u64;
                (Opened::Bytes(bytes), Some(size))
            }
            Location::Reader { reader, .. } => (Opened::Pipe(reader), None),
        };
        let reading = Reading {
            name: name.as_str().into(),
            hint: InputFormat::of_path(Path::new(&name)),
            options: options.clone(),
            plans: Vec::new(),
            progress: Arc::new(Progress::new(name, size.filter(|_| !options.follow))),
            encoding,
        };
        Ok((opened, reading))
    }

    pub fn declare<'a>(&mut self, inputs: impl Iterator<Item = &'a InputSpec>) -> Result<(), SourceError> {
        for spec in inputs {
            let plan = Plan::new(spec, self.options.format).map_err(|cause| {
                SourceError(format!("{}: cannot read the input `{}`: {cause}", self.name, spec.name))
            })?;
            self.plans.push(Arc::new(plan));
        }
        let having = |matching: bool| self.plans.iter().find(|plan| plan.matching.is_some() == matching);
        match (having(true), having(false)) {
            (Some(with), Some(without)) => Err(SourceError(format!(
                "{}: the input `{}` has `matching` and `{}` has none, so each needs its own `--input NAME=FILE`",
                self.name, with.name, without.name
            ))),
            _ => Ok(()),
        }
    }

    pub fn feed<'a>(&self, raw: Bytes<'a>, at_rest: bool) -> Result<Feed<'a>, Stop> {
        let text = unpack(raw, self.encoding, self.progress.clone()).map_err(|error| self.failure(&error))?;
        Ok(Feed::new(text, self.chunk_bytes(), at_rest))
    }

    /// The most bytes to ask for in one read.
    pub fn chunk_bytes(&self) -> usize {
        let widths =
            self.plans.iter().flat_map(|plan| plan.slots.iter().map(|slot| widest(&slot.ty)).chain([plan.width]));
        let narrowing = widths.fold(1, usize::max).div_ceil(USUAL_WIDTH_MAX);
        self.options.chunk_bytes.get().min(RECORD_BYTES_CEILING).div_ceil(narrowing)
    }

    pub fn text(&self, opened: Opened) -> Result<Bytes<'static>, Stop> {
        unpack(opened.into_bytes(self)?.0, self.encoding, self.progress.clone()).map_err(|error| self.failure(&error))
    }

    pub fn failure(&self, error: &io::Error) -> Stop {
        Stop::Failed(SourceError(format!("cannot read {}: {error}", self.name)))
    }

    pub fn tell(&self, topic: String, line: u64, text: String) {
        self.progress.tell(Notice { topic, text: format!("{}:{line}: {text}", self.name) });
    }
}

impl Opened {
    /// The bytes, and whether they are all there already.
    pub fn into_bytes(self, reading: &Reading) -> Result<(Bytes<'static>, bool), Stop> {
        Ok(match self {
            Opened::File(_, file) => (Box::new(file), true),
            Opened::Special(path) => (Box::new(File::open(path).map_err(|error| reading.failure(&error))?), false),
            Opened::Bytes(bytes) => (Box::new(io::Cursor::new(bytes)), true),
            Opened::Pipe(reader) => (reader, false),
        })
    }
}

/// The words of `ty`, or of an element of a collection within it if those are more.
fn widest(ty: &Type) -> usize {
    let within = match ty.required() {
        Type::Map(keys, values) => widest(keys) + widest(values),
        other => other.fields().iter().map(|field| &field.ty).chain(other.element()).map(widest).fold(0, usize::max),
    };
    ty.words().max(within)
}

fn open_file(path: PathBuf) -> io::Result<(Opened, Option<u64>)> {
    let metadata = fs::metadata(&path)?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    if !metadata.is_file() {
        return Ok((Opened::Special(path), None));
    }
    let file = File::open(&path)?;
    Ok((Opened::File(path, file), Some(metadata.len())))
}

/// Checks the options, and gives the encoding that they name.
fn check(options: &ReadOptions) -> Result<Option<&'static Encoding>, String> {
    if !(1..=RECORD_BYTES_CEILING).contains(&options.record_bytes_max) {
        return Err(format!("`--max-record` is from 1 to {RECORD_BYTES_CEILING} bytes"));
    }
    if !(1..=NESTING_CEILING).contains(&options.nesting_max) {
        return Err(format!("`--max-nesting` is from 1 to {NESTING_CEILING}"));
    }
    if options.delimiter.is_some_and(|byte| !byte.is_ascii() || b"\"\r\n".contains(&byte)) {
        return Err("`--delimiter` is an ASCII character other than a quote or a line end".to_owned());
    }
    if options.columns.as_ref().is_some_and(|names| names.iter().all(|name| name.trim().is_empty())) {
        return Err("`--columns` needs a name, as in `--columns time,,price`".to_owned());
    }
    let named = |label: &String| {
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            format!("there is no encoding `{label}`; some are utf-8, utf-16le, windows-1251, shift_jis, gbk and euc-kr")
        })
    };
    options.encoding.as_ref().map(named).transpose()
}
