//! Small games that keep to the edges of the rules, for testing.

use tappet::internal::events::time::{DAY, HOUR, MINUTE, SECOND};

use super::{Event, Move, RULES};
use crate::{Name, SplitMix64};

/// Monday 18 July 2011. That month ends with a week, and the next does not.
const START: i64 = 1_310_947_200 * SECOND;

/// The events of a game of a few weeks, in order of arrival.
///
/// It is played in short sittings, most of them across midnight or an end of the night hours. Stamps are
/// whole seconds from few choices, so that ties and exact limits are common.
pub fn awkward_game(seed: u64) -> Vec<Event> {
    let mut game = Game { random: SplitMix64(seed), arrivals: Vec::new(), question: seed as i64 % 3 };
    let names = ["Zoë", "a name too long to be held inline", "Ann", "ann", "Ann Lee"].map(Name::new);
    let names = names.into_iter().chain(Name::numbered("p", 9)).take(game.random.pick(&[2, 7, 7, 14]));
    let players: Vec<_> = names.map(|name| (name, game.random.pick(&[20, 60, 97, 97]))).collect();
    let mut day = START + game.random.below(45) * DAY;
    for _ in 0..10 {
        let random = &mut game.random;
        day += random.pick(&[2, 2, 2, 3, 3, 4, 6, 35]) * DAY;
        let pace = random.pick(&[3, 5, 30, 30, 45, 200, 200]) * SECOND;
        let edge = random.pick(&[0, 0, 0, -5 * SECOND, -5 * SECOND, HOUR, HOUR - SECOND, 2 * HOUR, 5 * HOUR]);
        let questions = random.pick(&[1, 2, 4, 14, 22]);
        // The tenth question is the one that can complete a bonus.
        let before_edge = if questions > 10 && random.chance(30) { 9 } else { random.below(questions + 1) };
        let first = day + edge - before_edge * pace;
        let present: Vec<_> = players.iter().filter(|_| random.chance(80)).collect();
        let careless = random.pick(&[0, 5, 40]);
        for number in 0..questions {
            game.ask(first + number * pace, &present, careless);
        }
        if game.random.chance(50) {
            game.change_rule(first + questions * pace + MINUTE);
        }
    }
    game.arrivals.sort_by_key(|(arrival, _)| *arrival);
    // Any point will do for the end, which may then find two questions unsettled.
    game.arrivals.truncate(game.arrivals.len().saturating_sub(game.random.below(20) as usize));
    game.arrivals.into_iter().map(|(_, event)| event).collect()
}

struct Game {
    random: SplitMix64,
    arrivals: Vec<(i64, Event)>,
    question: i64,
}

impl Game {
    /// `careless` is the percentage of each kind of mishap.
    fn ask(&mut self, asked: i64, players: &[&(Name, i64)], careless: i64) {
        self.question += 1;
        let (question, correct) = (self.question, 1 + self.random.below(4));
        // A question may arrive late, but not after the next.
        let lag = if self.random.chance(careless) { 2 * SECOND } else { 0 };
        self.arrivals.push((asked + lag, Event { time: asked, action: Move::Question { question, correct } }));
        if self.random.chance(careless / 2) {
            self.change_rule(asked + SECOND);
        }
        for (player, skill) in players {
            let offsets: &[i64] =
                if self.random.chance(careless) { &[-1, 3, 5, 20, 25, 29, 30, 34] } else { &[0, 1, 2] };
            let stamp = asked + self.random.pick(offsets) * SECOND;
            let answer = |random: &mut SplitMix64| {
                let choice = if random.chance(*skill) { correct } else { 1 + random.below(4) };
                Move::Answer { question, player: player.clone(), choice }
            };
            if self.random.chance(careless) {
                let stamp = stamp + self.random.pick(&[-1, 0, 1]) * SECOND;
                self.send(stamp, Move::Request { question, player: player.clone() }, careless);
            }
            if !self.random.chance(careless / 4) {
                let action = answer(&mut self.random);
                self.send(stamp, action, careless);
            }
            while self.random.chance(careless) {
                let stamp = stamp + self.random.pick(&[-1, 0, 1, 5, 10, 11]) * SECOND;
                self.send(stamp, Move::Annulment { question, player: player.clone() }, careless);
                if self.random.chance(70) {
                    let action = answer(&mut self.random);
                    self.send(stamp + SECOND, action, careless);
                }
            }
        }
    }

    fn change_rule(&mut self, time: i64) {
        let rule = if self.random.chance(90) { self.random.pick(&RULES).0 } else { "no such rule" };
        let action = Move::Rule { rule: Name::new(rule), points: self.random.pick(&[-2000, -3, 0, 5, 200, 5000]) };
        self.arrivals.push((time, Event { time, action }));
    }

    /// An event that arrives before its stamp moves the clock ahead of everyone else's.
    fn send(&mut self, time: i64, action: Move, careless: i64) {
        let lag = if self.random.chance(careless) { self.random.pick(&[-3, 2, 6, 12, 31, 34, 40]) } else { 0 };
        self.arrivals.push((time + lag * SECOND, Event { time, action }));
    }
}
