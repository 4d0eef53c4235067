//! A service in front of a cluster.

use crate::support::{Process, until};
use crate::{assert_same, sales, shop};

#[test]
fn programs_run_on_the_nodes_through_a_lost_node_a_replacement_and_a_crash() {
    let scratch = shop(400);
    scratch.tappet("cluster init c.toml --local 3").exits(0);
    let names = ["node1", "node2", "node3"];
    let mut nodes: [Process; 3] = names.map(|name| scratch.start(&format!("node c.toml --name {name}")));
    until(|| scratch.tappet("cluster status c.toml --json").out.matches("\"up\":true").count() == 3);
    let mut service = scratch.deployed("--cluster c.toml --workers 1");
    let send = |service: &crate::Service<'_>, from| service.piped("send --to sales", &sales(from..from + 100)).exits(0);
    send(&service, 0);

    let http = service.http();
    let slices = || {
        let status = http.get("/v1/status").is(200).json();
        let nodes = status["programs"][0]["nodes"].as_array().unwrap().clone();
        nodes.iter().filter(|node| node["slices"][0].is_object()).count()
    };
    until(|| slices() == 3);
    let page = http.get("/metrics").text;
    let copies = page.lines().filter(|line| line.starts_with("tappet_replicas{") && line.contains("\"secondary\""));
    assert!(copies.filter(|line| !line.ends_with(" 0")).count() > 0, "{page}");

    nodes[1].kill();
    send(&service, 100);
    service.tappet("deploy p.flow --set least=-1").exits(0);
    send(&service, 200);
    service.restart();
    send(&service, 300);
    assert_same(&service.outputs("p"), &scratch.expected("in.jsonl"));
    assert!(service.tappet("program state p s0").exits(0).out.contains("totals.sliding"));
    service.stop().exits(0);
}
