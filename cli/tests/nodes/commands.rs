//! `tappet cluster` and `tappet node` on this machine.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::thread;

use serde_json::json;

use crate::{Site, freeze, is_dead, signal, until};

#[test]
fn up_starts_only_what_is_down() {
    let site = Site::local(3);
    assert_eq!(site.ups(), [false; 3]);
    site.tappet("cluster up c.toml").exits(0).says("started as pid");
    let first = site.pids();
    let node = &site.status()[0];
    assert_eq!((&node["name"], &node["up"], &node["slices"]), (&json!("node1"), &json!(true), &json!([])));

    signal(first[1], libc::SIGKILL);
    until(|| site.ups() == [true, false, true]);
    let table = site.tappet("cluster status c.toml --timeout 60s").exits(0).out;
    let row: Vec<_> = table.lines().nth(2).unwrap().split_whitespace().collect();
    assert_eq!(row.join(" "), format!("node2 {} down - - (nothing is listening)", site.address(1)));

    site.tappet("cluster up c.toml").exits(0).says(&format!("was already up, as pid {}", first[0]));
    let second = site.pids();
    assert!(second[0] == first[0] && second[1] != first[1] && second[2] == first[2]);
    assert_eq!(site.read("c.logs/node2.log").matches("listening on").count(), 2);

    site.tappet("cluster down c.toml --node node3").exits(0);
    assert_eq!(site.ups(), [true, true, false]);
    site.tappet("cluster down c.toml").exits(0).says("stopped").says("was already down");
    assert_eq!(site.ups(), [false; 3]);
    until(|| second.iter().all(|&pid| is_dead(pid)));
}

#[test]
fn a_node_is_not_forgotten_when_its_file_is_replaced() {
    let site = Site::running(1);
    let pid = site.pids()[0];
    site.tappet("cluster init c.toml --local 1 --force").exits(0);
    site.tappet("cluster up c.toml").exits(1).says("its old address").says(&format!("pid {pid}"));
    site.tappet("cluster down c.toml").exits(0).says("was killed");
    until(|| is_dead(pid));
    site.tappet("cluster up c.toml").exits(0);
}

#[test]
fn launches_may_race() {
    let site = Site::local(2);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| site.tappet("cluster up c.toml").exits(0));
        }
    });
    assert_eq!(site.read("c.logs/node1.log").matches("listening on").count(), 1);
}

#[test]
fn a_frozen_node_is_not_started_twice_and_can_be_brought_down() {
    let site = Site::running(1);
    let pid = site.pids()[0];
    freeze(pid);
    let status = site.tappet("cluster status c.toml --json --timeout 100ms").exits(0).out;
    assert!(status.contains(&format!("\"pid\":{pid},\"up\":false")), "{status}");
    site.tappet("cluster up c.toml --timeout 100ms").exits(1).says("`node1`").says("does not answer");
    site.tappet("cluster down c.toml").exits(0).says("was killed");
    until(|| is_dead(pid));
}

#[test]
fn a_node_runs_in_the_foreground_until_it_is_terminated() {
    let site = Site::local(1);
    let mut node = site.command("node c.toml --name node1").stderr(Stdio::null()).spawn().unwrap();
    until(|| site.ups() == [true]);
    assert_eq!(site.pids(), [i64::from(node.id())]);
    let status = site.status();
    for released in ["name", "address", "up", "pid", "slices", "draining", "jobs", "problem"] {
        assert!(status[0].get(released).is_some(), "users rely on {released}");
    }
    site.tappet("node c.toml --name node1").exits(1).says("`node1` cannot listen on");
    signal(node.id().into(), libc::SIGTERM);
    assert!(node.wait().unwrap().success());
}

#[test]
fn another_key_can_neither_see_nor_stop_a_node() {
    for setting in ["", "encrypt = true\n"] {
        let (site, other) = (Site::local(1), Site::local(1));
        site.edit(|text| format!("{setting}{text}"));
        site.tappet("cluster up c.toml").exits(0);
        other.edit(|_| site.read("c.toml"));
        assert_eq!(other.status()[0]["problem"], "it has another key");
        other.tappet("cluster down c.toml").exits(1).says("cannot be killed");
        other.tappet("cluster drain c.toml --node node1").exits(1).says("it has another key");
        assert_eq!((site.ups(), &site.status()[0]["draining"]), (vec![true], &json!(false)));
    }
}

#[test]
fn a_node_of_another_version_is_refused_by_name() {
    let site = Site::local(1);
    let address = site.address(0);
    let listener = TcpListener::bind(&address).unwrap();
    let node = thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        socket.read_exact(&mut [0; 81]).unwrap();
        let mut answer = b"TAPPET!\n7.1.0/3".to_vec();
        answer.resize(81, 0);
        answer[40] = 1;
        socket.write_all(&answer).unwrap();
    });
    site.tappet("cluster up c.toml").exits(1).says(&format!("node `node1` at {address}: it runs Tappet 7.1.0/3"));
    node.join().unwrap();
}

#[test]
fn garbage_and_idle_connections_harm_nothing() {
    let site = Site::running(1);
    let (pids, address) = (site.pids(), site.address(0));
    let strangers = (0..300_usize).map(|round| {
        let mut socket = TcpStream::connect(&address).unwrap();
        let garbage: Vec<u8> = (0..round % 3 * 5000).map(|index| (index * 31 + round) as u8).collect();
        let _ = socket.write_all(&[&b"TAPPET?\n"[..round % 9], &garbage].concat());
        socket
    });
    let _held_open: Vec<_> = strangers.collect();
    assert_eq!(site.pids(), pids);
    assert_eq!(site.ups(), [true]);
    assert_eq!(site.read("c.logs/node1.log").lines().count(), 1);
}

#[test]
fn a_failed_start_gives_the_cause() {
    let site = Site::local(2);
    let _taken = TcpListener::bind(site.address(0)).unwrap();
    site.tappet("cluster up c.toml --node node1").exits(1).says("`node1` cannot listen on").says("in use");
    site.edit(|_| String::new());
}

#[test]
fn mistakes_are_usage_errors() {
    let site = Site::local(1);
    site.tappet("cluster init c.toml --local 2").exits(2).says("c.toml exists");
    site.tappet("cluster init d.toml").exits(2).says("--local");
    site.tappet("cluster init d.toml --local 0").exits(2);
    site.tappet("cluster init d.key --local 1").exits(2).says("will not do");
    site.tappet("cluster up d.toml").exits(2).says("cannot read d.toml");
    site.tappet("cluster up c.toml --node x").exits(2).says("no node `x`; its nodes are `node1`");
    site.tappet("node-job").exits(2).says("only a node");
    fs::remove_file(site.path("c.key")).unwrap();
    site.tappet("node c.toml --name node1").exits(2).says("cannot read the key c.key");
    site.edit(|text| text.replace("address", "adress"));
    site.tappet("cluster status c.toml").exits(2).says("c.toml:6: a node has no setting `adress`");
}
