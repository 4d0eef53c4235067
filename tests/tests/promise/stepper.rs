//! The promise for a program that is stepped on one thread, and the limits that keep it from harming others.

use std::task::Waker;
use std::thread;

use tappet::internal::engine::outlet::{Delivery, Outlet};
use tappet::internal::engine::sequencer::{Next, Sequencer};
use tappet::internal::engine::stepper::{Limits, Stepper};
use tappet::internal::events::time::SECOND;
use tappet::internal::{Executable, Job, Report, RunError};

use crate::case::Case;
use crate::generate;
use crate::generated::chosen_seeds;
use crate::harness::{Setup, Task, Trace};
use crate::inputs::START;
use crate::random::Random;
use crate::script::{EVENT, task};

/// Calls `between` before each batch.
fn step(
    executable: &Executable,
    job: Job,
    limits: Limits,
    mut between: impl FnMut(&mut Stepper),
) -> Result<Report, RunError> {
    let program = executable.program();
    let mut sequencer = Sequencer::new(&program.inputs, job.sources, &job.options, None)?;
    let encoders = job.sinks.iter().map(|sink| (sink.outputs().to_vec(), sink.encoder())).collect();
    let mut stepper = Stepper::new(executable, encoders, limits)?;
    let mut outlet = Outlet::new(program.outputs.len(), job.sinks, job.on_reject, false);
    let mut delivery = Delivery::default();
    loop {
        match sequencer.poll(Waker::noop())? {
            Next::Batch(batch) => {
                between(&mut stepper);
                let is_idle = batch.events() == 0 && batch.ending.is_none();
                let is_quiet = is_idle && stepper.next_timer().is_none_or(|time| time > batch.last.now);
                stepper.run(&batch, &mut delivery)?;
                assert!(!is_quiet || delivery.bytes.iter().all(Vec::is_empty), "a timer came before `next_timer`");
                outlet.deliver(&delivery)?;
            }
            Next::Wait(_) => {}
            Next::Done => return outlet.finish(Ok(())),
        }
    }
}

fn stepped(task: &Task, limits: Limits, between: impl FnMut(&mut Stepper)) -> Trace {
    task.run_with(Setup { batch: 1, ..Setup::NATIVE }, |executable, job| step(executable, job, limits, between)).0
}

fn keyed(machine: &str, events: &str) -> Task {
    task(&format!("{EVENT}machine M(e: E) {{\n{machine}\n}}\ninput es: E\noutput out = es | by .k | M()"), events)
}

#[test]
fn random_programs_give_the_same_bytes_when_stepped_saved_and_restored() {
    let mut compared = 0;
    let seeds = chosen_seeds().unwrap_or(30..50);
    for seed in seeds.clone() {
        let mut task = Case::new(generate::program(seed), seed, true).task().unwrap();
        task.state_bytes_max = 4 << 20;
        let (expected, random) = (task.run(Setup::NATIVE), Random::new(seed, "stepper"));
        if expected.error.is_none() {
            let between = |stepper: &mut Stepper| {
                if random.chance(20) {
                    let snapshot = stepper.snapshot().unwrap();
                    thread::scope(|scope| scope.spawn(|| stepper.restore(&snapshot)).join().unwrap()).unwrap();
                }
            };
            let setup = Setup { batch: random.pick(&[1, 7, 4096]), ..Setup::NATIVE };
            let (found, _) = task.run_with(setup, |executable, job| step(executable, job, Limits::default(), between));
            let found = Trace { pending_timers: expected.pending_timers, ..found };
            assert_eq!(expected.difference(&found), None, "TAPPET_SEEDS={seed} runs this alone");
            compared += 1;
        }
    }
    assert!(compared * 2 >= seeds.end - seeds.start, "only {compared} programs were small enough");
}

const ENDLESS: [&str; 2] = [
    "var sum = 0\n on e { for i in range(1000000) { for j in range(1000000) { if j >= 0 { continue }\n sum = i } } }",
    "state A {\n on e -> A\n after 1ns -> A\n}",
];

#[test]
fn endless_loops_and_timers_stop_at_the_limit_on_work() {
    for machine in ENDLESS {
        let trace =
            stepped(&keyed(machine, "0 a 1, 900000 a 2"), Limits { batch_work: 1000, ..Limits::default() }, |_| {});
        assert_eq!(trace.error.unwrap(), "`out.M` took more than 1000 turns of its loops and timers for one batch");
    }
    let task = keyed("var sum = 0\n on e { for i in range(e.n) { sum += i } }", "0 a 1000, 1 a 1000");
    assert_eq!(stepped(&task, Limits { batch_work: 1000, ..Limits::default() }, |_| {}).error, None);
    assert!(stepped(&task, Limits { batch_work: 999, ..Limits::default() }, |_| {}).error.is_some());
}

#[test]
fn another_thread_halts_endless_loops_and_timers() {
    for machine in ENDLESS {
        let halt_soon = |stepper: &mut Stepper| {
            let halt = stepper.halt();
            thread::spawn(move || halt.set("that is enough"));
        };
        let trace = stepped(&keyed(machine, "0 a 1, 900000 a 2"), Limits::default(), halt_soon);
        assert_eq!(trace.error.unwrap(), "that is enough");
    }
}

