//! An endless game with many players, for measuring.

use std::cmp::Reverse;

use tappet::internal::events::time::{MILLISECOND, SECOND};

use super::{Event, Move};
use crate::{Name, SplitMix64};

/// 23:00 on Sunday 31 July 2011, so that a day, a week and a month soon end, and the night hours follow.
const START: i64 = 1_312_153_200 * SECOND;
const PACE: i64 = 30 * SECOND;

pub struct Crowd {
    random: SplitMix64,
    /// Each with the percentage of questions that the player knows the answer to.
    players: Vec<(Name, i64)>,
    asked: i64,
    /// Events with their times of arrival, the next one last.
    pending: Vec<(i64, Event)>,
}

impl Crowd {
    pub fn new(mut random: SplitMix64, players: usize) -> Crowd {
        let players = Name::numbered("player", players).into_iter().map(|name| (name, random.below(70))).collect();
        Crowd { random, players, asked: 0, pending: Vec::new() }
    }

    pub fn next_event(&mut self) -> Event {
        let next_question = START + self.asked * PACE;
        if self.pending.last().is_none_or(|(arrival, _)| *arrival >= next_question) {
            self.ask(next_question);
        }
        self.pending.pop().expect("a question has just been added").1
    }

    fn ask(&mut self, time: i64) {
        self.asked += 1;
        let (random, question) = (&mut self.random, self.asked);
        let correct = 1 + random.below(4);
        let mut send = |time, lag, action| self.pending.push((time + lag, Event { time, action }));
        send(time, 0, Move::Question { question, correct });
        if question % 100 == 0 {
            send(time + SECOND, 0, Move::Rule { rule: Name::new("first"), points: 100 + random.below(101) });
        }
        for (player, knowledge) in &self.players {
            let answer = |random: &mut SplitMix64| {
                let choice = if random.chance(*knowledge) { correct } else { 1 + random.below(4) };
                Move::Answer { question, player: player.clone(), choice }
            };
            let stamp = time + SECOND + random.below(28_000) * MILLISECOND;
            let lag = if random.chance(5) { random.below(15_000) * MILLISECOND } else { 0 };
            if random.chance(2) {
                send(stamp - SECOND / 2, lag, Move::Request { question, player: player.clone() });
            }
            send(stamp, lag, answer(random));
            if random.chance(3) {
                let stamp = stamp + (1 + random.below(12_000)) * MILLISECOND;
                send(stamp, lag, Move::Annulment { question, player: player.clone() });
                send(stamp + SECOND, lag, answer(random));
            }
        }
        self.pending.sort_by_key(|(arrival, _)| Reverse(*arrival));
    }
}
