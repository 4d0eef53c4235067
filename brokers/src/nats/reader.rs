//! The JetStream source. The position is the caller's, so the server keeps nothing for it.

use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use tokio::sync::Notify;

use super::api::{Connection, StreamState};
use super::cursor::{Cursor, Delivery};
use crate::background::{Task, block_on};
use crate::inlet::Source;
use crate::position::{Place, report_gap};
use crate::queue::Queue;
use crate::retry::Backoff;
use crate::{Address, Batch, Error, Health, Kind, Message, Position, Progress, Result};

const TICK_HEADER: &str = "Tappet-Tick";

#[derive(Clone, Copy, Default)]
struct Mark {
    /// The subject has no unread message up to this sequence.
    passed: u64,
    /// The last message's sequence and the latest time read, by which a stream that was made anew is told.
    read: u64,
    time: u64,
}

pub struct Reader {
    shared: Arc<Shared>,
    mark: Mark,
    _reading: Task,
}

struct Shared {
    address: Address,
    queue: Queue<Mark>,
    tick_wanted: Notify,
}

struct Session {
    connection: Connection,
    stream: String,
    cursor: Cursor,
    mark: Mark,
    /// The stream's last sequence, when the session began.
    last_sequence: u64,
}

/// Whether retention has taken messages that follow `passed`. They may all have had other subjects, which cannot be
/// known any more.
fn check_kept(address: &Address, state: &StreamState, passed: u64) -> Result<()> {
    if state.first_seq > passed + 1 {
        let (first, last) = (passed + 1, state.first_seq - 1);
        report_gap(address, &format!("the stream dropped sequences {first} to {last} before they were read"))?;
    }
    Ok(())
}

fn is_another_stream(state: &StreamState, mark: Mark) -> bool {
    let first_time = state.first_ts.parse().map_or(0, jiff::Timestamp::as_nanosecond);
    state.last_seq < mark.passed || state.messages > 0 && state.first_seq <= mark.read && first_time > mark.time.into()
}

impl Session {
    async fn open(address: &Address, mark: Option<Mark>) -> Result<Session> {
        let connection = Connection::open(address).await?;
        let info = connection.find_stream(&address.topic).await?;
        let (stream, state) = (info.config.name, info.state);
        if info.config.retention != "limits" {
            return Err(Error::fatal(format!(
                "stream {stream} needs `limits` retention, to be read again after a crash"
            )));
        }
        let earliest = Mark { passed: state.first_seq.saturating_sub(1), ..Mark::default() };
        let mark = match mark {
            None if address.text("start") == Some("latest") => Mark { passed: state.last_seq, ..earliest },
            None => earliest,
            Some(mark) if is_another_stream(&state, mark) => {
                report_gap(address, &format!("stream {stream} has lost or replaced messages that were read from it"))?;
                earliest
            }
            Some(mark) => {
                check_kept(address, &state, mark.passed)?;
                Mark { passed: mark.passed.max(earliest.passed), ..mark }
            }
        };
        let cursor = Cursor::open(&connection, &stream, &address.topic, mark.passed, true).await?;
        Ok(Session { connection, stream, cursor, mark, last_sequence: state.last_seq })
    }

    /// Returns at the sequence `end`, if there is one.
    async fn read(&mut self, shared: &Shared, end: Option<u64>) -> Result<()> {
        let mut deliveries = Vec::new();
        loop {
            let beyond = end.and_then(|end| deliveries.iter().position(|next: &Delivery| next.sequence > end));
            deliveries.truncate(beyond.unwrap_or(usize::MAX));
            let ended =
                end.is_some() && (beyond.is_some() || self.cursor.pending == 0 && self.cursor.has_read_all().await?);
            self.hand_over(shared, &deliveries, ended).await;
            if ended {
                return Ok(());
            }
            self.cursor.next(&mut deliveries).await?;
            if deliveries.is_empty() {
                self.pass_other_subjects(&shared.address).await?;
            } else {
                self.check_jump(&shared.address, &deliveries).await?;
            }
        }
    }

