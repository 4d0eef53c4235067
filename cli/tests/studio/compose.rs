//! The routes that read and change a program. The `editor` crate tests what they answer in depth.

use serde_json::{Value, json};

use crate::support::{Scratch, until};
use crate::targets::children;
use crate::{PROGRAM, source, studio};

#[test]
fn the_page_gets_analysis_and_edits_of_unsaved_text() {
    let scratch = Scratch::empty()
        .with("lib/shared.flow", "use \"more.flow\"\n")
        .with("lib/more.flow", "operator same(s: stream) = s\n");
    let (_process, page) = studio(&scratch, "");
    let text = format!("# 😀\nuse \"lib/shared.flow\"\n\n{PROGRAM}");
    let ask = |route: &str, field: &str, value: Value| {
        let mut body = source(&text);
        body[field] = value;
        page.call("POST", &format!("/studio/{route}"), &body)
    };
    let analysis = ask("analyse", "params", json!({})).ok();
    assert_eq!((&analysis["ok"], &analysis["palette"][0]["origin"]), (&json!(true), &json!("lib/more.flow")));
    assert_eq!(analysis["graph"]["nodes"][2]["stages"], json!(["volume.running"]));
    let offset = text[..text.rfind("price").unwrap()].encode_utf16().count();
    assert_eq!(ask("complete", "offset", json!(offset)).ok()["items"][2]["label"], "price");
    assert_eq!(
        ask("hover", "offset", json!(offset)).ok(),
        json!({ "from": offset, "to": offset + 5, "code": "price: int", "doc": "" })
    );
    assert_eq!(ask("definition", "offset", json!(offset)).ok()["line"], 4);
    assert_eq!(ask("format", "params", json!({})).ok()["edits"], json!([]));
    let edit = json!({ "kind": "add_operator", "operator": "same", "from": { "node": "volume/1" }, "arguments": {} });
    let edited = ask("edit", "edit", edit).ok();
    assert_eq!((&edited["edits"][0]["insert"], &edited["node"]), (&json!(" | same()"), &json!("volume/2")));
    ask("edit", "edit", json!({ "kind": "remove", "node": "input:trades" })).refuses(422, "still read");
    let deployment = ask("deployment", "files", json!({ "lib/more.flow": "# unsaved\n" })).ok();
    assert_eq!(
        deployment["files"],
        json!({ "lib/shared.flow": "use \"more.flow\"\n", "lib/more.flow": "# unsaved\n" })
    );
}

#[test]
fn tests_run_and_cannot_take_the_studio_down() {
    let scratch = Scratch::empty();
    let (process, page) = studio(&scratch, "");
    let test = |name: &str, total: i64| {
        format!(
            "test \"{name}\" {{\n  send trades {{ symbol: \"a\", price: 2 }}\n  expect volume {{ total: {total} }}\n}}\n"
        )
    };
    let text = format!("{PROGRAM}{}{}", test("right", 2), test("wrong", 3));
    let tests = page.call("POST", "/studio/test", &source(&text)).ok()["tests"].clone();
    assert_eq!((&tests[0]["name"], &tests[0]["failure"]), (&json!("right"), &Value::Null));
    assert!(tests[1]["failure"].as_str().unwrap().starts_with("p.flow:12:"), "{tests}");
    assert_eq!(tests[1]["range"]["from"], text.find("\"wrong\"").unwrap());
    page.call("POST", "/studio/test", &source("output o = nope")).refuses(422, "`nope` is not defined");

    // The system ends the process, as it would at the limits.
    let endless = "machine M(e: {}) {
          on e { var n = 0; for i in range(100_000_000) { for j in range(100_000_000) { n = i + j } } }
        }
        input i: {}; output o = i | M(); test \"t\" { send i {}; expect nothing }";
    std::thread::scope(|scope| {
        let running = scope.spawn(|| page.call("POST", "/studio/test", &source(endless)));
        let mut child = None;
        until(|| {
            child = children(process.child.id()).into_iter().find(|pid| {
                let limits = std::fs::read_to_string(format!("/proc/{pid}/limits")).unwrap_or_default();
                limits.lines().any(|line| line.split_whitespace().eq(["Max", "cpu", "time", "30", "30", "seconds"]))
            });
            child.is_some()
        });
        page.call("POST", "/studio/test", &source(&text)).refuses(429, "already running");
        // SAFETY: `kill` takes no pointer, and the process is the studio's child, which runs until this.
        unsafe { libc::kill(child.unwrap() as libc::pid_t, libc::SIGKILL) };
        running.join().unwrap().refuses(422, "30 s of processor time");
    });
    page.call("POST", "/studio/test", &source(&text)).ok();
}
