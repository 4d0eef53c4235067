//! Each workload's program against its baselines, in memory and as JSON Lines.

use std::sync::Arc;

use tappet::Compiler;
use tappet_bench::feed::{self, push_row};
use tappet_bench::harness::{self, Format};
use tappet_bench::scoreboard::Scoreboard;
use tappet_bench::workloads::{Input, JOIN, LOGINS, Setting, TOP, TRIVIA, WINDOW, Workload};
use tappet_bench::{Load, Name, SplitMix64};

use crate::support::{assert_same, compiled, interpreted, records, run};

fn check(workload: &'static Workload, load: impl Into<Load>) {
    let blocks: Vec<_> = workload.blocks(load).collect();
    let input: Input = Arc::new(move || Box::new(blocks.clone().into_iter()));
    let program = harness::compile(workload).unwrap();
    let (checksum, _) = harness::run_tappet(&program, input(), compiled(2, 12, 1000)).unwrap();
    assert!(checksum.events > 10, "{checksum}");
    for baseline in workload.baselines {
        let settings = [(1, 4096), (2, 4096), (2, 100)].map(|(workers, batch)| Setting { workers, batch });
        for &setting in &settings[..if baseline.parallel { 3 } else { 1 }] {
            assert_eq!((baseline.run)(&input, setting), checksum, "{} with {setting:?}", baseline.name);
        }
    }
}

fn check_files(workload: &Workload, events: u64) {
    let (mut input, mut output) = (Vec::new(), Vec::new());
    harness::write_input(workload, events, Format::JsonLines, &mut input).unwrap();
    (workload.on_files)(&mut &input[..], &mut output).unwrap();
    let found = run(&harness::compile(workload).unwrap(), workload.blocks(events), compiled(1, 1, 4096));
    assert!(!found.is_empty());
    assert_same(&found, str::from_utf8(&output).unwrap(), workload.name);
}

// The sizes are such that events leave the windows, and the baselines sweep their keys.

#[test]
fn window() {
    check(&WINDOW, 210_000);
    check_files(&WINDOW, 5000);
}

#[test]
fn logins() {
    check(&LOGINS, 700_000);
    check_files(&LOGINS, 60_000);
}

#[test]
fn join() {
    check(&JOIN, 110_000);
    check_files(&JOIN, 5000);
}

#[test]
fn trivia() {
    check(&TRIVIA, 130_000);
    check_files(&TRIVIA, 12_000);
}

#[test]
fn top() {
    check(&TOP, 9000);
    check_files(&TOP, 5000);
}

#[test]
fn the_first_events_are_those_of_the_definition() {
    let text = |workload, format| {
        let mut bytes = Vec::new();
        harness::write_input(workload, 2, format, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    };
    // Seeded with 42, splitmix64 gives …275413, …892291, …763858 and …255764.
    assert_eq!(
        text(&WINDOW, Format::JsonLines),
        "{\"time\":\"2024-01-01T00:00:00Z\",\"symbol\":\"S5413\",\"price\":292}\n\
         {\"time\":\"2024-01-01T00:00:00Z\",\"symbol\":\"S3858\",\"price\":765}\n"
    );
    assert_eq!(
        text(&JOIN, Format::Csv),
        "stream,time,id,amount\norders,2024-01-01T00:00:00Z,0,414\npayments,2024-01-01T00:00:00Z,0,859\n"
    );
}

/// Few players and few scores, so that the board is often short, tied, or left from the middle.
#[test]
fn top_agrees_with_the_differential_scoreboard_on_crowded_boards() {
    for (places, players, scores) in [(1, 4, 3), (3, 2, 5), (10, 14, 6), (10, 300, 1000)] {
        let (mut random, names) = (SplitMix64(players as u64), Name::numbered("p", players));
        let events: Vec<_> = (0..1500).map(|_| (random.pick(&names), random.below(scores) - 2)).collect();
        let mut scoreboard = Scoreboard::new(places);
        for (player, score) in &events {
            scoreboard.set(player.clone(), *score);
            scoreboard.end_step();
        }
        let expected: Vec<_> = scoreboard.changes().into_iter().map(|row| (row.rank, row.player, row.total)).collect();
        assert!(expected.len() > 100);

        let text = TOP.program.replace("top(10", &format!("top({places}"));
        let program = Compiler::new().compile_text("top.flow", &text).unwrap();
        for options in [interpreted(), compiled(2, 3, 7)] {
            let mut events = events.clone().into_iter();
            let generator = move |rows: &mut [_]| {
                let (player, score) = events.next().unwrap();
                push_row(&mut rows[0], &[0], Some(&player), &[score]);
                0
            };
            let rows = records(&run(&program, feed::generate(TOP.widths, Box::new(generator), 1500), options));
            let int = |row: &serde_json::Value, field: &str| row[field].as_i64().unwrap();
            let found =
                rows.iter().map(|row| (int(row, "rank"), Name::new(row["id"].as_str().unwrap()), int(row, "score")));
            assert_eq!(found.collect::<Vec<_>>(), expected, "the top {places} of {players}");
        }
    }
}

#[test]
fn the_baselines_agree_on_a_chain_and_on_other_keys_and_times() {
    let named = |name| Workload::named(name).unwrap();
    check(named("chain"), 5000);
    check(named("window"), Load { events: 9000, keys: Some(50), zipf: true, per_second: Some(300) });
    check(named("join"), Load { events: 9000, per_second: Some(300), ..Load::default() });
    check(named("trivia"), Load { events: 2000, keys: Some(40), ..Load::default() });
}
