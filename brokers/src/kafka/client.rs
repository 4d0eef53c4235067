//! What reading and writing share: settings, errors, and asking about a topic.

use std::ops::Deref;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use crate::background::ANSWER_WITHIN;
use crate::{Address, Error, Result, Stop, tls};

/// Keeps the reason for the client's latest trouble, which its calls report only as a code.
#[derive(Default)]
pub struct Trouble(Mutex<Option<Error>>);

impl Trouble {
    pub fn take(&self) -> Option<Error> {
        self.0.lock().unwrap().take()
    }
}

impl ClientContext for Trouble {
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("librdkafka: {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let error = match error.rdkafka_error_code() {
            Some(Code::Authentication | Code::SaslAuthenticationFailed) => Error::refused(reason),
            Some(Code::SSL) if reason.contains("certificate") => Error::refused(reason),
            // These only sum up others, or are no trouble.
            Some(Code::AllBrokersDown | Code::PartitionEOF) => return,
            _ => Error::transient(reason),
        };
        let mut latest = self.0.lock().unwrap();
        if !error.is_transient() || latest.as_ref().is_none_or(Error::is_transient) {
            *latest = Some(error);
        }
    }
}

impl ConsumerContext for Trouble {}

pub fn config(address: &Address) -> Result<ClientConfig> {
    let mut config = ClientConfig::new();
    let protocol = match (address.text("user").is_some(), address.uses_tls()) {
        (false, false) => "plaintext",
        (false, true) => "ssl",
        (true, false) => "sasl_plaintext",
        (true, true) => "sasl_ssl",
    };
    config
        .set_log_level(RDKafkaLogLevel::Warning)
        .set("bootstrap.servers", address.host_list())
        .set("client.id", "tappet")
        .set("security.protocol", protocol)
        .set("allow.auto.create.topics", "false")
        .set("enable.metrics.push", "false")
        .set("socket.keepalive.enable", "true")
        .set("socket.nagle.disable", "true")
        .set("reconnect.backoff.max.ms", "2000");
    if let Some((user, password)) = address.text("user").zip(address.secret("password")?) {
        let mechanism = address.text("sasl").unwrap_or("plain").to_uppercase();
        config.set("sasl.mechanism", mechanism).set("sasl.username", user).set("sasl.password", password);
    }
    if address.uses_tls() {
        // This says better than OpenSSL what is wrong with a file.
        tls::client(address)?;
        config.set("ssl.ca.location", address.text("ca").unwrap_or("probe"));
        if let Some((cert, key)) = address.text("cert").zip(address.text("cert-key")) {
            config.set("ssl.certificate.location", cert).set("ssl.key.location", key);
        }
    }
    Ok(config)
}

pub fn cannot_create(error: KafkaError) -> Error {
    match error {
        // Its own text quotes the value.
        KafkaError::ClientConfig(_, _, name, _) => Error::fatal(format!("librdkafka refuses the value of {name}")),
        error => Error::fatal(error),
    }
}

pub fn explain(error: KafkaError) -> Error {
    match error.rdkafka_error_code() {
        Some(Code::UnknownTopicOrPartition | Code::UnknownTopic) => Error::refused("the topic does not exist"),
        Some(code @ (Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed)) => Error::refused(code),
        Some(code) => Error::transient(code),
        None => Error::transient(error),
    }
}

/// A client that is dropped on another thread, since closing one can wait long for a broker that is down.
pub struct Detached<T: Send + 'static>(Option<T>);

impl<T: Send> Detached<T> {
    pub fn new(client: T) -> Self {
        Detached(Some(client))
    }
}

impl<T: Send> Deref for Detached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is there until dropped")
    }
}

impl<T: Send> Drop for Detached<T> {
    fn drop(&mut self) {
        let (client, (alive, gone)) = (self.0.take(), mpsc::channel::<()>());
        let _ = std::thread::Builder::new().spawn(move || drop((client, alive)));
        let _ = gone.recv_timeout(Duration::from_secs(2));
    }
}

/// A consumer of one topic. It is assigned partitions and joins no group, so nothing is ever rebalanced.
pub struct Topic {
    pub consumer: Detached<BaseConsumer<Trouble>>,
    pub name: String,
}

impl Topic {
    /// Connects, and counts the partitions.
    pub fn open(address: &Address, isolation: &str, stop: &Stop) -> Result<(Topic, usize)> {
        let mut config = config(address)?;
        config
            // librdkafka wants one even to assign.
            .set("group.id", address.text("group").unwrap_or("tappet"))
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("enable.partition.eof", "true")
            .set("auto.offset.reset", "error")
            .set("isolation.level", isolation)
            .set("check.crcs", "true")
            .set("fetch.wait.max.ms", "100")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.error.backoff.ms", "100")
            .set("queued.max.messages.kbytes", "16384");
        let consumer = config.create_with_context(Trouble::default()).map_err(cannot_create)?;
        let topic = Topic { consumer: Detached::new(consumer), name: address.topic.clone() };
        let (started, mut patience) = (Instant::now(), Duration::from_millis(500));
        loop {
            let error = match topic.partitions(patience) {
                Ok(count) => return Ok((topic, count)),
                Err(error) if error.is_transient() => error,
                Err(error) => return Err(error),
            };
            stop.sleep(Duration::from_millis(20))?;
            while topic.consumer.poll(Duration::from_millis(10)).is_some() {}
            match topic.consumer.context().take() {
                Some(reason) if !reason.is_transient() || address.hosts.len() == 1 => return Err(reason),
                reason if started.elapsed() > ANSWER_WITHIN => return Err(reason.unwrap_or(error)),
                _ => patience = (2 * patience).min(ANSWER_WITHIN / 2),
            }
        }
    }

    pub fn partitions(&self, patience: Duration) -> Result<usize> {
        let metadata = self.consumer.fetch_metadata(Some(&self.name), patience).map_err(explain)?;
        let topic = metadata.topics().first().ok_or_else(|| Error::transient("the broker does not list the topic"))?;
        match topic.error() {
            Some(code) => Err(explain(KafkaError::MetadataFetch(code.into()))),
            None if topic.partitions().is_empty() => Err(Error::transient("the topic has no partitions yet")),
            None => Ok(topic.partitions().len()),
        }
    }

    pub fn list(&self, offsets: impl IntoIterator<Item = (usize, Offset)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(&self.name, partition as i32, offset).expect("the offset is not negative");
        }
        list
    }

    /// Each partition's first offset, for `Offset::Beginning`, or the one after its last, for `Offset::End`.
    pub fn bounds(&self, partitions: usize, side: Offset, patience: Duration) -> Result<Vec<u64>> {
        let asked = self.list((0..partitions).map(|partition| (partition, side)));
        let answer = self.consumer.offsets_for_times(asked, patience).map_err(explain)?;
        let bound = |partition| match offset_in(&answer, &self.name, partition) {
            Some(offset) => Ok(offset),
            None => Err(Error::transient(format!("partition {partition} has no leader that answers"))),
        };
        (0..partitions).map(bound).collect()
    }
}

pub fn offset_in(list: &TopicPartitionList, topic: &str, partition: usize) -> Option<u64> {
    match list.find_partition(topic, partition as i32).filter(|entry| entry.error().is_ok())?.offset() {
        Offset::Offset(offset) => offset.try_into().ok(),
        _ => None,
    }
}

pub fn at(offset: u64) -> Offset {
    Offset::Offset(offset.try_into().unwrap_or(i64::MAX))
}
