//! The Kafka sink. The idempotent producer stops repeats while it lives, and reading back stops them after it.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, Headers, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message as _, Offset};
use serde_json::value::RawValue;

use super::client::{Detached, Topic, Trouble, at, cannot_create, config, explain};
use crate::background::ANSWER_WITHIN;
use crate::outlet::{Sink, message_id, number_in};
use crate::{Address, Error, Health, Message, Result, Stop, Writer};

const ID_HEADER: &str = "tappet-id";
const SETTLE_DEFAULT: Duration = Duration::from_secs(2);
/// Marks in partitions that only others write to are moved on this often, to keep reading back short.
const REFRESH_MARKS_EVERY: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

pub struct Publisher {
    address: Address,
    writer: String,
    stop: Stop,
    health: Health,
    link: Option<Link>,
}

struct Link {
    producer: Detached<ThreadedProducer<Reports>>,
    topic: Topic,
    marks_refreshed: Instant,
}

#[derive(Default)]
struct Reports {
    trouble: Trouble,
    tally: Mutex<Tally>,
    settled: std::sync::Condvar,
}

#[derive(Default)]
struct Tally {
    awaited: usize,
    failure: Option<Error>,
    marks: Vec<u64>,
}

impl Tally {
    fn raise_mark(&mut self, partition: usize, offset: u64) {
        self.marks.resize(self.marks.len().max(partition + 1), 0);
        self.marks[partition] = self.marks[partition].max(offset);
    }
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.trouble.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.trouble.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, report: &DeliveryResult<'_>, (): ()) {
        let mut tally = self.tally.lock().unwrap();
        match report {
            // A retry that the broker recognised may come back without an offset.
            Ok(message) => tally.raise_mark(message.partition() as usize, (message.offset() + 1).max(0) as u64),
            // One refusal fails all that follow it, and the reports come in any order.
            Err((error, _)) if tally.failure.as_ref().is_none_or(Error::is_transient) => {
                tally.failure = Some(cannot_produce(error.clone()));
            }
            Err(_) => {}
        }
        tally.awaited = tally.awaited.saturating_sub(1);
        if tally.awaited == 0 {
            self.settled.notify_one();
        }
    }
}

fn cannot_produce(error: KafkaError) -> Error {
    match error.rdkafka_error_code() {
        Some(code @ (Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::InvalidRecord)) => {
            Error::fatal(format!("a message was refused: {code}"))
        }
        _ => explain(error),
    }
}

/// A field of a JSON object: a string's text, or any other value as it is written. Null is no key.
fn key_of(message: &Message<'_>, field: &str) -> Result<Option<String>> {
    let fields = serde_json::from_slice::<BTreeMap<String, &RawValue>>(message.payload).unwrap_or_default();
    match fields.get(field).map(|value| value.get()) {
        Some("null") => Ok(None),
        Some(value) => Ok(Some(serde_json::from_str(value).unwrap_or_else(|_| value.to_owned()))),
        None => Err(Error::fatal(format!("message {} is not a JSON object with the `key-field`", message.offset))),
    }
}

impl Publisher {
    pub fn new(address: &Address, writer: &Writer, stop: &Stop, health: &Health) -> Publisher {
        let (address, writer) = (address.clone(), writer.id.clone());
        Publisher { address, writer, stop: stop.clone(), health: health.clone(), link: None }
    }

