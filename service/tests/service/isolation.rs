//! What one client, or one program, cannot do to another.

use std::fs;
use std::time::Duration;

use tappet_service::{Deployment, Error, Feed, Post, Start, block_on};

use crate::support::*;

/// Emits a hundred thousand events for each.
pub const FLOOD: &str = "machine Flood(trade: Trade) {
  on trade { for a in range(0, 100000) { emit { a } } }
}
output out = Flood(trades)";

/// Passes each trade on, but takes years over one whose price is 1000.
const SPIN: &str = "machine Spin(trade: Trade) {
  var turns = 0
  on trade {
    if trade.price == 1000 {
      let steps = range(0, 1000)
      for a in steps { for b in steps { for c in steps { for d in steps { for e in steps { turns = a + e } } } } }
    }
    emit trade
  }
}
output out = Spin(trades)";

fn spinner(at: u64) -> String {
    trade(at, "A", 1000)
}

#[test]
fn clients_share_no_name_stream_or_key() {
    let served = Served::new();
    let (client, other) = (served.client(), served.service().client("other").unwrap());
    client.put("job", ALL);
    assert_eq!(other.list(), []);
    let refusals = [
        refusal(other.get("job")),
        refusal(other.remove("job")),
        refusal(other.key_state("job", "", None)),
        refusal(other.follow("job", Feed::Outputs, None, Start::Oldest)),
        refusal(other.offer("trades", "", None)),
    ];
    assert!(refusals.iter().all(|error| matches!(error, Error::NotFound(_))));
    assert!(!other.put("job", ALL).plan.replaces);
    client.offer("trades", &trades(0..1), Some("key")).unwrap();
    other.offer("trades", &trades(1..2), Some("key")).unwrap();
    assert_eq!([client.outputs("job"), other.outputs("job")], [trades(0..1), trades(1..2)]);
    for name in ["", ".", "..", "../other", "a/b", "-x", "é", &"x".repeat(65)] {
        assert!(matches!(refusal(served.service().client(name)), Error::Invalid(_)));
        assert!(matches!(refusal(client.deploy(name, &program(ALL))), Error::Invalid(_)));
    }
}

#[test]
fn a_use_finds_the_files_that_were_sent_and_no_others() {
    let mut served = Served::new();
    let on_server = served.config.folder.join("types.flow");
    fs::write(&on_server, "event Trade { time: time }").unwrap();
    let using = |path: &str| Deployment {
        file: "./rules/job.flow".to_owned(),
        source: format!("use \"{path}\"\ninput trades: Trade\n{ALL}"),
        files: [("unused.flow", ""), ("../types.flow", TRADES.lines().next().unwrap())]
            .map(|(path, text)| (path.to_owned(), text.to_owned()))
            .into(),
        ..Deployment::default()
    };
    assert_says(
        refusal(served.client().deploy("job", &using(on_server.to_str().unwrap()))),
        "did not come with the program",
    );
    served.client().deploy("job", &using("../../types.flow")).unwrap();
    let client = served.restart();
    client.send(&trades(0..1));
    let stored = client.get("job").unwrap();
    assert_eq!((client.outputs("job"), &*stored.file, stored.files.len()), (trades(0..1), "rules/job.flow", 1));
    assert_eq!(stored.compile().unwrap().program.outputs[0].name, "all");
}

#[test]
fn a_runaway_holds_up_no_other_client_nor_its_own_removal() {
    let served = Served::with(|config| config.limits.batch_time_max = Duration::from_secs(3600));
    let (client, other) = (served.client(), served.service().client("other").unwrap());
    client.put("spin", SPIN);
    client.put("all", ALL);
    other.put("all", ALL);
    client.send(&spinner(0));
    other.send(&trades(0..10));
    assert_eq!(other.outputs("all"), trades(0..10));
    assert!(client.status().lag_entries > 0);

    client.remove("spin").unwrap();
    client.send(&trades(1..3));
    assert_eq!(client.outputs("all"), spinner(0) + &trades(1..3));
}

#[test]
fn a_runaway_fails_and_a_replay_stops_it_at_the_same_place() {
    let mut served = Served::with(|config| config.limits.batch_time_max = Duration::from_millis(300));
    let client = served.client();
    client.put("spin", SPIN);
    client.send(&(trades(0..3) + "junk\n"));
    client.settle();
    client.send(&format!("more junk\n{}{}", trades(3..5), spinner(5)));
    client.send(&trades(6..8));
    assert_says(client.failure("spin"), "more than 300ms of processor time");
    assert!(matches!(refusal(client.key_state("spin", "", None)), Error::Conflict(_)));

    // A replay that met the event again would never end.
    served.config.limits.batch_time_max = Duration::from_secs(3600);
    let client = served.crash();
    assert_says(client.failure("spin"), "more than 300ms");
    assert_eq!((client.outputs("spin"), client.text("spin", Feed::Rejects).lines().count()), (trades(0..3), 1));
    assert_eq!(client.put("spin", ALL).plan.reset, []);
    client.send(&trades(8..9));
    for next in [Served::crash, Served::restart] {
        let client = next(&mut served);
        assert_eq!((client.outputs("spin"), client.list()[0].failure.clone()), (trades(0..3) + &trades(8..9), None));
    }
}

