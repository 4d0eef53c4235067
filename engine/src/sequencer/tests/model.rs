//! Seeded streams against a naive model, cut into blocks and batches at random.

use tappet_seeds::Random;

use super::*;

struct Case {
    inputs: Vec<Input>,
    /// The inputs that each source feeds, and its records.
    sources: Vec<(Vec<usize>, Vec<Record>)>,
}

impl Case {
    fn random(random: &mut Random, early: bool) -> Case {
        let disorders = [0, 0, 3, 20].map(Disorder::Late);
        let disorders = [&disorders[..], &[Disorder::Any, Disorder::AsArrived]].concat();
        let inputs: Vec<Input> = (0..=random.below(3))
            .map(|_| match random.below(7) {
                0 => untimed(),
                _ => input(random.pick(&disorders), (early && random.below(3) > 0).then_some(50)),
            })
            .collect();
        let mut id = 0;
        let source = |_| {
            let mut fed: Vec<usize> = (0..inputs.len()).filter(|_| random.below(2) == 0).collect();
            if fed.is_empty() {
                fed.push(random.below(inputs.len() as u64) as usize);
            }
            let (mut clock, trouble) = (random.below(40) as i64 - 20, random.pick(&[2, 10, 1000]));
            let records = (0..random.pick(&[0, 1, 2, 30, 200])).map(|_| {
                id += 1;
                clock += if random.below(60) == 0 { 90 } else { random.below(3) as i64 };
                let offset = if random.below(trouble) == 0 { random.pick(&[-30, -20, -4, -3, -1, 51, 400]) } else { 0 };
                let (input, time) = (random.pick(&fed), clock + if early { offset } else { offset.min(9) });
                if random.below(trouble * 5) == 0 {
                    Record::Malformed { id }
                } else {
                    Record::Event { input, time, id }
                }
            });
            let records = records.collect();
            (fed, records)
        };
        let sources = (0..3).map(source).collect::<Vec<_>>()[..=random.below(3) as usize].to_vec();
        Case { inputs, sources }
    }

    fn run(&self, random: &mut Random, suspend_after: Option<u64>, resume: Option<Step>) -> Rig {
        let scripts = self.sources.iter().map(|(fed, records)| {
            let (script, mut rest, most) = (Script::new(fed), &records[..], random.pick(&[2, 9, 500]));
            while !rest.is_empty() {
                script.send(rest.split_off(..rest.len().min(random.below(most) as usize)).unwrap());
                (0..random.pick(&[0, 0, 1, 4])).for_each(|_| script.reply(Poll::Pending));
            }
            script.reply(Poll::Ready(Ok(None)));
            script
        });
        let scripts: Vec<Script> = scripts.collect();
        let size = random.pick(&[1, 7, 4096]);
        let sort_memory_bytes = random.pick(&[0, 2000, 1 << 30]);
        let options = Options { suspend_after, sort_memory_bytes, ..batches_of(size) };
        let rig = Rig::new(&self.inputs, &scripts, &options, resume).finish().unwrap();
        assert!(rig.batches.iter().all(|batch| batch.events() + batch.rejects.len() <= size));
        rig
    }
}

#[derive(Clone, Copy)]
enum Item {
    Event { stamp: i64, input: usize, time: i64, id: u64 },
    Reject(RejectKind, u64),
}

/// One source's items in order, an event at a time.
fn model_source(inputs: &[Input], fed: &[usize], records: &[Record]) -> VecDeque<Item> {
    let disorder =
        |input: usize| if inputs[input].spec.timed { inputs[input].spec.disorder } else { Disorder::AsArrived };
    let late = |input| match disorder(input) {
        Disorder::Late(late) => late,
        Disorder::Any => 1 << 40,
        Disorder::AsArrived => 0,
    };
    let hold = fed.iter().map(|&input| late(input)).max().unwrap();
    let timed = fed.iter().any(|&input| inputs[input].spec.timed);
    let (mut high, mut released, mut highs) = (i64::MIN, i64::MIN, vec![i64::MIN; inputs.len()]);
    let (mut items, mut held) = (VecDeque::new(), Vec::new());
    for record in records {
        let &Record::Event { input, time, id } = record else {
            let Record::Malformed { id } = *record else { unreachable!() };
            items.push_back(Item::Reject(RejectKind::Malformed, id));
            continue;
        };
        let stamp = match disorder(input) {
            _ if !inputs[input].spec.timed => high,
            Disorder::AsArrived => high.max(time),
            _ if time < released || time < highs[input].saturating_sub(late(input)) => {
                items.push_back(Item::Reject(RejectKind::Late, id));
                continue;
            }
            _ => time,
        };
        (high, highs[input]) = (high.max(stamp), highs[input].max(stamp));
        held.push((stamp, Item::Event { stamp, input, time, id }));
        held.sort_by_key(|(stamp, _)| *stamp);
        let due = held.partition_point(|(stamp, _)| *stamp <= high.saturating_sub(hold));
        if due > 0 && (held[due - 1].0 != i64::MIN || !timed) {
            released = held[due - 1].0;
            items.extend(held.drain(..due).map(|(_, item)| item));
        }
    }
    items.extend(held.into_iter().map(|(_, item)| item));
    items
}

