//! Short games whose outcome is worked out from the rules, to check the scorer and the program alike.

use tappet::internal::events::time::{parse_time, time_text};
use tappet_bench::Name;
use tappet_bench::game::{Event, Move};

use crate::support::{TRIVIA_FLOW, assert_same, blocks, interpreted, records, run, scored};

/// A line of `script` is a stamp in 2011, a move and its fields. Choice 1 is always the correct one.
/// `expected` has the time and `fields` of each event of `stream`.
#[track_caller]
fn check(script: &str, stream: &str, fields: &[&str], expected: &[&str]) {
    let game: Vec<_> = script.trim().lines().map(event).collect();
    let output = scored(&game);
    assert_same(&run(&TRIVIA_FLOW, blocks(&game), interpreted()), &output, "the program and the scorer");
    let found = records(&output).into_iter().filter(|record| record["stream"] == stream).map(|record| {
        let cells = fields.iter().map(|field| format!(" {}", record[field]).replace('"', ""));
        record["time"].as_str().unwrap()[5..19].to_owned() + &cells.collect::<String>()
    });
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

fn event(line: &str) -> Event {
    let words: Vec<_> = line.split_whitespace().collect();
    let (int, name) = (|at: usize| words[at].parse().unwrap(), |at: usize| Name::new(words[at]));
    let action = match words[1] {
        "ask" => Move::Question { question: int(2), correct: 1 },
        "answer" => Move::Answer { question: int(2), player: name(3), choice: int(4) },
        "annul" => Move::Annulment { question: int(2), player: name(3) },
        "request" => Move::Request { question: int(2), player: name(3) },
        _ => Move::Rule { rule: name(2), points: int(3) },
    };
    Event { time: parse_time(&format!("2011-{}Z", words[0])).unwrap(), action }
}

#[test]
fn an_annulled_answer_is_neither_first_nor_a_hint() {
    let script = "
        07-01T09:00:00 ask 1
        07-01T09:00:01 answer 1 a 1
        07-01T09:00:11 annul 1 a
        07-01T09:00:12 request 1 c
        07-01T09:00:13 answer 1 c 1
        07-01T09:00:13 answer 1 b 1
        07-01T09:00:24 annul 1 b
        07-01T09:00:25 request 1 b";
    check(script, "hints", &["player", "choice"], &["07-01T09:00:12 c null", "07-01T09:00:25 b 1"]);
    let scores = ["07-01T09:00:25 b correct 5", "07-01T09:00:25 b first 105", "07-01T09:00:25 c hinted 1"];
    check(script, "scores", &["player", "rule", "total"], &scores);
}

#[test]
fn a_late_answer_needs_an_early_stamp_and_an_unsettled_question() {
    let script = "
        07-01T09:00:00 ask 1
        07-01T09:00:30 ask 2
        07-01T09:00:29 answer 1 a 2
        07-01T09:00:30 answer 1 b 2
        07-01T09:00:35 answer 3 d 2
        07-01T09:00:28 answer 1 c 2";
    check(script, "scores", &["player", "question"], &["07-01T09:00:35 a 1"]);
}

#[test]
fn two_questions_that_the_end_settles_are_paid_in_turn_at_their_own_points() {
    let script = "
        07-01T09:00:00 ask 1
        07-01T09:00:01 answer 1 a 1
        07-01T09:00:02 rule first 7
        07-01T09:00:30 ask 2
        07-01T09:00:31 answer 2 a 1";
    let scores = ["1 5", "1 105", "2 110", "2 117"].map(|cells| format!("07-01T09:00:31 {cells}"));
    check(script, "scores", &["question", "total"], &scores.each_ref().map(String::as_str));
    check(script, "leaders", &["rank", "player", "total"], &["07-01T09:00:31 1 a 117"]);
}

#[test]
fn only_a_settlement_that_runs_out_at_midnight_belongs_to_the_month_that_ends() {
    let script = "
        07-31T23:59:00 ask 1
        07-31T23:59:01 answer 1 a 2
        07-31T23:59:55 ask 2
        07-31T23:59:56 answer 2 a 2
        08-01T00:00:00 ask 3
        08-01T00:00:00 ask 4";
    let scores = ["wrong -1", "day 999", "week 1999", "top_five 2999", "wrong -1"];
    let scores = scores.map(|cells| format!("08-01T00:00:00 {cells}"));
    check(script, "scores", &["rule", "total"], &scores.each_ref().map(String::as_str));
    check(script, "champions", &["player", "total"], &["08-01T00:00:00 a 2999"]);
    check(script, "leaders", &["rank", "total"], &["08-01T00:00:00 1 2999", "08-01T00:00:00 1 -1"]);
}

#[test]
fn a_week_runs_across_a_month_but_its_bonus_alone_makes_no_champion() {
    let script = "
        08-30T12:00:00 ask 1
        08-30T12:00:01 answer 1 a 2
        08-30T12:00:30 ask 2
        10-02T00:00:00 rule day 0";
    let scores = [
        "08-30T12:00:35 wrong -1",
        "08-31T00:00:00 day 999",
        "09-01T00:00:00 top_five 1999",
        "09-05T00:00:00 week 1000",
    ];
    check(script, "scores", &["rule", "total"], &scores);
    check(script, "champions", &["player", "total"], &["09-01T00:00:00 a 1999"]);
}

#[test]
fn ten_correct_answers_in_the_night_earn_both_bonuses_once() {
    let mut script = String::new();
    for question in 1..=11 {
        let stamp = time_text(parse_time("2011-07-01T01:00:00Z").unwrap() + (question - 1) * 200_000_000_000);
        script += &format!("{0} ask {question}\n{0} answer {question} a 1\n", &stamp[5..19]);
    }
    let game: Vec<_> = script.lines().map(event).collect();
    let output = run(&TRIVIA_FLOW, blocks(&game), interpreted());
    assert_same(&output, &scored(&game), "the program and the scorer");
    let bonuses = records(&output).into_iter().filter(|record| record["points"] == 500);
    let bonuses: Vec<_> = bonuses.map(|record| format!("{} {}", record["rule"], record["question"])).collect();
    assert_eq!(bonuses, ["\"streak\" 10", "\"night\" 10"]);
}
