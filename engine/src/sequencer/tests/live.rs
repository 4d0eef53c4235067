//! The live sequencer. Times here are in milliseconds from [`WALL`].

use tappet_events::time::{DAY, MILLISECOND};

use super::*;

/// Makes the events a day old when they arrive.
const OLD: i64 = -DAY / MILLISECOND;

fn at(milliseconds: i64) -> i64 {
    WALL + milliseconds * MILLISECOND
}

fn named(name: &str, mut input: Input) -> Input {
    input.spec.name = name.to_owned();
    input
}

fn late(name: &str, milliseconds: i64) -> Input {
    named(name, input(Disorder::Late(milliseconds * MILLISECOND), None))
}

struct Live {
    sequencer: LiveSequencer,
    /// The input of each lane, whose name is its number.
    lanes: Vec<usize>,
    wall: i64,
    batches: Vec<Batch>,
    ids: u64,
}

impl Live {
    fn new(inputs: &[Input], lanes: &[usize], patience: Duration) -> Live {
        let mut sequencer = LiveSequencer::new(inputs, &batches_of(5));
        lanes
            .iter()
            .enumerate()
            .for_each(|(lane, &input)| sequencer.open(&lane.to_string(), &[input], patience).unwrap());
        Live { sequencer, lanes: lanes.to_vec(), wall: 0, batches: Vec::new(), ids: 0 }
    }

    fn take(&mut self) {
        self.batches.extend(std::iter::from_fn(|| self.sequencer.next_batch()));
    }

    fn push(&mut self, lane: usize, times: &[i64]) {
        let input = self.lanes[lane];
        let event = |(&time, id)| Record::Event { input, time: at(time), id };
        let records: Vec<_> = times.iter().zip(self.ids + 1..).map(event).collect();
        self.ids += times.len() as u64;
        self.sequencer.push(&lane.to_string(), Script::new(&[input]).block(&records), at(self.wall));
    }

    fn wait(&mut self, milliseconds: i64) {
        for _ in 0..milliseconds / 100 {
            self.wall += 100;
            self.sequencer.tick(at(self.wall));
        }
    }

    fn now(&self) -> i64 {
        (self.sequencer.last().now - WALL) / MILLISECOND
    }

    fn story(&mut self) -> String {
        self.take();
        story(&self.batches)
    }

    fn replace(&mut self, inputs: &[Input]) {
        self.sequencer.hand_over(inputs);
        self.take();
        self.sequencer = LiveSequencer::restore(inputs, &batches_of(5), &self.sequencer.save()).unwrap();
    }
}

#[test]
fn the_clock_runs_on_after_the_grace_which_is_longer_for_old_events() {
    for (age, expected) in [(0, 7000), (OLD, 3000)] {
        let mut live = Live::new(&[late("a", 0)], &[0], Duration::ZERO);
        live.push(0, &[age]);
        live.wait(8000);
        assert_eq!(live.now() - age, expected);
    }
}

#[test]
fn a_pause_makes_no_event_late_but_sending_one_again_does() {
    let mut live = Live::new(&[late("a", 0)], &[0], Duration::ZERO);
    live.push(0, &[OLD, OLD + 10]);
    live.wait(60_000);
    live.push(0, &[OLD + 20, OLD]);
    assert_eq!((live.story().as_str(), live.sequencer.overtaken_events()), ("1 2 3 4:late", 1));
}

#[test]
fn neither_a_backlog_nor_downtime_is_silence() {
    let mut live = Live::new(&[late("a", 0)], &[0], Duration::ZERO);
    live.push(0, &[0]);
    live.wait(3000);
    live.sequencer.set_behind("0", true);
    live.wait(60_000);
    live.sequencer.set_behind("0", false);
    live.wait(500);
    live.wall += 3_600_000;
    live.sequencer.interrupt(at(live.wall));
    live.wait(900);
    assert_eq!(live.now(), 2000);
    live.wait(600);
    assert_eq!(live.now(), 2500);
}

