//! A reject as a line of JSON.

use std::io::Write;

use tappet_events::{Reject, json, time};

/// Appends the line, with its line feed.
pub fn write_reject(reject: &Reject, line: &mut Vec<u8>) {
    line.extend_from_slice(b"{\"file\":");
    json::write_text(reject.place.file.as_bytes(), line);
    write!(line, ",\"line\":{},\"kind\":\"{}\"", reject.place.line, reject.kind).expect("a vector has room");
    let now = reject.now.map(time::time_text);
    let texts = [
        ("stream", reject.stream.as_ref()),
        ("field", reject.field.as_ref()),
        ("cause", Some(&reject.cause)),
        ("now", now.as_ref()),
        ("key", reject.key.as_ref()),
        ("record", reject.record.as_ref()),
    ];
    for (name, text) in texts {
        if let Some(text) = text {
            write!(line, ",\"{name}\":").expect("a vector has room");
            json::write_text(text.as_bytes(), line);
        }
    }
    line.extend_from_slice(b"}\n");
}
