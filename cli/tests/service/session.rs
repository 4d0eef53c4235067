//! The commands, as a user types them.

use serde_json::Value;

use crate::support::service::free_port;
use crate::support::{Scratch, until};
use crate::{TOTALS, hour, sales, shop};

#[test]
fn deploy_send_and_watch_give_what_run_gives() {
    let scratch = shop(50);
    let service = scratch.serve("");
    service.http().get("/health").is(200);
    service.tappet("deploy p.flow --name job").exits(0).prints("created `job`\n");
    service.tappet("deploy p.flow --name large --set least=300").exits(0);
    service.tappet("send in.jsonl --to sales").exits(0).says("sent 50 records to `sales`");
    let expected = scratch.expected("in.jsonl");
    service.tappet("watch job --from-start --limit 50").exits(0).prints(&expected);
    service.tappet("watch job --after 48 --limit 1").exits(0).prints(expected.split_inclusive('\n').nth(48).unwrap());
    assert_eq!(service.outputs("large"), scratch.expected("in.jsonl --set least=300"));
}

#[test]
fn programs_are_listed_shown_looked_into_and_removed() {
    let counter = "use \"../parts/counter.flow\"\ninput sales: Sale\noutput third = sales | by .shop | Counter()\n";
    let machine = "event Sale { time: time, shop: text, amount: int }\n\
        machine Counter(sale: Sale) {\n  var seen = 0\n  state Counting {\n\
        on sale if seen == 2 -> done { emit sale }\n    on sale { seen += 1 }\n  }\n}\n";
    let scratch = shop(9).with("rules/count.flow", counter).with("parts/counter.flow", machine);
    let service = scratch.serve("");
    service.tappet("deploy rules/count.flow").exits(0);
    service.tappet("send in.jsonl --to sales").exits(0);
    let state: Value = serde_json::from_str(&service.tappet("program state count s1").exits(0).out).unwrap();
    assert_eq!((&state["state"], &state["vars"]["seen"]), (&"Counting".into(), &2.into()));
    service.tappet("program state count s9").exits(0).prints("").says("no machine has an instance");
    service.tappet("program show count").exits(0).prints(counter);
    assert!(service.tappet("program show count --json").exits(0).out.contains("parts/counter.flow"));
    let row = || service.tappet("program list").exits(0).out.split_whitespace().skip(7).collect::<Vec<_>>().join(" ");
    until(|| row() == "count 1 9 0 0 7 running");
    service.tappet("program remove count").exits(0);
    service.tappet("program list").exits(0).prints("").says("there are no programs");
    service.tappet("program remove count").exits(1).says("no program");
}

#[test]
fn rejects_are_kept_with_their_place_and_cause() {
    let scratch = shop(0);
    let service = scratch.deployed("");
    let records =
        format!("{}{{\"time\":\"{}\",\"shop\":\"s\",\"amount\":\"many\"}}\n{}", sales(5..6), hour(6), sales(0..1));
    service.piped("send --to sales", &records).exits(0);
    let rejects = service.tappet("watch p --rejects --from-start --limit 2").exits(0).out;
    let rejects: Vec<Value> = rejects.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let found: Vec<_> = rejects.iter().map(|it| (it["kind"].as_str().unwrap(), it["line"].as_u64().unwrap())).collect();
    assert_eq!(found, [("invalid", 2), ("late", 3)]);
    assert_eq!(service.outputs("p").lines().count(), 1);
}

#[test]
fn a_pipe_is_sent_as_it_comes_and_watch_begins_at_the_present() {
    let scratch = shop(3);
    let service = scratch.deployed("");
    let mut sender = service.start("send --to sales");
    sender.feed(&sales(0..1));
    until(|| !service.outputs("p").is_empty());
    let mut watcher = service.start("watch p --output-format json");
    until(|| service.http().metric("tappet_followers") == Some(1.0));
    sender.feed(&sales(1..3));
    watcher.until(|watcher| watcher.out().contains(&hour(2)));
    watcher.signal(libc::SIGINT);
    let expected = scratch.expected("in.jsonl");
    let expected: Vec<Value> = expected.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(serde_json::from_str::<Vec<Value>>(&watcher.end().exits(0).out).unwrap(), expected);
    sender.end().exits(0).says("sent 3 records");
}

#[test]
fn a_send_with_a_key_can_be_run_again() {
    let scratch = shop(300);
    let service = scratch.deployed("");
    let send = "send in.jsonl --to sales --batch-bytes 1K --idempotency-key monday";
    service.tappet(send).exits(0);
    service.tappet(send).exits(0).says("it already had 300");
    assert_eq!(service.outputs("p"), scratch.expected("in.jsonl"));
    service.tappet("watch p --rejects --no-follow").exits(0).prints("");
}

#[test]
fn mistakes_are_named() {
    let scratch = shop(1).with("bad.flow", &TOTALS.replace(".amount", ".amont")).with("a b.flow", TOTALS);
    let service = scratch.serve("");
    service.tappet("send in.jsonl --to sales").exits(1).says("`tappet deploy` one first");
    service.tappet("deploy bad.flow").exits(2).says("bad.flow:4");
    service.tappet("deploy p.flow --set most=1").exits(2).says("most");
    service.tappet("deploy p.flow --name a/b").exits(2).says("--name");
    service.tappet("deploy p.flow").exits(0);
    service.tappet("send in.jsonl --to sale").exits(1).says("they read `sales`");
    service.tappet("send in.jsonl absent.jsonl --to sales").exits(2).says("cannot read absent.jsonl");
    service.piped("send --to sales --input-format csv", "time,shop\n1,a\n").exits(1).says("no column `amount`");
    service.tappet("send in.jsonl --to sales --max-record 20").exits(1).says("in.jsonl:1: the record is longer");
    service.tappet("watch q").exits(1).says("no program");
    assert_eq!(service.outputs("p"), "");

    let mixed = sales(0..1).replace('{', "{\"stream\":\"refunds\",");
    service.piped("send --to sales", &mixed).exits(0).says("all of them go to `sales`");

    let nobody = format!("--server http://127.0.0.1:{}", free_port());
    scratch.tappet(&format!("deploy p.flow --retry-for 50ms {nobody}")).exits(1).says("cannot reach");
    scratch.tappet(&format!("send in.jsonl --to sales --retry-for 50ms {nobody}")).exits(1).says("cannot reach");
    let ran = Scratch::empty().tappet("program list --server http://me:hidden@localhost").exits(2);
    assert!(!ran.err.contains("hidden"));
}