#[test]
fn a_wall_clock_that_is_set_back_does_not_stop_timeouts() {
    let mut live = Live::new(&[late("a", 0)], &[0], Duration::ZERO);
    live.push(0, &[0]);
    live.wall = -3_600_000;
    live.wait(2100);
    assert_eq!(live.now(), 1000);
}

#[test]
fn partitions_merge_by_time_and_one_that_is_behind_holds_the_others() {
    let mut live = Live::new(&[late("a", 0)], &[0, 0], PARTITION_PATIENCE);
    live.sequencer.set_behind("1", true);
    live.push(0, &[-9000, -7000, -5000]);
    live.wait(10_000);
    assert_eq!((live.story().as_str(), live.sequencer.waiting_events("0")), ("", 3));
    live.push(1, &[-8000, -6000]);
    assert_eq!(live.story(), "1 4 2 5");
    live.sequencer.set_behind("1", false);
    live.wait(200);
    assert_eq!(live.story(), "1 4 2 5 3");
}

#[test]
fn an_idle_lane_costs_its_patience_and_its_late_and_no_more() {
    for (patience, hold, delay) in [(0, 0, 0), (200, 0, 200), (200, 500, 700)] {
        let mut live = Live::new(&[late("a", 0), late("b", hold)], &[0, 1], Duration::from_millis(patience));
        live.push(0, &[0]);
        assert_eq!(live.sequencer.next_tick(None), (delay > 0).then(|| at(delay)));
        while live.story().is_empty() {
            live.wait(100);
        }
        assert_eq!(live.wall, delay);
    }
}

#[test]
fn old_files_that_are_sent_one_after_the_other_still_merge() {
    let mut live = Live::new(&[late("a", 0), late("b", 0)], &[0, 1], Duration::ZERO);
    live.push(0, &[OLD, OLD + 60_000]);
    live.wait(500);
    live.push(1, &[OLD + 30_000]);
    live.wait(2000);
    assert_eq!(live.story(), "1 3 2");
}

#[test]
fn a_table_does_not_move_the_clock_but_a_live_input_without_times_does() {
    let mut live = Live::new(&[late("a", 0), named("table", untimed())], &[0, 1], Duration::ZERO);
    live.push(1, &[5]);
    live.push(0, &[OLD]);
    assert_eq!((live.story().as_str(), live.now()), ("1 2", OLD));
    assert!(matches!(entries(&live.batches)[0], Entry::Event { time: WALL, step, .. } if step.now == at(OLD)));

    let mut live = Live::new(&[late("a", 0), named("table", untimed())], &[0, 1], Duration::ZERO);
    live.push(1, &[5]);
    assert_eq!((live.story().as_str(), live.sequencer.next_tick(None)), ("", Some(at(1000))));
    live.wait(1000);
    assert_eq!(live.story(), "1");

    let mut live = Live::new(&[untimed()], &[0], Duration::ZERO);
    live.wall = 70;
    live.push(0, &[5]);
    live.wait(100);
    assert_eq!((live.story().as_str(), live.now()), ("1", 170));
}

#[test]
fn the_next_tick_that_matters_is_known() {
    let mut live = Live::new(&[late("a", 2000)], &[0], Duration::ZERO);
    live.push(0, &[0]);
    assert_eq!(live.sequencer.next_tick(Some(at(9000))), Some(at(3000)));
    live.sequencer.tick(at(3000));
    assert_eq!((live.story().as_str(), live.sequencer.next_tick(None)), ("1", None));
    assert_eq!(live.sequencer.next_tick(Some(at(9000))), Some(at(12_000)));
}

#[test]
fn past_the_limit_it_lets_go_and_loses_nothing() {
    let (inputs, options) = ([late("a", 60_000)], Options { reorder_events_max: 3, ..Options::default() });
    let mut live =
        Live { sequencer: LiveSequencer::new(&inputs, &options), ..Live::new(&inputs, &[0], Duration::ZERO) };
    live.sequencer.open("0", &[0], Duration::ZERO).unwrap();
    live.push(0, &[3, 1, 4, 2]);
    assert_eq!((live.story().as_str(), live.sequencer.held_events()), ("2 4 1 3", 0));
}

