//! The folder, and all that is not in it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::{PROGRAM, TRADES, source, studio};

#[test]
fn nothing_outside_the_folder_is_read_or_written() {
    let scratch =
        Scratch::empty().with("work/p.flow", PROGRAM).with("work/lib/a.flow", "").with("work-too/secret.flow", "hush");
    scratch.write("work-too/secret.csv", "hush\n1\n");
    let links = [("../work-too/secret.flow", "link.flow"), ("../work-too", "door"), ("../work-too", "samples")];
    let more = [
        ("../work-too/new.flow", "dangling.flow"),
        ("../work-too/secret.csv", "link.csv"),
        ("lib/a.flow", "near.flow"),
    ];
    links.into_iter().chain(more).for_each(|(to, name)| symlink(to, scratch.path("work").join(name)).unwrap());
    let (_process, page) = studio(&scratch, "work");
    let absolute = scratch.path("work-too/secret.flow").display().to_string();
    let paths = [
        "../work-too/secret.flow",
        "lib/../../work-too/new.flow",
        "link.flow",
        "door/secret.flow",
        "door/new/new.flow",
        "dangling.flow",
    ];
    for path in paths.into_iter().chain([absolute.as_str()]) {
        let route = format!("/studio/file?path={}", path.replace('.', "%2e"));
        page.get(&route).refuses(403, "outside");
        page.call("PUT", &route, &json!({ "text": "x", "version": null })).refuses(403, "outside");
        page.send("POST", &format!("/studio/infer?path={path}"), "").refuses(403, "outside");
        let using = source(&format!("use \"{path}\"\n"));
        let analysis = page.call("POST", "/studio/analyse", &using).ok();
        assert!(
            analysis["diagnostics"][0]["title"].as_str().unwrap().contains("outside")
                && !analysis.to_string().contains("hush")
        );
        page.call("POST", "/studio/deployment", &using).refuses(422, "outside");
        page.call("POST", "/studio/test", &using).refuses(422, "outside");
        let load = json!({ "source": source(PROGRAM), "samples": [{ "path": path }], "rate": 1 });
        let run = json!({ "path": "p.flow", "text": PROGRAM, "samples": [{ "path": path }] });
        page.call("POST", "/studio/debug", &run).refuses(403, "outside");
        page.call("PUT", "/studio/load", &load).refuses(403, "outside");
    }
    page.call("POST", "/studio/analyse", &json!({ "path": "../work-too/p.flow", "text": "" })).refuses(403, "outside");
    page.send("POST", "/studio/samples?name=a.csv", TRADES).refuses(403, "outside");
    page.send("POST", "/studio/samples?name=..%2Fa.csv", TRADES).refuses(400, "no slash");
    page.get("/studio/file?path=p%00.flow").refuses(400, "not a file's path");
    assert_eq!(fs::read_dir(scratch.path("work-too")).unwrap().count(), 2);
    assert_eq!(scratch.read("work-too/secret.flow"), "hush");
    let listed = page.get("/studio/files").ok()["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["path"].clone())
        .collect::<Value>();
    assert_eq!(listed, json!(["lib/a.flow", "near.flow", "p.flow"]));
}

#[test]
fn only_programs_of_a_sane_size_are_opened() {
    let scratch = Scratch::empty().with("notes.txt", "").with("big.flow", &" ".repeat((1 << 20) + 1));
    scratch.write("latin.flow", [0xe9]);
    assert!(std::process::Command::new("mkfifo").arg(scratch.path("pipe.flow")).status().unwrap().success());
    let (_process, page) = studio(&scratch, "");
    page.get("/studio/file?path=notes.txt").refuses(400, "not a `.flow` file");
    page.call("PUT", "/studio/file?path=.profile", &json!({ "text": "" })).refuses(400, "not a `.flow` file");
    page.get("/studio/file?path=big.flow").refuses(413, "limit");
    page.get("/studio/file?path=latin.flow").refuses(400, "not UTF-8");
    page.get("/studio/file?path=pipe.flow").refuses(400, "not a regular file");
    page.get("/studio/file?path=missing.flow").refuses(404, "no file missing.flow");
    page.call("POST", "/studio/analyse", &source(&scratch.read("big.flow"))).refuses(413, "limit");
    let using =
        json!({ "path": "p.flow", "text": "use \"big.flow\"", "files": { "big.flow": scratch.read("big.flow") } });
    page.call("POST", "/studio/deployment", &using).refuses(422, "limit");
    page.get(&format!("/studio/file?path={}p.flow", "a/".repeat(2_048))).refuses(400, "at most 4096 bytes");
    page.send("POST", "/studio/analyse", "{").refuses(400, "the body is wrong");
}

#[test]
fn a_save_does_not_overwrite_a_change_made_meanwhile() {
    let scratch = Scratch::new("# one\n");
    fs::set_permissions(scratch.path("p.flow"), fs::Permissions::from_mode(0o640)).unwrap();
    let (_process, page) = studio(&scratch, "");
    let save = |path: &str, text: &str, version: &Value| {
        page.call("PUT", &format!("/studio/file?path={path}"), &json!({ "text": text, "version": version }))
    };
    let first = page.get("/studio/file?path=p.flow").ok()["version"].clone();
    let second = save("p.flow", "# twö\n", &first).ok()["version"].clone();
    assert_eq!(scratch.read("p.flow"), "# twö\n");
    assert_eq!(scratch.path("p.flow").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    scratch.write("p.flow", "# theirs\n");
    save("p.flow", "# mine\n", &second).refuses(409, "has changed on disk");
    save("p.flow", "# mine\n", &Value::Null).refuses(409, "already exists");
    assert_eq!(scratch.read("p.flow"), "# theirs\n");
    save("new/q.flow", "# new\n", &second).refuses(409, "removed");
    let version = save("new/q.flow", "# new\n", &Value::Null).ok()["version"].clone();
    let statuses = std::thread::scope(|scope| {
        let (save, version) = (&save, &version);
        ["# a\n", "# b\n", "# c\n"]
            .map(|text| scope.spawn(move || save("new/q.flow", text, version).status))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(statuses.iter().filter(|&&status| status == 200).count(), 1);
    assert_eq!(fs::read_dir(scratch.path("new")).unwrap().count(), 1, "a draft was left");
}

#[test]
fn a_dropped_file_is_kept_and_declared() {
    let scratch = Scratch::empty();
    let (_process, page) = studio(&scratch, "new.flow");
    let drop = |text: &str| page.send("POST", "/studio/samples?name=trades.csv", text).ok();
    let sample = drop(TRADES);
    assert_eq!(scratch.read(sample["path"].as_str().unwrap()), TRADES);
    let declaration = sample["declaration"].as_str().unwrap();
    assert!(declaration.contains("price: int") && declaration.contains("input trades:"), "{declaration}");
    assert_eq!(page.call("POST", "/studio/analyse", &source(declaration)).ok()["ok"], true);
    assert_eq!(drop(TRADES)["path"], "samples/trades.csv");
    let other = drop("\n");
    assert_eq!((&other["path"], &other["declaration"]), (&json!("samples/trades-2.csv"), &Value::Null));
    assert!(other["problem"].as_str().unwrap().contains("samples/trades-2.csv"));
    page.send("DELETE", "/studio/samples?path=samples/trades.csv", "").refuses(405, "method");
}
