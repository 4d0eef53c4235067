//! From a file's bytes to its text: decompression and decoding, chosen by the first bytes.

use std::io::{self, Read};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::encoding::{LineEnds, Transcoder};
use crate::Progress;

pub type Bytes<'a> = Box<dyn Read + 'a>;

/// Whether the bytes start as gzip or zstd does.
pub fn is_packed(bytes: &[u8]) -> bool {
    matches!(bytes, [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

/// `raw` as text that is meant to be UTF-8.
pub fn unpack<'a>(
    raw: Bytes<'a>,
    encoding: Option<&'static Encoding>,
    progress: Arc<Progress>,
) -> io::Result<Bytes<'a>> {
    let mut bytes: Bytes<'a> = Box::new(Counted { inner: raw, progress });
    let mut head = take_head(&mut bytes)?;
    let gzip = head.starts_with(&[0x1f, 0x8b]);
    if is_packed(&head) {
        let packed = io::Cursor::new(head).chain(bytes);
        bytes = match gzip {
            true => Box::new(Named { inner: flate2::read::MultiGzDecoder::new(packed), format: "gzip" }),
            false => Box::new(Named { inner: zstd::Decoder::new(packed)?, format: "zstd" }),
        };
        head = take_head(&mut bytes)?;
    }
    let unreadable = |what: &str| Err(io::Error::other(format!("it is {what}")));
    let encoding = match head[..] {
        [b'P', b'K', 3, 4] => return unreadable("a zip archive or a workbook; unpack it, or save it as CSV"),
        [0xd0, 0xcf, 0x11, 0xe0] => return unreadable("an Excel workbook; save it as CSV"),
        [b'P', b'A', b'R', b'1'] => return unreadable("a Parquet file; convert it to CSV or JSON Lines"),
        [b'B', b'Z', b'h', b'1'..=b'9'] => return unreadable("packed with bzip2; pipe it through `bzip2 -dc`"),
        [0xfd, b'7', b'z', b'X'] => return unreadable("packed with xz; pipe it through `xz -dc`"),
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd] => return unreadable("compressed twice; unpack it once"),
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => return unreadable("UTF-32; save it as UTF-8"),
        [0xef, 0xbb, 0xbf, ..] => {
            head.drain(..3);
            UTF_8
        }
        [0xff, 0xfe, ..] => UTF_16LE,
        [0xfe, 0xff, ..] => UTF_16BE,
        [1..0x80, 0, ..] if encoding.is_none() => UTF_16LE,
        [0, 1..0x80, ..] if encoding.is_none() => UTF_16BE,
        _ => encoding.unwrap_or(UTF_8),
    };
    let whole = io::Cursor::new(head).chain(bytes);
    Ok(match encoding == UTF_8 {
        true => Box::new(LineEnds::new(whole)),
        false => Box::new(LineEnds::new(Transcoder::new(whole, encoding))),
    })
}

/// The first four bytes, or a shorter first line, so that a slow pipe is not kept waiting.
fn take_head(bytes: &mut Bytes<'_>) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut byte = [0];
    while head.len() < 4 && !matches!(head[..], [_, .., b'\n']) && bytes.read(&mut byte)? == 1 {
        head.push(byte[0]);
    }
    Ok(head)
}

struct Counted<R> {
    inner: R,
    progress: Arc<Progress>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.inner.read(out) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => return read.inspect(|count| self.progress.add_bytes(*count)),
            }
        }
    }
}

/// Says of a decompressor's errors what they mean for the file.
struct Named<R> {
    inner: R,
    format: &'static str,
}

impl<R: Read> Read for Named<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.inner.read(out).map_err(|error| match error.kind() {
            _ if error.raw_os_error().is_some() => error,
            io::ErrorKind::UnexpectedEof => io::Error::other(format!("the {} data is cut short", self.format)),
            _ => io::Error::other(format!("the {} data is damaged: {error}", self.format)),
        })
    }
}
