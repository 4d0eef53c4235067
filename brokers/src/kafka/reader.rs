//! The Kafka source: every partition of one topic, from offsets that the caller keeps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message as _, Offset};

use super::client::{Topic, at, explain, offset_in};
use super::watcher::Watcher;
use crate::background::ANSWER_WITHIN;
use crate::inlet::Source;
use crate::position::{Place, report_gap};
use crate::warning::warn_capped;
use crate::{Address, Batch, Error, Health, Kind, Message, Position, Progress, Result, Stop};

const COMMIT_EVERY: Duration = Duration::from_secs(1);

pub struct Reader {
    address: Address,
    watcher: Watcher,
    topic: Arc<Topic>,
    lanes: Vec<Lane>,
    /// The broker refused an offset, and the partition stands still until that is looked into.
    out_of_range: bool,
    /// What has been acknowledged and not yet told to the group, and when it was last told.
    uncommitted: Option<Vec<u64>>,
    committed: Instant,
}

/// One partition.
struct Lane {
    next: u64,
    /// Where it ended when the inlet was opened.
    first_end: u64,
    paused: bool,
}

/// Where to go on in a partition that now holds `first..end`.
fn resume_at(address: &Address, partition: usize, next: u64, first: u64, end: u64) -> Result<u64> {
    if next < first {
        let last = first - 1;
        report_gap(address, &format!("partition {partition} dropped offsets {next} to {last} before they were read"))?;
    } else if next > end {
        report_gap(address, &format!("partition {partition} was read up to offset {next}, and now ends at {end}"))?;
    }
    Ok(if (first..=end).contains(&next) { next } else { first })
}

impl Reader {
    pub fn open(address: &Address, position: Option<&Position>, health: &Health) -> Result<Reader> {
        let stored = Place::read(address, position)?;
        let (topic, count) = Topic::open(address, "read_committed", &Stop::default())?;
        let firsts = topic.bounds(count, Offset::Beginning, ANSWER_WITHIN)?;
        let ends = topic.bounds(count, Offset::End, ANSWER_WITHIN)?;
        let wanted: Vec<Option<u64>> = match stored {
            Some(place) => {
                if place.offsets.len() > count {
                    let had = place.offsets.len();
                    report_gap(address, &format!("the topic had {had} partitions, and now has {count}"))?;
                }
                (0..count).map(|partition| Some(place.offset(partition))).collect()
            }
            None if address.text("group").is_some() => {
                let all = topic.list((0..count).map(|partition| (partition, Offset::Invalid)));
                let committed = topic.consumer.committed_offsets(all, ANSWER_WITHIN).map_err(explain)?;
                (0..count).map(|partition| offset_in(&committed, &topic.name, partition)).collect()
            }
            None => vec![None; count],
        };
        let starts = if address.text("start") == Some("latest") { &ends } else { &firsts };
        let mut lanes = Vec::new();
        for (partition, wanted) in wanted.into_iter().enumerate() {
            let next =
                resume_at(address, partition, wanted.unwrap_or(starts[partition]), firsts[partition], ends[partition])?;
            lanes.push(Lane { next, first_end: ends[partition], paused: false });
        }
        let topic = Arc::new(topic);
        let watcher = Watcher::start(topic.clone(), ends, health.clone())?;
        let (address, committed) = (address.clone(), Instant::now());
        let reader = Reader { address, watcher, topic, lanes, out_of_range: false, uncommitted: None, committed };
        reader.fetch(0..count)?;
        Ok(reader)
    }

    fn fetch(&self, partitions: impl IntoIterator<Item = usize>) -> Result<()> {
        let list = self.topic.list(partitions.into_iter().map(|partition| (partition, at(self.lanes[partition].next))));
        self.topic.consumer.incremental_assign(&list).map_err(Error::fatal)
    }

    fn stop_fetching(&self, partitions: impl IntoIterator<Item = usize>) -> Result<()> {
        let list = self.topic.list(partitions.into_iter().map(|partition| (partition, Offset::Invalid)));
        self.topic.consumer.incremental_unassign(&list).map_err(Error::fatal)
    }

    fn add_new_partitions(&mut self, batch: &mut Batch) -> Result<()> {
        let (had, count) = (self.lanes.len(), self.watcher.view().ends.len());
        if count > had && !self.address.ends() {
            tracing::info!("{}: the topic now has {count} partitions", self.address);
            self.lanes.resize_with(count, || Lane { next: 0, first_end: 0, paused: false });
            batch.partitions.resize_with(count, Default::default);
            self.fetch(had..count)?;
        }
        Ok(())
    }

    fn look_into_range(&mut self) -> Result<()> {
        let bounds = |side| self.topic.bounds(self.lanes.len(), side, Duration::from_secs(2));
        let (Ok(firsts), Ok(ends)) = (bounds(Offset::Beginning), bounds(Offset::End)) else { return Ok(()) };
        for (partition, lane) in self.lanes.iter_mut().enumerate() {
            lane.next = resume_at(&self.address, partition, lane.next, firsts[partition], ends[partition])?;
            lane.first_end = lane.first_end.min(ends[partition]);
        }
        self.out_of_range = false;
        let running = || (0..self.lanes.len()).filter(|partition| !self.lanes[*partition].paused);
        self.stop_fetching(running())?;
        self.fetch(running())
    }

