//! Single rules of order, and the limits.

use super::*;

const IN_ORDER: Disorder = Disorder::Late(0);

fn story(input: Input, times: &[i64]) -> String {
    Rig::new(&[input], &[Script::file(0, 1, times)], &Options::default(), None).finish().unwrap().story()
}

#[test]
fn early_rejects_a_lone_wrong_date_and_keeps_a_real_gap() {
    let early = |times| story(input(IN_ORDER, Some(10)), times);
    assert_eq!(early(&[0, 500, 1, 2]), "1 2:early 3 4");
    assert_eq!(early(&[500, 0, 1]), "1:early 2 3");
    assert_eq!(early(&[0, 500, 501, 1000, 1500, 1501]), "1 2 3 4 5 6");
    assert_eq!(early(&[0, 10, 21]), "1 2 3:early");
    assert_eq!(early(&[500]), "1");
    assert_eq!(story(input(Disorder::Any, Some(10)), &[40, 900, 20, 0]), "4 3 1 2:early");
}

#[test]
fn a_last_event_is_not_early_once_another_file_has_brought_the_clock_near() {
    let inputs = [input(IN_ORDER, Some(10)), input(IN_ORDER, None)];
    let scripts = [Script::file(0, 1, &[0, 100]), Script::file(1, 3, &[50, 95])];
    assert_eq!(Rig::new(&inputs, &scripts, &Options::default(), None).finish().unwrap().story(), "1 3 4 2");
}

#[test]
fn a_wrong_date_in_one_input_makes_no_other_input_of_its_file_late() {
    let script = Script::new(&[0, 1]);
    let events = [(0, 0), (0, 1), (0, 15), (1, 6), (1, 7), (0, 8)].into_iter().zip(1..);
    script.send(&events.map(|((input, time), id)| Record::Event { input, time, id }).collect::<Vec<_>>());
    script.reply(Poll::Ready(Ok(None)));
    let inputs = [input(IN_ORDER, Some(10)), input(IN_ORDER, None)];
    assert_eq!(Rig::new(&inputs, &[script], &Options::default(), None).finish().unwrap().story(), "1 2 4 5 3:early 6");
}

#[test]
fn events_in_order_are_not_copied() {
    let times: Vec<i64> = (0..10_000).collect();
    for disorder in [IN_ORDER, Disorder::Late(500), Disorder::AsArrived] {
        let rig = Rig::new(&[input(disorder, None)], &[Script::file(0, 1, &times)], &Options::default(), None);
        let runs = rig.finish().unwrap().batches.into_iter().flat_map(|batch| batch.runs);
        let shapes: Vec<_> = runs.map(|run| (run.rows.len(), run.first_row)).collect();
        assert_eq!(shapes, [(10_000, 0), (10_000, 4096), (10_000, 8192)]);
    }
}

#[test]
fn a_sort_on_disk_spans_many_frames_and_is_stable() {
    let times: Vec<i64> = (0..20_000).map(|index| index * 7919 % 1000).collect();
    let options = Options { sort_memory_bytes: 500_000, ..Options::default() };
    let rig = Rig::new(&[input(Disorder::Any, None)], &[Script::file(0, 0, &times)], &options, None);
    let mut ids: Vec<usize> = (0..times.len()).collect();
    ids.sort_by_key(|&id| times[id]);
    assert_eq!(rig.finish().unwrap().story(), ids.iter().map(usize::to_string).collect::<Vec<_>>().join(" "));
}

#[test]
fn a_full_reorder_buffer_fails_the_run_and_names_the_input() {
    let options = Options { reorder_events_max: 2, ..Options::default() };
    let run =
        |times| Rig::new(&[input(Disorder::Late(9), None)], &[Script::file(0, 1, times)], &options, None).finish();
    assert_eq!(run(&[0, 10, 20, 30, 31]).unwrap().story(), "1 2 3 4 5");
    let error = run(&[0, 1, 2]).err().unwrap().to_string();
    assert!(error.starts_with("input `samples` holds back more than 2 events"), "{error}");
}

#[test]
fn until_runs_the_clock_on_in_a_bounded_number_of_batches() {
    let run = |until, times| {
        let options = Options { until: Some(until), ..Options::default() };
        let rig = Rig::new(&[input(IN_ORDER, None)], &[Script::file(0, 1, times)], &options, None).finish().unwrap();
        (rig.last().now, rig.batches.len())
    };
    assert_eq!(run(Until::After(3 * SECOND), &[5]), (5 + 3 * SECOND, 4));
    assert_eq!(run(Until::After(i64::MAX), &[5]), (i64::MAX - 1, 257));
    assert_eq!(run(Until::Time(2), &[5]), (5, 1));
    assert_eq!(run(Until::Time(9 * SECOND), &[]), (9 * SECOND, 2));
    assert_eq!(run(Until::After(SECOND), &[]), (0, 1));
}

#[test]
fn what_was_read_before_a_source_failed_is_given_first() {
    let script = Script::new(&[0]);
    script.send(&[Record::Event { input: 0, time: 0, id: 1 }]);
    script.reply(Poll::Ready(Err(SourceError("cut short".to_owned()))));
    let mut rig = Rig::new(&[input(IN_ORDER, None)], &[script], &Options::default(), None);
    assert!(matches!(rig.poll(), Err(RunError::Source(cause)) if cause == "cut short"));
    assert_eq!(rig.story(), "1");
}

#[test]
fn a_snapshot_of_another_input_is_refused() {
    for step in [Step { now: 7, entry: 2 }, Step { now: 1, entry: 3 }] {
        let rig = Rig::new(&[input(IN_ORDER, None)], &[Script::file(0, 1, &[0, 1])], &Options::default(), Some(step));
        assert!(matches!(rig.finish(), Err(RunError::Snapshot(_))));
    }
}
