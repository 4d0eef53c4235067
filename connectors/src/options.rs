//! What to read, and how.

use std::io::Read;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use crate::InputFormat;

/// Where a source's bytes are. `name` stands in messages, and its extension suggests the format.
pub enum Location {
    File(PathBuf),
    /// A file that messages call by another name.
    Named {
        name: String,
        path: PathBuf,
    },
    Stdin,
    Bytes {
        name: String,
        bytes: Vec<u8>,
    },
    /// Read like a pipe: each record is handed on as soon as it is whole.
    Reader {
        name: String,
        reader: Box<dyn Read + Send>,
    },
}

impl Location {
    pub fn name(&self) -> String {
        match self {
            Location::File(path) => path.display().to_string(),
            Location::Stdin => "stdin".to_owned(),
            Location::Named { name, .. } | Location::Bytes { name, .. } | Location::Reader { name, .. } => name.clone(),
        }
    }
}

/// How to read. Messages name each option by the command-line flag given here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadOptions {
    /// `--input-format`. The default follows the name and the content.
    pub format: Option<InputFormat>,
    /// The threads that parse.
    pub threads: NonZeroUsize,
    /// `--follow`: waits at a file's end for more, and starts again when it is truncated or replaced.
    pub follow: bool,
    /// `--records-at`: the dotted path of the array of records in a JSON document.
    pub records: Option<String>,
    /// `--encoding`: a WHATWG label such as `shift_jis`. A byte-order mark overrides it.
    pub encoding: Option<String>,
    /// `--delimiter`: the ASCII character between the cells of a row.
    pub delimiter: Option<u8>,
    /// `--columns`: the names of the columns of a table that has no header.
    pub columns: Option<Vec<String>>,
    /// `--decimal`.
    pub decimal: Option<DecimalMark>,
    /// `--max-record`: a longer record is rejected.
    pub record_bytes_max: usize,
    /// `--max-nesting`: a record with more levels of JSON is rejected.
    pub nesting_max: usize,
    /// The most bytes asked for in one read. It changes no result.
    pub chunk_bytes: NonZeroUsize,
}

impl Default for ReadOptions {
    fn default() -> ReadOptions {
        ReadOptions {
            format: None,
            threads: NonZeroUsize::MIN,
            follow: false,
            records: None,
            encoding: None,
            delimiter: None,
            columns: None,
            decimal: None,
            record_bytes_max: 16 << 20,
            nesting_max: 128,
            chunk_bytes: const { NonZeroUsize::new(256 << 10).unwrap() },
        }
    }
}

/// What stands before a number's fraction. The other of the two groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl FromStr for DecimalMark {
    type Err = String;

    fn from_str(name: &str) -> Result<DecimalMark, String> {
        match name {
            "point" | "." => Ok(DecimalMark::Point),
            "comma" | "," => Ok(DecimalMark::Comma),
            _ => Err(format!("a decimal mark is `point` or `comma`, not `{name}`")),
        }
    }
}
