//! Sources and sinks, with crashes in between.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use tappet_brokers::testing::Broker;
use tappet_brokers::{Address, Scheme};
use tappet_service::{Client, Config, Deployment, Error, Feed, Service, SinkRoute, SourceRoute};

use crate::support::*;

fn read_from(config: &mut Config, address: Address) {
    config.sources.push(SourceRoute { client: "own".to_owned(), stream: "trades".to_owned(), address });
}

fn write_to(config: &mut Config, output: Option<&str>, address: Address) {
    let (client, program, output) = ("own".to_owned(), "job".to_owned(), output.map(str::to_owned));
    config.sinks.push(SinkRoute { client, program, output, address });
}

fn broker(scheme: Scheme) -> Option<Broker> {
    Broker::start(scheme, env!("CARGO_TARGET_TMPDIR"))
}

fn has_delivered(client: &Client) -> bool {
    client.status().connectors.iter().all(|connector| connector.kind != "sink" || connector.lag == Some(0))
}

#[test]
fn a_line_over_tcp_waits_for_a_program_and_is_acknowledged_once_it_is_stored() {
    let mut served = Served::with(|config| read_from(config, "tcp://127.0.0.1:0".parse().unwrap()));
    let client = served.client();
    let mut socket = TcpStream::connect(client.status().connectors[0].listening.clone().unwrap()).unwrap();
    write!(socket, "{{\"tappet\":{{\"ack\":true}}}}\n{}junk\n{}", trades(0..2), trades(2..100)).unwrap();
    assert_eq!(client.status().connectors[0].problem.as_deref(), Some("no program reads `trades`"));
    client.put("job", ALL);
    assert!(BufReader::new(&socket).lines().any(|line| line.unwrap() == r#"{"acknowledged":101}"#));
    let client = served.crash();
    assert_eq!(client.outputs("job"), trades(0..100));
    assert!(client.text("job", Feed::Rejects).starts_with(r#"{"file":"trades","line":3,"kind":"malformed""#));
}

#[test]
fn routes_that_cannot_work_stop_the_start() {
    let (folder, taken) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (mut config, address) = (Config::new(folder.path()), format!("tcp://{}", taken.local_addr().unwrap()));
    read_from(&mut config, address.parse().unwrap());
    assert_says(refusal(Service::open(config.clone())), &address);
    read_from(&mut config, address.parse().unwrap());
    assert_says(refusal(Service::open(config)), "is given twice for the stream `trades`");
}

fn is_exactly_once(scheme: Scheme, partitions: u64) {
    let Some(broker) = broker(scheme) else { return };
    broker.create("trades", partitions as usize);
    broker.create("totals", 1);
    let mut served = Served::with(|config| {
        config.checkpoint_every = Duration::from_millis(200);
        read_from(config, broker.address("trades", "start=earliest"));
        write_to(config, Some("totals"), broker.address("totals", ""));
    });
    served.client().put("job", &format!("{TOTALS}\n{ALL}"));
    let rounds = 6;
    for round in 0..rounds {
        for partition in 0..partitions {
            let times = (round * 600..round * 600 + 600).filter(|at| at % partitions == partition);
            broker.publish("trades", partition as usize, times.map(|at| trade(at, "A", 1)));
        }
        let client = served.client();
        let id = || client.follow("job", Feed::Outputs, None, tappet_service::Start::Next).unwrap().position();
        until(|| id() > round * 1200);
        if round % 2 == 0 {
            served.crash()
        } else {
            served.restart()
        };
    }
    let client = served.client();
    until(|| client.outputs("job").lines().count() as u64 >= rounds * 1200 && has_delivered(&client));
    let totals = broker.read("totals").into_iter().map(|it| serde_json::from_str::<serde_json::Value>(&it).unwrap());
    assert!(totals.map(|it| it["count"].as_u64().unwrap()).eq(1..=rounds * 600));
    assert_eq!(
        (client.outputs("job").lines().count() as u64, client.text("job", Feed::Rejects)),
        (rounds * 1200, String::new())
    );
}

#[test]
fn kafka_is_exactly_once_across_crashes() {
    is_exactly_once(Scheme::Kafka, 3);
}

#[test]
fn jetstream_is_exactly_once_across_crashes() {
    is_exactly_once(Scheme::Nats, 1);
}

#[test]
fn a_backlog_in_several_partitions_is_merged_by_time() {
    let Some(broker) = broker(Scheme::Kafka) else { return };
    broker.create("trades", 3);
    let lines = trades(0..6000);
    (0..3).for_each(|partition| broker.publish("trades", partition, lines.lines().skip(partition).step_by(3)));
    let served = Served::with(|config| read_from(config, broker.address("trades", "start=earliest")));
    let client = served.client();
    client.put("job", ALL);
    until(|| client.outputs("job").len() >= lines.len());
    assert!(client.outputs("job") == lines);
}

#[test]
fn a_sink_that_is_away_misses_nothing_and_fills_the_disk_before_it_would() {
    let Some(broker) = broker(Scheme::Nats) else { return };
    broker.create("out", 1);
    let mut served = Served::with(|config| {
        (config.limits.feed_bytes_max, config.limits.disk_bytes_max) = (64 << 10, 1 << 20);
        config.checkpoint_every = Duration::from_millis(50);
        write_to(config, None, broker.address("out", ""));
    });
    broker.stop();
    let (client, mut sent) = (served.client(), 0);
    client.put("job", ALL);
    while sent < 20_000 && client.status_of("job").outputs * 50 < 600 << 10 {
        match client.offer("trades", &trades(sent..sent + 1000), None) {
            Ok(_) => sent += 1000,
            Err(error) => assert!(matches!(error, Error::Limit(_))),
        }
        client.settle();
    }
    served.abandon();
    served.config.limits.disk_bytes_max = 512 << 10;
    served.open().unwrap();
    let client = served.client();
    assert_says(refusal(client.offer("trades", "", None)), "undelivered outputs have passed");
    client.remove("job").unwrap();
    let client = served.crash();

    broker.resume();
    until(|| has_delivered(&client));
    until(|| client.deploy("job", &Deployment { reset: true, ..program(ALL) }).is_ok());
    until(|| client.offer("trades", &trades(sent..sent + 1), None).is_ok());
    served.stop();
    served.open().unwrap();
    until(|| has_delivered(&served.client()));
    assert!(broker.read("out").iter().eq(trades(0..sent + 1).lines()));
}