#[test]
fn a_replacement_that_waits_behind_a_runaway_takes_effect() {
    let mut served = Served::with(|config| config.limits.batch_time_max = Duration::from_millis(300));
    let client = served.client();
    client.put("spin", SPIN);
    let post = Post { stream: "trades".to_owned(), bytes: spinner(0).into(), ..Post::default() };
    let ack = client.post(post).unwrap();
    assert_eq!(client.put("spin", &SPIN.replace("== 1000", "== 1001")).plan.kept, [""; 0]);
    block_on(ack.durable()).unwrap();
    client.send(&spinner(1));
    assert_eq!([client.outputs("spin"), served.crash().outputs("spin")], [spinner(1), spinner(1)]);
}

#[test]
fn a_flood_of_output_fails_only_its_program_and_stays_failed() {
    let mut served = Served::with(|config| config.limits.batch_bytes_max = 1 << 20);
    let client = served.client();
    client.put("flood", FLOOD);
    client.put("all", ALL);
    client.send(&trades(0..10));
    let failure = client.failure("flood");
    let client = served.restart();
    client.send(&trades(10..20));
    assert_eq!(
        (client.failure("flood"), client.outputs("flood"), client.outputs("all")),
        (failure, String::new(), trades(0..20))
    );
}

#[test]
fn when_their_state_together_passes_the_limit_the_largest_program_fails() {
    let served = Served::with(|config| config.limits.state_bytes_max = 3 << 20);
    let client = served.client();
    let hoard = |every| {
        format!("output out = trades | filter(.price % {every} == 0) | by .time | running({{ count: count() }})")
    };
    client.put("greedy", &hoard(1));
    client.put("hungry", &hoard(3));
    client.put("totals", TOTALS);
    let has_failed = |name| client.get(name).unwrap().info.failure.is_some();
    let posts = (0..).take_while(|_| !has_failed("greedy") && !has_failed("hungry")).inspect(|at| {
        client.send(&trades(at * 1000..at * 1000 + 1000));
        client.settle();
    });
    let sent = posts.count() * 1000;
    assert_says(client.failure("greedy"), "limit of 3145728 bytes");
    assert_eq!((has_failed("hungry"), client.outputs("totals").lines().count()), (false, sent));
}

#[test]
fn events_that_are_held_back_count_as_state() {
    let served = Served::with(|config| config.limits.state_bytes_max = 100_000);
    let (client, source) = (served.client(), format!("{} late 1d\n{ALL}", TRADES.trim_end()));
    client.deploy("job", &Deployment { source, ..Deployment::default() }).unwrap();
    client.send(&trades(0..5000));
    assert_says(client.failure("job"), "limit of 100000 bytes");
}

#[test]
fn a_failure_after_a_refused_replacement_is_replayed_after_it() {
    let mut served = Served::with(|config| config.limits.batch_time_max = Duration::from_millis(300));
    let client = served.client();
    let by_price = SPIN.replace("Spin(trades)", "Spin(trades | by .price)");
    client.put("spin", &by_price);
    client.send(&trade(0, "A", 0));
    let faulty = by_price.replace("var turns = 0", "var turns = 0\nvar share = 1 // key.price");
    assert!(matches!(refusal(client.deploy("spin", &program(&faulty))), Error::Conflict(_)));
    client.send(&spinner(1));
    let failure = client.failure("spin");
    let client = served.crash();
    assert_eq!((client.failure("spin"), client.list()[0].version), (failure, 1));
}

/// Sends a thousand rows to another stage for each trade, and writes one.
const BURST: &str = "machine Burst(trade: Trade) { on trade { for a in range(0, 1000) { emit { a } } } }
output out = Burst(trades) | by .a | running({ count: count() }) | filter(.a == 0)";

fn sent_one_by_one(served: &Served, count: u64) -> Vec<(u64, String)> {
    let client = served.client();
    client.put("job", BURST);
    for at in 0..count {
        client.send(&trades(at..at + 1));
        client.settle();
    }
    let lines = client.lines("job", Feed::Outputs, None, Start::Oldest);
    assert_eq!(lines.len() as u64, count);
    lines
}

#[test]
fn a_replay_does_not_join_small_posts_into_a_batch_that_passes_a_limit() {
    let mut served = Served::with(|config| config.limits.batch_bytes_max = 256 << 10);
    let lines = sent_one_by_one(&served, 40);
    let client = served.crash();
    assert_eq!(client.lines("job", Feed::Outputs, None, Start::Oldest), lines);
    client.send(&trades(40..80));
    assert_says(client.failure("job"), "262144");
}

#[test]
fn a_program_that_fails_only_in_a_replay_has_no_id_used_twice() {
    let mut served = Served::new();
    let seen = sent_one_by_one(&served, 3).len() as u64;
    served.config.limits.batch_bytes_max = 1 << 10;
    let client = served.crash();
    client.failure("job");
    client.put("job", ALL);
    client.send(&trades(3..5));
    let lines = client.lines("job", Feed::Outputs, None, Start::After(seen));
    assert_eq!(lines.iter().map(|(_, line)| format!("{line}\n")).collect::<String>(), trades(3..5));

    served.config.limits.batch_bytes_max = 1 << 20;
    for next in [Served::crash, Served::restart] {
        let client = next(&mut served);
        for start in [Start::Oldest, Start::After(0), Start::After(seen)] {
            assert_eq!(client.lines("job", Feed::Outputs, None, start), lines);
        }
    }
}
