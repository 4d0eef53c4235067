//! Source files, and positions in them.

use std::io::Read;
use std::ops::Range;

use crate::limits::FILE_BYTES_MAX;

/// One file of source text.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// As diagnostics show it. Two `use`s that give one name are one file.
    pub name: String,
    pub text: String,
}

impl SourceFile {
    /// Reads no more than a program can hold, since data is often named in its place.
    pub fn read(name: String, reader: impl Read) -> Result<SourceFile, String> {
        let mut bytes = Vec::new();
        let mut limited = reader.take(FILE_BYTES_MAX as u64 + 1);
        limited.read_to_end(&mut bytes).map_err(|error| format!("cannot read {name}: {error}"))?;
        check_length(&name, bytes.len())?;
        match String::from_utf8(bytes) {
            Ok(text) => Ok(SourceFile { name, text }),
            Err(error) => {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
                Err(format!("{name}:{line}: this is not UTF-8; save the program in that encoding"))
            }
        }
    }
}

/// Refuses a file of so many bytes if it is over the limit.
pub fn check_length(name: &str, bytes: usize) -> Result<(), String> {
    match bytes > FILE_BYTES_MAX {
        true => Err(format!("{name} is too long to be a program: the limit is {} MiB", FILE_BYTES_MAX >> 20)),
        false => Ok(()),
    }
}

/// An index into the files of one compilation.
pub type FileId = u32;

/// A range of bytes in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, range: Range<usize>) -> Span {
        Span { file, start: range.start as u32, end: range.end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end.max(self.end), ..self }
    }

    pub fn contains(self, other: Span) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}
