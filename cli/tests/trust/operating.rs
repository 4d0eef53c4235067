//! A group that is set up and run command by command.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::{Process, Scratch, until};
use crate::{Group, json_lines};

const TOTALS: &str = "
param least = 0
input sales: { time: time, producer: text, n: int }
output totals = sales | filter(.n >= least) | tumbling(1m, { total: sum(.n), from: collect(.producer) })";
const REPLAY: &str = "--setting clock=replay --setting retention=1h";

/// An event in this minute of 2024.
fn sale(minute: u32, n: u32) -> String {
    format!("{{\"time\":\"2024-01-01T00:{minute:02}:00Z\",\"producer\":\"anybody\",\"n\":{n}}}\n")
}

fn field(text: &str, name: &str) -> Vec<i64> {
    let mut lines = json_lines(text);
    lines.sort_by_key(|line| line["time"].to_string());
    lines.iter().map(|line| line[name].as_i64().unwrap()).collect()
}

#[track_caller]
fn until_lines(consumer: &mut Process, count: usize) {
    consumer.until(|consumer| consumer.out().matches('\n').count() >= count);
}

#[test]
fn replicas_that_are_killed_go_on_from_their_journals() {
    let mut group = Group::start(Scratch::new(TOTALS), REPLAY);
    group.scratch.tappet("trust deploy p.flow --timeout 2m").exits(0).says("`consumer1/p` is in force");
    let mut consumer = group.scratch.start("trust consume p");
    let mut producer = group.scratch.start("trust produce p.flow --last --timeout 2m");
    producer.feed(&[sale(0, 1).replace("\"producer\":\"anybody\",", ""), sale(1, 2)].concat());
    until_lines(&mut consumer, 1);

    group.replicas[0].kill();
    group.scratch.tappet("trust status").exits(1);
    producer.feed(&[sale(1, 3), sale(2, 4)].concat());
    until_lines(&mut consumer, 2);
    // The first is now needed for a quorum, and the others hold the open window only in their journals.
    group.replicas.iter_mut().for_each(Process::kill);
    (0..3).for_each(|index| group.replicas[index] = group.start_replica(index, ""));
    producer.feed(&[sale(2, 5), sale(3, 6)].concat());
    producer.end().exits(0).says("sent 6 events");
    let ran = consumer.end().exits(0);
    assert_eq!(field(&ran.out, "total"), [1, 5, 9, 6]);
    assert!(!ran.out.contains("anybody") && !ran.err.contains("proof"), "{ran:#?}");

    group.scratch.tappet("trust replica --name replica1").exits(1).says("another process is using");
    group.scratch.start("trust consume p").end().exits(0).prints("");
}

#[test]
fn rules_are_replaced_and_removed_by_their_owner_alone() {
    let group = Group::start(Scratch::new(TOTALS), &format!("{REPLAY} --consumers ann,bob"));
    let change = |words: &str| group.scratch.tappet(&format!("trust {words} --timeout 2m"));
    let mut consumer = group.scratch.start("trust consume p --name ann");
    let mut misspelt = group.scratch.start("trust consume ann/q --name bob");
    consumer.until(|consumer| consumer.err().contains("waiting for `ann/p`, which is not deployed"));
    change("deploy p.flow --name ann").exits(0);
    change("deploy p.flow --name ann --set least=10 --from 2024-01-01T00:01:00Z").exits(0);
    change("remove ann/p --name bob").exits(1).says("belongs to another key");
    change("deploy p.flow --rule ann/p --name bob --from 2024-01-01T00:02:00Z").exits(1).says("belongs to another key");
    change("remove p --name ann --from 2024-01-01T00:03:00Z").exits(0);
    let sales: String = (0..4).map(|minute| sale(minute, 1) + &sale(minute, 10)).collect();
    group.scratch.piped("trust produce p.flow --last", &sales).exits(0);
    assert_eq!(field(&consumer.end().exits(0).says("`ann/p` is deployed").out, "total"), [11, 10, 10]);
    assert_eq!(group.counter("synchronisations"), [0; 4]);

    misspelt.end().exits(1).says("`ann/q` is not deployed, and every producer has ended");
    let proofs = "group.state/replica2/proofs";
    until(|| group.scratch.tappet(&format!("trust verify {proofs}")).status == 0);
    group
        .scratch
        .tappet(&format!("trust verify {proofs}"))
        .says("it is proved that `bob` tried to change another's rule");
}

