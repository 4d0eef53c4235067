//! Finds the end and the cells of one row of CSV or TSV.

use memchr::{memchr, memchr_iter, memchr2};

/// The most line breaks within one row. It bounds what a stray quote can cost.
pub const ROW_LINES_MAX: usize = 10_000;
/// The most cells with line breaks in one row. It bounds what a stray quote on every line can cost.
const TALL_CELLS_MAX: usize = 100;

/// A longer row has its length checked before room is taken for its cells.
const PLAIN_WORDS_MAX: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: u8,
    pub record_bytes_max: usize,
}

/// A cell's bytes within its row, without quotes.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    start: usize,
    end: usize,
    quoted: bool,
}

/// A row's length, up to its line feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole(usize),
    /// A quote does not close properly. Only the first line is given up, so later rows are not lost.
    Broken(usize),
    /// It takes more bytes to tell.
    Partial,
}

impl Cell {
    /// What it says. Spaces around it count only within quotes.
    #[inline(always)]
    pub fn text<'a>(self, row: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let text = &row[self.start..self.end];
        if self.quoted { Cell::unescape(text, scratch) } else { text.trim_ascii() }
    }

    fn unescape<'a>(text: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        if memchr2(b'"', b'\r', text).is_none() {
            return text;
        }
        scratch.clear();
        let mut rest = text;
        while let [byte, after @ ..] = rest {
            let (byte, after) = match (byte, after) {
                (b'"', [b'"', after @ ..]) => (b'"', after),
                (b'\r', [b'\n', after @ ..]) => (b'\n', after),
                _ => (*byte, after),
            };
            scratch.push(byte);
            rest = after;
        }
        scratch
    }

    #[inline]
    pub fn is_empty(self, row: &[u8]) -> bool {
        row[self.start..self.end].trim_ascii().is_empty()
    }
}

impl Dialect {
    /// Splits the row at the start of `bytes`, which are all there will be if `ended`.
    #[inline]
    pub fn split(self, bytes: &[u8], ended: bool, cells: &mut Vec<Cell>) -> Extent {
        cells.clear();
        match self.split_plain(bytes, cells) {
            Some(length) => Extent::Whole(length),
            None => self.split_any(bytes, ended, cells),
        }
    }

    /// Splits a short row without quotes, eight bytes at a time.
    #[inline(always)]
    fn split_plain(self, bytes: &[u8], cells: &mut Vec<Cell>) -> Option<usize> {
        const ONES: u64 = u64::MAX / 255;
        let mut start = 0;
        for (index, word) in bytes.as_chunks().0.iter().take(PLAIN_WORDS_MAX).enumerate() {
            // The high bit of each byte that is not `byte`.
            let other_than = |byte: u8| {
                let difference = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
                ((difference & (ONES * 0x7f)) + ONES * 0x7f) | difference
            };
            let mut found = !(other_than(self.delimiter) & other_than(b'\n') & other_than(b'"')) & (ONES * 0x80);
            while found != 0 {
                let place = found.trailing_zeros() as usize / 8 % 8;
                let end = 8 * index + place;
                cells.push(Cell { start, end, quoted: false });
                match word[place] {
                    b'\n' => return Some(end),
                    b'"' => return None,
                    _ => start = end + 1,
                }
                found &= found - 1;
            }
        }
        None
    }

    fn split_any(self, bytes: &[u8], ended: bool, cells: &mut Vec<Cell>) -> Extent {
        cells.clear();
        let stop = memchr2(b'\n', b'"', bytes);
        let has_quote = stop.is_some_and(|stop| bytes[stop] == b'"');
        let feed = if has_quote { memchr(b'\n', bytes) } else { stop };
        let Some(line) = feed.or(ended.then_some(bytes.len())) else { return Extent::Partial };
        if line > self.record_bytes_max + 1 {
            return Extent::Whole(line);
        }
        if has_quote {
            // Room for a row of the greatest length and its CRLF.
            let window = &bytes[..bytes.len().min(self.record_bytes_max + 2)];
            let is_all = window.len() == bytes.len();
            match self.split_quoted(window, ended && is_all, cells) {
                Some(Extent::Whole(length)) => return Extent::Whole(length),
                Some(_) if is_all && !ended => return Extent::Partial,
                // TSV is as often written without any quoting.
                _ if self.delimiter == b'\t' => cells.clear(),
                _ => return Extent::Broken(line),
            }
        }
        let mut start = 0;
        for (end, _) in bytes[..line].iter().enumerate().filter(|(_, byte)| **byte == self.delimiter) {
            cells.push(Cell { start, end, quoted: false });
            start = end + 1;
        }
        cells.push(Cell { start, end: line, quoted: false });
        Extent::Whole(line)
    }

