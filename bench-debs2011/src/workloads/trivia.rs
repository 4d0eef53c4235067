//! The DEBS 2011 game with 10,000 players. Its baseline is the scorer.

use serde::Deserialize;
use serde::de::Error as _;
use tappet::internal::events::Row;

use super::{HandWritten, Keys, USUAL_EVENTS, Workload, hand_written, on_files, read_time};
use crate::Name;
use crate::feed::Generator;
use crate::game::{self, Crowd, Event, Move, Scorer};
use crate::load::Dice;
use crate::out::Out;

pub static TRIVIA: Workload = Workload {
    name: "trivia",
    program: include_str!("../../trivia.flow"),
    usual_events: USUAL_EVENTS,
    widths: game::WIDTHS,
    keys: Keys::Playing(10_000),
    generator,
    baselines: &[hand_written::<Scorer>("hand-written")],
    on_files: on_files::<Scorer>,
};

fn generator(dice: Dice) -> Generator {
    let mut crowd = Crowd::new(dice.random, dice.keys);
    Box::new(move |rows| crowd.next_event().push(rows))
}

/// The fields of all five inputs. A tagged enum would make serde buffer each line.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    stream: &'a str,
    #[serde(deserialize_with = "read_time")]
    time: i64,
    question: i64,
    correct: i64,
    player: &'a str,
    choice: i64,
    rule: &'a str,
    points: i64,
}

impl HandWritten for Scorer {
    const OUTPUTS: &[&str] = game::OUTPUTS;
    type Event = Event;

    #[inline]
    fn from_row(input: usize, row: Row<'_>) -> Event {
        Event::from_row(input, row)
    }

    fn from_json(line: &str) -> serde_json::Result<Event> {
        let Line { stream, time, question, correct, player, choice, rule, points } = serde_json::from_str(line)?;
        let action = match stream {
            "questions" => Move::Question { question, correct },
            "answers" => Move::Answer { question, player: Name::new(player), choice },
            "annulments" => Move::Annulment { question, player: Name::new(player) },
            "requests" => Move::Request { question, player: Name::new(player) },
            "rules" => Move::Rule { rule: Name::new(rule), points },
            _ => return Err(serde_json::Error::custom(format!("the game has no stream {stream:?}"))),
        };
        Ok(Event { time, action })
    }

    #[inline]
    fn handle(&mut self, event: Event, out: &mut impl Out) {
        self.play(event, out);
    }

    fn finish(&mut self, out: &mut impl Out) {
        self.end(out);
    }
}
