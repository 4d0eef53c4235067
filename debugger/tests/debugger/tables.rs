use crate::{THREE, debug, lines, start, stream};

#[test]
fn events_are_paged_and_found_by_key_and_step() {
    let session = debug(THREE, "0 a 1, 1 b 2, 2 a 3, 3 b 4, 4 a 5");
    let trace = session.trace();
    let page = |key, step, page| {
        let page = trace.events(stream(&trace, "es"), key, step, page).unwrap();
        (page.total, page.offset, page.rows.iter().map(|row| row.cells[2].clone()).collect::<String>())
    };
    assert_eq!(page(None, None, (1, 2)), (5, 1, "23".to_owned()));
    assert_eq!(page(Some("a"), None, (0, 9)), (3, 0, "135".to_owned()));
    assert_eq!(page(Some("a"), Some(3), (0, 9)), (3, 2, "5".to_owned()));
    assert_eq!(trace.events(99, None, None, (0, 1)).unwrap_err(), "there is no stream 99");
    let keys: Vec<_> = trace.keys("").into_iter().map(|key| (key.key, key.turns)).collect();
    assert_eq!(keys, [(r#"{"k":"a"}"#.to_owned(), 3), (r#"{"k":"b"}"#.to_owned(), 2)]);
}

#[test]
fn a_plot_sums_up_each_stretch_of_time() {
    let session = debug(THREE, "0 a 1, 1 a 5, 9 a 2");
    let trace = session.trace();
    let plot = trace.plot(stream(&trace, "es"), Some("n"), None, 3).unwrap();
    assert_eq!((plot.counts, plot.steps), (vec![2, 0, 1], vec![0, 2, 2]));
    assert_eq!([plot.min, plot.mean, plot.max], [1.0, 3.0, 5.0].map(|first| vec![Some(first), None, Some(2.0)]));
}

#[test]
fn rejects_and_faults_have_their_steps() {
    let session = debug("output out = es | map({ share: 10 // .n })", "5 a 1, 1 late 1, 6 a 0, 7 a null");
    let rejects = session.trace().rejects((0, 9)).rows;
    let found: Vec<_> = rejects.iter().map(|reject| (reject.step, &*reject.kind)).collect();
    assert_eq!(found, [(1, "late"), (1, "fault"), (2, "invalid")]);
    assert_eq!(session.trace().step(1, None, None, 0).unwrap().turns[0].faults, [rejects[1].cause.clone()]);
}

#[test]
fn a_run_that_outgrows_the_limit_stops_and_can_still_be_read() {
    let ticker = "machine Tick(e: E) {\n state A {\n on e -> A\n after 1ms -> A { emit { n: 1 } }\n }\n}\noutput out = es | Tick()";
    let session = start(ticker, lines("0 a 1, 900000 a 1"), 100_000);
    let overview = session.trace().overview();
    assert!(overview.stopped.unwrap().ends_with("steps fit the debugger's limit of 100000 bytes") && !overview.running);
    assert_eq!(session.trace().step(overview.steps - 1, None, None, 0).unwrap().turns[0].emitted.len(), 1);
}