#[test]
fn a_misspelt_rule_is_given_up_when_its_time_has_passed_and_the_others_go_on() {
    let mut group = Group::start(Scratch::new(TOTALS), REPLAY);
    group.scratch.tappet("trust deploy p.flow --timeout 2m").exits(0);
    group.replicas[3].kill();
    let mut consumer = group.scratch.start("trust consume p q --until 2024-01-01T00:01:00Z");
    let warning = "waiting for `consumer1/q`, which is not deployed\n  the group's rules include `consumer1/p`";
    consumer.until(|consumer| consumer.err().contains(warning));
    group.scratch.piped("trust produce p.flow", &[sale(0, 1), sale(1, 2)].concat()).exits(0);
    let ran = consumer.end().exits(1).says("`consumer1/q` is not deployed, and `--until` has passed");
    assert_eq!(field(&ran.out, "total"), [1]);
}

#[test]
fn forged_evidence_is_refused_and_proved() {
    let group = Group::start(Scratch::new(TOTALS), REPLAY);
    group.scratch.tappet("trust deploy p.flow --timeout 2m").exits(0);
    let _forger = group.scratch.start("trust consume p --faulty forge");
    group.scratch.piped("trust produce p.flow", &[sale(0, 1), sale(1, 2)].concat()).exits(0);
    until(|| {
        group.replicas.iter().any(|replica| replica.err().contains("refused `consumer1`: the evidence is forged"))
    });
    assert_eq!(group.counter("synchronisations"), [0; 4]);
}

#[test]
fn outside_state_changes_from_its_time() {
    let program = "input sales: { time: time, n: int }
                   input rates: { n: int, rate: int }
                   output paid = lookup(sales, rates, .n, .n) | map({ rate: .found.rate ?? 0 })";
    let scratch = Scratch::new(program).with("old.csv", "n,rate\n1,10\n").with("new.csv", "n,rate\n2,20\n");
    let group = Group::start(scratch, REPLAY);
    let change = |words: &str| group.scratch.tappet(&format!("trust {words} --timeout 2m"));
    change("deploy p.flow --input old.csv").exits(0);
    change("state p.flow --input new.csv --append --from 2024-01-01T00:02:00Z").exits(0);
    change("state p.flow --input new.csv --from 2024-01-01T00:04:00Z").exits(0);
    let mut consumer = group.scratch.start("trust consume p");
    let sales: String = (0..6).map(|minute| sale(minute, 1 + minute % 2)).collect();
    group.scratch.piped("trust produce p.flow --last", &sales).exits(0);
    assert_eq!(field(&consumer.end().exits(0).out, "rate"), [10, 0, 10, 20, 0, 20]);
}

#[test]
fn producers_filter_here_or_at_the_replicas_and_can_be_added() {
    let mut group = Group::start(Scratch::new(TOTALS), REPLAY);
    group.scratch.tappet("trust deploy p.flow --timeout 2m").exits(0);
    let key = group.scratch.tappet("trust key new.key").exits(0).out;
    group.scratch.tappet(&format!("trust add --producer new --public-key {key}")).exits(0);
    let produce = "trust produce p.flow --last --name new --key-file new.key";
    group.scratch.piped(&format!("{produce} --timeout 1s"), &sale(0, 1)).exits(1).says("cannot reach enough replicas");
    for index in 0..4 {
        group.replicas[index].kill();
        group.replicas[index] = group.start_replica(index, "");
    }
    group.scratch.tappet("trust filter p.flow --set least=100 --name producer1 --timeout 2m").exits(0);
    let mut consumer = group.scratch.start("trust consume p");
    let sales = [sale(0, 1), sale(0, 10), sale(0, 100)].concat();
    group
        .scratch
        .piped(&format!("{produce} --filter --set least=10"), &sales)
        .exits(0)
        .says("sent 2 events, and filtered out 1");
    group.scratch.piped("trust produce p.flow --last --name producer1", &sales).exits(0).says("sent 3 events");
    assert_eq!(json_lines(&consumer.end().exits(0).out)[0]["total"], 210);
}

#[test]
fn by_the_wall_clock_an_absent_producer_delays_results_only_by_the_grace() {
    let program = "input pings: { n: int } live\noutput seen = pings";
    let group = Group::start(Scratch::new(program), "--producers here,absent --setting grace=1s");
    // On a slow machine a change can miss the time that it states.
    until(|| group.scratch.tappet("trust deploy p.flow").status == 0);
    let mut consumer = group.scratch.start("trust consume p --limit 1");
    let mut producer = group.scratch.start("trust produce p.flow --name here");
    until(|| {
        producer.feed("{\"n\":7}\n");
        std::thread::sleep(std::time::Duration::from_millis(100));
        consumer.has_ended()
    });
    assert_eq!(field(&consumer.end().out, "n"), [7]);
    group.scratch.write("old.flow", "input pings: { time: time, n: int }");
    group
        .scratch
        .piped("trust produce old.flow --name absent", &sale(0, 1))
        .exits(3)
        .says("dropped 1 event: the time is already sealed");
}

