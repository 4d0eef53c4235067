//! Lays a file out in the one style.
//!
//! The tokens stay as written, and so do the line breaks that are a fair choice. The syntax tree says
//! what each token is for ([`roles`]), which settles the other breaks ([`breaks`], [`wrap`]), the spaces,
//! the separators and the indentation ([`lines`]).

mod breaks;
mod lines;
mod pieces;
mod roles;
mod wrap;

use self::pieces::Piece;
use crate::limits::{FILE_BYTES_MAX, FILE_TOKENS_MAX};
use crate::source::check_length;
use crate::syntax::lexer::{first_excess, tokenize};
use crate::{Diagnostic, Diagnostics, SourceFile, syntax};

/// The widest line, in characters, unless one token or a comment makes it wider.
const COLUMNS_MAX: usize = 120;

/// The text of `source` in the canonical style, or its syntax errors.
///
/// Lines end as the first one does, with LF or CRLF. A byte-order mark is dropped.
pub fn format(source: &SourceFile) -> Result<String, Diagnostics> {
    crate::on_large_stack(|| {
        let refuse = |errors| Diagnostics::new(errors, vec![source.clone()]);
        check_length(&source.name, source.text.len()).map_err(|cause| refuse(vec![Diagnostic::error(cause)]))?;
        let mut read = Reading::of(&source.text).map_err(refuse)?;
        let mut formatted = read.lay_out();
        if source.text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) {
            formatted = formatted.replace('\n', "\r\n");
        }
        if is_too_long(&formatted) {
            let error = Diagnostic::error(format!("`{}` would be too long once laid out", source.name));
            return Err(refuse(vec![
                error.note(format!("the limits are {FILE_BYTES_MAX} bytes and {FILE_TOKENS_MAX} tokens")),
            ]));
        }
        if !Reading::of(&formatted).is_ok_and(|again| again.means_the_same_as(&read)) {
            let error = Diagnostic::error(format!("`{}` cannot be laid out without changing its meaning", source.name));
            return Err(refuse(vec![error.note("this is a bug in Tappet")]));
        }
        Ok(formatted)
    })
}

fn is_too_long(text: &str) -> bool {
    text.len() > FILE_BYTES_MAX || first_excess(text, &tokenize(0, text, 0..text.len()).0).is_some()
}

struct Reading<'a> {
    pieces: Vec<Piece<'a>>,
    /// The first and last piece of each part of the tree.
    outline: Vec<(usize, usize)>,
}

impl<'a> Reading<'a> {
    fn of(text: &'a str) -> Result<Reading<'a>, Vec<Diagnostic>> {
        let (file, errors) = syntax::parse(0, text);
        if !errors.is_empty() {
            return Err(errors);
        }
        let mut pieces = pieces::read(text);
        let outline = roles::assign(&mut pieces, &file);
        Ok(Reading { pieces, outline })
    }

    fn lay_out(&mut self) -> String {
        breaks::join_strays(&mut self.pieces);
        loop {
            breaks::balance(&mut self.pieces);
            // Wrapping only adds breaks, so this ends.
            if let Some(text) = lines::print(&mut self.pieces) {
                return text;
            }
        }
    }

    /// Whether it has the same tokens and comments, grouped in the same way.
    fn means_the_same_as(&self, other: &Reading<'_>) -> bool {
        fn words<'a>(reading: &'a Reading<'_>) -> impl Iterator<Item = &'a str> {
            reading.pieces.iter().flat_map(|piece| {
                piece.above.iter().map(|comment| comment.text).chain([piece.text]).chain(piece.beside)
            })
        }
        self.outline == other.outline && words(self).eq(words(other))
    }
}
