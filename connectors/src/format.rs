//! The formats, by name and by a file's extension.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// One JSON object on each line.
    JsonLines,
    /// An array of objects, which may be nested in another object, or objects one after another.
    Json,
    Csv,
    Tsv,
    /// Plain lines, read with the input's `matching`.
    Lines,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFormat {
    JsonLines,
    /// One array.
    Json,
    Csv,
    Tsv,
    /// Plain text, one event on each line.
    Lines,
    /// Aligned columns, for people.
    Table,
}

impl InputFormat {
    pub const NAMES: [&str; 5] = ["jsonl", "json", "csv", "tsv", "lines"];
    const ALL: [InputFormat; 5] = [Self::JsonLines, Self::Json, Self::Csv, Self::Tsv, Self::Lines];

    /// What a file's name suggests. Its content has the last word.
    pub(crate) fn of_path(path: &Path) -> Option<InputFormat> {
        match extension(path)?.as_str() {
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "json" | "geojson" => Some(Self::Json),
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            _ => None,
        }
    }
}

impl OutputFormat {
    pub const NAMES: [&str; 6] = ["jsonl", "json", "csv", "tsv", "lines", "table"];
    const ALL: [OutputFormat; 6] = [Self::JsonLines, Self::Json, Self::Csv, Self::Tsv, Self::Lines, Self::Table];

    pub(crate) fn of_path(path: &Path) -> OutputFormat {
        match InputFormat::of_path(path) {
            Some(InputFormat::Json) => Self::Json,
            Some(InputFormat::Csv) => Self::Csv,
            Some(InputFormat::Tsv) => Self::Tsv,
            _ => Self::JsonLines,
        }
    }
}

/// The extension in lower case, looking past that of a compressor.
fn extension(path: &Path) -> Option<String> {
    let last = path.extension()?.to_str()?.to_ascii_lowercase();
    match last.as_str() {
        "gz" | "zst" | "zstd" => extension(Path::new(path.file_stem()?)),
        _ => Some(last),
    }
}

macro_rules! named {
    ($format:ty) => {
        impl FromStr for $format {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                match Self::NAMES.iter().position(|known| known.eq_ignore_ascii_case(name)) {
                    Some(index) => Ok(Self::ALL[index]),
                    None => Err(format!("there is no format `{name}`; the formats are {}", Self::NAMES.join(", "))),
                }
            }
        }

        impl fmt::Display for $format {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(Self::NAMES[*self as usize])
            }
        }
    };
}

named!(InputFormat);
named!(OutputFormat);