    /// Fills the batch, and says whether it had to be closed with more waiting.
    fn poll(&mut self, wait: Duration, batch: &mut Batch) -> Result<bool> {
        let (topic, ends, started) = (self.topic.clone(), self.address.ends(), Instant::now());
        let (mut count, mut bytes) = (0, 0);
        while count < Batch::MESSAGES_MAX && bytes < Batch::BYTES_MAX {
            let done = count > 0 || self.out_of_range || self.has_ended();
            match topic.consumer.poll(if done { Duration::ZERO } else { wait.saturating_sub(started.elapsed()) }) {
                None => return Ok(false),
                Some(Ok(message)) => {
                    let (partition, offset) = (message.partition() as usize, message.offset() as u64);
                    let lane = &mut self.lanes[partition];
                    if lane.paused || offset < lane.next {
                        continue;
                    }
                    if ends && offset >= lane.first_end {
                        lane.next = lane.next.max(lane.first_end);
                        self.pause(partition, true)?;
                        continue;
                    }
                    lane.next = offset + 1;
                    let payload = message.payload().unwrap_or_default();
                    let time = message.timestamp().to_millis().and_then(|millis| millis.checked_mul(1_000_000));
                    batch.partitions[partition].messages.push(Message { payload, offset, time, kind: Kind::Data });
                    (count, bytes) = (count + 1, bytes + payload.len());
                }
                Some(Err(error)) => self.handle(error)?,
            }
        }
        Ok(true)
    }

    fn handle(&mut self, error: KafkaError) -> Result<()> {
        match error {
            // Transaction markers and compaction leave offsets that no message has.
            KafkaError::PartitionEOF(partition) if !self.lanes[partition as usize].paused => {
                let positions = self.topic.consumer.position().ok();
                let reached = positions.and_then(|list| offset_in(&list, &self.topic.name, partition as usize));
                let lane = &mut self.lanes[partition as usize];
                lane.next = lane.next.max(lane.first_end).max(reached.filter(|_| !self.address.ends()).unwrap_or(0));
            }
            KafkaError::PartitionEOF(_) => {}
            KafkaError::MessageConsumption(Code::AutoOffsetReset | Code::OffsetOutOfRange | Code::LogTruncation) => {
                self.out_of_range = true;
            }
            KafkaError::MessageConsumption(Code::GroupAuthorizationFailed) if self.address.text("group").is_none() => {}
            // librdkafka would pass over what it cannot decode.
            KafkaError::MessageConsumptionFatal(code)
            | KafkaError::MessageConsumption(code @ (Code::BadMessage | Code::BadCompression | Code::NotImplemented)) =>
            {
                return Err(self.topic.consumer.context().take().map_or(Error::fatal(code), Error::fatal));
            }
            KafkaError::MessageConsumption(code @ Code::TopicAuthorizationFailed) => return Err(Error::refused(code)),
            // The watcher logs these, if they last.
            KafkaError::MessageConsumption(Code::BrokerTransportFailure | Code::AllBrokersDown | Code::Resolve) => {
                self.watcher.view().doubt()
            }
            error => {
                warn_capped!("{}: {error}", self.address);
                self.watcher.view().doubt();
            }
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        self.address.ends() && self.lanes.iter().all(|lane| lane.next >= lane.first_end)
    }

    fn commit(&mut self) {
        if let Some(offsets) = self.uncommitted.take() {
            let list = self.topic.list(offsets.into_iter().map(at).enumerate());
            if let Err(error) = self.topic.consumer.commit(&list, CommitMode::Async) {
                warn_capped!("{}: cannot commit the group's offsets: {error}", self.address);
            }
            self.committed = Instant::now();
        }
    }
}

impl Source for Reader {
    fn receive(&mut self, wait: Duration, batch: &mut Batch) -> Result<()> {
        self.add_new_partitions(batch)?;
        if self.out_of_range {
            self.look_into_range()?;
        }
        if self.committed.elapsed() >= COMMIT_EVERY && self.watcher.view().is_current() {
            self.commit();
        }
        let overflowed = self.poll(wait, batch)?;
        let view = self.watcher.view();
        for ((lane, partition), end) in self.lanes.iter().zip(&mut batch.partitions).zip(&view.ends) {
            let lag = if self.address.ends() { lane.first_end } else { *end }.saturating_sub(lane.next);
            partition.lag = Some(lag);
            partition.progress = match lag {
                0 if self.address.ends() => Progress::CaughtUp,
                _ if !view.is_current() => Progress::Disconnected,
                0 if !lane.paused && !overflowed && !self.out_of_range => Progress::CaughtUp,
                _ => Progress::Backlog,
            };
        }
        batch.ended = self.has_ended();
        Ok(())
    }

    fn position(&self) -> Position {
        Place::new(&self.address, self.lanes.iter().map(|lane| lane.next).collect()).position()
    }

    fn acknowledge(&mut self, position: &Position) -> Result<()> {
        if self.address.text("group").is_some() {
            self.uncommitted = Place::read(&self.address, Some(position))?.map(|place| place.offsets);
        }
        Ok(())
    }

    fn partitions(&self) -> usize {
        self.lanes.len()
    }

    fn pause(&mut self, partition: usize, paused: bool) -> Result<()> {
        if std::mem::replace(&mut self.lanes[partition].paused, paused) == paused {
            return Ok(());
        }
        if paused { self.stop_fetching([partition]) } else { self.fetch([partition]) }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.commit();
    }
}
