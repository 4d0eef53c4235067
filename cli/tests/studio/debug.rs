//! The debugger's routes. The `debugger` crate tests what they answer in depth.

use serde_json::json;

use crate::support::{Scratch, until};
use crate::{PROGRAM, TRADES, source, studio};

#[test]
fn a_run_is_looked_at_and_saved_as_a_test() {
    let scratch = Scratch::empty()
        .with("data/trades.csv", &format!("{TRADES}2024-01-01T09:00:02Z,ABC,many\n2024-01-01T09:00:03Z,ABC,5\n"));
    let (_process, page) = studio(&scratch, "");
    let start = |until: &str| {
        let run =
            json!({ "path": "p.flow", "text": PROGRAM, "samples": [{ "path": "data/trades.csv" }], "until": until });
        page.call("POST", "/studio/debug", &run)
    };
    start("soon").refuses(400, "not a duration");
    let run = format!("/studio/debug/{}", start("5m").ok()["id"].as_str().unwrap());
    let ask = |question: &str| page.get(&format!("{run}{question}"));
    until(|| ask("").ok()["running"] == false);
    let overview = ask("").ok();
    let volume = overview["streams"].as_array().unwrap().iter().position(|stream| stream["name"] == "volume").unwrap();
    let drawn = page.call("POST", "/studio/analyse", &source(PROGRAM)).ok()["graph"]["nodes"].take();
    assert_eq!(
        (&drawn[3]["outputs"][0]["stream"], &drawn[2]["stages"][0]),
        (&json!(volume), &overview["nodes"][1]["name"])
    );

    assert_eq!(ask(&format!("/events?stream={volume}&key=ABC")).ok()["rows"][1]["cells"][2], "8");
    assert_eq!(ask("/rejects").ok()["rows"][0]["place"], "data/trades.csv:4");
    assert_eq!(ask(&format!("/plot?stream={volume}&field=total&buckets=1")).ok()["max"], json!([8.0]));
    assert_eq!(ask("/step?step=1").ok()["event"]["cells"][1], "XYZ");
    assert_eq!(ask("/keys?search=X").ok().as_array().unwrap().len(), 1);
    assert_eq!(ask("/turns?key=XYZ&node=1").ok()["total"], 1);
    assert!(ask("/why?key=XYZ").ok()["verdict"].is_string());
    assert_eq!(ask(&format!("/causes?stream={volume}&index=2")).ok()["total"], 2);
    let seek = json!({ "from": 0, "breakpoints": [{ "key": "ABC", "stream": volume }] });
    assert_eq!(page.call("POST", &format!("{run}/seek"), &seek).ok()["step"], 2);
    let block = ask(&format!("/test?name=saved&stream={volume}&index=2")).ok()["text"].take();
    let tests = page.call("POST", "/studio/test", &source(&format!("{PROGRAM}{}", block.as_str().unwrap()))).ok();
    assert_eq!((&tests["tests"][0]["name"], &tests["tests"][0]["failure"]), (&json!("saved"), &json!(null)));
    ask("/events").refuses(400, "`stream`");
    ask("/events?stream=99").refuses(400, "stream");

    start("0s").ok();
    ask("").ok();
    start("0s").ok();
    ask("").refuses(404, "has ended");
}
