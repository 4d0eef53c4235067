//! The game's rules on one thread, with all of the state in view. It shares nothing with `trivia.flow`.
//!
//! The rules leave the order within a settlement open. Here it is by name, and for one player `correct`
//! or `hinted`, `first`, `streak`, `night`, so that outputs can be compared byte for byte.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::LazyLock;

use foldhash::HashMap;
use tappet::internal::events::time::{self, DAY, HOUR, MINUTE, SECOND};

use super::{Event, Move};
use crate::Name;
use crate::out::Out;

/// Each rule's name and its points at the start, in the order of `Rule`.
pub const RULES: [(&str, i64); 10] = [
    ("correct", 5),
    ("hinted", 1),
    ("first", 100),
    ("wrong", -1),
    ("three_wrong", -50),
    ("streak", 500),
    ("night", 500),
    ("day", 1000),
    ("week", 1000),
    ("top_five", 1000),
];

#[derive(Clone, Copy)]
enum Rule {
    Correct,
    Hinted,
    First,
    Wrong,
    ThreeWrong,
    Streak,
    Night,
    Day,
    Week,
    TopFive,
}

static NAMES: LazyLock<[Name; 10]> = LazyLock::new(|| RULES.map(|(name, _)| Name::new(name)));

const SCORES: usize = 0;
const HINTS: usize = 1;
const CHAMPIONS: usize = 2;
const LEADERS: usize = 3;

pub struct Scorer {
    clock: i64,
    next_midnight: i64,
    points: [i64; 10],
    /// The questions that are not settled, oldest first. There are at most two.
    rounds: VecDeque<Round>,
    numbers: HashMap<Name, usize>,
    players: Vec<Player>,
    /// The players' numbers, in the order of their names as of the last settlement.
    by_name: Vec<usize>,
    leaders: Vec<(Reverse<i64>, Name)>,
}

struct Round {
    question: i64,
    asked: i64,
    correct: i64,
    points: [i64; 10],
    /// Once the next question has arrived: its stamp, and when this one is to be settled.
    closing: Option<(i64, i64)>,
    /// By player number.
    sheets: Vec<Sheet>,
    /// Each choice that has been given, with the number of answers that stand for it.
    tally: Vec<(i64, i64)>,
}

#[derive(Clone, Copy, Default)]
struct Sheet {
    requested: bool,
    standing: Option<Answer>,
}

#[derive(Clone, Copy)]
struct Answer {
    stamp: i64,
    choice: i64,
    hinted: bool,
}

struct Player {
    name: Name,
    wrongs: i64,
    streak: i64,
    last_correct: Option<i64>,
    night: VecDeque<i64>,
    /// This and the next two are `None` unless the player has points from a question in the period.
    day: Option<i64>,
    week: Option<i64>,
    top_five_days: Option<i64>,
    total: Option<i64>,
}

impl Default for Scorer {
    fn default() -> Scorer {
        Scorer {
            clock: i64::MIN,
            next_midnight: i64::MAX,
            points: RULES.map(|(_, points)| points),
            rounds: VecDeque::new(),
            numbers: HashMap::default(),
            players: Vec::new(),
            by_name: Vec::new(),
            leaders: Vec::new(),
        }
    }
}

impl Scorer {
    #[inline]
    pub fn play(&mut self, Event { time: stamp, action }: Event, out: &mut impl Out) {
        self.run_clock_to(stamp, out);
        match action {
            Move::Question { question, correct } => self.ask(question, stamp, correct, out),
            Move::Rule { rule, points } => {
                if let Some(rule) = RULES.iter().position(|(name, _)| name.as_bytes() == rule.bytes()) {
                    self.points[rule] = points;
                }
            }
            Move::Answer { question, player, choice } => {
                if let Some((round, player)) = self.consider(question, stamp, &player)
                    && let sheet @ Sheet { standing: None, .. } = &mut round.sheets[player]
                {
                    sheet.standing = Some(Answer { stamp, choice, hinted: sheet.requested });
                    round.count(choice, 1);
                }
            }
            Move::Annulment { question, player } => {
                if let Some((round, player)) = self.consider(question, stamp, &player)
                    && let Some(answer) = round.sheets[player].standing
                    && (0..=10 * SECOND).contains(&(stamp - answer.stamp))
                    && stamp - round.asked < 30 * SECOND
                {
                    round.sheets[player].standing = None;
                    round.count(answer.choice, -1);
                }
            }
            Move::Request { question, player: name } => {
                let now = self.clock;
                if let Some((round, player)) = self.consider(question, stamp, &name) {
                    round.sheets[player].requested = true;
                    let standing = round.tally.iter().filter(|(_, count)| *count > 0);
                    let choice = standing.min_by_key(|(choice, count)| (-count, *choice)).map(|(choice, _)| *choice);
                    let hint = out.begin(HINTS, now).int("question", question).text("player", &name);
                    hint.optional("choice", choice).end();
                }
            }
        }
    }