    /// The numbers of this writer's messages between the marks and the ends.
    fn read_back(&self, topic: &Topic, marks: &[u64], ends: &[u64]) -> Result<Vec<u64>> {
        let firsts = topic.bounds(ends.len(), Offset::Beginning, ANSWER_WITHIN)?;
        let mut unread = BTreeMap::new();
        for (partition, (&first, &end)) in firsts.iter().zip(ends).enumerate() {
            // A mark beyond the end is another topic's.
            let mark = marks.get(partition).copied().filter(|mark| *mark <= end).unwrap_or(0);
            if mark < first {
                tracing::warn!("{}: outputs that partition {partition} has dropped may be sent again", self.address);
            }
            if mark.max(first) < end {
                unread.insert(partition, at(mark.max(first)));
            }
        }
        topic.consumer.assign(&topic.list(unread.clone())).map_err(explain)?;
        let (mut found, mut heard) = (Vec::new(), Instant::now());
        while !unread.is_empty() {
            self.stop.check()?;
            match topic.consumer.poll(POLL) {
                Some(Ok(message)) => {
                    let id =
                        message.headers().and_then(|headers| headers.iter().find(|header| header.key == ID_HEADER));
                    found.extend(id.and_then(|id| number_in(str::from_utf8(id.value?).ok()?, &self.writer)));
                    if message.offset() as u64 + 1 >= ends[message.partition() as usize] {
                        unread.remove(&(message.partition() as usize));
                    }
                    heard = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => drop(unread.remove(&(partition as usize))),
                None | Some(Err(KafkaError::MessageConsumption(Code::GroupAuthorizationFailed))) => {
                    if heard.elapsed() > ANSWER_WITHIN {
                        return Err(Error::transient("the topic cannot be read back"));
                    }
                }
                Some(Err(error)) => return Err(explain(error)),
            }
        }
        topic.consumer.unassign().map_err(explain)?;
        Ok(found)
    }

    fn producer(&self) -> Result<ThreadedProducer<Reports>> {
        let mut config = config(&self.address)?;
        config
            .set("enable.idempotence", "true")
            .set("enable.gapless.guarantee", "true")
            .set("message.timeout.ms", "0")
            .set("linger.ms", "1")
            // As Java's producer does, so that equal keys meet whoever writes them.
            .set("partitioner", "murmur2")
            .set("compression.type", self.address.text("compression").unwrap_or("none"));
        config.create_with_context(Reports::default()).map_err(cannot_create)
    }
}

impl Sink for Publisher {
    fn connect(&mut self, marks: Option<&[u64]>) -> Result<Vec<u64>> {
        self.link = None;
        let (topic, count) = Topic::open(&self.address, "read_uncommitted", &self.stop)?;
        let producer = Detached::new(self.producer()?);
        if marks.is_some() {
            // The last producer's requests may still be on their way, or waiting to be replicated.
            self.stop.sleep(self.address.span("settle").unwrap_or(SETTLE_DEFAULT))?;
        }
        let ends = topic.bounds(count, Offset::End, ANSWER_WITHIN)?;
        let found = marks.map(|marks| self.read_back(&topic, marks, &ends)).transpose()?;
        producer.context().tally.lock().unwrap().marks = ends;
        self.link = Some(Link { producer, topic, marks_refreshed: Instant::now() });
        Ok(found.unwrap_or_default())
    }

    fn deliver(&mut self, messages: &[Message<'_>], _done: &mut usize) -> Result<()> {
        let link = self.link.as_mut().expect("the outlet connects first");
        let reports = link.producer.context();
        if link.marks_refreshed.elapsed() >= REFRESH_MARKS_EVERY {
            while link.topic.consumer.poll(Duration::ZERO).is_some() {}
            let count = reports.tally.lock().unwrap().marks.len();
            let ends = link.topic.bounds(count, Offset::End, Duration::from_secs(1)).unwrap_or_default();
            let mut tally = reports.tally.lock().unwrap();
            ends.into_iter().enumerate().for_each(|(partition, end)| tally.raise_mark(partition, end));
            link.marks_refreshed = Instant::now();
        }

        reports.tally.lock().unwrap().awaited = messages.len();
        let key_field = self.address.text("key-field");
        for message in messages {
            let id = message_id(&self.writer, message.offset);
            let headers = OwnedHeaders::new_with_capacity(1).insert(Header { key: ID_HEADER, value: Some(&id) });
            let key = key_field.map(|field| key_of(message, field)).transpose()?.flatten();
            let record = BaseRecord::to(&link.topic.name).payload(message.payload).headers(headers);
            // One partition keeps the outputs in order.
            let record = match &key {
                Some(key) => record.key(key),
                None => record.partition(0),
            };
            match link.producer.send(record) {
                Ok(()) => {}
                Err((KafkaError::MessageProduction(Code::Fatal), _)) => break,
                Err((KafkaError::MessageProduction(Code::MessageSizeTooLarge), _)) => {
                    let (number, bytes) = (message.offset, message.payload.len());
                    return Err(Error::fatal(format!("message {number}, of {bytes} bytes, is too large for Kafka")));
                }
                Err((error, _)) => return Err(cannot_produce(error)),
            }
        }
        loop {
            let tally = reports.tally.lock().unwrap();
            let (tally, _) = reports.settled.wait_timeout_while(tally, POLL, |tally| tally.awaited > 0).unwrap();
            if tally.awaited == 0 {
                reports.trouble.take();
                return tally.failure.clone().map_or(Ok(()), Err);
            }
            drop(tally);
            self.stop.check()?;
            if let Some((_, reason)) = link.producer.client().fatal_error() {
                // The report that has the cause may still be on its way.
                self.stop.sleep(POLL)?;
                return Err(reports.tally.lock().unwrap().failure.clone().unwrap_or_else(|| Error::transient(reason)));
            }
            if let Some(trouble) = reports.trouble.take() {
                self.health.down(&trouble);
            }
        }
    }

    fn marks(&self) -> Vec<u64> {
        self.link.as_ref().map_or(Vec::new(), |link| link.producer.context().tally.lock().unwrap().marks.clone())
    }
}