    /// `None` if a quoted cell is broken.
    fn split_quoted(self, bytes: &[u8], ended: bool, cells: &mut Vec<Cell>) -> Option<Extent> {
        let is_padding = |byte: &&u8| matches!(byte, b' ' | b'\r') && **byte != self.delimiter;
        let past_padding = |at: usize| at + bytes[at..].iter().take_while(is_padding).count();
        let (mut at, mut lines, mut tall_cells) = (0, 0, 0);
        loop {
            let start = past_padding(at);
            if bytes.get(start) == Some(&b'"') {
                at = start + 1;
                let lines_before = lines;
                loop {
                    let quote = memchr(b'"', &bytes[at..]).map(|distance| at + distance);
                    lines += memchr_iter(b'\n', &bytes[at..quote.unwrap_or(bytes.len())]).count();
                    if lines > ROW_LINES_MAX || lines > lines_before && tall_cells == TALL_CELLS_MAX {
                        return None;
                    }
                    let Some(quote) = quote else { return Some(Extent::Partial) };
                    at = quote + 2;
                    if bytes.get(quote + 1) != Some(&b'"') {
                        cells.push(Cell { start: start + 1, end: quote, quoted: true });
                        tall_cells += usize::from(lines > lines_before);
                        at = past_padding(quote + 1);
                        break;
                    }
                }
            } else {
                at = start + bytes[start..].iter().take_while(|byte| ![self.delimiter, b'\n'].contains(byte)).count();
                cells.push(Cell { start, end: at, quoted: false });
            }
            match bytes.get(at) {
                Some(b'\n') => return Some(Extent::Whole(at)),
                Some(byte) if *byte == self.delimiter => at += 1,
                Some(_) => return None,
                None if ended => return Some(Extent::Whole(at)),
                None => return Some(Extent::Partial),
            }
        }
    }

    /// The length of the whole rows at the start of `bytes`, with their line feeds.
    pub fn whole_rows(self, bytes: &[u8], cells: &mut Vec<Cell>) -> usize {
        let past_last_line = |bytes: &[u8]| memchr::memrchr(b'\n', bytes).map_or(0, |feed| feed + 1);
        let mut at = 0;
        while let Some(quote) = memchr(b'"', &bytes[at..]) {
            at += past_last_line(&bytes[at..at + quote]);
            match self.split(&bytes[at..], false, cells) {
                Extent::Whole(length) | Extent::Broken(length) => at += length + 1,
                Extent::Partial => return at,
            }
        }
        at + past_last_line(&bytes[at..])
    }

    /// The rows of `bytes`, each with its start and its cells as text. A broken row has none.
    pub fn rows(self, bytes: &[u8]) -> impl Iterator<Item = (usize, Vec<String>)> {
        let (mut at, mut cells) = (0, Vec::new());
        std::iter::from_fn(move || {
            let (start, row) = (at, bytes.get(at..).filter(|row| !row.is_empty())?);
            let (length, texts) = match self.split(row, true, &mut cells) {
                Extent::Whole(length) => (length, texts(row, &cells)),
                Extent::Broken(length) => (length, Vec::new()),
                Extent::Partial => unreachable!("the bytes have ended"),
            };
            at += length + 1;
            Some((start, texts))
        })
    }
}

pub fn texts(row: &[u8], cells: &[Cell]) -> Vec<String> {
    cells.iter().map(|cell| super::encoding::to_text(cell.text(row, &mut Vec::new()))).collect()
}

#[test]
fn a_stray_quote_on_every_line_is_given_up_soon() {
    let dialect = Dialect { delimiter: b',', record_bytes_max: 1 << 20 };
    let split = |lines: usize| dialect.split("a\",\"b\n".repeat(lines).as_bytes(), false, &mut Vec::new());
    assert_eq!([split(TALL_CELLS_MAX), split(TALL_CELLS_MAX + 1)], [Extent::Partial, Extent::Broken(5)]);
}