#[test]
fn a_replacement_keeps_held_events_or_has_the_old_program_run_them() {
    let mut live = Live::new(&[late("a", 5000), late("b", 5000)], &[0, 1], Duration::ZERO);
    live.push(0, &[30, 10]);
    live.push(1, &[20]);
    live.replace(&[late("new", 0), late("b", 5000), late("a", 1000)]);
    assert_eq!((live.story().as_str(), live.sequencer.held_events()), ("", 3));
    live.replace(&[late("a", 1000)]);
    let inputs: Vec<_> = live.batches.iter().flat_map(|batch| batch.runs.iter().map(|run| run.input)).collect();
    assert_eq!((live.story().as_str(), &inputs[..]), ("2 3 1", &[1, 2][..]));
    assert_eq!(live.sequencer.lanes().collect::<Vec<_>>(), ["0"]);
}

#[test]
fn a_saved_state_that_is_damaged_or_of_a_later_format_is_refused() {
    let inputs = [late("a", 0)];
    let saved = Live::new(&inputs, &[0], Duration::ZERO).sequencer.save();
    let cause = |place: usize| {
        let mut bytes = saved.clone();
        bytes[place] ^= 2;
        LiveSequencer::restore(&inputs, &Options::default(), &bytes).err().unwrap().to_string()
    };
    assert!(cause(4).contains("format version 3") && cause(20).contains("is damaged"));
}

/// Makes the same random calls for a seed, and saves and restores after each if asked to.
fn random_run(seed: u64, restores: bool) -> Live {
    let mut random = tappet_seeds::Random(seed);
    let mut below = move |bound: u64| random.below(bound) as i64;
    let as_arrived = named("c", input(Disorder::AsArrived, None));
    let inputs = [late("a", below(3) * 400), late("b", below(2) * 900), as_arrived, named("table", untimed())];
    let mut live = Live::new(&inputs, &[0, 0, 1, 2, 3], Duration::from_millis(below(2) as u64 * 200));
    let age = below(2) * OLD;
    for _ in 0..60 {
        let lane = below(5) as usize;
        match below(10) {
            0 => live.sequencer.set_behind(&lane.to_string(), below(3) == 0),
            1 | 2 => live.wait(below(3) * below(4000)),
            3 => live.push(lane, &[live.wall + 1_000_000]),
            _ => live.push(lane, &Vec::from_iter((0..below(9)).map(|_| age + live.wall + below(1500)))),
        }
        if restores {
            live.replace(&inputs);
        }
    }
    live.sequencer.finish(None);
    live.take();
    live
}

#[test]
fn every_record_comes_once_and_saving_at_any_point_changes_nothing() {
    for seed in 0..150 {
        let (plain, restored) = (random_run(seed, false), random_run(seed, true));
        let all = entries(&plain.batches);
        assert_eq!(all, entries(&restored.batches), "seed {seed}");
        let mut ids: Vec<_> = all.iter().map(|(Entry::Event { id, .. } | Entry::Reject { id, .. })| *id).collect();
        ids.sort_unstable();
        assert_eq!(ids, Vec::from_iter(1..=plain.ids), "seed {seed}");
    }
}

/// Two drivers on one stream rely on this.
#[test]
fn how_the_records_of_one_lane_and_one_instant_are_cut_changes_nothing() {
    let times = [0, 40, -900, 20, 1_000_000, 30, 700, 300, 1_000_000, 1_000_001, 5];
    for hold in [0, 500] {
        let cut_in = |length: usize| {
            let mut live = Live::new(&[late("a", hold)], &[0], PARTITION_PATIENCE);
            for round in 0..3 {
                let times = times.map(|time| time + live.wall);
                times[..6 + round * 2].chunks(length).for_each(|part| live.push(0, part));
                live.wait(2500);
            }
            live.take();
            entries(&live.batches)
        };
        (1..5).for_each(|length| assert_eq!(cut_in(length), cut_in(times.len())));
    }
}