    /// The input has ended.
    pub fn end(&mut self, out: &mut impl Out) {
        while !self.rounds.is_empty() {
            self.settle_oldest(out);
        }
        self.show_leaders(out);
    }

    #[inline]
    fn run_clock_to(&mut self, stamp: i64, out: &mut impl Out) {
        loop {
            let settlement = self.rounds.front().and_then(|round| round.closing).map_or(i64::MAX, |(_, due)| due);
            let due = settlement.min(self.next_midnight);
            if due > stamp {
                break;
            }
            self.clock = due;
            if due == settlement {
                self.settle_oldest(out);
            }
            if due == self.next_midnight { self.midnight(out) } else { self.show_leaders(out) }
        }
        self.clock = self.clock.max(stamp);
    }

    fn ask(&mut self, question: i64, asked: i64, correct: i64, out: &mut impl Out) {
        if self.rounds.len() == 2 {
            self.settle_oldest(out);
            self.show_leaders(out);
        }
        if let Some(previous) = self.rounds.back_mut() {
            previous.closing = Some((asked, self.clock + 5 * SECOND));
        }
        let (points, sheets, tally) = (self.points, vec![Sheet::default(); self.players.len()], Vec::new());
        self.rounds.push_back(Round { question, asked, correct, points, closing: None, sheets, tally });
        self.next_midnight = (self.clock.div_euclid(DAY) + 1) * DAY;
    }

    /// The round and the player's number, unless the event is ignored.
    #[inline]
    fn consider(&mut self, question: i64, stamp: i64, name: &Name) -> Option<(&mut Round, usize)> {
        let round = self.rounds.iter_mut().rfind(|round| round.question == question)?;
        if stamp < round.asked || round.closing.is_some_and(|(next_asked, _)| stamp >= next_asked) {
            return None;
        }
        let player = self.numbers.get(name).copied().unwrap_or_else(|| {
            self.numbers.insert(name.clone(), self.players.len());
            self.players.push(Player::new(name.clone()));
            self.players.len() - 1
        });
        if player >= round.sheets.len() {
            round.sheets.resize(player + 1, Sheet::default());
        }
        Some((round, player))
    }

    fn settle_oldest(&mut self, out: &mut impl Out) {
        let Some(round) = self.rounds.pop_front() else { return };
        if self.by_name.len() < self.players.len() {
            self.by_name.extend(self.by_name.len()..self.players.len());
            self.by_name.sort_by_key(|&player| &self.players[player].name);
        }
        let answers = || self.by_name.iter().filter_map(|&player| Some((player, round.sheets.get(player)?.standing?)));
        // `min_by_key` keeps the first of equals, which is the name that sorts first.
        let first =
            answers().filter(|(_, answer)| answer.choice == round.correct).min_by_key(|(_, answer)| answer.stamp);
        for (number, answer) in answers() {
            let is_first = first.is_some_and(|(first, _)| first == number);
            self.players[number].settle(&round, answer, is_first, self.clock, out);
        }
    }

    fn midnight(&mut self, out: &mut impl Out) {
        let mut sums: Vec<i64> = self.players.iter().filter_map(|player| player.day).collect();
        sums.sort_unstable_by_key(|&sum| Reverse(sum));
        let fifth = sums.get(4).copied().unwrap_or(i64::MIN);
        for player in &mut self.players {
            if let Some(sum) = player.day {
                *player.week.get_or_insert(0) += sum;
                *player.top_five_days.get_or_insert(0) += i64::from(sum >= fifth);
            }
        }
        for winner in self.reward(Rule::Day, |player| player.day, out) {
            *self.players[winner].week.get_or_insert(0) += self.points[Rule::Day as usize];
        }
        self.players.iter_mut().for_each(|player| player.day = None);
        // The fifth day of 1970 was a Monday.
        if self.clock.div_euclid(DAY).rem_euclid(7) == 4 {
            self.reward(Rule::Week, |player| player.week, out);
            self.players.iter_mut().for_each(|player| player.week = None);
        }
        let month_is_over = time::time_text(self.clock).ends_with("-01T00:00:00Z");
        if month_is_over {
            self.reward(Rule::TopFive, |player| player.top_five_days, out);
            for (champion, total) in self.best(|player| player.top_five_days.and(player.total)) {
                out.begin(CHAMPIONS, self.clock).text("player", &self.players[champion].name).int("total", total).end();
            }
        }
        self.show_leaders(out);
        if month_is_over {
            self.players.iter_mut().for_each(|player| (player.total, player.top_five_days) = (None, None));
            self.leaders.clear();
        }
        self.next_midnight += DAY;
    }

