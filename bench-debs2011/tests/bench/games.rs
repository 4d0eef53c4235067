//! Generated games: `trivia.flow` against the scorer and the scoreboard, and in every way of running it.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value as Json;
use tappet::Compiler;
use tappet::internal::Snapshot;
use tappet::internal::events::time::{parse_time, time_text};
use tappet_bench::game::{RULES, awkward_game};
use tappet_bench::scoreboard::Scoreboard;
use tappet_bench::workloads::TRIVIA;
use tappet_bench::{Name, SplitMix64};

use crate::support::{TRIVIA_FLOW, assert_same, blocks, compiled, interpreted, records, run, run_from, scored};

const SEEDS: Range<u64> = 0..60;

#[test]
fn the_program_agrees_with_the_scorer() {
    for seed in SEEDS {
        let game = awkward_game(seed);
        let expected = scored(&game);
        assert_same(&run(&TRIVIA_FLOW, blocks(&game), compiled(2, 3, 4096)), &expected, &format!("seed {seed}"));
        if seed % 3 == 0 {
            assert_same(&run(&TRIVIA_FLOW, blocks(&game), interpreted()), &expected, &format!("seed {seed}"));
        }
    }
}

#[test]
fn the_games_reach_every_rule_and_ties_for_every_prize() {
    let (mut seen, mut tied) = (BTreeSet::new(), BTreeSet::new());
    for seed in SEEDS {
        let records = records(&scored(&awkward_game(seed)));
        let kind = |record: &Json| record["rule"].as_str().or(record["stream"].as_str()).unwrap().to_owned();
        seen.extend(records.iter().map(kind));
        let pairs = records.windows(2).filter(|pair| pair[0]["time"] == pair[1]["time"]);
        tied.extend(pairs.filter(|pair| kind(&pair[0]) == kind(&pair[1])).map(|pair| kind(&pair[0])));
    }
    for kind in RULES.map(|(rule, _)| rule).into_iter().chain(["hints", "champions", "leaders"]) {
        assert!(seen.contains(kind), "no game has `{kind}`");
    }
    for prize in ["day", "week", "top_five", "champions"] {
        assert!(tied.contains(prize), "no game has a tie for `{prize}`");
    }
}

/// Each is a rule of the program, and a slight misreading of it.
const MISREADINGS: &[(&str, &str)] = &[
    ("stamp >= round.time", "stamp > round.time"),
    ("stamp >= round.time", "stamp >= round.time - 1s"),
    ("stamp < round.closes", "stamp <= round.closes"),
    ("stamp < round.closes", "false"),
    ("now + 5s", "now + 5001ms"),
    ("now + 5s", "question.time + 5s"),
    ("delay >= 0s", "delay > 0s"),
    ("delay >= 0s", "delay >= -1s"),
    ("delay <= 10s", "delay < 10s"),
    ("delay <= 10s", "delay <= 11s"),
    ("< 30s", "<= 30s"),
    (">= 1h", "> 1h"),
    ("< 5h", "<= 5h"),
    ("<= 30m", "< 30m"),
    ("<= 30m", "<= 1801s"),
    ("count > most.count", "count >= max(1, most.count)"),
    ("vote.count < 0", "false"),
    ("sum >= fifth", "sum > fifth"),
    ("this_week[player] += midnight.day", "this_week[player] += 0"),
    ("changed[\"wrong\"] ?? -1", "-1"),
    ("changed[\"week\"] ?? 1000", "1000"),
];

#[test]
fn the_games_catch_every_misreading() {
    let games: Vec<_> = SEEDS.map(awkward_game).map(|game| (scored(&game), game)).collect();
    let missed = MISREADINGS.iter().filter(|(right, wrong)| {
        assert_eq!(TRIVIA.program.matches(right).count(), 1, "`{right}` is in trivia.flow once");
        let program = Compiler::new().compile_text("misread.flow", &TRIVIA.program.replace(right, wrong)).unwrap();
        games.iter().all(|(expected, game)| run(&program, blocks(game), interpreted()) == *expected)
    });
    assert_eq!(missed.collect::<Vec<_>>(), [] as [&(&str, &str); 0]);
}

#[test]
fn every_way_of_running_gives_the_same_bytes() {
    let game = awkward_game(1);
    let expected = run(&TRIVIA_FLOW, blocks(&game), interpreted());
    assert!(expected.contains("champions"));
    for workers in [1, 2, 5] {
        for slices in [1, 3, 12] {
            for batch in [1, 7, 4096] {
                let found = run(&TRIVIA_FLOW, blocks(&game), compiled(workers, slices, batch));
                assert_same(&found, &expected, &format!("{workers} workers, {slices} slices, batches of {batch}"));
            }
        }
    }
}

#[test]
fn a_game_goes_on_from_a_snapshot_in_either_engine() {
    for seed in 0..12 {
        let (game, mut random) = (awkward_game(seed), SplitMix64(seed));
        let engines = [interpreted(), compiled(2, 12, 7), compiled(1, 3, 4096)];
        let mut before = random.pick(&engines);
        before.suspend_after = Some(1 + random.below(game.len() as i64 - 1) as u64);
        let (start, snapshot) = run_from(None, &TRIVIA_FLOW, blocks(&game), before);
        let snapshot = Snapshot::from_bytes(&snapshot.unwrap().to_bytes()).unwrap();
        let (rest, _) = run_from(Some(snapshot), &TRIVIA_FLOW, blocks(&game), random.pick(&engines));
        assert_same(&(start + &rest), &scored(&game), &format!("seed {seed}"));
    }
}

/// The scoreboard is told only the points. A step's scores are together in the output, and its leaders follow.
#[test]
fn the_leaders_are_those_of_the_differential_scoreboard() {
    let (mut rows, mut full_boards) = (0, 0);
    for seed in 0..12 {
        let records = records(&run(&TRIVIA_FLOW, blocks(&awkward_game(seed)), interpreted()));
        let (mut scoreboard, mut expected, mut step, mut month) = (Scoreboard::new(10), Vec::new(), 0, None);
        let steps =
            records.chunk_by(|a, b| a["time"] == b["time"] && (a["stream"] == "scores" || b["stream"] != "scores"));
        for records in steps {
            let name = |record: &Json| Name::new(record["player"].as_str().unwrap());
            let int = |record: &Json, field: &str| record[field].as_i64().unwrap();
            // A step at midnight belongs to the month that ends if it has that month's champions.
            let ends_month = records.iter().any(|record| record["stream"] == "champions");
            let time = parse_time(records[0]["time"].as_str().unwrap()).unwrap() - i64::from(ends_month);
            let this_month = Some(time_text(time)[..7].to_owned());
            if month != this_month {
                scoreboard.clear();
                scoreboard.end_step();
                (step, month) = (step + 1, this_month);
            }
            for score in records.iter().filter(|record| record["stream"] == "scores") {
                scoreboard.add(name(score), int(score, "points"));
            }
            let leaders = records.iter().filter(|record| record["stream"] == "leaders");
            expected.extend(leaders.map(|row| (step, int(row, "rank"), name(row), int(row, "total"))));
            scoreboard.end_step();
            step += 1;
        }
        let found = scoreboard.changes().into_iter().map(|row| (row.step, row.rank, row.player, row.total));
        assert_eq!(found.collect::<Vec<_>>(), expected, "seed {seed}");
        rows += expected.len();
        full_boards += expected.iter().filter(|row| row.1 == 10).count();
    }
    assert!(rows > 1000 && full_boards > 0);
}
