//! Who can drive the studio.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Process, Scratch};
use crate::{PROGRAM, studio};

/// Every route that the page's types name, and one of the service's.
fn routes() -> Vec<String> {
    let types =
        [include_str!("../../../studio/web/src/api/studio.ts"), include_str!("../../../studio/web/src/api/debug.ts")];
    let paths = types.into_iter().flat_map(|text| text.split(" /studio/").skip(1));
    let end = |it: char| !it.is_ascii_alphabetic() && !"/{}".contains(it);
    let mut routes: Vec<_> =
        paths.map(|rest| format!("/studio/{}", rest.split(end).next().unwrap().replace("{id}", "1"))).collect();
    routes.push("/service/v1/programs".into());
    routes.sort();
    routes.dedup();
    assert!(routes.len() > 15);
    routes
}

#[test]
fn every_route_needs_the_token_its_own_host_and_its_own_origin() {
    let scratch = Scratch::new(PROGRAM);
    let (_process, page) = studio(&scratch, "p.flow");
    let bearer = format!("Bearer {}", page.token);
    let token = ("authorization", bearer.as_str());
    for route in routes() {
        let ask = |headers: &[(&str, &str)]| page.bare("GET", &route, headers, b"");
        ask(&[]).refuses(401, "token");
        ask(&[("authorization", &format!("{bearer}0"))]).refuses(401, "token");
        page.bare("GET", &format!("{route}?token={}", page.token), &[], b"").refuses(401, "token");
        ask(&[token, ("host", "studio.example")]).refuses(403, "`Host`");
        ask(&[token, ("origin", "http://studio.example")]).refuses(403, "another origin");
        ask(&[token, ("origin", "null")]).refuses(403, "another origin");
        ask(&[token, ("sec-fetch-site", "same-site")]).refuses(403, "another origin");
        assert!(![401, 403].contains(&ask(&[token, ("origin", &page.url)]).status), "{route}");
        let preflight = page.bare("OPTIONS", &route, &[("origin", "http://studio.example")], b"");
        assert!(preflight.status == 403 && !preflight.headers.contains_key("access-control-allow-origin"));
    }
    let other = Scratch::empty();
    assert_ne!(studio(&other, "").1.token, page.token);
}

#[test]
fn the_page_comes_from_the_binary_under_a_strict_policy() {
    let scratch = Scratch::new(PROGRAM);
    let (mut process, page) = studio(&scratch, "p.flow");
    let [index, again] = [(); 2].map(|()| page.bare("GET", "/", &[], b""));
    let policy = index.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"), "{policy}");
    let nonce = policy.split("'nonce-").nth(1).unwrap().split('\'').next().unwrap();
    assert!(index.text.contains(nonce) && !again.text.contains(nonce) && !index.text.contains(&page.token));
    let script = page.bare("GET", "/assets/studio.js", &[], b"");
    assert_eq!(script.text, include_str!("../../../studio/web/dist/studio.js"));
    assert_eq!(script.headers["content-type"], "text/javascript; charset=utf-8");
    page.bare("GET", "/assets/..%2Fp.flow", &[], b"").refuses(404, "no such file");
    page.bare("GET", "/p.flow", &[], b"").refuses(404, "no such path");
    page.bare("GET", "/", &[("host", "studio.example")], b"").refuses(403, "`Host`");
    let session = page.get("/studio/session").ok();
    assert_eq!((&session["mode"], &session["program"]), (&json!("studio"), &json!("p.flow")));
    process.signal(libc::SIGINT);
    assert!(!process.end().exits(0).err.contains(&page.token));
}

#[test]
fn a_wrong_command_line_is_refused() {
    let scratch = Scratch::new(PROGRAM).with("data.csv", "");
    let refused = |arguments: &str| scratch.tappet(&format!("studio --no-open {arguments}")).exits(2).prints("");
    refused("data.csv").says("neither a folder nor a `.flow` file");
    refused("missing/p.flow").says("cannot open missing/p.flow");
    refused("--group missing.toml").says("missing.toml");
    refused("--listen 7701").says("cannot listen");
    let (_process, page) = studio(&scratch, "");
    let taken = page.url.trim_start_matches("http://");
    scratch.tappet(&format!("studio --no-open --listen {taken}")).exits(1).says("takes a free port");
}

#[test]
fn the_browser_is_opened_without_the_token_on_its_command_line() {
    let scratch = Scratch::empty();
    for name in ["bin/xdg-open", "bin/open"] {
        scratch.write(name, "#!/bin/sh\necho \"$@\" > opened\n");
        fs::set_permissions(scratch.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = scratch.command("studio --listen 127.0.0.1:0");
    command.env("PATH", scratch.path("bin")).env("TMPDIR", scratch.0.path());
    let mut process = Process::start(&mut command, scratch.0.path());
    process.until(|_| fs::read_to_string(scratch.path("opened")).is_ok_and(|text| text.ends_with('\n')));
    let (file, address) = (scratch.read("opened"), process.out());
    assert!(fs::read_to_string(file.trim()).unwrap().contains(address.trim()) && !file.contains("token"));
    assert_eq!(fs::metadata(file.trim()).unwrap().permissions().mode() & 0o077, 0);
}
