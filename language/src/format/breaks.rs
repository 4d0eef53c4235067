//! Which of the author's line breaks stay, and which others they call for.

use super::pieces::{Bracket, Gap, Holds, Joint, Piece};

/// Removes the breaks and blank lines that divide what belongs together.
pub fn join_strays(pieces: &mut [Piece<'_>]) {
    for at in 0..pieces.len() {
        let after_opening = at == 0 || pieces[at - 1].holds().is_some();
        let closes = matches!(pieces[at].bracket, Bracket::Close { .. }) || at + 1 == pieces.len();
        if at > 0 && pieces[at - 1].joint == Joint::Pipe && pieces[at].starts_line() && !follows_comment(pieces, at) {
            pieces[at - 1].start_line();
        }
        let is_forced = follows_comment(pieces, at);
        let piece = &mut pieces[at];
        let widest = match piece.joint {
            _ if closes && after_opening => Gap::Space,
            _ if closes => Gap::Line,
            Joint::Statement | Joint::Element => Gap::BlankLine,
            Joint::Solid if !after_opening => Gap::Space,
            _ => Gap::Line,
        };
        piece.gap = piece.gap.min(if is_forced { widest.max(Gap::Line) } else { widest });
        if after_opening {
            let first = piece.above.first_mut().map_or(&mut piece.gap, |comment| &mut comment.gap);
            *first = Gap::Line.min(*first);
        }
    }
}

fn follows_comment(pieces: &[Piece<'_>], at: usize) -> bool {
    !pieces[at].above.is_empty() || (at > 0 && pieces[at - 1].beside.is_some())
}

/// Makes both brackets of a pair break or neither, and both if a block's statements are on several lines.
pub fn balance(pieces: &mut [Piece<'_>]) {
    for at in 0..pieces.len() {
        let piece = &pieces[at];
        let open = match (piece.bracket, piece.parent) {
            _ if !piece.starts_line() => None,
            (Bracket::Close { open }, _) => Some(open),
            (_, parent) => parent.filter(|open| at == open + 1 || piece.joint == Joint::Statement),
        };
        if let Some(open) = open {
            spread(pieces, open);
        }
    }
    for at in 1..pieces.len() {
        if matches!(pieces[at].joint, Joint::Else(_)) && pieces[at - 1].starts_line() && !follows_comment(pieces, at) {
            pieces[at].gap = Gap::Space;
        }
    }
}

/// Puts the contents of a pair of brackets on lines of their own.
fn spread(pieces: &mut [Piece<'_>], open: usize) {
    for at in pieces[open].close().into_iter().chain([open + 1]) {
        pieces[at].start_line();
    }
}

/// Spreads a pair of brackets, with a line for each statement or element.
pub fn unfold(pieces: &mut [Piece<'_>], open: usize) {
    spread(pieces, open);
    let mut at = open + 1;
    while pieces[at].parent == Some(open) {
        if matches!(pieces[at].joint, Joint::Statement | Joint::Element) {
            pieces[at].start_line();
        }
        at = pieces[at].close().unwrap_or(at) + 1;
    }
}

/// Whether this opens brackets whose contents start on its line, and that [`unfold`] suits.
pub fn is_folded(pieces: &[Piece<'_>], open: usize) -> bool {
    matches!(pieces[open].bracket, Bracket::Open { close, holds } if close > open + 1 && holds != Holds::Bounds)
        && !pieces[open + 1].starts_line()
}
