//! A program that is edited between two events keeps what state it can.

use tappet::internal::engine::migration::{Migration, Verdict};
use tappet::internal::events::time::SECOND;
use tappet::internal::{Until, executable};

use crate::harness::Task;
use crate::script::{EVENT, SETUPS, task};

/// The program before and after `from` is replaced with `to`.
fn versions(text: &str, [from, to]: [&str; 2], events: &str) -> [Task; 2] {
    assert!(text.contains(from));
    [text.to_owned(), text.replace(from, to)].map(|text| {
        let mut task = task(&format!("{EVENT}input es: E\n{text}"), events);
        task.until = Some(Until::After(100 * SECOND));
        task
    })
}

/// What the edited program gives when it takes over at the `|` in `events`: each event's seconds and last field.
#[track_caller]
fn after_edit(text: &str, edit: [&str; 2], events: &str) -> String {
    let entries = events.split('|').next().unwrap().split(',').count() as u64;
    let [old, new] = versions(text, edit, &events.replace('|', ","));
    let outputs = SETUPS.map(|setup| {
        let snapshot = old.run_part(setup, None, Some(entries)).1.unwrap();
        let snapshot = Migration::new(old.ir(), executable(&new.program)).apply(&snapshot).unwrap();
        let trace = new.run_part(setup, Some(snapshot), None).0;
        assert_eq!((trace.error, trace.rejects), (None, vec![]));
        let brief = |line: &str| {
            let seconds = line.split_once('Z').unwrap().0.rsplit(':').next().unwrap();
            format!("{seconds}={}", line.rsplit(':').next().unwrap().trim_end_matches('}'))
        };
        trace.sinks[0].lines().map(brief).collect::<Vec<_>>().join(" ")
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]), "the engines differ: {outputs:?}");
    outputs[0].clone()
}

fn fates(text: &str, edit: [&str; 2]) -> Vec<(String, Verdict, String)> {
    let [old, new] = versions(text, edit, "0 a 1");
    let migration = Migration::new(old.ir(), executable(&new.program));
    migration.fates().iter().map(|fate| (fate.machine.clone(), fate.verdict, fate.notes.join("; "))).collect()
}

fn machine(body: &str) -> String {
    format!("machine M(e: E) {{\n{body}\n}}\noutput out = es | by .k | M()")
}

const WINDOW: &str = "output out = es | by .k | sliding(10s, { total: sum(.n) }) | filter(.total > 100)";

#[test]
fn a_threshold_that_is_edited_in_mid_window_keeps_the_window() {
    assert_eq!(after_edit(WINDOW, ["100", "5"], "0 a 1, 1 a 2, 1 b 9 | 2 a 3, 10 a 4, 11 b 1"), "02=6 10=9");
}

#[test]
fn an_earlier_summary_that_is_added_leaves_a_later_one_alone() {
    let edit = ["output out", "output none = es | running({ n: count() }) | filter(.n < 0)\noutput out"];
    assert_eq!(after_edit(WINDOW, edit, "0 a 60 | 1 a 60"), "01=120");
    let expected = [("none.running", Verdict::New), ("out.sliding", Verdict::Kept)];
    assert_eq!(fates(WINDOW, edit), expected.map(|(name, verdict)| (name.to_owned(), verdict, String::new())));
}

#[test]
fn what_cannot_be_kept_is_named_with_its_cause() {
    let reset = |name: &str, cause: &str| vec![(name.to_owned(), Verdict::Reset, cause.to_owned())];
    assert_eq!(fates(WINDOW, ["sum(.n)", "max(.n)"]), reset("out.sliding", "`totals` has another type"));
    assert_eq!(
        fates(WINDOW, ["by .k", "by .n"]),
        reset("out.sliding", "its key was `{ k: text }` and is now `{ n: int }`")
    );
    let states = machine("state A { on e -> B }\nstate B { on e -> done { emit e } }");
    assert_eq!(fates(&states, ["B", "C"]), reset("out.M", "the state `B` is gone"));
    let renamed: Vec<_> = fates(WINDOW, ["output out", "output other"]).into_iter().map(|fate| fate.1).collect();
    assert_eq!(renamed, [Verdict::New, Verdict::Dropped]);
    assert_eq!(after_edit(WINDOW, ["sum(.n)", "max(.n)"], "0 a 500 | 1 a 101"), "01=101");
}

#[test]
fn a_new_variable_starts_from_its_key_and_the_others() {
    let text = machine("var sum = 0\non e { sum += e.n\n emit { sum } }");
    let edit = ["on e { sum += e.n\n emit { sum } }", "var tag = \"{key.k}{sum}\"\non e { emit { tag } }"];
    assert_eq!(after_edit(&text, edit, "0 a 1, 0 b 5, 1 a 2 | 2 a 0, 3 b 0, 4 c 0"), r#"02="a3" 03="b5" 04="c0""#);
}

#[test]
fn a_new_variable_that_faults_names_the_key() {
    let text = machine("var sum = 0\non e { sum += e.n\n emit { sum } }");
    let [old, new] = versions(&text, ["on e", "var share = 10 // sum\non e"], "0 a 0, 1 a 1");
    let snapshot = old.run_part(SETUPS[1], None, Some(1)).1.unwrap();
    let error = Migration::new(old.ir(), executable(&new.program)).apply(&snapshot).unwrap_err().to_string();
    assert!(error.contains(r#"the initial value of `share` fails for key {"k":"a"}"#), "{error}");
}

#[test]
fn states_are_matched_by_name() {
    let text = machine("state A { on e -> B }\nstate B { on e -> done { emit { e.n } } }");
    let edit = ["state B", "state C { on e -> done }\nstate B"];
    assert_eq!(after_edit(&text, edit, "0 a 1 | 1 a 2, 2 b 3"), "01=2");
}

#[test]
fn a_timeout_that_is_changed_moves_the_waits_that_have_begun() {
    let text = machine("var n = 0\nstate A {\n on e -> A { n = e.n }\n after 20s -> done { emit { n } }\n}");
    assert_eq!(after_edit(&text, ["20s", "30s"], "0 a 1, 8 b 2 | 9 c 3"), "30=1 38=2 39=3");
    assert_eq!(after_edit(&text, ["20s", "5s"], "0 a 1, 8 b 2 | 9 c 3"), "08.000000001=1 13=2 14=3");
    let added = ["after 20s", "after 3s { emit { n: -n } }\nafter 20s"];
    assert_eq!(after_edit(&text, added, "0 a 1 | 50 z 0").split(' ').take(2).collect::<Vec<_>>(), ["03=-1", "20=1"]);
}

#[test]
fn a_deadline_that_is_changed_fires_once() {
    let text = machine("var last = now\nvar n = 0\non e { n = e.n }\nat last + 10s { emit { n } }");
    assert_eq!(after_edit(&text, ["10s", "2s"], "0 a 1, 7 b 2, 12 c 3 | 12 d 4"), "12.000000001=2 14=3 14=4");
}

#[test]
fn the_library_follows_a_count_that_is_changed() {
    let recent = "output out = es | recent(3, { total: sum(.n) })";
    assert_eq!(after_edit(recent, ["3", "2"], "0 a 1, 1 a 2, 2 a 4 | 3 a 8, 4 a 16"), "03=12 04=24");
    let top = "output out = es | top(2, .k, .n)";
    assert_eq!(after_edit(top, ["2", "3"], "0 a 9, 1 b 8, 2 c 7 | 3 d 1"), "03=7");
    assert_eq!(after_edit(top, ["2", "1"], "0 a 9, 1 b 8, 2 c 7 | 3 d 10, 4 d 0"), "03=10 04=9");
}
