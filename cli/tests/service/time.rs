//! Time on a live stream, and recordings of it.

use crate::support::Scratch;
use crate::{hour, sales};

const QUIET: &str = "\
event Sale { time: time, shop: text }
event Note { shop: text }
input sales: Sale
input notes: Note
output quiet = sales | by .shop | silence(200ms)
output stamped = notes | filter(true)
";

#[test]
fn a_timeout_fires_on_a_quiet_stream_beside_an_idle_one() {
    let scratch = Scratch::new(QUIET);
    let service = scratch.deployed("");
    service.piped("send --to sales", &sales(0..1)).exits(0);
    let out = service.start("watch p --from-start --limit 1").end().exits(0).out;
    assert!(out.starts_with(&format!("{{\"time\":\"{}", hour(0).replace('Z', ".200Z"))), "{out}");
}

#[test]
fn a_recording_gives_the_same_bytes() {
    let scratch = Scratch::new(QUIET);
    let mut service = scratch.serve("");
    service.tappet("deploy p.flow --record").exits(0);
    service.piped("send --to sales", &sales(0..3)).exits(0);
    // The third comes of an idle tick, and the fourth has the time of its arrival.
    service.start("watch p --from-start --limit 3").end().exits(0);
    service.restart();
    service.piped("send --to notes", "{\"shop\":\"s1\"}\n").exits(0);
    let live = service.start("watch p --from-start --limit 4").end().exits(0).out;
    scratch.write("recording.jsonl", service.tappet("program recording p").exits(0).out);
    assert_eq!(scratch.expected("recording.jsonl"), live);

    service.tappet("deploy p.flow --name unrecorded").exits(0);
    service.tappet("program recording unrecorded").exits(1).says("record");
}

#[test]
fn the_time_between_a_backlog_s_posts_is_not_silence() {
    let scratch = Scratch::new(QUIET).with("other.flow", &QUIET.replace("sales", "others"));
    let service = scratch.deployed("");
    service.tappet("deploy other.flow").exits(0);
    service.http().call("POST /v1/streams/sales/events?more=true", &[], &sales(0..1)).is(200);
    service.piped("send --to others", &sales(0..1)).exits(0);
    service.start("watch other --from-start --limit 1").end().exits(0);
    assert_eq!(service.outputs("p"), "");
    service.http().post(&[], "").is(200);
    service.start("watch p --from-start --limit 1").end().exits(0);
}
