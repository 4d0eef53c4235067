//! Writing to an address.
//!
//! Every message carries its writer and number. After a crash or a lost connection, a sink that can be read looks
//! through what lies beyond the memo's marks, and the messages that it finds there are not sent again. That needs
//! neither transactions nor a broker's memory of recent ids.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::memo::Memo;
use crate::retry::{Backoff, random};
use crate::{Address, Batch, Error, Health, Kind, Message, Messages, Result, Scheme, Stop};

/// Each save costs two syncs of the disk.
const SAVE_EVERY: Duration = Duration::from_millis(250);

/// Who is writing.
#[derive(Clone, Debug)]
pub struct Writer {
    /// Names one numbered sequence of messages for ever, in up to 128 letters, digits, `-`, `.` and `_`.
    pub id: String,
    /// A file that the outlet keeps, to resume from. Without one, the writer is taken to have sent nothing yet.
    pub memo: Option<PathBuf>,
    /// Other processes write, or wrote, the same sequence under the same id. Only JetStream allows it.
    pub shared: bool,
}

impl Writer {
    pub fn random_id() -> String {
        format!("{:016x}", u64::from_le_bytes(random()))
    }
}

pub(crate) fn is_name(text: &str) -> bool {
    (1..=128).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

pub(crate) fn message_id(writer: &str, number: u64) -> String {
    format!("{writer}-{number}")
}

/// The number in a message's id, if the id is this writer's.
pub(crate) fn number_in(id: &str, writer: &str) -> Option<u64> {
    id.strip_prefix(writer)?.strip_prefix('-')?.parse().ok()
}

/// What each kind of outlet implements. A message's `offset` is its number.
pub(crate) trait Sink: Send {
    /// Makes a new connection, and gives the numbers of this writer's messages that lie beyond the marks.
    fn connect(&mut self, marks: Option<&[u64]>) -> Result<Vec<u64>>;

    /// Returns when the other side has them all. Otherwise `done` counts the first few that it is known to have.
    fn deliver(&mut self, messages: &[Message<'_>], done: &mut usize) -> Result<()>;

    /// Offsets before which no later message will be put.
    fn marks(&self) -> Vec<u64> {
        Vec::new()
    }

    /// How many messages to gather for one delivery.
    fn buffered_max(&self) -> usize {
        Batch::MESSAGES_MAX
    }

    fn close(&mut self) {}
}

/// A sink of numbered messages. After a crash, send again from any earlier point: the same number must bring the same
/// bytes.
pub struct Outlet {
    sink: Box<dyn Sink>,
    address: Address,
    writer: Writer,
    stop: Stop,
    health: Health,
    memo: Memo,
    saved: (Memo, Instant),
    connected: bool,
    /// The numbers that the sink was found to hold, from `memo.next` on, in order.
    found: Vec<u64>,
    pending: Messages,
    last_number: Option<u64>,
    scratch: Vec<u8>,
}

impl Outlet {
    /// Reads the memo. The connection is made when it is first needed.
    pub fn open(address: &Address, writer: Writer, stop: &Stop) -> Result<Outlet> {
        address.check_sink()?;
        if !is_name(&writer.id) {
            return Err(Error::fatal("a writer's id is up to 128 letters, digits, `-`, `.` and `_`").at(address));
        }
        if writer.shared && address.scheme() != Scheme::Nats {
            return Err(Error::fatal("only a JetStream output can have two writers").at(address));
        }
        let memo = Memo::load(writer.memo.as_deref(), address, &writer.id).map_err(|error| error.at(address))?;
        let health = Health::of(address);
        let sink: Box<dyn Sink> = match address.scheme() {
            Scheme::Tcp => Box::new(crate::tcp::Sender::new(address, stop)),
            Scheme::Webhook => Box::new(crate::webhook::Poster::new(address, &writer, stop)),
            #[cfg(feature = "kafka")]
            Scheme::Kafka => Box::new(crate::kafka::Publisher::new(address, &writer, stop, &health)),
            #[cfg(feature = "nats")]
            Scheme::Nats => Box::new(crate::nats::Publisher::new(address, &writer, stop)),
            #[cfg(feature = "mqtt")]
            Scheme::Mqtt => Box::new(crate::mqtt::Publisher::new(address, &writer, stop)),
            #[allow(unreachable_patterns, reason = "it is reached only in builds without a broker")]
            scheme => unreachable!("{scheme:?} was parsed without its feature"),
        };
        Ok(Outlet {
            sink,
            address: address.clone(),
            writer,
            stop: stop.clone(),
            health,
            saved: (memo.clone(), Instant::now()),
            memo,
            connected: false,
            found: Vec::new(),
            pending: Messages::default(),
            last_number: None,
            scratch: Vec::new(),
        })
    }

    /// Makes one attempt to connect now, so that a wrong address shows before there is anything to send.
    pub fn connect(&mut self) -> Result<()> {
        self.ensure_connected().map_err(|error| error.at(&self.address))
    }

    /// Every message numbered below this is delivered.
    pub fn resume_from(&self) -> u64 {
        self.memo.next
    }

    /// Buffers a message, unless it is delivered already, and flushes a full buffer. Numbers must ascend.
    pub fn send(&mut self, number: u64, payload: &[u8]) -> Result<()> {
        if number < self.memo.next {
            return Ok(());
        }
        if let Some(last) = self.last_number.filter(|last| *last >= number) {
            return Err(Error::fatal(format!("message {number} was sent after message {last}")).at(&self.address));
        }
        let payload = match self.address.text("id-field") {
            Some(field) => {
                with_id(payload, field, &self.writer.id, number, &mut self.scratch).map_err(|e| e.at(&self.address))?
            }
            None => payload,
        };
        self.last_number = Some(number);
        self.pending.push(Message { payload, offset: number, time: None, kind: Kind::Data });
        let full = self.pending.len() >= self.sink.buffered_max() || self.pending.as_lines().len() >= Batch::BYTES_MAX;
        if full { self.flush() } else { Ok(()) }
    }

    /// Returns when the other side has everything, however long an outage lasts. After an error the messages are still
    /// buffered.
    pub fn flush(&mut self) -> Result<()> {
        let mut backoff = Backoff::default();
        while !self.pending.is_empty() {
            let before = self.memo.next;
            match self.attempt() {
                Ok(()) => self.health.up(),
                Err(error) => {
                    self.connected = false;
                    if !(error.is_transient() || error.is_outage() && self.memo.next > 0) {
                        return Err(error.at(&self.address));
                    }
                    self.health.down(&error);
                    if self.memo.next > before {
                        backoff = Backoff::default();
                    }
                    self.save_if_due().and(self.stop.sleep(backoff.next())).map_err(|error| error.at(&self.address))?;
                }
            }
        }
        self.save_if_due().map_err(|error| error.at(&self.address))
    }

    /// Flushes, and brings the memo up to date.
    pub fn close(mut self) -> Result<()> {
        self.flush()?;
        self.sink.close();
        self.save().map_err(|error| error.at(&self.address))
    }

    pub fn health(&self) -> Health {
        self.health.clone()
    }

    fn ensure_connected(&mut self) -> Result<()> {
        if !self.connected {
            self.found = self.sink.connect(self.memo.marks.as_deref())?;
            self.found.sort_unstable();
            self.memo.marks.get_or_insert_with(|| self.sink.marks());
            if self.saved.0.marks.is_none() {
                self.save()?;
            }
            self.connected = true;
        }
        Ok(())
    }

    fn attempt(&mut self) -> Result<()> {
        self.ensure_connected()?;
        let is_new = |number| number >= self.memo.next && self.found.binary_search(&number).is_err();
        let messages: Vec<Message> = self.pending.iter().filter(|message| is_new(message.offset)).collect();
        let mut done = 0;
        if let Err(error) = self.sink.deliver(&messages, &mut done) {
            self.memo.next = messages[..done].last().map_or(self.memo.next, |message| message.offset + 1);
            return Err(error);
        }
        self.memo.next = self.last_number.map_or(0, |last| last.saturating_add(1));
        self.pending.clear();
        // The marks stay behind what an earlier process delivered until the replay has passed it.
        if self.found.last().is_none_or(|last| *last < self.memo.next) {
            self.found = Vec::new();
            self.memo.marks = Some(self.sink.marks());
        }
        Ok(())
    }

    fn save_if_due(&mut self) -> Result<()> {
        if self.saved.1.elapsed() >= SAVE_EVERY { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> Result<()> {
        if let Some(path) = self.writer.memo.as_ref().filter(|_| self.memo != self.saved.0) {
            self.memo.save(path)?;
            self.saved = (self.memo.clone(), Instant::now());
        }
        Ok(())
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        // A memo that lags is safe, so a failure here costs only some repeated work.
        let _ = self.save();
    }
}

/// The JSON object with the message's id as its last field.
fn with_id<'a>(payload: &[u8], field: &str, writer: &str, number: u64, into: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    use std::io::Write;

    let Some(fields) = payload.trim_ascii().strip_prefix(b"{").and_then(|rest| rest.strip_suffix(b"}")) else {
        return Err(Error::fatal(format!("`id-field` needs JSON objects, and message {number} is not one")));
    };
    let comma = if fields.trim_ascii().is_empty() { "" } else { "," };
    into.clear();
    into.push(b'{');
    into.extend_from_slice(fields);
    write!(into, r#"{comma}"{field}":"{writer}-{number}"}}"#).expect("memory takes any write");
    Ok(into)
}
