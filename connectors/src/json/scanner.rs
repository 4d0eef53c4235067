//! A cursor over JSON that checks everything it passes, and copies nothing without an escape in it.

use crate::values::shown;

pub struct Scanner<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
    /// How many more objects and arrays may open.
    levels: usize,
}

/// Where JSON goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Expected { what: &'static &'static str, at: usize },
    TooDeep,
}

/// A value that holds no others.
#[derive(Clone, Copy, Debug)]
pub enum Token<'a> {
    Null,
    Bool(bool),
    Number(&'a [u8]),
    Text(&'a [u8]),
}

impl Syntax {
    /// Whether more bytes could have made `bytes` sound.
    pub fn is_cut_short(self, bytes: &[u8]) -> bool {
        matches!(self, Syntax::Expected { at, .. } if at >= bytes.len())
    }

    pub fn cause(self, bytes: &[u8], nesting_max: usize) -> String {
        match self {
            Syntax::TooDeep => format!("the JSON is nested more than {nesting_max} levels deep; see `--max-nesting`"),
            Syntax::Expected { what, .. } if self.is_cut_short(bytes) => {
                format!("the JSON is cut short: expected {what}")
            }
            Syntax::Expected { what, at } => {
                let is_start = |byte: &&u8| **byte & 0xc0 != 0x80;
                let rest = bytes[at..].split(|byte| *byte == b'\n').next().filter(|rest| !rest.is_empty());
                let found: String = String::from_utf8_lossy(rest.unwrap_or(b"\n")).chars().take(16).collect();
                let character = bytes[..at].iter().filter(is_start).count() + 1;
                format!("bad JSON at character {character}: expected {what}, found {}", shown(found.as_bytes()))
            }
        }
    }
}

const ONES: u64 = u64::MAX / 255;

/// The high bit of the first byte in `word` that a string cannot hold as it is, and perhaps of later ones.
#[inline(always)]
pub fn special_bytes(word: u64) -> u64 {
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
    (below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1) | below(word, 0x20)) & (ONES * 0x80)
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], nesting_max: usize) -> Scanner<'a> {
        Scanner { bytes, at: 0, levels: nesting_max }
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    /// The next byte, or zero at the end.
    #[inline(always)]
    pub fn next_byte(&self) -> u8 {
        self.bytes.get(self.at).copied().unwrap_or(0)
    }

    /// Passes white space, and gives the byte after it.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.next_byte() {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return byte,
            }
        }
    }

    pub fn expected(&self, what: &'static &'static str) -> Syntax {
        Syntax::Expected { what, at: self.at }
    }

    /// Passes an opening bracket.
    #[inline(always)]
    pub fn enter(&mut self) -> Result<(), Syntax> {
        self.levels = self.levels.checked_sub(1).ok_or(Syntax::TooDeep)?;
        self.at += 1;
        Ok(())
    }

    /// Passes a closing bracket.
    #[inline(always)]
    pub fn leave(&mut self) {
        self.levels += 1;
        self.at += 1;
    }

    /// Moves to an array's next element, or past its end.
    #[inline]
    pub fn next_element(&mut self, first: bool) -> Result<bool, Syntax> {
        match self.peek() {
            b']' => {
                self.leave();
                return Ok(false);
            }
            _ if first => {}
            b',' => self.at += 1,
            _ => return Err(self.expected(&"`,` or `]`")),
        }
        Ok(true)
    }

    /// Moves to the name of an object's next member, or past its end.
    #[inline]
    pub fn next_member(&mut self, first: bool) -> Result<bool, Syntax> {
        match self.peek() {
            b'}' => {
                self.leave();
                return Ok(false);
            }
            _ if first => {}
            b',' => self.at += 1,
            _ => return Err(self.expected(&"`,` or `}`")),
        }
        if self.peek() == b'"' { Ok(true) } else { Err(self.expected(&"a name in double quotes")) }
    }

    #[inline]
    pub fn colon(&mut self) -> Result<(), Syntax> {
        if self.peek() != b':' {
            return Err(self.expected(&"`:`"));
        }
        self.at += 1;
        Ok(())
    }

    pub fn end(&mut self) -> Result<(), Syntax> {
        self.peek();
        if self.at < self.bytes.len() { Err(self.expected(&"the end of the record")) } else { Ok(()) }
    }

    /// Moves to the next quote, backslash or control character.
    #[inline(always)]
    fn pass_plain_text(&mut self) {
        let mut at = self.at;
        while let Some(word) = self.bytes[at..].first_chunk() {
            let found = special_bytes(u64::from_le_bytes(*word));
            if found != 0 {
                self.at = at + found.trailing_zeros() as usize / 8;
                return;
            }
            at += 8;
        }
        self.at = at;
        while !matches!(self.next_byte(), b'"' | b'\\' | ..0x20) {
            self.at += 1;
        }
    }

    /// The string that starts here. If it has escapes, it is built in `scratch`.
    #[inline(always)]
    pub fn string<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8], Syntax>
    where
        'a: 's,
    {
        self.at += 1;
        let start = self.at;
        self.pass_plain_text();
        if self.next_byte() == b'"' {
            self.at += 1;
            return Ok(&self.bytes[start..self.at - 1]);
        }
        scratch.clear();
        scratch.extend_from_slice(&self.bytes[start..self.at]);
        self.escaped_string(Some(scratch))?;
        Ok(scratch)
    }

    #[inline]
    fn skip_string(&mut self) -> Result<(), Syntax> {
        self.at += 1;
        self.pass_plain_text();
        if self.next_byte() == b'"' {
            self.at += 1;
            return Ok(());
        }
        self.escaped_string(None)
    }

    fn escaped_string(&mut self, mut out: Option<&mut Vec<u8>>) -> Result<(), Syntax> {
        loop {
            match self.next_byte() {
                b'"' => {
                    self.at += 1;
                    return Ok(());
                }
                b'\\' => self.at += 1,
                _ => return Err(self.expected(&"a closing quote")),
            }
            let escaped = self.escape(out.is_some())?;
            let start = self.at;
            self.pass_plain_text();
            if let Some(out) = &mut out {
                out.extend_from_slice(escaped.encode_utf8(&mut [0; 4]).as_bytes());
                out.extend_from_slice(&self.bytes[start..self.at]);
            }
        }
    }

    /// Half a surrogate pair is sound JSON but no text, so it is an error only in a string that is `used`.
    fn escape(&mut self, used: bool) -> Result<char, Syntax> {
        let escaped = match self.next_byte() {
            byte @ (b'"' | b'\\' | b'/') => char::from(byte),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => {
                let mut units = [self.code_unit()?, 0];
                if !used {
                    return Ok(char::REPLACEMENT_CHARACTER);
                }
                if (0xd800..0xdc00).contains(&units[0]) && self.next_byte() == b'\\' {
                    self.at += 1;
                    units[1] = if self.next_byte() == b'u' { self.code_unit()? } else { 0 };
                }
                let decoded = char::decode_utf16(units).next().and_then(Result::ok);
                return decoded.ok_or(self.expected(&"both halves of a surrogate pair"));
            }
            _ => return Err(self.expected(&"an escape such as `\\n` or `\\\\`")),
        };
        self.at += 1;
        Ok(escaped)
    }

    fn code_unit(&mut self) -> Result<u16, Syntax> {
        self.at += 1;
        (0..4).try_fold(0, |unit, _| {
            let digit = char::from(self.next_byte()).to_digit(16).ok_or(self.expected(&"four hexadecimal digits"))?;
            self.at += 1;
            Ok(unit << 4 | digit as u16)
        })
    }

    /// Passes an integer that is too short to overflow. It stays put at anything else.
    #[inline(always)]
    pub fn short_int(&mut self) -> Option<i64> {
        let rest = self.rest();
        let start = usize::from(*rest.first()? == b'-');
        let (mut end, mut size) = (start, 0i64);
        while let digit @ b'0'..=b'9' = *rest.get(end)? {
            size = size.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
            end += 1;
        }
        let digits = end - start;
        if !(1..=18).contains(&digits) || matches!(rest[end], b'.' | b'e' | b'E') || digits > 1 && rest[start] == b'0' {
            return None;
        }
        self.at += end;
        Some(if start == 1 { -size } else { size })
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<(), Syntax> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.expected(&"a digit")) } else { Ok(()) }
    }

    #[inline]
    pub fn number(&mut self) -> Result<&'a [u8], Syntax> {
        let start = self.at;
        self.at += usize::from(self.next_byte() == b'-');
        match self.next_byte() {
            b'0' => self.at += 1,
            _ => self.digits()?,
        }
        if self.next_byte() == b'.' {
            self.at += 1;
            self.digits()?;
        }
        if matches!(self.next_byte(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.next_byte(), b'+' | b'-'));
            self.digits()?;
        }
        Ok(&self.bytes[start..self.at])
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8], token: Token<'a>) -> Result<Token<'a>, Syntax> {
        if self.rest().starts_with(word) {
            self.at += word.len();
            return Ok(token);
        }
        if word.starts_with(self.rest()) {
            self.at = self.bytes.len();
        }
        Err(self.expected(&"a value"))
    }

    /// A value that is no string, object or array.
    #[inline]
    pub fn bare(&mut self) -> Result<Token<'a>, Syntax> {
        match self.next_byte() {
            b't' => self.word(b"true", Token::Bool(true)),
            b'f' => self.word(b"false", Token::Bool(false)),
            b'n' => self.word(b"null", Token::Null),
            b'-' | b'0'..=b'9' => self.number().map(Token::Number),
            _ => Err(self.expected(&"a value")),
        }
    }

    #[inline]
    pub fn skip_value(&mut self) -> Result<(), Syntax> {
        match self.peek() {
            b'"' => self.skip_string(),
            b'{' | b'[' => self.skip_container(),
            _ => self.bare().map(drop),
        }
    }

    fn skip_container(&mut self) -> Result<(), Syntax> {
        let is_object = self.next_byte() == b'{';
        self.enter()?;
        let mut first = true;
        while if is_object { self.next_member(first)? } else { self.next_element(first)? } {
            if is_object {
                self.skip_string()?;
                self.colon()?;
            }
            self.skip_value()?;
            first = false;
        }
        Ok(())
    }
}
