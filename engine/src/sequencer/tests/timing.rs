//! Live inputs, `linger` and `rate`, on a clock that the test moves.

use std::num::NonZeroU64;

use tappet_events::time::{HOUR, MILLISECOND};

use super::*;

const IN_ORDER: Disorder = Disorder::Late(0);

fn at_once() -> Options {
    Options { linger: crate::Linger::Fixed(Duration::ZERO), ..Options::default() }
}

fn send(script: &Script, time: i64, id: u64) {
    script.send(&[Record::Event { input: script.inputs[0], time, id }]);
}

#[test]
fn a_batch_lingers_from_its_first_event() {
    let (script, options) =
        (Script::new(&[0]), Options { linger: crate::Linger::Fixed(Duration::from_millis(10)), ..Options::default() });
    let mut rig = Rig::new(&[input(IN_ORDER, None)], std::slice::from_ref(&script), &options, None);
    rig.run_until(50);
    send(&script, 0, 1);
    rig.run_until(59);
    send(&script, 0, 2);
    rig.run_until(59);
    assert_eq!(rig.story(), "");
    rig.run_until(60);
    assert_eq!((rig.story().as_str(), rig.batches.len()), ("1 2", 1));
    rig.run_until(100_000);
    assert_eq!(rig.last(), Step { now: 0, entry: 2 }, "a pipe is not live");
}

#[test]
fn a_lone_event_goes_at_once_and_a_crowd_shares_a_batch() {
    let linger = crate::Linger::Spaced(Duration::from_millis(10));
    let (script, options) = (Script::new(&[0]), Options { linger, ..Options::default() });
    let mut rig = Rig::new(&[input(IN_ORDER, None)], std::slice::from_ref(&script), &options, None);
    for (id, at) in (1..).zip([50, 52, 55, 59, 100]) {
        rig.run_until(at);
        send(&script, 0, id);
        rig.run_until(at);
    }
    assert_eq!(rig.batches.iter().map(|batch| batch.events()).collect::<Vec<_>>(), [1, 3, 1]);
}

#[test]
fn a_rate_keeps_its_schedule_through_a_stall() {
    let options = Options {
        rate: NonZeroU64::new(1000),
        linger: crate::Linger::Fixed(Duration::from_millis(4)),
        ..batches_of(10)
    };
    let mut rig = Rig::new(&[input(IN_ORDER, None)], &[Script::file(0, 1, &[0; 30])], &options, None);
    rig.run_until(9);
    *rig.elapsed.lock().unwrap() = Duration::from_secs(1);
    rig.run_until(1000);
    let batches = rig.batches.iter().filter(|batch| batch.events() > 0);
    let due: Vec<_> = batches.map(|batch| ((batch.due.first - rig.start).as_millis(), batch.events())).collect();
    assert_eq!(due, [(0, 5), (5, 5), (10, 10), (20, 10)]);
    assert_eq!(rig.batches[0].due.gap_ns, 1e6);
}

#[test]
fn a_peak_changes_the_rate_for_a_while() {
    let (from, length) = (Duration::from_millis(20), Duration::from_millis(30));
    let peak = Some(crate::Peak { from, length, rate: NonZeroU64::new(200).unwrap() });
    let options = Options { rate: NonZeroU64::new(100), peak, ..at_once() };
    let mut rig = Rig::new(&[input(IN_ORDER, None)], &[Script::file(0, 1, &[0; 11])], &options, None);
    rig.run_until(1000);
    let batches = rig.batches.iter().filter(|batch| batch.events() > 0);
    let due: Vec<_> = batches.map(|batch| (batch.due.first - rig.start).as_millis()).collect();
    assert_eq!(due, [0, 10, 20, 25, 30, 35, 40, 45, 50, 60, 70]);
}

#[test]
fn an_idle_clock_runs_on_from_the_last_event_after_the_grace() {
    let script = Script::live(&[0]);
    let mut rig = Rig::new(&[input(Disorder::Late(2 * SECOND), None)], std::slice::from_ref(&script), &at_once(), None);
    send(&script, HOUR, 1);
    rig.run_until(2900);
    assert_eq!(rig.story(), "");
    rig.run_until(5000);
    assert_eq!((rig.story().as_str(), rig.last().now), ("1", HOUR + 2 * SECOND));
    send(&script, HOUR + SECOND, 2);
    send(&script, HOUR + 3 * SECOND, 3);
    rig.run_until(9000);
    assert_eq!(rig.story(), "1 2:late 3");
}

#[test]
fn a_live_event_far_ahead_of_the_wall_clock_is_early() {
    let script = Script::live(&[0]);
    let mut rig = Rig::new(&[input(IN_ORDER, None)], std::slice::from_ref(&script), &at_once(), None);
    [0, WALL + HOUR, WALL].into_iter().zip(1..).for_each(|(time, id)| send(&script, time, id));
    rig.run_until(1);
    assert_eq!(rig.story(), "1 2:early 3");
}

#[test]
fn a_live_event_without_a_time_is_stamped_on_arrival() {
    let script = Script::live(&[0]);
    let mut rig = Rig::new(&[untimed()], std::slice::from_ref(&script), &at_once(), None);
    rig.run_until(250);
    send(&script, 0, 1);
    rig.run_until(250);
    let time = WALL + 250 * MILLISECOND;
    assert!(matches!(rig.entries()[..], [Entry::Event { step, time: own, .. }] if step.now == time && own == time));
}

#[test]
fn a_silent_source_delays_another_by_the_grace_alone() {
    let (quiet, busy) = (Script::live(&[0]), Script::live(&[1]));
    let inputs = [input(IN_ORDER, None), input(IN_ORDER, None)];
    let mut rig = Rig::new(&inputs, &[quiet.clone(), busy.clone()], &at_once(), None);
    send(&quiet, 0, 1);
    (2..6).for_each(|id| send(&busy, id as i64 * HOUR, id));
    rig.run_until(1000);
    assert_eq!(rig.story(), "1 2 3 4 5", "a backlog passes at once");
    send(&busy, WALL + SECOND, 6);
    rig.run_until(1500);
    send(&quiet, WALL + 900 * MILLISECOND, 7);
    rig.run_until(2700);
    assert_eq!(rig.story(), "1 2 3 4 5 7 6");
}

#[test]
fn late_any_cannot_be_live() {
    let sources: Vec<Box<dyn Source>> = vec![Box::new(Script::live(&[0]))];
    assert!(matches!(
        Sequencer::new(&[input(Disorder::Any, None)], sources, &at_once(), None),
        Err(RunError::Setup(_))
    ));
}
