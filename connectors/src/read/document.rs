//! Finds the records in JSON that is not one to a line, without holding more than one of them.
//!
//! It only follows brackets and strings. The parser checks what is within a record.

use std::mem;
use std::ops::Range;

use super::Stop;
use super::cut::Cutter;
use crate::json::{Path, Scanner};
use crate::values::shown;

struct Walker<'c, 'a, 'f> {
    cutter: &'c mut Cutter<'a, 'f>,
    at: usize,
    /// The start of the value being passed, if its bytes are wanted.
    held: Option<usize>,
    spans: Vec<Range<usize>>,
}

pub fn cut(cutter: &mut Cutter<'_, '_>, path: &Path) -> Result<(), Stop> {
    let mut walker = Walker { cutter, at: 0, held: None, spans: Vec::new() };
    let outcome = walker.values(path);
    walker.flush().and(outcome)
}

impl Walker<'_, '_, '_> {
    fn values(&mut self, path: &Path) -> Result<(), Stop> {
        while let Some(byte) = self.peek()? {
            if !matches!(byte, b'{' | b'[') {
                self.record(|byte| byte == b'\n')?;
            } else if !self.descend(&path.0)? {
                let path = shown(path.to_string().as_bytes());
                return Err(self.stop(format!("the JSON has no array of records at {path}; see `--records-at`")));
            }
        }
        Ok(())
    }

    /// Passes a value, taking the records at `path` within it. False if it has no such path.
    fn descend(&mut self, path: &[String]) -> Result<bool, Stop> {
        let (close, mut found) = match self.peek()? {
            Some(b'{') if path.is_empty() => return self.record(ends_word).map(|()| true),
            Some(b'{') => (b'}', false),
            Some(b'[') => (b']', path.is_empty()),
            _ => return self.pass_value(ends_word).map(|()| false),
        };
        self.at += 1;
        for index in 0usize.. {
            match self.peek()? {
                Some(byte) if byte == close => break,
                _ if index == 0 => {}
                Some(b',') => self.at += 1,
                _ => return Err(self.unexpected(&format!("`,` or `{}`", char::from(close)))),
            }
            if self.peek()?.is_none_or(|byte| matches!(byte, b',' | b']' | b'}')) {
                return Err(self.unexpected("a value"));
            }
            let Some((step, rest)) = path.split_first() else {
                self.record(ends_word)?;
                continue;
            };
            if if close == b'}' { self.name_is(step)? } else { step.parse() == Ok(index) } {
                found |= self.descend(rest)?;
            } else {
                self.peek()?;
                self.pass_value(ends_word)?;
            }
        }
        self.at += 1;
        Ok(found)
    }

    /// Passes a member's name and its colon.
    fn name_is(&mut self, wanted: &str) -> Result<bool, Stop> {
        if self.peek()? != Some(b'"') {
            return Err(self.unexpected("a name in double quotes"));
        }
        self.held = Some(self.at);
        self.pass_value(ends_word)?;
        let name = self.held.take().map(|start| &self.cutter.feed.text()[start..self.at]);
        let same = name.is_some_and(|name| Scanner::new(name, 0).string(&mut Vec::new()) == Ok(wanted.as_bytes()));
        if self.peek()? != Some(b':') {
            return Err(self.unexpected("`:`"));
        }
        self.at += 1;
        Ok(same)
    }

    fn record(&mut self, ends: fn(u8) -> bool) -> Result<(), Stop> {
        self.held = Some(self.at);
        self.pass_value(ends)?;
        self.spans.extend(self.held.take().map(|start| start..self.at));
        Ok(())
    }

    /// Passes brackets or a string with all that they hold, or else bytes until one that `ends`.
    fn pass_value(&mut self, ends: fn(u8) -> bool) -> Result<(), Stop> {
        let is_word = !matches!(self.cutter.feed.text().get(self.at), Some(b'{' | b'[' | b'"'));
        let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
        // Counting lines takes time, so it is left until the start is about to be dropped.
        let (start, mut first_line) = (self.at, None);
        loop {
            let text = self.cutter.feed.text();
            let mut at = self.at;
            while let Some(&byte) = text.get(at) {
                if is_word && ends(byte) {
                    self.at = at;
                    return Ok(());
                }
                at += 1;
                match byte {
                    _ if is_word => continue,
                    b'\n' if in_string => {
                        self.at = at - 1;
                        return Err(self.stop("bad JSON: a string has no closing quote".to_owned()));
                    }
                    _ if mem::take(&mut escaped) => continue,
                    b'\\' if in_string => escaped = true,
                    b'"' => in_string = !in_string,
                    _ if in_string => continue,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' => depth -= 1,
                    _ => continue,
                }
                if depth == 0 && !in_string {
                    self.at = at;
                    return Ok(());
                }
            }
            self.at = at;
            let line = *first_line.get_or_insert_with(|| self.cutter.feed.line_at(start));
            if !self.refill()? {
                let cause = "the JSON is cut short, or the value that starts here is never closed".to_owned();
                return if is_word { Ok(()) } else { Err(Stop::at(self.cutter.reading, line, cause)) };
            }
        }
    }

    /// Passes white space, and gives the byte after it.
    fn peek(&mut self) -> Result<Option<u8>, Stop> {
        loop {
            match self.cutter.feed.text().get(self.at).copied() {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                Some(byte) => return Ok(Some(byte)),
                None if self.refill()? => {}
                None => return Ok(None),
            }
        }
    }

    fn refill(&mut self) -> Result<bool, Stop> {
        let bytes_max = self.cutter.reading.options.record_bytes_max;
        // The parser rejects the start of this record for its length, and the rest is never held.
        let overlong = self.held.take_if(|start| self.at - *start > bytes_max + 1);
        self.spans.extend(overlong.map(|start| start..self.at));
        self.flush()?;
        Ok(self.cutter.feed.more())
    }

    /// Hands on the records so far, and drops all that is not held.
    fn flush(&mut self) -> Result<(), Stop> {
        let done = self.held.unwrap_or(self.at);
        (self.at, self.held) = (self.at - done, self.held.map(|_| 0));
        if self.spans.is_empty() {
            self.cutter.feed.consume(done);
            return Ok(());
        }
        self.cutter.emit(done, mem::take(&mut self.spans))
    }

    fn stop(&self, cause: String) -> Stop {
        Stop::at(self.cutter.reading, self.cutter.feed.line_at(self.at), cause)
    }

    fn unexpected(&self, wanted: &str) -> Stop {
        self.stop(match self.cutter.feed.text().get(self.at) {
            Some(byte) => format!("bad JSON: expected {wanted}, found {}", shown(&[*byte])),
            None => format!("the JSON is cut short: expected {wanted}"),
        })
    }
}

fn ends_word(byte: u8) -> bool {
    matches!(byte, b',' | b']' | b'}') || byte.is_ascii_whitespace()
}
