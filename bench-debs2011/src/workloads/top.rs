//! The ten best of 10,000 players, as their scores rise and fall.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::Deserialize;
use tappet::internal::events::Row;

use super::{Baseline, HandWritten, Input, Keys, Workload, hand_written, on_files, read_name, read_time};
use crate::Name;
use crate::checksum::{Checksum, Summer};
use crate::feed::{self, Generator, name_at, push_row};
use crate::load::Dice;
use crate::out::Out;
use crate::scoreboard::Scoreboard;

const PLACES: usize = 10;

pub static TOP: Workload = Workload {
    name: "top",
    program: include_str!("../../programs/top.flow"),
    // Fewer than usual, because differential dataflow needs a timestamp for each event to give the same rows.
    usual_events: 500_000,
    widths: &[4],
    keys: Keys::Drawn(10_000),
    generator,
    baselines: &[
        hand_written::<Ranking>("hand-written"),
        Baseline { name: "differential dataflow", parallel: false, run: differential },
    ],
    on_files: on_files::<Ranking>,
};

fn generator(mut dice: Dice) -> Generator {
    let (players, mut scores, mut event) = (Name::numbered("p", dice.keys), vec![0; dice.keys], 0);
    Box::new(move |rows| {
        let player = dice.key();
        scores[player] += dice.below(201) - 100;
        push_row(&mut rows[0], &[dice.time(event)], Some(&players[player]), &[scores[player]]);
        event += 1;
        0
    })
}

#[derive(Deserialize)]
struct Score {
    #[serde(deserialize_with = "read_time")]
    time: i64,
    #[serde(deserialize_with = "read_name")]
    player: Name,
    score: i64,
}

fn write(time: i64, rank: i64, player: &Name, score: i64, out: &mut impl Out) {
    out.begin(0, time).int("rank", rank).text("id", player).int("score", score).end();
}

#[derive(Default)]
struct Ranking {
    scores: HashMap<Name, i64>,
    order: BTreeSet<(Reverse<i64>, Name)>,
    shown: Vec<(Reverse<i64>, Name)>,
}

impl HandWritten for Ranking {
    const OUTPUTS: &[&str] = &["leaders"];
    type Event = Score;

    #[inline]
    fn from_row(_: usize, row: Row<'_>) -> Score {
        Score { time: row.time(), player: name_at(row, 1), score: row.words[3] as i64 }
    }

    fn from_json(line: &str) -> serde_json::Result<Score> {
        serde_json::from_str(line)
    }

    fn handle(&mut self, Score { time, player, score }: Score, out: &mut impl Out) {
        let old = self.scores.insert(player.clone(), score);
        if let Some(old) = old {
            self.order.remove(&(Reverse(old), player.clone()));
        }
        self.order.insert((Reverse(score), player));
        let best = old.map_or(score, |old| old.max(score));
        if self.shown.get(PLACES - 1).is_some_and(|(Reverse(last), _)| best < *last) {
            return;
        }
        for (place, row) in self.order.iter().take(PLACES).enumerate() {
            match self.shown.get_mut(place) {
                Some(shown) if shown == row => continue,
                Some(shown) => *shown = row.clone(),
                None => self.shown.push(row.clone()),
            }
            write(time, place as i64 + 1, &row.1, row.0.0, out);
        }
    }
}

/// Each event has its own timestamp, and a whole block is worked through at once.
fn differential(input: &Input, _: super::Setting) -> Checksum {
    let (mut scoreboard, mut out, mut first_step) = (Scoreboard::new(PLACES), Summer::default(), 0);
    for block in input() {
        feed::for_each_row(&block, |input, row| {
            let Score { player, score, .. } = Ranking::from_row(input, row);
            scoreboard.set(player, score);
            scoreboard.end_step();
        });
        for change in scoreboard.changes() {
            let time = block.rows[0].row(change.step as usize - first_step).time();
            write(time, change.rank, &change.player, change.total, &mut out);
        }
        first_step += block.len();
    }
    out.checksum
}
