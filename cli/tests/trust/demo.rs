//! Each threat, through `tappet trust demo`.

use crate::support::{Ran, Scratch};
use crate::{PROGRAM, SAMPLE, json_lines};

fn scratch() -> Scratch {
    Scratch::new(PROGRAM).with("in.csv", SAMPLE)
}

fn demo(scratch: &Scratch, flags: &str) -> Ran {
    scratch.tappet(&format!("trust demo p.flow --input in.csv {flags}")).exits(0)
}

/// The faults change no result.
#[track_caller]
fn withstands(faults: &str) -> Ran {
    let scratch = scratch();
    let expected = scratch.tappet("run p.flow --input in.csv").exits(0).out;
    assert_eq!(expected.lines().count(), 6);
    demo(&scratch, &format!("--faulty {faults}")).prints(&expected)
}

/// Every result is there, and lies within what the three honest sensors read in its minute.
#[track_caller]
fn stays_honest(ran: Ran) -> Ran {
    let results = json_lines(&ran.out);
    assert_eq!(results.len(), 6, "{ran:#?}");
    for result in results {
        let rows = SAMPLE.lines().map(|line| line.split(',').collect::<Vec<_>>());
        let is_honest = |row: &Vec<&str>| {
            row[0].starts_with(&result["time"].as_str().unwrap()[..16])
                && result["boiler"] == row[2]
                && row[1] != "west"
        };
        let honest: Vec<f64> = rows.filter(is_honest).map(|row| row[3].parse().unwrap()).collect();
        let celsius = result["celsius"].as_f64().unwrap();
        assert!(honest.iter().any(|&it| it <= celsius) && honest.iter().any(|&it| it >= celsius), "{result}");
    }
    ran
}

#[test]
fn with_no_fault_nothing_is_synchronised() {
    withstands("none").says("agreement: 0 synchronisations").says("; 0 unconfirmed");
}

#[test]
fn a_lying_replica_is_outvoted() {
    withstands("replica:lie").says("accepted: 6 results on a quorum's votes").says("agreement: 0 synchronisations");
}

#[test]
fn a_silent_leader_is_replaced() {
    withstands("replica:silent").says("accepted: 6 results on a quorum's votes").says("after a change of leader");
}

#[test]
fn invented_alerts_are_not_accepted() {
    withstands("replica:invent").says("is unconfirmed: 2f+1 replicas have no alert");
}

#[test]
fn a_producer_that_reaches_only_some_replicas_costs_synchronisations() {
    withstands("producer:split").says("accepted: 6 results on a synchronisation");
}

#[test]
fn synchronisation_survives_a_two_faced_leader() {
    stays_honest(demo(&scratch(), "--faulty replica:two-faced,producer:split")).says("on a synchronisation");
}

#[test]
fn a_replica_that_lies_in_synchronisation_cannot_censor_honest_sensors() {
    stays_honest(demo(&scratch(), "--faulty replica:lie-in-sync,producer:conflict")).says("on a synchronisation");
}

#[test]
fn a_lying_sensor_moves_a_mean_but_not_the_median() {
    stays_honest(demo(&scratch(), "--faulty producer:lie"));
    let naive = scratch().with("p.flow", &PROGRAM.replace("median(.celsius)", "mean(.celsius)"));
    assert!(
        json_lines(&demo(&naive, "--faulty producer:lie").out).iter().all(|it| it["celsius"].as_f64() > Some(1000.0))
    );
}

#[test]
fn an_omitting_sensor_is_done_without() {
    let (omitting, honest) = (stays_honest(demo(&scratch(), "--faulty producer:omit")), withstands("none"));
    assert_ne!(omitting.out, honest.out);
}

#[test]
fn a_consumer_can_neither_force_a_synchronisation_nor_remove_anothers_rule() {
    withstands("consumer:forge,consumer:no-evidence,consumer:needless,consumer:meddle")
        .says("refused: the rule belongs to another key")
        .says("agreement: 0 synchronisations");
}

#[test]
fn seven_replicas_withstand_several_faults_at_once() {
    let faults = "--faulty replica:stall,replica:lie,producer:conflict,consumer:forge";
    stays_honest(demo(&scratch(), faults))
        .says("7 replicas, of which 2 may be faulty")
        .says("after a change of leader");
}

#[test]
fn the_example_is_built_in() {
    stays_honest(Scratch::empty().tappet("trust demo").exits(0)).says("faulty: `replica1`").says("faulty: `west`");
}

#[test]
fn a_changed_certificate_fails() {
    let scratch = scratch();
    let ran = demo(&scratch, "--keep kept");
    let verified = scratch.tappet("trust verify --group kept/group.toml kept/certificates").exits(0);
    let sorted = |text: &str| text.lines().map(String::from).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(sorted(&verified.out), sorted(&ran.out));

    let path = std::fs::read_dir(scratch.path("kept/certificates")).unwrap().next().unwrap().unwrap().path();
    let genuine = std::fs::read(&path).unwrap();
    for at in (0..genuine.len()).step_by(7) {
        let mut changed = genuine.clone();
        changed[at] ^= 1;
        scratch.write(&format!("changed/{at}"), changed);
    }
    let refused = scratch.tappet("trust verify --group kept/group.toml changed").exits(1).prints("");
    assert!(!refused.err.contains("ok:"), "{}", refused.err);
    scratch.tappet("trust init other.toml").exits(0);
    scratch.tappet("trust verify --group other.toml kept/certificates").exits(1).says("of another group");
}

#[test]
fn formats_rejects_and_tables_are_as_in_a_run() {
    let program = "input hits: { time: time, page: text, ms: int }
                   input pages: { page: text, team: text }
                   output slow = lookup(hits, pages, .page, .page) | filter(1000 // .ms < 10)";
    let hits =
        "time,page,ms\n1969-07-20T20:17:40Z,a,500\n1969-07-20T20:17:41Z,b,0\nnever,a,1\n2024-01-01T00:00:00Z,c,900\n";
    let scratch = Scratch::new(program).with("hits.csv", hits).with("pages.csv", "page,team\na,red\n");
    let flags = "p.flow --input hits=hits.csv --input pages=pages.csv --output-format csv";
    let expected = scratch.tappet(&format!("run {flags}")).exits(3).out;
    assert!(expected.contains("red"));
    scratch
        .tappet(&format!("trust demo {flags}"))
        .exits(3)
        .prints(&expected)
        .says("hits.csv:4")
        .says("p.flow:3: division by zero");
}

#[test]
fn what_cannot_be_shown_is_refused() {
    let scratch = scratch().with("free.flow", "input a: { time: time }\noutput o = a | running(count())");
    scratch.tappet("trust demo free.flow --input in.csv").exits(2).says("add `context by KEY per PERIOD`");
    scratch.tappet("trust demo --faulty replica:sulk").exits(2).says("replica:lie");
    scratch.tappet("trust demo --input in.csv").exits(2);
    scratch.tappet("trust check p.flow").exits(0).prints("`temperature` has a context for each key and period of 1m\n");
}

#[test]
fn the_benchmark_checks_its_results() {
    let ran = Scratch::empty().tappet("bench trust --events 3000 --keys 10 --runs 1 --alerts 1 --json").exits(0);
    let report = &json_lines(&ran.out)[0];
    assert!(report["ratio"].as_f64() > Some(0.0) && report["synchronised_latency_ms"]["median"].as_f64() > Some(0.0));
}
