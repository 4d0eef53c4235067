//! The challenge's own test set and scorecard.

use std::collections::BTreeMap;

use tappet::Compiler;
use tappet::internal::events::time::parse_time;
use tappet_bench::Name;
use tappet_bench::game::{Event, Move};

use crate::support::{TRIVIA_FLOW, blocks, compiled, interpreted, records, run, scored};

const PLAYERS: [&str; 3] = ["User1", "User2", "User3"];
const SCORECARD: &str = include_str!("../../official-scores.csv");

fn official_set() -> Vec<Event> {
    let events = records(include_str!("../../official.jsonl")).into_iter().map(|record| {
        let int = |field: &str| record[field].as_i64().unwrap();
        let text = |field: &str| record[field].as_str().unwrap();
        let player = || Name::new(text("player"));
        let action = match text("stream") {
            "questions" => Move::Question { question: int("question"), correct: int("correct") },
            "answers" => Move::Answer { question: int("question"), player: player(), choice: int("choice") },
            "annulments" => Move::Annulment { question: int("question"), player: player() },
            "requests" => Move::Request { question: int("question"), player: player() },
            _ => Move::Rule { rule: Name::new(text("rule")), points: int("points") },
        };
        Event { time: parse_time(text("time")).unwrap(), action }
    });
    events.collect()
}

fn csv(rows: impl Iterator<Item = (i64, [i64; 3])>) -> String {
    let rows = rows.map(|(question, [a, b, c])| format!("{question},{a},{b},{c}\n"));
    format!("question,{}\n", PLAYERS.join(",")) + &rows.collect::<String>()
}

/// Each player's last total in each settlement.
fn scorecard_of(output: &str) -> String {
    let (mut card, mut totals) = (BTreeMap::new(), [0; 3]);
    for score in records(output).iter().filter(|record| record["stream"] == "scores") {
        let player = PLAYERS.iter().position(|player| score["player"] == *player).unwrap();
        totals[player] = score["total"].as_i64().unwrap();
        card.insert(score["question"].as_i64().unwrap(), totals);
    }
    csv(card.into_iter())
}

#[test]
fn the_scorer_gives_the_official_totals_after_each_question() {
    assert_eq!(scorecard_of(&scored(&official_set())), SCORECARD);
}

#[test]
fn the_program_gives_the_official_totals_after_each_question() {
    for options in [interpreted(), compiled(2, 12, 4096)] {
        assert_eq!(scorecard_of(&run(&TRIVIA_FLOW, blocks(&official_set()), options)), SCORECARD);
    }
}

#[test]
fn the_scorecard_program_prints_the_official_scorecard() {
    let program = Compiler::new().compile_file(concat!(env!("CARGO_MANIFEST_DIR"), "/scorecard.flow")).unwrap();
    assert_eq!(program.warnings(), None);
    let rows = records(&run(&program, blocks(&official_set()), compiled(2, 2, 4096)))
        .into_iter()
        .map(|row| (row["question"].as_i64().unwrap(), PLAYERS.map(|player| row[player].as_i64().unwrap())));
    assert_eq!(csv(rows), SCORECARD);
}

#[test]
fn the_program_is_short_and_draws_no_warning() {
    let text = tappet_bench::workloads::TRIVIA.program;
    assert!(text.lines().count() < 200 && text.lines().all(|line| line.chars().count() <= 120));
    assert_eq!(TRIVIA_FLOW.warnings(), None);
}
