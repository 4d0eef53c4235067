//! Between bytes, which the compiler counts, and UTF-16 units, which editors count.

use serde::{Deserialize, Serialize};

/// A place as the Language Server Protocol gives it. Both count from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub line: u32,
    pub character: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Range {
    pub from: u32,
    pub to: u32,
    #[serde(skip)]
    pub start: Point,
    #[serde(skip)]
    pub end: Point,
}

#[derive(Clone, Debug, Serialize)]
pub struct Location {
    /// None for the document itself.
    pub file: Option<String>,
    /// From 1.
    pub line: u32,
    #[serde(flatten)]
    pub range: Range,
}

pub struct Positions<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
    /// The offset after each character that is not ASCII, in bytes and in units.
    wide: Vec<(usize, u32)>,
}

impl<'a> Positions<'a> {
    pub fn of(text: &'a str) -> Positions<'a> {
        let (mut line_starts, mut wide, mut units) = (vec![0], Vec::new(), 0);
        for (at, character) in text.char_indices() {
            let next = at + character.len_utf8();
            units += character.len_utf16() as u32;
            if !character.is_ascii() {
                wide.push((next, units));
            } else if character == '\n' || (character == '\r' && !text[next..].starts_with('\n')) {
                line_starts.push(next);
            }
        }
        Positions { text, line_starts, wide }
    }

    pub fn units(&self, byte: usize) -> u32 {
        let byte = self.text.floor_char_boundary(byte);
        let (bytes, units) = self.last_wide(|&(bytes, _)| bytes <= byte);
        units + (byte - bytes) as u32
    }

    /// An offset inside a character means its start, and one past the end means the end.
    pub fn byte(&self, offset: u32) -> usize {
        let (bytes, units) = self.last_wide(|&(_, units)| units <= offset);
        self.text.floor_char_boundary(bytes + (offset - units) as usize)
    }

    fn last_wide(&self, is_before: impl Fn(&(usize, u32)) -> bool) -> (usize, u32) {
        self.wide[..self.wide.partition_point(is_before)].last().copied().unwrap_or_default()
    }

    pub fn point(&self, byte: usize) -> Point {
        let line = self.line_starts.partition_point(|&start| start <= byte) - 1;
        Point { line: line as u32, character: self.units(byte) - self.units(self.line_starts[line]) }
    }

    /// A point past the end of its line means that end.
    pub fn byte_of(&self, point: Point) -> usize {
        let Some(&start) = self.line_starts.get(point.line as usize) else { return self.text.len() };
        self.byte(self.units(start).saturating_add(point.character)).min(line_end(self.text, start))
    }

    pub fn range(&self, bytes: std::ops::Range<usize>) -> Range {
        let (start, end) = (self.point(bytes.start), self.point(bytes.end));
        Range { from: self.units(bytes.start), to: self.units(bytes.end), start, end }
    }
}

pub fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind(['\n', '\r']).map_or(0, |end| end + 1)
}

pub fn line_end(text: &str, at: usize) -> usize {
    text[at..].find(['\n', '\r']).map_or(text.len(), |length| at + length)
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The word that touches `at`. It may be empty.
pub fn word_around(text: &str, at: usize) -> std::ops::Range<usize> {
    text[..at].trim_end_matches(is_word_character).len()
        ..text.len() - text[at..].trim_start_matches(is_word_character).len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_agree_with_the_standard_library() {
        let text = "aé\r\n😀€x\rz\n😀";
        let positions = Positions::of(text);
        for byte in (0..=text.len()).filter(|&byte| text.is_char_boundary(byte)) {
            let units = text[..byte].encode_utf16().count() as u32;
            assert_eq!((positions.units(byte), positions.byte(units)), (units, byte));
        }
        assert_eq!(positions.point(text.find('x').unwrap()), Point { line: 1, character: 3 });
        assert_eq!(positions.point(text.find('z').unwrap()), Point { line: 2, character: 0 });
        assert_eq!(positions.byte(5), text.find('😀').unwrap(), "half a pair");
        assert_eq!(positions.byte(u32::MAX), text.len());
        assert_eq!(positions.byte_of(Point { line: 0, character: u32::MAX }), text.find('\r').unwrap());
        assert_eq!(positions.byte_of(Point { line: 9, character: 0 }), text.len());
    }
}