#[test]
fn state_and_output_have_limits_of_their_own() {
    let hoarder = keyed("var all: list<int>\n on e { for i in range(e.n) { all.push(i) } }", "0 a 10, 1 b 100000");
    let error = stepped(&hoarder, Limits { state_bytes: 50_000, ..Limits::default() }, |_| {}).error.unwrap();
    assert_eq!(error, r#"the state has passed its limit of 50000 bytes, in `out.M` for key {"k":"b"}"#);

    // Each collection fits, and its copy does not.
    for (ty, add, text) in [
        ("list<int>", "all.push(i)", "\"{all}\""),
        ("map<int, list<int>>", "all.insert(i % 2, range(400))", "\"{all}\""),
        ("list<text>", "all.push(\"a\")", "join(all, \"\")"),
    ] {
        let run = |ending: &str| {
            let machine =
                format!("var all: {ty}\n on e {{ for i in range(e.n) {{ {add} }}\n emit {{ t: {ending} }} }}");
            stepped(&keyed(&machine, "0 a 1000"), Limits { state_bytes: 25_000, ..Limits::default() }, |_| {}).error
        };
        assert_eq!(run("1"), None, "{ty}");
        assert!(run(text).expect(ty).starts_with("the state has passed its limit"), "{ty}");
    }

    let talker = keyed("var sum = 0\n on e { for i in range(e.n) { emit { i } } }", "0 a 10, 1 b 100000");
    let error = stepped(&talker, Limits { batch_bytes: 50_000, ..Limits::default() }, |_| {}).error.unwrap();
    assert!(error.starts_with("`out.M` gave more than 50000 bytes for one batch"), "{error}");
}

#[test]
fn it_shows_a_key_and_meters_its_stages() {
    let machine = "var seen: list<int>\n state Open {\n on e -> Open { seen.push(e.n) }\n after 1m -> done\n}";
    let task = keyed(machine, "0 a-key-that-is-not-inline 1, 1 b 2, 2 a-key-that-is-not-inline 3, 3 b 4");
    let mut has_looked = false;
    stepped(&task, Limits::default(), |stepper| {
        if stepper.last().entry != 3 {
            return;
        }
        let [found] = &stepper.look_up(&["a-key-that-is-not-inline"])[..] else { panic!("one machine has the key") };
        assert_eq!((&*found.machine, &*found.state), ("out.M", "Open"));
        assert_eq!(found.variables, [("seen".to_owned(), "[1,3]".to_owned())]);
        assert_eq!(found.timers.iter().map(|(_, at)| *at).collect::<Vec<_>>(), [START + 62 * SECOND]);
        assert_eq!((stepper.look_up(&["c"]), stepper.look_up(&["b", "c"])), (vec![], vec![]));

        let meter = stepper.meters().remove(1);
        assert_eq!((meter.events, meter.keys, meter.latency.len()), (3, 2, 3));
        assert_eq!(meter.hot_keys[0], (r#"{"k":"a-key-that-is-not-inline"}"#.to_owned(), 2));
        assert!(meter.state_bytes > 0);
        stepper.reset();
        assert_eq!((stepper.meters()[1].state_bytes, stepper.look_up(&["b"])), (0, vec![]));
        has_looked = true;
    });
    assert!(has_looked);
}

const FORGETFUL: &str =
    "var seen = 0\n state Open {\n on e -> Open { seen += 1; emit { e.k, seen } }\n after 20s -> done\n}";

/// One a second, from keys that come back before, at and after their timeout, and then never.
fn passing_keys(count: u64) -> String {
    let random = Random::new(1, "passing keys");
    let events = (0..count).map(|second| format!("{second} k{} 1", second / 2 + random.pick(&[0, 1, 5, 10, 11, 20])));
    events.collect::<Vec<_>>().join(",")
}

#[test]
fn keys_that_time_out_in_silence_are_gone_for_every_observer() {
    let ending = format!("{FORGETFUL}\n on end -> done {{ emit {{ key.k, seen }} }}");
    for machine in [FORGETFUL, &ending] {
        let task = keyed(machine, &passing_keys(1500));
        let expected = task.run(Setup::REFERENCE);
        for setup in [Setup::NATIVE, Setup { workers: 2, slices: 3, batch: 7, ..Setup::NATIVE }] {
            assert_eq!(expected.difference(&task.run(setup)), None);
            assert_eq!(expected.difference(&task.run_in_two([setup, Setup::REFERENCE], 1490)), None);
        }
    }
    let events: Vec<_> =
        (0..300).map(|key| format!("0 k{key} 1")).chain((20..23).map(|at| format!("{at} z 1"))).collect();
    let mut has_looked = false;
    stepped(&keyed(FORGETFUL, &events.join(",")), Limits::default(), |stepper| {
        if stepper.last().entry == 301 {
            assert!((0..300).all(|key| stepper.look_up(&[&format!("k{key}")]).is_empty()));
            assert_eq!(stepper.pending_timers(), 1);
            has_looked = true;
        }
    });
    assert!(has_looked);
}

#[test]
fn keys_that_time_out_in_silence_give_their_memory_back() {
    let mut task = keyed(FORGETFUL, &passing_keys(4000));
    task.state_bytes_max = 20_000;
    assert_eq!(task.run(Setup::NATIVE).error, None);

    let events: Vec<_> =
        (0..300).map(|key| format!("0 k{key} 1")).chain((20..60).map(|at| format!("{at} z 1"))).collect();
    let mut counts = Vec::new();
    stepped(&keyed(FORGETFUL, &events.join(",")), Limits::default(), |stepper| counts.push(stepper.meters()[1].keys));
    assert_eq!((counts[300], counts[320]), (300, 1));
}
