//! Between the URIs of files and their paths.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// A document that is not a file, such as one that has never been saved, goes by its URI.
pub fn path(uri: &str) -> String {
    match uri.strip_prefix("file://") {
        Some(path) => percent_decode_str(path.strip_prefix("localhost").unwrap_or(path)).decode_utf8_lossy().into(),
        None => uri.to_owned(),
    }
}

pub fn of(path: &str) -> String {
    format!("file://{}", utf8_percent_encode(path, ESCAPED))
}
