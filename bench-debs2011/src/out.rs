//! Where a baseline's events go: into a checksum, or out as JSON Lines.

use tappet::internal::events::{json, time};

use crate::Name;

/// Takes events field by field: `begin`, the fields after `time`, and `end`.
pub trait Out {
    /// `output` is its position among the program's outputs.
    fn begin(&mut self, output: usize, time: i64) -> &mut Self;
    fn int(&mut self, field: &str, value: i64) -> &mut Self;
    fn optional(&mut self, field: &str, value: Option<i64>) -> &mut Self;
    /// A `time?` that is not null.
    fn some_time(&mut self, field: &str, value: i64) -> &mut Self;
    fn text(&mut self, field: &str, value: &Name) -> &mut Self;
    fn end(&mut self);
}

/// Writes the bytes that `tappet run` does.
pub struct JsonLines {
    pub bytes: Vec<u8>,
    outputs: &'static [&'static str],
}

impl JsonLines {
    pub fn new(outputs: &'static [&'static str]) -> JsonLines {
        JsonLines { bytes: Vec::new(), outputs }
    }

    #[inline]
    fn field(&mut self, name: &str) -> &mut Vec<u8> {
        self.bytes.extend_from_slice(b",\"");
        self.bytes.extend_from_slice(name.as_bytes());
        self.bytes.extend_from_slice(b"\":");
        &mut self.bytes
    }
}

impl Out for JsonLines {
    #[inline]
    fn begin(&mut self, output: usize, time: i64) -> &mut Self {
        self.bytes.extend_from_slice(b"{\"time\":\"");
        time::write_time(time, &mut self.bytes);
        self.bytes.push(b'"');
        if let [_, _, ..] = self.outputs {
            json::write_text(self.outputs[output].as_bytes(), self.field("stream"));
        }
        self
    }

    #[inline]
    fn int(&mut self, field: &str, value: i64) -> &mut Self {
        json::write_int(value, self.field(field));
        self
    }

    #[inline]
    fn optional(&mut self, field: &str, value: Option<i64>) -> &mut Self {
        match value {
            Some(value) => json::write_int(value, self.field(field)),
            None => self.field(field).extend_from_slice(b"null"),
        }
        self
    }

    #[inline]
    fn some_time(&mut self, field: &str, value: i64) -> &mut Self {
        self.field(field).push(b'"');
        time::write_time(value, &mut self.bytes);
        self.bytes.push(b'"');
        self
    }

    #[inline]
    fn text(&mut self, field: &str, value: &Name) -> &mut Self {
        json::write_text(value.bytes(), self.field(field));
        self
    }

    #[inline]
    fn end(&mut self) {
        self.bytes.extend_from_slice(b"}\n");
    }
}