    async fn hand_over(&mut self, shared: &Shared, deliveries: &[Delivery], ended: bool) {
        let (mark, pending) = (&mut self.mark, self.cursor.pending);
        let add = |contents: &mut crate::queue::Contents<Mark>| {
            for &Delivery { ref message, sequence, time } in deliveries {
                let is_tick = message.headers.as_ref().is_some_and(|headers| headers.get(TICK_HEADER).is_some());
                let kind = if is_tick && message.payload.is_empty() { Kind::Tick } else { Kind::Data };
                contents.messages.push(Message { payload: &message.payload, offset: sequence, time: Some(time), kind });
                *mark = Mark { passed: sequence, read: sequence, time: mark.time.max(time as u64) };
            }
            contents.progress = if pending == 0 { Progress::CaughtUp } else { Progress::Backlog };
            (contents.mark, contents.lag, contents.ended) = (*mark, Some(pending), ended);
        };
        shared.queue.push(add).await;
    }

    /// The server passes over what retention has removed as silently as over other subjects.
    async fn check_jump(&mut self, address: &Address, deliveries: &[Delivery]) -> Result<()> {
        let expected = (self.mark.passed + 1..).zip(deliveries).find(|(expected, next)| next.sequence != *expected);
        match expected {
            Some((missing, _)) => check_kept(address, &self.connection.stream(&self.stream).await?.state, missing - 1),
            None => Ok(()),
        }
    }

    /// Moves the position on while the subject is quiet, so that other subjects' old messages can expire without
    /// looking like a gap.
    async fn pass_other_subjects(&mut self, address: &Address) -> Result<()> {
        self.cursor.confirm_quiet().await?;
        let state = self.connection.stream(&self.stream).await?.state;
        if state.last_seq > self.mark.passed && self.cursor.pending == 0 && self.cursor.has_read_all().await? {
            // Asked again, since retention may be why the subject has nothing.
            check_kept(address, &self.connection.stream(&self.stream).await?.state, self.mark.passed)?;
            self.mark.passed = state.last_seq;
        }
        Ok(())
    }
}

async fn publish_ticks(connection: Connection, shared: &Shared) -> Result<()> {
    let concrete = |token| if token == "*" || token == ">" { "tappet-tick" } else { token };
    let subject = shared.address.topic.split('.').map(concrete).collect::<Vec<_>>().join(".");
    let mut headers = HeaderMap::new();
    headers.insert(TICK_HEADER, "1");
    loop {
        shared.tick_wanted.notified().await;
        let sent = connection.client.publish_with_headers(subject.clone(), headers.clone(), bytes::Bytes::new());
        connection.answer(sent).await?.map_err(Error::transient)?;
    }
}

async fn keep_reading(first: Session, shared: Arc<Shared>, health: Health) {
    let end = shared.address.ends().then_some(first.last_sequence);
    let (mut session, mut backoff) = (Ok(first), Backoff::default());
    loop {
        let outcome = match session {
            Ok(mut session) => {
                health.up();
                let ticking = publish_ticks(session.connection.clone(), &shared);
                tokio::select! {
                    outcome = session.read(&shared, end) => outcome,
                    outcome = ticking => outcome,
                }
            }
            Err(error) => Err(error),
        };
        let Err(error) = outcome else { return };
        if !shared.queue.recover(error, &health, &mut backoff).await {
            return;
        }
        session = Session::open(&shared.address, Some(shared.queue.update(|contents| contents.mark))).await;
    }
}

impl Reader {
    pub fn open(address: &Address, position: Option<&Position>, health: &Health) -> Result<Reader> {
        let stored = Place::read(address, position)?;
        let stored = stored.map(|place| Mark { passed: place.offset(0), read: place.offset(1), time: place.offset(2) });
        let session = block_on(Session::open(address, stored))?;
        let mark = session.mark;
        let queue = Queue::new(mark, Progress::Backlog, Batch::BYTES_MAX);
        let shared = Arc::new(Shared { address: address.clone(), queue, tick_wanted: Notify::new() });
        Ok(Reader { _reading: Task::spawn(keep_reading(session, shared.clone(), health.clone())), shared, mark })
    }
}

impl Source for Reader {
    fn receive(&mut self, wait: Duration, batch: &mut Batch) -> Result<()> {
        self.mark = self.shared.queue.take(wait, batch)?;
        Ok(())
    }

    fn position(&self) -> Position {
        Place::new(&self.shared.address, vec![self.mark.passed, self.mark.read, self.mark.time]).position()
    }

    fn acknowledge(&mut self, _position: &Position) -> Result<()> {
        Ok(())
    }

    fn publish_tick(&mut self) -> Result<()> {
        self.shared.tick_wanted.notify_one();
        Ok(())
    }
}
