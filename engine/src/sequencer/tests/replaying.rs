//! A live run's notes make its sequence again, whatever the timing and the blocks are the second time.

use tappet_events::time::{HOUR, MILLISECOND};

use super::*;

fn draws(mut state: u64) -> impl FnMut(u64) -> u64 {
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % bound
    }
}

/// Sends each source its records in random blocks at random times, ends them, and gives the run with its notes.
fn run(inputs: &[Input], records: &[Vec<Record>], notes: &[Note], seed: u64) -> (Rig, Vec<Note>) {
    let (mut draw, scripts) = (draws(seed), [Script::live(&[0]), Script::live(&[1]), Script::live(&[2])]);
    let mut rig = Rig::new(inputs, &scripts, &batches_of(1 + draw(9) as usize), None);
    rig.sequencer.repeat(notes);
    rig.sequencer.merge.replays().for_each(|(_, replay)| replay.noted = Some(Vec::new()));
    let mut left: Vec<&[Record]> = records.iter().map(Vec::as_slice).collect();
    let (mut milliseconds, pause_max) = (0, if notes.is_empty() { 1500 } else { 50 });
    while left.iter().any(|records| !records.is_empty()) {
        let source = draw(3) as usize;
        let count = left[source].len().min(draw(8) as usize);
        scripts[source].send(left[source].split_off(..count).unwrap());
        milliseconds += draw(pause_max) * draw(2);
        rig.run_until(milliseconds);
    }
    scripts.iter().for_each(|script| script.reply(Poll::Ready(Ok(None))));
    let (mut rig, mut noted) = (rig.finish().unwrap(), Vec::new());
    for (source, replay) in rig.sequencer.merge.replays() {
        noted.extend(replay.noted.take().unwrap().into_iter().map(|timing| (source, timing)));
    }
    (rig, noted)
}

/// The rejects before the first entry may come in any order.
fn sequence(rig: &Rig) -> (Vec<Entry>, Step) {
    let mut entries = rig.entries();
    let first =
        entries.iter().take_while(|entry| matches!(entry, Entry::Reject { step, .. } if step.entry == 1)).count();
    entries[..first].sort_by_key(|(Entry::Event { id, .. } | Entry::Reject { id, .. })| *id);
    (entries, rig.last())
}

#[test]
fn notes_repeat_the_sequence_of_live_sources() {
    let inputs =
        [input(Disorder::Late(0), None), input(Disorder::Late(400 * MILLISECOND), Some(5 * SECOND)), untimed()];
    for seed in 0..150 {
        let mut draw = draws(seed);
        let mut record = |input: usize, number: u64| {
            let (id, time) = (input as u64 * 100 + number, WALL + (number * 400 + draw(900)) as i64 * MILLISECOND);
            match draw(10) {
                0 => Record::Malformed { id },
                kind => Record::Event { input, time: if kind == 1 { time + HOUR } else { time }, id },
            }
        };
        let records: Vec<Vec<_>> = (0..3).map(|input| (0..25).map(|number| record(input, number)).collect()).collect();
        let (first, notes) = run(&inputs, &records, &[], seed);
        let (again, new_notes) = run(&inputs, &records, &notes, !seed);
        assert_eq!((sequence(&again), new_notes), (sequence(&first), Vec::new()), "seed {seed}");
        assert_ne!(sequence(&run(&inputs, &records, &[], !seed).0), sequence(&first), "seed {seed}");
    }
}
