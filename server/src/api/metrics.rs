//! The service's status, for Prometheus. No metric holds a key or any other part of an event.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, fs};

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use tappet::internal::events::RejectKind;
use tappet_service::{ClientStatus, Percentiles, ProgramStatus};

use super::Api;
use super::account::{Usage, on_thread};
use crate::listener::Connection;
use crate::{Caller, Refusal};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn scrape(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Extension(connection): Extension<Arc<Connection>>,
) -> Result<impl IntoResponse, Refusal> {
    let gather = move || {
        let mut samples = Samples::default();
        let clients = match &caller.client {
            Some(name) => vec![api.service.client(name)?.status()],
            None => api.service.status().clients,
        };
        for status in &clients {
            samples.client(status, api.accounts.usage(&status.name));
        }
        // These would tell one client what the others are doing.
        if caller.client.is_none() || !api.guard.is_shared() {
            samples.process(connection.server.connections());
        }
        Ok(samples.page())
    };
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], on_thread(gather).await?))
}

type Labels = Vec<(&'static str, String)>;

fn with(labels: &Labels, name: &'static str, value: &str) -> Labels {
    labels.iter().cloned().chain([(name, value.to_owned())]).collect()
}

#[derive(Debug)]
enum Number {
    Count(u64),
    Level(u64),
    Measure(f64),
}

use Number::{Count, Level, Measure};

/// By a metric's name and help.
#[derive(Debug, Default)]
pub(super) struct Samples(BTreeMap<(&'static str, &'static str), Vec<(Labels, Number)>>);

impl Samples {
    pub fn page(self) -> String {
        let (mut registry, mut page) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        text::encode(&mut page, &registry).expect("a string takes any text");
        page
    }

    fn add(&mut self, labels: &Labels, name: &'static str, number: Number, help: &'static str) {
        self.0.entry((name, help)).or_default().push((labels.clone(), number));
    }

    fn latency(&mut self, labels: &Labels, name: &'static str, latency: Option<Percentiles>, help: &'static str) {
        let Some(Percentiles { p50_seconds, p90_seconds, p99_seconds, max_seconds }) = latency else { return };
        for (quantile, seconds) in
            [("0.5", p50_seconds), ("0.9", p90_seconds), ("0.99", p99_seconds), ("1", max_seconds)]
        {
            self.add(&with(labels, "quantile", quantile), name, Measure(seconds), help);
        }
    }

    pub fn process(&mut self, connections: usize) {
        let none = &Labels::new();
        self.add(&with(none, "version", env!("CARGO_PKG_VERSION")), "tappet_build_info", Level(1), "The release.");
        self.add(none, "tappet_connections", Level(connections as u64), "Open HTTP connections.");
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
        if let Some(kib) = resident.and_then(|kib| kib.parse::<u64>().ok()) {
            self.add(none, "process_resident_memory_bytes", Level(kib * 1024), "Resident memory.");
        }
    }

    pub fn client(&mut self, status: &ClientStatus, usage: Option<Usage>) {
        let client = &with(&Labels::new(), "client", &status.name);
        self.add(client, "tappet_client_ready", Level(status.ready.into()), "1 once replayed, unless it has failed.");
        self.add(client, "tappet_lag_entries", Level(status.lag_entries), "Journal entries not yet run.");
        self.add(client, "tappet_lag_bytes", Level(status.lag_bytes), "The size of those entries.");
        self.add(client, "tappet_lag_seconds", Measure(status.lag_seconds), "How long the oldest of them has waited.");
        self.add(client, "tappet_disk_bytes", Level(status.disk_bytes), "Its journal, checkpoints and feeds.");
        self.add(client, "tappet_checkpoints", Count(status.checkpoints), "Checkpoints taken.");
        if let Some(Usage { connections, followers, responses }) = usage {
            self.add(client, "tappet_client_connections", Level(connections as u64), "Its HTTP connections.");
            self.add(client, "tappet_followers", Level(followers as u64), "Those that read a feed.");
            for (code, count) in responses {
                self.add(&with(client, "code", &code.to_string()), "tappet_http_responses", Count(count), "Answers.");
            }
        }
        for stream in &status.streams {
            let labels = &with(client, "stream", &stream.name);
            self.add(labels, "tappet_posts", Count(stream.posts), "Posts taken.");
            self.add(labels, "tappet_posted_bytes", Count(stream.bytes), "The size of those posts.");
            self.add(labels, "tappet_duplicate_posts", Count(stream.duplicates), "Posts that repeated a key.");
        }
        for connector in &status.connectors {
            let labels = with(&with(client, "kind", &connector.kind), "name", &connector.name);
            let labels = &with(&labels, "address", &connector.address);
            self.add(labels, "tappet_connector_up", Level(connector.problem.is_none().into()), "1 while it works.");
            self.add(labels, "tappet_connector_messages", Count(connector.messages), "Messages read or written.");
            if let Some(lag) = connector.lag {
                self.add(labels, "tappet_connector_lag_messages", Level(lag), "Messages yet to be read or written.");
            }
        }
        status.programs.iter().for_each(|program| self.program(&with(client, "program", &program.name), program));
    }

    fn program(&mut self, program: &Labels, status: &ProgramStatus) {
        self.add(program, "tappet_program_up", Level(status.failure.is_none().into()), "0 once it has been halted.");
        self.add(program, "tappet_program_version", Level(status.version), "One more for each replacement.");
        self.add(program, "tappet_events", Count(status.events), "Events that entered the sequence.");
        self.add(program, "tappet_outputs", Count(status.outputs), "Events written.");
        self.add(program, "tappet_overtaken_events", Count(status.overtaken_events), "Events that ran out of turn.");
        self.add(program, "tappet_held_events", Level(status.held_events), "Events that wait to be put in order.");
        self.add(program, "tappet_keys", Level(status.keys), "Instances of machines.");
        self.add(program, "tappet_state_bytes", Level(status.state_bytes), "The size of the state.");
        self.latency(program, "tappet_latency_seconds", status.latency, "From a post to its outputs, lately.");
        // A counter must be seen at 0, or `rate` misses its first rise.
        for kind in RejectKind::ALL.map(|kind| kind.to_string()) {
            let count = status.rejects.get(&kind).copied().unwrap_or(0);
            self.add(&with(program, "kind", &kind), "tappet_rejects", Count(count), "Records rejected.");
        }
        for stage in &status.stages {
            let labels = &with(program, "stage", &stage.name);
            self.add(labels, "tappet_stage_events", Count(stage.events), "Events that the stage handled.");
            self.add(labels, "tappet_stage_keys", Level(stage.keys), "The stage's instances.");
            self.latency(
                labels,
                "tappet_stage_latency_seconds",
                stage.latency,
                "From a post to this stage's end, lately.",
            );
        }
        for node in &status.nodes {
            let labels = &with(program, "node", &node.name);
            self.add(labels, "tappet_node_up", Level((node.state == "up").into()), "1 while the node takes slices.");
            self.add(labels, "tappet_node_load", Measure(node.load), "Its load with every copy active.");
            for role in ["primary", "secondary"] {
                for mode in ["active", "passive", "rebuilding"] {
                    let copies = node.slices.iter().filter(|slice| slice.role == role && slice.mode == mode).count();
                    let labels = &with(&with(labels, "role", role), "mode", mode);
                    self.add(labels, "tappet_replicas", Level(copies as u64), "Copies of slices on the node.");
                }
            }
        }
    }
}

impl Collector for Samples {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for ((name, help), samples) in &self.0 {
            let kind = if matches!(samples[0].1, Count(_)) { MetricType::Counter } else { MetricType::Gauge };
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (labels, number) in samples {
                let mut sample = family.encode_family(labels)?;
                match number {
                    Count(count) => sample.encode_counter::<NoLabelSet, _, u64>(count, None),
                    Level(level) => sample.encode_gauge(level),
                    Measure(measure) => sample.encode_gauge(measure),
                }?;
            }
        }
        Ok(())
    }
}
