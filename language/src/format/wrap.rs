//! Breaks a line that is too long, at its outermost joints first.

use super::COLUMNS_MAX;
use super::breaks::{is_folded, unfold};
use super::pieces::{Bracket, Holds, Joint, Piece};

/// Brackets around fewer pieces than this are unfolded only if there is no operator to break at.
const FEW_PIECES: usize = 12;

/// Adds breaks to the line whose pieces, from `start`, end at `columns`. Gives whether it added any.
pub fn shorten(pieces: &mut [Piece<'_>], start: usize, columns: &[usize]) -> bool {
    if columns.last().is_none_or(|&width| width <= COLUMNS_MAX) {
        return false;
    }
    // A break leaves room for a separator.
    let overflow = start + columns.partition_point(|&column| column < COLUMNS_MAX);
    let mut line: Vec<_> = (start..start + columns.len()).collect();
    line.sort_by_key(|&at| pieces[at].depth);
    let levels: Vec<_> = line.chunk_by(|&a, &b| pieces[a].depth == pieces[b].depth).collect();
    levels.into_iter().any(|level| Level { pieces, level, start, overflow }.shorten())
}

/// The pieces of one line that are inside the same number of brackets.
struct Level<'l, 'a> {
    pieces: &'l mut [Piece<'a>],
    level: &'l [usize],
    start: usize,
    /// The first piece that does not fit.
    overflow: usize,
}

impl Level<'_, '_> {
    fn shorten(&mut self) -> bool {
        self.break_all(Joint::Statement)
            || self.break_last_that_fits(Joint::Element)
            || self.break_first(Joint::Element)
            || self.break_all(Joint::Pipe)
            || self.unfold_blocks()
            || self.break_last_that_fits(Joint::Clause)
            || self.unfold_largest(FEW_PIECES)
            || self.break_last_that_fits(Joint::Operand)
            || self.unfold_largest(0)
            || self.break_first(Joint::Clause)
    }

    fn joints(&self, joint: Joint) -> Vec<usize> {
        self.level.iter().copied().filter(|&at| at > self.start && self.pieces[at].joint == joint).collect()
    }

    fn break_all(&mut self, joint: Joint) -> bool {
        self.joints(joint).into_iter().filter(|&at| self.pieces[at].start_line()).count() > 0
    }

    fn break_first(&mut self, joint: Joint) -> bool {
        self.joints(joint).first().is_some_and(|&at| self.pieces[at].start_line())
    }

    fn break_last_that_fits(&mut self, joint: Joint) -> bool {
        self.joints(joint).into_iter().rfind(|&at| at <= self.overflow).is_some_and(|at| self.pieces[at].start_line())
    }

    fn folded(&self) -> impl Iterator<Item = usize> {
        self.level.iter().copied().filter(|&at| is_folded(self.pieces, at))
    }

    fn unfold_blocks(&mut self) -> bool {
        let is_block = |&at: &usize| matches!(self.pieces[at].holds(), Some(Holds::Statements { .. }));
        let blocks: Vec<_> = self.folded().filter(is_block).collect();
        blocks.iter().for_each(|&open| unfold(self.pieces, open));
        !blocks.is_empty()
    }

    fn unfold_largest(&mut self, size_min: usize) -> bool {
        let sizes = self.folded().filter_map(|open| Some((self.pieces[open].close()? - open, open)));
        let Some((size, open)) = sizes.filter(|&(size, open)| size >= size_min && open <= self.overflow).max() else {
            return false;
        };
        // A last argument that is a record or a list opens on the call's line: `tumbling(1m, {`.
        let inner = match self.pieces[open + size - 1].bracket {
            Bracket::Close { open: inner } if self.pieces[open].text == "(" && inner < self.overflow => {
                let is_literal = self.pieces[inner].holds() == Some(Holds::Elements) && self.pieces[inner].text != "(";
                Some(inner).filter(|&inner| is_literal && is_folded(self.pieces, inner))
            }
            _ => None,
        };
        unfold(self.pieces, inner.unwrap_or(open));
        true
    }
}
