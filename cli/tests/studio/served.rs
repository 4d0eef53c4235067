//! The same page under `tappet serve`.

use serde_json::json;

use crate::support::Scratch;
use crate::{PROGRAM, Page, TRADES, source};

#[test]
fn clients_reach_neither_the_servers_files_nor_each_others() {
    let scratch = Scratch::new(PROGRAM).with("trades.csv", TRADES);
    let token =
        |name: &str| scratch.tappet(&format!("token add {name} --tokens tokens.json")).exits(0).out.trim().to_owned();
    let tokens = ["ada", "bob"].map(token);
    let mut service = scratch.serve("--tokens tokens.json");
    let [ada, bob] = tokens.map(|token| Page { url: service.url.clone(), token });

    assert!(ada.bare("GET", "/", &[], b"").headers.contains_key("content-security-policy"));
    ada.bare("GET", "/studio/session", &[], b"").refuses(401, "token");
    let session = ada.get("/studio/session").ok();
    assert_eq!(
        (&session["mode"], &session["service"], &session["folder"]),
        (&json!("serve"), &json!(""), &json!(null))
    );
    for route in ["/studio/file?path=p.flow", "/studio/target", "/studio/group", "/service/v1/programs"] {
        ada.get(route).refuses(404, "no such path");
    }
    ada.send("POST", "/studio/infer?path=trades.csv", "").refuses(404, "no file");
    ada.send("POST", &format!("/studio/infer?path={}", scratch.path("trades.csv").display()), "")
        .refuses(403, "outside");
    let mut using = source("use \"p.flow\"\ninput more: Trade\n");
    using["path"] = json!("q.flow");
    ada.call("POST", "/studio/deployment", &using).refuses(422, "did not come with the program");
    using["files"] = json!({ "p.flow": PROGRAM });
    assert_eq!(ada.call("POST", "/studio/analyse", &using).ok()["ok"], true);

    let path = ada.send("POST", "/studio/samples?name=mine.csv", TRADES).ok()["path"].as_str().unwrap().to_owned();
    assert_eq!(
        ada.get("/studio/files").ok()["files"],
        json!([{ "path": path, "kind": "sample", "bytes": TRADES.len() }])
    );
    assert_eq!(bob.get("/studio/files").ok()["files"], json!([]));
    bob.send("POST", &format!("/studio/infer?path={path}"), "").refuses(404, "no file");
    bob.send("DELETE", &format!("/studio/samples?path={path}"), "").refuses(404, "no file");
    let mut run = source(PROGRAM);
    run["samples"] = json!([{ "path": path }]);
    bob.call("POST", "/studio/debug", &run).refuses(404, "no file");
    let run = format!("/studio/debug/{}", ada.call("POST", "/studio/debug", &run).ok()["id"].as_str().unwrap());
    bob.get(&run).refuses(404, "has ended");
    bob.send("DELETE", &run, "").ok();
    ada.get(&run).ok();
    for number in 1..64 {
        ada.send("POST", &format!("/studio/samples?name={number}.bin"), "a").ok();
    }
    ada.send("POST", "/studio/samples?name=more.csv", "a").refuses(409, "64 samples");
    bob.send("POST", "/studio/samples?name=more.csv", "a").ok();
    ada.send("DELETE", &format!("/studio/samples?path={path}"), "").ok();
    ada.send("POST", "/studio/samples?name=more.csv", "a").ok();
    service.stop().exits(0);
}
