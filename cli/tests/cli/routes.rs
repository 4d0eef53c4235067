//! `--input` and `--output`.

use crate::{ECHO, Scratch, sample, samples};

const TWO: &str = "
event Sample { time: time, value: int }
input a: Sample
input b: Sample
output all = merge(a, b)
output big = a | filter(.value > 1)
";

const LOOKUP: &str = "
event Sample { time: time, value: int }
event Name { id: int, name: text }
input samples: Sample
input names: Name
output named = lookup(samples, names, .value, .id) | map({ name: .found.name })
";

fn tagged(stream: &str, second: u32, value: i64) -> String {
    sample(second, value).replace(",\"value", &format!(",\"stream\":\"{stream}\",\"value"))
}

#[test]
fn files_merge_by_time_and_ties_go_to_the_input_declared_first() {
    let scratch =
        Scratch::new(TWO).with("a.jsonl", &samples(&[(1, 1), (3, 2)])).with("b.jsonl", &samples(&[(0, 3), (1, 4)]));
    let merged = samples(&[(0, 3), (1, 1), (1, 4), (3, 2)]);
    let ran = scratch.tappet("run p.flow --input b=b.jsonl --input a=a.jsonl --output all=-");
    ran.exits(0).prints(&merged).says("read 4 events (a 2, b 2) and wrote 4 events in");
    scratch.with("p.flow", ECHO).tappet("run p.flow a.jsonl b.jsonl").exits(0).prints(&merged);
}

#[test]
fn one_source_and_one_sink_tell_streams_apart_by_a_field() {
    let input = tagged("b", 0, 7) + &tagged("a", 1, 2);
    let expected = tagged("all", 0, 7) + &tagged("all", 1, 2) + &tagged("big", 1, 2);
    let scratch = Scratch::new(TWO);
    scratch.piped("run p.flow", &input).exits(0).prints(&expected);
    scratch.piped("run p.flow --output big=./both.jsonl --output all=both.jsonl", &input).exits(0).prints("");
    assert_eq!(scratch.read("both.jsonl"), expected);
    scratch.piped("run p.flow --output big=big.csv", &input).exits(0).prints("");
    assert_eq!(scratch.read("big.csv"), "time,value\n2024-01-01T00:00:01Z,2\n");
}

#[test]
fn a_table_is_read_first_and_a_source_without_a_name_feeds_the_rest() {
    let scratch = Scratch::new(LOOKUP).with("names.csv", "id,name\n1,one\n2,two\n");
    let ran = scratch.piped("run p.flow --input - --input names=names.csv", &sample(0, 2));
    ran.exits(0).prints("{\"time\":\"2024-01-01T00:00:00Z\",\"name\":\"two\"}\n");
    scratch.tappet("run p.flow --input names=names.csv").exits(0).says("input `samples` is empty");
}

#[test]
fn a_path_may_hold_an_equals_sign() {
    let scratch = Scratch::new(ECHO).with("day=1/in.jsonl", &sample(0, 1));
    scratch.tappet("run p.flow --input day=1/in.jsonl --output day=1/out.jsonl").exits(0);
    assert_eq!(scratch.read("day=1/out.jsonl"), sample(0, 1));
}

#[test]
fn a_wrong_route_is_refused_with_what_would_be_right() {
    let scratch = Scratch::new(TWO);
    for (flags, words) in [
        ("--input c=x.jsonl", "no input `c`; it has `a`, `b`"),
        ("--output al=x.jsonl", "no output `al`; it has `all`, `big`"),
        ("--input a=- --input b=-", "only once"),
        ("--input a=", "names no file"),
        ("--input absent.jsonl", "absent.jsonl"),
        ("--input a=amqp://broker.invalid/topic", "`amqp://` addresses are not supported"),
        ("--rejects tcp://sink.invalid:1", "`tcp://` addresses are not supported"),
    ] {
        scratch.tappet(&format!("run p.flow {flags}")).exits(2).says(words);
    }
}
