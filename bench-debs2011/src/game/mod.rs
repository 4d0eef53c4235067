//! The DEBS 2011 trivia game in Rust: its events, a scorer to check `trivia.flow` by, and games to play.

mod awkward;
mod crowd;
mod scorer;

use tappet::internal::events::{Row, Rows};

use crate::Name;
use crate::feed::{name_at, push_row};

pub use awkward::awkward_game;
pub use crowd::Crowd;
pub use scorer::{RULES, Scorer};

/// The words in a row of each input, in the order that `trivia.flow` declares them.
pub const WIDTHS: &[usize] = &[3, 5, 4, 4, 4];
pub const OUTPUTS: &[&str] = &["scores", "hints", "champions", "leaders"];

#[derive(Clone, Debug)]
pub struct Event {
    /// Its stamp, which need not follow the order of arrival.
    pub time: i64,
    pub action: Move,
}

#[derive(Clone, Debug)]
pub enum Move {
    Question { question: i64, correct: i64 },
    Answer { question: i64, player: Name, choice: i64 },
    Annulment { question: i64, player: Name },
    Request { question: i64, player: Name },
    Rule { rule: Name, points: i64 },
}

impl Event {
    /// Appends it to the rows of its input, and says which input that is.
    pub fn push(&self, rows: &mut [Rows]) -> usize {
        let time = self.time;
        let mut push = |input: usize, before: &[i64], name, after: &[i64]| {
            push_row(&mut rows[input], before, name, after);
            input
        };
        match &self.action {
            Move::Question { question, correct } => push(0, &[time, *question, *correct], None, &[]),
            Move::Answer { question, player, choice } => push(1, &[time, *question], Some(player), &[*choice]),
            Move::Annulment { question, player } => push(2, &[time, *question], Some(player), &[]),
            Move::Request { question, player } => push(3, &[time, *question], Some(player), &[]),
            Move::Rule { rule, points } => push(4, &[time], Some(rule), &[*points]),
        }
    }

    #[inline]
    pub fn from_row(input: usize, row: Row<'_>) -> Event {
        let int = |word: usize| row.words[word] as i64;
        let action = match input {
            0 => Move::Question { question: int(1), correct: int(2) },
            1 => Move::Answer { question: int(1), player: name_at(row, 2), choice: int(4) },
            2 => Move::Annulment { question: int(1), player: name_at(row, 2) },
            3 => Move::Request { question: int(1), player: name_at(row, 2) },
            _ => Move::Rule { rule: name_at(row, 1), points: int(3) },
        };
        Event { time: row.time(), action }
    }
}
