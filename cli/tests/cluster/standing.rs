//! A service whose programs run on the nodes must write what one that runs them itself does.

use std::ops::Range;
use std::time::Duration;

use tappet::internal::cluster::driver::Settings;
use tappet_service::{Client, Config, Deployment, Feed, NodeStatus, Post, Service, Start, block_on};

use crate::nodes::Nodes;
use crate::support::until;

const PROGRAM: &str = "event Trade { time: time, symbol: int, price: int }
input trades: Trade
param factor = 1
output totals = trades | by .symbol | running({ total: sum(.price) })
  | by { band: .total % 5 } | recent(3, { total: sum(100000 * factor // (.total % 97)) })";

fn open(nodes: &Nodes, folder: &str, is_remote: bool) -> (Service, Client) {
    let mut config = Config::new(nodes.path(folder));
    config.checkpoint_every = Duration::from_secs(3600);
    config.cluster = is_remote.then(|| (nodes.file(), Settings::default()));
    let service = Service::open(config).unwrap();
    until(|| service.is_ready());
    let client = service.client("own").unwrap();
    (service, client)
}

fn deploy(client: &Client, source: &str) {
    client.deploy("job", &Deployment { source: source.to_owned(), ..Deployment::default() }).unwrap();
}

fn send(client: &Client, range: Range<u64>) {
    let line = |at| format!("{{\"time\":{},\"symbol\":{},\"price\":{}}}\n", 1_700_000_000 + at, at % 41, at % 13);
    let post =
        Post { stream: "trades".to_owned(), bytes: String::from_iter(range.map(line)).into(), ..Post::default() };
    block_on(client.post(post).unwrap().durable()).unwrap();
}

fn feeds(client: &Client) -> [Vec<u8>; 2] {
    block_on(client.processed(client.position())).unwrap();
    [Feed::Outputs, Feed::Rejects].map(|feed| {
        let mut follower = client.follow("job", feed, None, Start::After(0)).unwrap();
        std::iter::from_fn(|| follower.try_next().unwrap()).flat_map(|page| page.text().to_vec()).collect()
    })
}

fn map(client: &Client) -> Vec<NodeStatus> {
    client.status().programs.remove(0).nodes
}

fn is_whole(node: &NodeStatus) -> bool {
    node.state == "up" && !node.slices.is_empty() && node.slices.iter().all(|slice| slice.mode != "rebuilding")
}

#[test]
fn the_feeds_outlast_lost_nodes_a_replacement_and_restarts() {
    let mut nodes = Nodes::up(3);
    let ((_local, expected), (service, client)) = (open(&nodes, "local", false), open(&nodes, "remote", true));
    let send_both =
        |client: &Client, range: Range<u64>| [client, &expected].into_iter().for_each(|it| send(it, range.clone()));
    [&client, &expected].into_iter().for_each(|it| deploy(it, PROGRAM));
    send_both(&client, 0..5000);
    until(|| map(&client).iter().all(is_whole));

    nodes.kill(2);
    send_both(&client, 5000..6000);
    assert!(feeds(&client) == feeds(&expected));
    until(|| map(&client)[1].state == "down" && map(&client)[1].slices.is_empty());
    let state = |client: &Client| serde_json::to_string(&client.key_state("job", "3", None).unwrap()).unwrap();
    assert!(state(&expected).contains("\"symbol\":3") && state(&client) == state(&expected));

    [&client, &expected].into_iter().for_each(|it| deploy(it, &PROGRAM.replace("factor = 1", "factor = 7")));
    send_both(&client, 6000..7000);
    assert!(feeds(&client) == feeds(&expected));
    [1, 3].into_iter().for_each(|node| nodes.kill(node));
    send_both(&client, 7000..8000);
    nodes.start(2);
    assert!(feeds(&client) == feeds(&expected));

    drop(service);
    let (service, client) = open(&nodes, "remote", true);
    send_both(&client, 8000..9000);
    assert!(feeds(&client) == feeds(&expected));
    until(|| client.status().programs[0].stages.get(1).is_some_and(|stage| stage.latency.is_some()));
    service.stop().unwrap();

    let (_service, client) = open(&nodes, "remote", false);
    send_both(&client, 9000..9100);
    assert!(feeds(&client) == feeds(&expected) && feeds(&expected).iter().all(|feed| !feed.is_empty()));
    until(|| nodes.slices().is_empty());
}

#[test]
fn a_timer_fires_on_the_nodes_while_the_stream_is_quiet() {
    let nodes = Nodes::up(2);
    let (_service, client) = open(&nodes, "remote", true);
    deploy(
        &client,
        "event Trade { symbol: int }\ninput trades: Trade live\noutput quiet = trades | by .symbol | silence(100ms)",
    );
    send(&client, 7..8);
    until(|| String::from_utf8_lossy(&feeds(&client)[0]).contains("\"symbol\":7"));
}

#[test]
fn a_program_can_be_removed_while_the_cluster_is_away() {
    let nodes = Nodes::init(1);
    let (service, client) = open(&nodes, "remote", true);
    deploy(&client, PROGRAM);
    send(&client, 0..10);
    assert_eq!(map(&client)[0].state, "down");
    client.remove("job").unwrap();
    service.stop().unwrap();
}

#[test]
fn the_status_has_the_keys_of_every_slice() {
    let nodes = Nodes::up(2);
    let (_service, client) = open(&nodes, "remote", true);
    deploy(&client, PROGRAM);
    send(&client, 0..41);
    let hot = "{\"time\":1800000000,\"symbol\":7,\"price\":1}\n".repeat(3000);
    let post = Post { stream: "trades".to_owned(), bytes: hot.into(), ..Post::default() };
    block_on(client.post(post).unwrap().durable()).unwrap();
    let stage = || client.status().programs.remove(0).stages.into_iter().nth(1).unwrap_or_default();
    until(|| stage().events == 3041);
    let stage = stage();
    assert_eq!((stage.keys, stage.hot_keys[0].key.as_str()), (41, "{\"symbol\":7}"));
    assert!(stage.hot_keys[0].share > 0.5);
}
