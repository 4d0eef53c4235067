//! Tokens with the space and the comments around them.

use crate::syntax::lexer::{TokenKind, tokenize};

/// A token other than `,` and `;`, which follow from the layout. The last piece of a file is empty.
#[derive(Default)]
pub struct Piece<'a> {
    pub text: &'a str,
    pub offset: u32,
    /// What parts it from the token or comment before.
    pub gap: Gap,
    /// The comments that have lines of their own before it.
    pub above: Vec<Comment<'a>>,
    /// The comment that follows it on its line.
    pub beside: Option<&'a str>,
    /// Whether the source has a comma after it.
    pub comma: bool,
    /// Whether no space goes before it.
    pub tight: bool,
    pub joint: Joint,
    pub bracket: Bracket,
    /// The innermost opening bracket that it is inside. A bracket is not inside itself.
    pub parent: Option<usize>,
    pub depth: usize,
    /// Whether it is in the head of a block, whose later lines must not look like the body.
    pub in_head: bool,
}

pub struct Comment<'a> {
    pub text: &'a str,
    pub gap: Gap,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    #[default]
    Space,
    Line,
    BlankLine,
}

/// What a line break before a piece would divide.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Joint {
    /// Nothing that should be divided.
    #[default]
    Solid,
    /// Declarations, members, transitions, steps or statements.
    Statement,
    Element,
    Pipe,
    /// With the `if` that starts the chain.
    Else(usize),
    /// `and`, `or`, `??`, `->`, or an input's option.
    Clause,
    /// A right operand.
    Operand,
    /// A place where an author may break, but the formatter does not.
    Tolerated,
}

#[derive(Clone, Copy, Default)]
pub enum Bracket {
    #[default]
    None,
    Open {
        close: usize,
        holds: Holds,
    },
    Close {
        open: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// With the first piece of the block's head.
    Statements {
        head: usize,
    },
    Elements,
    /// One expression in `( )` or `[ ]`.
    Value,
    /// The arguments of a type, or the bounds of a repeat.
    Bounds,
}

impl Piece<'_> {
    pub fn starts_line(&self) -> bool {
        self.gap != Gap::Space
    }

    pub fn holds(&self) -> Option<Holds> {
        if let Bracket::Open { holds, .. } = self.bracket { Some(holds) } else { None }
    }

    pub fn close(&self) -> Option<usize> {
        if let Bracket::Open { close, .. } = self.bracket { Some(close) } else { None }
    }

    /// Starts a line here. Gives whether that is a change.
    pub fn start_line(&mut self) -> bool {
        let changed = !self.starts_line();
        self.gap = self.gap.max(Gap::Line);
        changed
    }
}

pub fn read(text: &str) -> Vec<Piece<'_>> {
    let (tokens, comments) = tokenize(0, text, 0..text.len());
    let mut comments = comments.into_iter().map(|span| span.range()).peekable();
    let (mut pieces, mut above) = (Vec::<Piece>::new(), Vec::new());
    let (mut read_to, mut gap) = (0, Gap::Space);
    for token in tokens {
        let range = if token.kind == TokenKind::End { text.len()..text.len() } else { token.span.range() };
        while let Some(comment) = comments.next_if(|comment| comment.start < range.start) {
            gap = gap.max(gap_of(&text[read_to..comment.start]));
            read_to = comment.end;
            let text = text[comment].trim_end();
            match pieces.last_mut() {
                Some(last) if gap == Gap::Space => last.beside = Some(text),
                _ => above.push(Comment { text, gap }),
            }
            gap = Gap::Line;
        }
        gap = gap.max(gap_of(&text[read_to..range.start]));
        read_to = range.end;
        let offsets = range.start as u32..;
        let parts = match &text[range] {
            ";" => continue,
            "," => {
                pieces.last_mut().into_iter().for_each(|last| last.comma = true);
                continue;
            }
            // In `list<int>= []` these are two tokens.
            ">=" => [Some(">"), Some("=")],
            whole => [Some(whole), None],
        };
        for (offset, text) in offsets.zip(parts.into_iter().flatten()) {
            let (gap, above) = (std::mem::take(&mut gap), std::mem::take(&mut above));
            pieces.push(Piece { text, offset, gap, above, ..Piece::default() });
        }
    }
    pieces
}

fn gap_of(space: &str) -> Gap {
    match space.matches('\n').count().max(space.matches('\r').count() - space.matches("\r\r\n").count()) {
        0 => Gap::Space,
        1 => Gap::Line,
        _ => Gap::BlankLine,
    }
}
