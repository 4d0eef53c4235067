//! The flags that say how to read a file, and the names that stand for one.

use std::path::Path;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tappet::internal::connectors::{DecimalMark, InputFormat, Location, ReadOptions};

use crate::failure::Failure;
use crate::values;

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadFlags {
    /// The inputs' format [default: by name and content]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(InputFormat::NAMES).try_map(|name| name.parse::<InputFormat>()))]
    input_format: Option<InputFormat>,

    /// The dotted path of the array of records in a JSON document
    #[arg(long, value_name = "PATH")]
    records_at: Option<String>,

    /// The text encoding, such as `windows-1252` or `shift_jis` [default: detected]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// The character between cells, or `tab` [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = values::delimiter)]
    delimiter: Option<u8>,

    /// The names of the columns of a table that has no header, such as `time,,price`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    columns: Option<Vec<String>>,

    /// What stands before a number's fraction [default: detected]
    #[arg(long, value_name = "MARK")]
    #[arg(value_parser = PossibleValuesParser::new(["point", "comma"]).try_map(|name| name.parse::<DecimalMark>()))]
    decimal: Option<DecimalMark>,

    /// Reject a longer record [default: 16M]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, help_heading = "Limits")]
    max_record: Option<u64>,

    /// Reject a record with more levels of JSON [default: 128]
    #[arg(long, value_name = "N", value_parser = values::count, help_heading = "Limits")]
    max_nesting: Option<std::num::NonZeroU64>,
}

impl ReadFlags {
    pub fn options(&self) -> ReadOptions {
        let size = |limit: u64| usize::try_from(limit).unwrap_or(usize::MAX);
        let mut options = ReadOptions::default();
        options.format = self.input_format;
        options.records = self.records_at.clone();
        options.encoding = self.encoding.clone();
        options.delimiter = self.delimiter;
        options.columns = self.columns.clone();
        options.decimal = self.decimal;
        options.record_bytes_max = self.max_record.map_or(options.record_bytes_max, size);
        options.nesting_max = self.max_nesting.map_or(options.nesting_max, |limit| size(limit.get()));
        options
    }
}

pub fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Refuses what looks like a network address, which would otherwise be taken for a file.
pub fn refuse_address(path: &Path) -> Result<(), Failure> {
    let is_scheme = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    match path.to_str().and_then(|text| text.split_once("://")) {
        Some((scheme, _)) if is_scheme(scheme) => Err(Failure::Usage(format!(
            "`{scheme}://` addresses are not supported here; give a file, or `-` with a pipe to or from a client"
        ))),
        _ => Ok(()),
    }
}

pub fn location(path: &Path) -> Result<Location, Failure> {
    refuse_address(path)?;
    Ok(if is_dash(path) { Location::Stdin } else { Location::File(path.to_owned()) })
}
