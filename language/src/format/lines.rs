//! Pieces to text: indentation, spaces and separators.

use super::pieces::{Bracket, Gap, Holds, Joint, Piece};
use super::{COLUMNS_MAX, wrap};
use crate::limits::FILE_BYTES_MAX;

const INDENT: usize = 2;
/// How much of a line is looked at to wrap it, which keeps the time linear on a file that is one line.
const LOOKAHEAD_COLUMNS: usize = 2_000;

/// Gives the text, unless it had to wrap a line, after which the breaks need balancing again.
///
/// Indentation can make a text hundreds of times as long, so it stops once that is longer than a file may be.
pub fn print(pieces: &mut [Piece<'_>]) -> Option<String> {
    // For each piece, the indentation of its line.
    let mut indents = vec![0; pieces.len()];
    let (mut text, mut wrapped, mut start) = (String::new(), false, 0);
    while start < pieces.len() {
        let indent = indent_of(pieces, &indents, start);
        if wrap::shorten(pieces, start, &columns(pieces, start, indent)) {
            wrapped = true;
            continue;
        }
        let closes = matches!(pieces[start].bracket, Bracket::Close { .. });
        for comment in &pieces[start].above {
            begin_line(&mut text, comment.gap, if closes { indent + INDENT } else { indent });
            text += comment.text;
            text.push('\n');
            if text.len() > FILE_BYTES_MAX {
                return Some(text);
            }
        }
        if start + 1 == pieces.len() {
            break;
        }
        begin_line(&mut text, pieces[start].gap, indent);
        for at in line(pieces, start) {
            text += space(pieces, start, at);
            text += pieces[at].text;
            text += separator(pieces, at);
            indents[at] = indent;
        }
        start += line(pieces, start).count();
        if let Some(comment) = pieces[start - 1].beside {
            text = text + "  " + comment;
        }
        text.push('\n');
        if text.len() > FILE_BYTES_MAX {
            return Some(text);
        }
    }
    (!wrapped).then_some(text)
}

fn begin_line(text: &mut String, gap: Gap, indent: usize) {
    if gap == Gap::BlankLine {
        text.push('\n');
    }
    text.extend(std::iter::repeat_n(' ', indent));
}

fn line(pieces: &[Piece<'_>], start: usize) -> impl Iterator<Item = usize> {
    (start..pieces.len() - 1).take_while(move |&at| at == start || !pieces[at].starts_line())
}

/// The column at which each piece of a line ends.
fn columns(pieces: &[Piece<'_>], start: usize, indent: usize) -> Vec<usize> {
    let ends = line(pieces, start).scan(indent, |column, at| {
        let is_wanted = *column <= indent + LOOKAHEAD_COLUMNS;
        *column += space(pieces, start, at).len() + pieces[at].text.chars().count() + separator(pieces, at).len();
        is_wanted.then_some(*column)
    });
    let ends: Vec<_> = ends.collect();
    // Code that is nested this deeply has no room to gain.
    if indent > COLUMNS_MAX * 2 / 3 { Vec::new() } else { ends }
}

fn space(pieces: &[Piece<'_>], start: usize, at: usize) -> &'static str {
    if at == start || pieces[at].tight { "" } else { " " }
}

fn separator(pieces: &[Piece<'_>], at: usize) -> &'static str {
    let (piece, next) = (&pieces[at], &pieces[at + 1]);
    let has_comma = match (next.bracket, next.joint) {
        _ if piece.holds().is_some() => false,
        (Bracket::Close { open }, _) if pieces[open].holds() == Some(Holds::Elements) => next.starts_line(),
        (_, Joint::Statement) => return if next.starts_line() { "" } else { ";" },
        (_, Joint::Element) => true,
        // An input's options need none.
        (_, Joint::Clause) => false,
        _ => piece.comma && !next.text.is_empty(),
    };
    if has_comma { "," } else { "" }
}

fn indent_of(pieces: &[Piece<'_>], indents: &[usize], at: usize) -> usize {
    let margin = |open: usize| match pieces[open].holds() {
        Some(Holds::Statements { head }) => indents[head],
        _ => indents[open],
    };
    let piece = &pieces[at];
    let contents = piece.parent.map_or(0, |open| margin(open) + INDENT);
    let holds = piece.parent.and_then(|open| pieces[open].holds());
    let is_hanging = piece.parent.is_some_and(|open| !pieces[open + 1].starts_line());
    let past_body = if piece.in_head { INDENT } else { 0 };
    match (piece.bracket, piece.joint, holds) {
        _ if at + 1 == pieces.len() => 0,
        (Bracket::Close { open }, ..) => margin(open),
        (_, Joint::Statement, _) => contents,
        (_, Joint::Else(first), _) => indents[first] + if pieces[first].starts_line() { 0 } else { INDENT },
        (_, _, None | Some(Holds::Statements { .. })) => contents + INDENT + past_body,
        (_, Joint::Element, _) | (_, _, Some(Holds::Value)) => contents + if is_hanging { past_body } else { 0 },
        _ if is_hanging => contents + INDENT + past_body,
        _ => contents + INDENT,
    }
}
