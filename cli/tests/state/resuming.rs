use std::fs;

use crate::{Scratch, records};

const ENGINES: [&str; 5] = [
    "--workers 1",
    "--workers 3 --slices 5",
    "--interpret",
    "--workers 2 --batch 3",
    "--workers 2 --slices 1 --batch 1",
];

#[test]
fn every_format_ends_up_as_if_the_run_had_never_been_killed() {
    for (turn, outputs) in [
        "-o all.jsonl -o all.json -o totals=totals.csv -o changes=changes.tsv -o all.csv",
        "-o totals=few.txt -o changes=many.txt --output-format table",
        "-o all.txt --output-format lines --until +2h",
    ]
    .into_iter()
    .enumerate()
    {
        let scratch = Scratch::killed(&format!("{outputs} {}", ENGINES[turn]));
        let ran = scratch.resume(&format!("{outputs} {}", ENGINES[turn + 1])).exits(3).says("after 200 steps");
        scratch.assert_as_if_whole(&ran, outputs);
    }
}

#[test]
fn a_run_that_is_killed_again_and_again_at_full_speed_ends_up_the_same() {
    let (scratch, outputs) = (Scratch::new(6000), "in.jsonl -o all.json -o totals=totals.csv");
    for (turn, engine) in ENGINES.iter().cycle().take(12).enumerate() {
        let every = ["31", "0"][turn % 2];
        let flags = format!("{outputs} {engine} --batch 50 --checkpoint-every {every}");
        let flags = if engine.contains("--batch") { flags.replace(" --batch 50", "") } else { flags };
        let goal = scratch.newest() + 1 + turn as u64 % 3;
        let mut running = scratch.start(&format!("{flags} --state state --rejects rejects.jsonl"));
        // Some runs are killed in the middle of writing a checkpoint.
        running.until(|| scratch.newest() >= goal + 2 * u64::from(!scratch.path("state/checkpoint.partial").exists()));
    }
    scratch.assert_as_if_whole(&scratch.resume(outputs).exits(3), outputs);
    assert_eq!(scratch.checkpoints().len(), 2);
}

#[test]
fn a_checkpoint_is_taken_while_the_input_is_silent_and_covers_the_rejects_at_its_end() {
    // The first records give no output, and the last two are malformed.
    for (records, engine) in [(&records(74)[..], "--workers 2"), (&records(74)[35..37], "--interpret")] {
        let (scratch, outputs) = (Scratch::new(0), "--input-format jsonl -o all.json");
        scratch.write("in.jsonl", records.concat() + &crate::records(150)[74..].concat());
        let mut running =
            scratch.start(&format!("{outputs} {engine} --state state --checkpoint-every 1ms --rejects rejects.jsonl"));
        running.feed(records);
        let last = records.last().unwrap()[1..].trim_end();
        running.until(|| scratch.read("rejects.jsonl").contains(last) && scratch.newest() > 0);
        drop(running);
        scratch.assert_as_if_whole(&scratch.resume(outputs).exits(3).says("resuming"), outputs);
    }
}

#[test]
fn a_program_without_state_resumes() {
    let scratch = Scratch::new(400);
    scratch
        .write("p.flow", "use \"shared.flow\"\ninput samples: Sample\noutput large = samples | filter(.value > 9)\n");
    drop(scratch.start_partly("-o out.csv"));
    scratch.assert_as_if_whole(&scratch.resume("-o out.csv").says("resuming"), "-o out.csv");
}

#[test]
fn a_run_that_has_finished_changes_nothing() {
    let scratch = Scratch::new(400);
    let (first, before) = (scratch.resume("-o all.json -o -").exits(3), scratch.everything());
    let modified = || scratch.path("all.json").metadata().unwrap().modified().unwrap();
    let (written, again) = (modified(), scratch.resume("-o all.json -o -").exits(3).says("already finished"));
    assert_eq!((again.summary(), again.out.as_str(), modified()), (first.summary(), "", written));
    assert!(scratch.everything() == before);

    scratch.write("in.jsonl", records(401).concat());
    scratch.resume("-o all.json -o -").exits(1).says("the input has changed");
}

#[test]
fn standard_output_goes_on_from_the_byte_that_the_warning_names() {
    let scratch = Scratch::new(400);
    drop(scratch.start_partly("--output-format csv"));
    let ran = scratch.resume("--output-format csv").exits(3);
    let (_, rest) = ran.err.split_once("standard output goes on after its first ").unwrap();
    let kept: usize = rest.split_once(' ').unwrap().0.parse().unwrap();
    assert!(kept > 0);
    assert_eq!(scratch.read("stdout")[..kept].to_owned() + &ran.out, scratch.run("--output-format csv").out);
}

#[test]
fn a_strict_run_stops_at_the_same_place_each_time() {
    let (scratch, outputs) = (Scratch::new(0), "-o all.json --strict");
    scratch.write("in.jsonl", records(100)[1..].concat());
    for _ in 0..2 {
        let ran = scratch.resume(&format!("{outputs} --checkpoint-every 10")).exits(1).says("`--strict` stops");
        scratch.assert_as_if_whole(&ran, outputs);
        assert_eq!(scratch.checkpoints(), [2, 3]);
    }
}

#[test]
fn a_torn_checkpoint_falls_back_to_the_one_before() {
    let tears: [fn(&mut Vec<u8>); 5] = [
        Vec::clear,
        |bytes| bytes.truncate(1000),
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| bytes[1000] ^= 1,
        |bytes| *bytes.iter_mut().nth_back(100).unwrap() ^= 1,
    ];
    for tear in tears {
        let scratch = Scratch::killed("-o all.json");
        let mut bytes = fs::read(scratch.path("state/checkpoint-00000002")).unwrap();
        tear(&mut bytes);
        scratch.write("state/checkpoint-00000002", bytes);
        let ran = scratch.resume("-o all.json").says("going back to state/checkpoint-00000001").says("after 100 steps");
        scratch.assert_as_if_whole(&ran, "-o all.json");
        assert_eq!(scratch.checkpoints(), [1, 3]);
    }
}

#[test]
fn a_torn_first_checkpoint_falls_back_to_the_beginning() {
    let scratch = Scratch::killed("-o all.json");
    fs::remove_file(scratch.path("state/checkpoint-00000002")).unwrap();
    scratch.write("state/checkpoint-00000001", "TPCK");
    scratch.assert_as_if_whole(&scratch.resume("-o all.json").says("going back to the beginning"), "-o all.json");
}
