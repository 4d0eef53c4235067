//! Brokers on loopback, for the tests of this crate and of those that use it.
//!
//! NATS and Mosquitto are the real servers, which `scripts/fetch-server` unpacks. Kafka is librdkafka's mock cluster.

mod certificates;
mod mock_kafka;
mod server;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::background::block_on;
use crate::nats::Connection;
use crate::{Address, Inlet, Kind, Outlet, Position, Scheme, Stop, Writer};
pub use certificates::Certificates;
pub use mock_kafka::MockKafka;
use server::Server;
pub use server::free_port;

/// How long a test waits for anything. It is only reached when something is wrong.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Broker {
    backend: Backend,
    scheme: Scheme,
    /// What this harness adds to an address, to be let in.
    options: String,
    /// MQTT keeps only what a session has asked for, so each topic has one: its position, and what it has had.
    sessions: Mutex<HashMap<String, (Position, Vec<String>)>>,
    _folder: TempDir,
}

enum Backend {
    Process(Server),
    Mock(MockKafka),
}

impl Broker {
    /// Starts one that lets anybody in. Servers are kept in `cache`. If one cannot be fetched, the test should be
    /// skipped, unless `TAPPET_REQUIRE_SERVERS` is set, which makes that a failure.
    pub fn start(scheme: Scheme, cache: impl AsRef<Path>) -> Option<Broker> {
        Broker::configured(scheme, cache, "", "")
    }

    /// Adds `settings` to the server's configuration file, and `options` to this harness's addresses.
    pub fn configured(scheme: Scheme, cache: impl AsRef<Path>, settings: &str, options: &str) -> Option<Broker> {
        let folder = tempfile::tempdir().unwrap();
        let backend = match scheme {
            Scheme::Kafka => Backend::Mock(MockKafka::start()),
            _ => Backend::Process(Server::start(scheme, cache.as_ref(), folder.path(), settings)?),
        };
        Some(Broker { backend, scheme, options: options.to_owned(), sessions: Mutex::default(), _folder: folder })
    }

    /// Writes a file for Mosquitto's `password_file`.
    pub fn mosquitto_passwords(cache: impl AsRef<Path>, file: &Path, user: &str, password: &str) -> Option<()> {
        let mut command = server::program(&server::fetch("mosquitto", cache.as_ref())?, "mosquitto_passwd");
        assert!(command.args(["-b", "-c"]).arg(file).args([user, password]).status().unwrap().success());
        Some(())
    }

    /// The address of a topic, without options.
    pub fn url(&self, topic: &str) -> String {
        match &self.backend {
            Backend::Mock(kafka) => format!("kafka://127.0.0.1:{}/{topic}", kafka.port()),
            Backend::Process(server) if self.scheme == Scheme::Nats => {
                format!("nats://127.0.0.1:{}/{topic}", server.port)
            }
            Backend::Process(server) => format!("mqtt://127.0.0.1:{}/{topic}", server.port),
        }
    }

    /// The address of a topic, with the harness's options and these.
    pub fn address(&self, topic: &str, options: &str) -> Address {
        format!("{}?{}&{options}", self.url(topic), self.options).parse().unwrap()
    }

    /// Makes a topic; on NATS, a stream of that name for the subject and those below it, whose duplicate window is too
    /// short to hide a repeat. Only Kafka has partitions.
    pub fn create(&self, topic: &str, partitions: usize) {
        match self.scheme {
            Scheme::Kafka => self.kafka().create(topic, partitions),
            Scheme::Nats => {
                let config = json!({ "name": topic, "subjects": [topic, format!("{topic}.>")], "duplicate_window": 100_000_000 });
                self.jetstream(&format!("STREAM.CREATE.{topic}"), config);
            }
            _ => {
                let inlet = Inlet::open(&self.address(&format!("{topic}/#"), ""), None).unwrap();
                self.sessions.lock().unwrap().insert(topic.to_owned(), (inlet.position().clone(), Vec::new()));
            }
        }
    }

    /// Returns when the broker has acknowledged them all.
    pub fn publish(&self, topic: &str, partition: usize, messages: impl IntoIterator<Item: AsRef<[u8]>>) {
        if let Backend::Mock(kafka) = &self.backend {
            return kafka.publish(topic, partition, messages);
        }
        let writer = Writer { id: Writer::random_id(), memo: None, shared: false };
        let mut outlet = Outlet::open(&self.address(topic, ""), writer, &Stop::default()).unwrap();
        for (number, message) in (0..).zip(messages) {
            outlet.send(number, message.as_ref()).unwrap();
        }
        outlet.close().unwrap();
    }

    /// Everything in a topic so far, but for ticks; on Kafka, one partition after another.
    pub fn read(&self, topic: &str) -> Vec<String> {
        if self.scheme == Scheme::Mqtt {
            return self.read_session(topic);
        }
        let mut inlet = Inlet::open_patiently(&self.address(topic, "until=end"), None, &Stop::default()).unwrap();
        let (mut partitions, started) = (vec![Vec::new(); inlet.partitions()], Instant::now());
        loop {
            let batch = inlet.receive(Duration::from_millis(100)).unwrap();
            for (texts, partition) in partitions.iter_mut().zip(&batch.partitions) {
                let data = partition.messages.iter().filter(|message| message.kind == Kind::Data);
                texts.extend(data.map(|message| String::from_utf8_lossy(message.payload).into_owned()));
            }
            if batch.ended {
                return partitions.concat();
            }
            assert!(started.elapsed() < PATIENCE, "{topic} did not end");
        }
    }

    fn read_session(&self, topic: &str) -> Vec<String> {
        let mut sessions = self.sessions.lock().unwrap();
        let (position, texts) = sessions.get_mut(topic).expect("the topic was created");
        let (last, started) = (format!("end {}", Writer::random_id()), Instant::now());
        self.publish(&format!("{topic}/end"), 0, [&last]);
        let mut inlet = Inlet::open(&self.address(&format!("{topic}/#"), ""), Some(position)).unwrap();
        let mut ended = false;
        while !ended {
            let batch = inlet.receive(Duration::from_millis(100)).unwrap();
            for text in batch.partitions[0].messages.iter().map(|message| String::from_utf8_lossy(message.payload)) {
                ended |= text == last;
                texts.extend((!text.starts_with("end ")).then(|| text.into_owned()));
            }
            *position = batch.position.clone();
            inlet.acknowledge(position).unwrap();
            assert!(started.elapsed() < PATIENCE, "{topic} did not end");
        }
        texts.clone()
    }

    /// Takes the broker down, keeping what it has stored. NATS is killed, and Mosquitto is asked to save and exit.
    pub fn stop(&self) {
        match &self.backend {
            Backend::Process(server) => server.stop(),
            Backend::Mock(kafka) => kafka.set_up(false),
        }
    }

    pub fn resume(&self) {
        match &self.backend {
            Backend::Process(server) => server.resume(),
            Backend::Mock(kafka) => kafka.set_up(true),
        }
    }

    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    pub fn kafka(&self) -> &MockKafka {
        let Backend::Mock(kafka) = &self.backend else { panic!("this broker is not Kafka") };
        kafka
    }

    /// Calls the JetStream API, as with `STREAM.PURGE.orders`.
    pub fn jetstream(&self, call: &str, body: Value) -> Value {
        self.try_jetstream(call, body).unwrap()
    }

    pub fn try_jetstream(&self, call: &str, body: Value) -> crate::Result<Value> {
        block_on(async { Connection::open(&self.address("any", "")).await?.call(call, body).await })
    }
}