fn model(case: &Case) -> Vec<Entry> {
    let mut queues: Vec<_> =
        case.sources.iter().map(|(fed, records)| model_source(&case.inputs, fed, records)).collect();
    let stamps = queues.iter().flatten().filter_map(|item| match item {
        Item::Event { stamp, .. } if *stamp != i64::MIN => Some(*stamp),
        _ => None,
    });
    let first_time = stamps.min().unwrap_or(0);
    let (mut last, mut entries) = (Step::START, Vec::new());
    loop {
        let mut heads = Vec::new();
        for (source, queue) in queues.iter_mut().enumerate() {
            while let Some(&Item::Reject(kind, id)) = queue.front() {
                entries.push(Entry::Reject { step: Step { now: last.now, entry: last.entry + 1 }, kind, id });
                queue.pop_front();
            }
            if let Some(&Item::Event { stamp, input, time, id }) = queue.front() {
                heads.push((stamp, input, source, time, id));
            }
        }
        let Some((stamp, input, source, time, id)) = heads.into_iter().min() else { return entries };
        queues[source].pop_front();
        last = Step { now: stamp.max(first_time), entry: last.entry + 1 };
        entries.push(Entry::Event {
            step: last,
            input,
            time: if case.inputs[input].spec.timed { time } else { last.now },
            id,
        });
    }
}

#[test]
fn the_sequence_is_the_models_however_it_is_cut() {
    for seed in 0..1000 {
        let random = &mut Random(seed);
        let case = Case::random(random, false);
        assert_eq!(case.run(random, None, None).entries(), model(&case), "seed {seed}");
    }
}

#[test]
fn early_does_not_depend_on_cuts_and_loses_nothing() {
    let mut early = 0;
    for seed in 0..600 {
        let random = &mut Random(seed);
        let case = Case::random(random, true);
        let entries = case.run(random, None, None).entries();
        assert_eq!(entries, case.run(random, None, None).entries(), "seed {seed}");
        let mut ids: Vec<u64> =
            entries.iter().map(|(Entry::Event { id, .. } | Entry::Reject { id, .. })| *id).collect();
        ids.sort_unstable();
        let records: usize = case.sources.iter().map(|(_, records)| records.len()).sum();
        assert!(ids.into_iter().eq(1..=records as u64), "seed {seed}");
        for entry in entries {
            match entry {
                Entry::Event { step, input, time, .. } if case.inputs[input].spec.disorder != Disorder::AsArrived => {
                    assert_eq!(step.now, time, "seed {seed}");
                }
                Entry::Reject { kind: RejectKind::Early, .. } => early += 1,
                _ => {}
            }
        }
    }
    assert!(early > 500);
}

#[test]
fn a_suspended_run_and_its_resumption_make_the_whole() {
    for seed in 0..400 {
        let random = &mut Random(seed);
        let case = Case::random(random, seed % 2 == 0);
        let whole = case.run(random, None, None);
        let stop = random.below(whole.last().entry);
        let first = case.run(random, Some(stop), None);
        assert_eq!((first.last().entry, first.batches.last().unwrap().ending), (stop, Some(Ending::Suspend)));
        let second = case.run(random, None, Some(first.last()));
        assert_eq!([first.entries(), second.entries()].concat(), whole.entries(), "seed {seed}");
        assert_eq!(second.last(), whole.last());
        let events = |rig: &Rig| rig.sequencer.reports().iter().map(|report| report.events).sum::<u64>();
        assert_eq!(events(&first) + events(&second), whole.last().entry - 1);
    }
}

#[test]
fn the_late_that_is_advised_keeps_every_event() {
    let mut advised = 0;
    for seed in 0..400 {
        let random = &mut Random(seed);
        let mut case = Case::random(random, false);
        for (report, input) in case.run(random, None, None).sequencer.reports().iter().zip(&mut case.inputs) {
            if let Some(late) = report.late_needed {
                input.spec.disorder = Disorder::Late(late);
                advised += 1;
            }
        }
        assert!(!case.run(random, None, None).story().contains("late"), "seed {seed}");
    }
    assert!(advised > 100);
}
