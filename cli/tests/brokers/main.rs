//! `tappet serve` between real brokers.

#![cfg(all(feature = "kafka", feature = "mqtt", feature = "nats"))]

mod kills;
mod operating;
#[path = "../support/mod.rs"]
mod support;
mod time;

use std::time::Duration;

use serde_json::Value;
use support::service::Service;
use tappet_brokers::testing::Broker;
use tappet_brokers::{Inlet, Scheme};

/// A broker with the topics `in` and `out`, or none if the test is to be skipped.
fn broker(scheme: Scheme, partitions: usize) -> Option<Broker> {
    let broker = Broker::start(scheme, env!("CARGO_TARGET_TMPDIR"))?;
    broker.create("in", partitions);
    broker.create("out", partitions);
    Some(broker)
}

fn deploy(service: &Service) {
    service.tappet("deploy p.flow --name p").exits(0);
}

/// The lines of `watch`, with these flags, for all that the service has stored.
fn watched(service: &Service, flags: &str) -> Vec<String> {
    service
        .tappet(&format!("watch p --from-start --no-follow {flags}"))
        .exits(0)
        .out
        .lines()
        .map(String::from)
        .collect()
}

fn field(line: &str, name: &str) -> Value {
    serde_json::from_str::<Value>(line).unwrap()[name].take()
}

fn number(line: &str, name: &str) -> u64 {
    field(line, name).as_u64().unwrap_or_else(|| panic!("no {name} in {line}"))
}

/// Reads an output as it comes.
struct Observer {
    inlet: Inlet,
    lines: Vec<String>,
}

impl Observer {
    fn new(url: &str) -> Observer {
        Observer { inlet: Inlet::open(&url.parse().unwrap(), None).unwrap(), lines: Vec::new() }
    }

    /// Reads until the condition holds of all the lines so far.
    #[track_caller]
    fn until(&mut self, service: &mut Service, mut condition: impl FnMut(&[String]) -> bool) {
        service.process.until(|_| {
            condition(&self.lines) || {
                let batch = self.inlet.receive(Duration::from_millis(10)).unwrap();
                let messages = batch.partitions.iter().flat_map(|partition| partition.messages.iter());
                self.lines.extend(messages.map(|message| String::from_utf8(message.payload.to_vec()).unwrap()));
                let position = batch.position.clone();
                self.inlet.acknowledge(&position).unwrap();
                false
            }
        });
    }
}