    /// The players with the greatest `measure`, each with it, in the order of their names.
    fn best(&self, measure: impl Fn(&Player) -> Option<i64>) -> Vec<(usize, i64)> {
        let most = self.players.iter().filter_map(&measure).max();
        let measured = self.by_name.iter().filter_map(|&player| Some((player, measure(&self.players[player])?)));
        measured.filter(|&(_, measure)| Some(measure) == most).collect()
    }

    fn reward(&mut self, rule: Rule, measure: impl Fn(&Player) -> Option<i64>, out: &mut impl Out) -> Vec<usize> {
        let winners: Vec<_> = self.best(measure).into_iter().map(|(player, _)| player).collect();
        for &winner in &winners {
            self.players[winner].pay(rule, self.points[rule as usize], None, self.clock, out);
        }
        winners
    }

    fn show_leaders(&mut self, out: &mut impl Out) {
        let mut best: Vec<(Reverse<i64>, &Name)> = Vec::with_capacity(11);
        for row in self.players.iter().filter_map(|player| Some((Reverse(player.total?), &player.name))) {
            if best.get(9).is_none_or(|tenth| row < *tenth) {
                best.insert(best.partition_point(|better| *better < row), row);
                best.truncate(10);
            }
        }
        let best: Vec<_> = best.into_iter().map(|(total, name)| (total, name.clone())).collect();
        for (place, row) in best.iter().enumerate().filter(|&(place, row)| self.leaders.get(place) != Some(row)) {
            let leader = out.begin(LEADERS, self.clock).int("rank", place as i64 + 1);
            leader.text("player", &row.1).int("total", row.0.0).end();
        }
        self.leaders = best;
    }
}

impl Round {
    #[inline]
    fn count(&mut self, choice: i64, change: i64) {
        match self.tally.iter_mut().find(|(counted, _)| *counted == choice) {
            Some((_, count)) => *count += change,
            None => self.tally.push((choice, change)),
        }
    }
}

impl Player {
    fn new(name: Name) -> Player {
        let (day, week, top_five_days, total) = (None, None, None, None);
        let night = VecDeque::new();
        Player { name, wrongs: 0, streak: 0, last_correct: None, night, day, week, top_five_days, total }
    }

    #[inline]
    fn settle(&mut self, round: &Round, answer: Answer, is_first: bool, now: i64, out: &mut impl Out) {
        let mut earn = |player: &mut Player, rule: Rule| {
            let points = round.points[rule as usize];
            *player.day.get_or_insert(0) += points;
            player.pay(rule, points, Some(round.question), now, out);
        };
        if answer.choice != round.correct {
            earn(self, Rule::Wrong);
            self.wrongs = (self.wrongs + 1) % 3;
            if self.wrongs == 0 {
                earn(self, Rule::ThreeWrong);
            }
            return;
        }
        self.wrongs = 0;
        earn(self, if answer.hinted { Rule::Hinted } else { Rule::Correct });
        if is_first {
            earn(self, Rule::First);
        }
        let follows = self.last_correct.replace(round.question) == Some(round.question - 1);
        self.streak = if follows { (self.streak + 1) % 10 } else { 1 };
        if self.streak == 0 {
            earn(self, Rule::Streak);
        }
        if (HOUR..5 * HOUR).contains(&answer.stamp.rem_euclid(DAY)) {
            self.night.push_back(answer.stamp);
            if self.night.len() == 10 && self.night.pop_front().is_some_and(|first| answer.stamp - first <= 30 * MINUTE)
            {
                self.night.clear();
                earn(self, Rule::Night);
            }
        }
    }

    #[inline]
    fn pay(&mut self, rule: Rule, points: i64, question: Option<i64>, now: i64, out: &mut impl Out) {
        let total = self.total.get_or_insert(0);
        *total += points;
        let score = out.begin(SCORES, now).text("player", &self.name).text("rule", &NAMES[rule as usize]);
        score.int("points", points).optional("question", question).int("total", *total).end();
    }
}
