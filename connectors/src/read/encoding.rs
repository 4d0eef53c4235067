//! Text in other encodings, and with other line ends, as UTF-8 with line feeds.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, WINDOWS_1252};

/// Stands for bytes that are not text in their encoding. It is neither UTF-8 nor Windows-1252, so
/// the record that holds it is rejected.
const DAMAGE: u8 = 0x81;

/// `bytes`, which are not UTF-8, if they look like Windows-1252.
///
/// Western text has its accents few in a row. Long runs are another script's code page, and a mix
/// with sound UTF-8 is damage.
pub fn from_windows_1252(bytes: &[u8]) -> Option<String> {
    let undefined = bytes.iter().any(|byte| [0x81, 0x8d, 0x8f, 0x90, 0x9d].contains(byte));
    let long_run = bytes.split(u8::is_ascii).any(|run| run.len() >= 4);
    let mixed = bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    (!undefined && !long_run && !mixed).then(|| WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned())
}

/// The best that can be made of `bytes`, to show them.
pub fn to_text(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => from_windows_1252(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned()),
    }
}

pub struct Transcoder<R> {
    inner: BufReader<R>,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    ready: io::Cursor<Vec<u8>>,
}

impl<R: Read> Transcoder<R> {
    pub fn new(inner: R, encoding: &'static Encoding) -> Transcoder<R> {
        let decoder = Some(encoding.new_decoder_with_bom_removal());
        Transcoder { inner: BufReader::with_capacity(64 << 10, inner), decoder, ready: io::Cursor::default() }
    }
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.ready.read(out)?;
            let (0, Some(decoder)) = (count, &mut self.decoder) else { return Ok(count) };
            let bytes = self.inner.fill_buf()?;
            let ended = bytes.is_empty();
            let (mut text, mut used) = (Vec::new(), 0);
            let mut piece = [0; 4096];
            loop {
                let (result, read, written) =
                    decoder.decode_to_utf8_without_replacement(&bytes[used..], &mut piece, ended);
                used += read;
                text.extend_from_slice(&piece[..written]);
                match result {
                    DecoderResult::InputEmpty => break,
                    DecoderResult::OutputFull => {}
                    DecoderResult::Malformed(..) => text.push(DAMAGE),
                }
            }
            self.inner.consume(used);
            self.ready = io::Cursor::new(text);
            if ended {
                self.decoder = None;
            }
        }
    }
}

/// Turns carriage returns into line feeds, if the first line ends in a bare one.
pub struct LineEnds<R> {
    inner: R,
    style: Style,
    /// A byte that was read to tell CR from CRLF.
    ahead: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Unknown,
    LineFeeds,
    Returns { after_return: bool },
}

impl<R: Read> LineEnds<R> {
    pub fn new(inner: R) -> LineEnds<R> {
        LineEnds { inner, style: Style::Unknown, ahead: None }
    }
}

impl<R: Read> Read for LineEnds<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = match self.ahead.take() {
                Some(byte) => (&[byte][..]).read(out)?,
                None => self.inner.read(out)?,
            };
            if self.style == Style::Unknown
                && let Some(end) = memchr::memchr2(b'\r', b'\n', &out[..count])
            {
                if out[end] == b'\r' && end + 1 == count {
                    let mut byte = [0];
                    self.ahead = (self.inner.read(&mut byte)? == 1).then_some(byte[0]);
                }
                let next = out[..count].get(end + 1).copied().or(self.ahead);
                let is_bare = out[end] == b'\r' && next != Some(b'\n');
                self.style = if is_bare { Style::Returns { after_return: false } } else { Style::LineFeeds };
            }
            let Style::Returns { after_return } = &mut self.style else { return Ok(count) };
            let mut kept = 0;
            for at in 0..count {
                let byte = out[at];
                if !(byte == b'\n' && *after_return) {
                    out[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                *after_return = byte == b'\r';
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}