fn metrics(member: &Process) -> String {
    let url = member.err().split_whitespace().find(|word| word.starts_with("http://")).unwrap().to_owned();
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    agent.get(&url).call().unwrap().body_mut().read_to_string().unwrap()
}

#[test]
fn counters_are_served_and_noise_is_ignored() {
    let mut group = Group::start(Scratch::new(TOTALS), REPLAY);
    group.replicas[3].kill();
    group.replicas[3] = group.start_replica(3, "--metrics 127.0.0.1:0");
    let status = &json_lines(&group.scratch.tappet("trust status --json").out)[0];
    let strangers = status["replicas"].as_array().unwrap().iter().map(|replica| {
        let mut stream = TcpStream::connect(replica["address"].as_str().unwrap()).unwrap();
        stream.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
        stream
    });
    strangers.for_each(|mut stream| assert_eq!(stream.read(&mut [0]).unwrap_or(0), 0));

    group.scratch.tappet("trust deploy p.flow --timeout 2m").exits(0);
    let mut consumer = group.scratch.start("trust consume p --metrics 127.0.0.1:0");
    group.scratch.piped("trust produce p.flow", &[sale(0, 1), sale(1, 2)].concat()).exits(0);
    until_lines(&mut consumer, 1);
    group.until_all("votes", |votes| votes == 1);
    let sample = "\ntappet_trust_replica_votes_total{replica=\"replica4\"} 1\n";
    let replicas = group.scratch.tappet("trust status --prometheus").out;
    assert!(replicas.contains(sample));
    until(|| metrics(&group.replicas[3]).contains(sample));
    let served = replicas + &metrics(&consumer);
    // Lines may be added to the list, and never removed.
    for released in include_str!("released-metrics.txt").lines() {
        assert!(served.contains(&format!("\n{}", released.replace('}', "="))), "users rely on {released}");
    }
    for released in ["name", "address", "up", "problem", "pid", "votes", "synchronisations", "unconfirmed", "counters"]
    {
        assert!(status["replicas"][0].get(released).is_some(), "users rely on {released}");
    }

    group.scratch.tappet("trust consume p --state elsewhere --metrics 0.0.0.0:0").exits(2).says("loopback only");
    group
        .scratch
        .tappet("trust consume p --state elsewhere --certificates p.flow/c")
        .exits(2)
        .says("cannot write into");
}

#[test]
fn one_wrong_date_does_not_disable_a_producer() {
    let group = Group::start(
        Scratch::new(TOTALS).with("now.flow", "input sales: { producer: text, n: int } live"),
        "--setting grace=1h",
    );
    let wrong = sale(0, 1).replace("2024", "2200");
    group.scratch.piped("trust produce p.flow", &wrong).exits(3).says("ahead of the clock");
    let ran = group.scratch.piped("trust produce now.flow --input-format csv", "n\n1\nnone\n").exits(3);
    assert!(!ran.says("sent 1 event, and rejected 1 record").err.contains("`producer`"));
    group.until_all("events", |events| events == 1);
}

#[test]
fn a_producer_that_goes_on_running_says_what_it_drops() {
    let group = Group::start(Scratch::new("input notes: { time: time, note: text }"), REPLAY);
    let mut producer = group.scratch.start("trust produce p.flow --timeout 2m");
    let note = |minute, text: &str| format!("{{\"time\":\"2024-01-01T00:0{minute}:00Z\",\"note\":\"{text}\"}}\n");
    producer.feed(&[note(0, &"-".repeat(70_000)), note(1, "short")].concat());
    producer.until(|producer| producer.err().contains("dropped the event at 2024-01-01T00:00:00Z, as it is too large"));
    producer.end().exits(3).says("sent 1 event");
}

#[test]
fn no_change_waits_past_its_timeout() {
    let mut group = Group::start(Scratch::new(TOTALS), REPLAY);
    group.replicas[..2].iter_mut().for_each(|replica| replica.signal(libc::SIGSTOP));
    for command in ["deploy", "filter"] {
        group.scratch.tappet(&format!("trust {command} p.flow --timeout 200ms")).exits(1).says("have not agreed");
    }
}
