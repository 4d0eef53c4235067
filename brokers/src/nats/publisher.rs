//! The JetStream sink.
//!
//! A sole writer publishes freely, and reads back after a break. Writers that share a sequence let the server decide:
//! the first message of a window is stored only if the subject still ends where the writer saw it end, and each of the
//! others only if the stream's last message is the one before it. So whatever is stored is the next in order, whoever
//! sent it, and many can be in flight.

use async_nats::client::PublishErrorKind;
use async_nats::{HeaderMap, Subscriber, header};
use futures_util::StreamExt;
use serde::Deserialize;

use super::api::{ApiError, Connection};
use super::cursor::Cursor;
use crate::outlet::{Sink, message_id, number_in};
use crate::{Address, Error, Message, Result, Stop, Writer};

const WINDOW_MAX: usize = 1024;
const WRONG_LAST_MESSAGE_ID: u32 = 10070;
const WRONG_LAST_SEQUENCE: u32 = 10071;
/// What a cluster answers instead while another message to the subject is being replicated.
const WRONG_LAST_SEQUENCE_IN_FLIGHT: u32 = 10164;
const MESSAGE_TOO_LARGE: u32 = 10054;

pub struct Publisher {
    address: Address,
    writer: Writer,
    stop: Stop,
    link: Option<Link>,
}

struct Link {
    connection: Connection,
    stream: String,
    subject: String,
    writer: String,
    inbox: String,
    answers: Subscriber,
    /// Every message of this writer's up to this sequence is known of.
    mark: u64,
    /// With other writers, every number below this is stored, and the last of them is no earlier than `last_own`.
    stored_below: u64,
    last_own: u64,
    /// Shrinks while other traffic in the stream keeps breaking the chain.
    window: usize,
}

#[derive(Deserialize)]
struct Answer {
    error: Option<ApiError>,
    #[serde(default)]
    seq: u64,
    #[serde(default)]
    duplicate: bool,
}

/// What became of a message.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Stored(u64),
    Duplicate,
    OutOfTurn,
}

impl Link {
    async fn open(address: &Address, writer: &Writer, mark: Option<u64>) -> Result<(Link, Vec<u64>)> {
        let connection = Connection::open(address).await?;
        let info = connection.find_stream(&address.topic).await?;
        let (stream, end) = (info.config.name, info.state.last_seq);
        let can_be_read = info.config.retention == "limits";
        if !can_be_read && writer.shared {
            return Err(Error::fatal(format!("stream {stream} needs `limits` retention to have two writers")));
        } else if !can_be_read {
            tracing::warn!(
                "{address}: stream {stream} drops what is consumed, so only its duplicate window stops repeats"
            );
        }
        let inbox = connection.client.new_inbox();
        let answers = connection.answer(connection.client.subscribe(format!("{inbox}.*"))).await?;
        // A mark beyond the end is another stream's.
        let start = mark.filter(|mark| *mark <= end).unwrap_or(0);
        let mut link = Link {
            answers: answers.map_err(Error::transient)?,
            connection,
            stream,
            subject: address.topic.clone(),
            writer: writer.id.clone(),
            inbox,
            mark: start,
            last_own: start + 1,
            stored_below: 0,
            window: WINDOW_MAX,
        };
        let mut found = Vec::new();
        if !writer.shared {
            if mark.is_some() && can_be_read {
                link.read_back(end, |number, _| found.push(number)).await?;
            }
            link.mark = end;
        }
        Ok((link, found))
    }

    /// Visits the number and sequence of this writer's messages after the mark.
    async fn read_back(&self, end: u64, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        if self.mark >= end {
            return Ok(());
        }
        let cursor = Cursor::open(&self.connection, &self.stream, &self.subject, self.mark, false).await?;
        let visit = |delivery: &super::cursor::Delivery| {
            let id = delivery.message.headers.as_ref().and_then(|headers| headers.get(header::NATS_MESSAGE_ID));
            if let Some(number) = id.and_then(|id| number_in(id.as_str(), &self.writer)) {
                visit(number, delivery.sequence);
            }
        };
        cursor.read_to(end, visit).await
    }

    /// Learns how far the writers have got, and gives the sequence of the subject's last message, or 0.
    async fn look(&mut self) -> Result<u64> {
        let Some((sequence, id)) = self.connection.last_message(&self.stream, &self.subject).await? else {
            return Ok(0);
        };
        let mut last = id.and_then(|id| number_in(&id, &self.writer)).map(|number| (number, sequence));
        if last.is_none() {
            self.read_back(sequence, |number, sequence| last = Some((number, sequence))).await?;
        }
        if let Some((number, sequence)) = last {
            (self.stored_below, self.last_own) = (self.stored_below.max(number + 1), sequence);
        }
        self.mark = sequence;
        Ok(sequence)
    }

    /// Publishes a window, in a chain from the sequence `after` if there is one, and awaits every answer.
    async fn publish(&mut self, window: &[Message<'_>], after: Option<u64>) -> Result<Vec<Fate>> {
        for (index, message) in window.iter().enumerate() {
            let mut headers = HeaderMap::new();
            headers.insert(header::NATS_MESSAGE_ID, message_id(&self.writer, message.offset));
            match after {
                Some(sequence) if index == 0 => {
                    headers.insert(header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, sequence.to_string());
                }
                Some(_) => {
                    headers.insert(
                        header::NATS_EXPECTED_LAST_MESSAGE_ID,
                        message_id(&self.writer, window[index - 1].offset),
                    );
                }
                None => {}
            }
            let (subject, reply) = (self.subject.clone(), format!("{}.{index}", self.inbox));
            let payload = message.payload.to_vec().into();
            let sent = self.connection.client.publish_with_reply_and_headers(subject, reply, headers, payload);
            self.connection.answer(sent).await?.map_err(|error| match error.kind() {
                PublishErrorKind::Send => Error::transient(error),
                _ => Error::fatal(format!("cannot publish message {}: {error}", message.offset)),
            })?;
        }
        let mut fates = vec![Fate::OutOfTurn; window.len()];
        for _ in window {
            let reply = self.connection.answer(self.answers.next()).await?;
            let answered = reply.and_then(|reply| {
                let index = reply.subject.rsplit('.').next()?.parse().ok().filter(|index| *index < window.len())?;
                Some((index, serde_json::from_slice::<Answer>(&reply.payload).ok()?))
            });
            let (index, answer): (usize, _) = answered.ok_or_else(|| Error::transient("the stream does not answer"))?;
            fates[index] = match answer.error {
                None if answer.duplicate => Fate::Duplicate,
                None => Fate::Stored(answer.seq),
                Some(error) => match error.err_code {
                    WRONG_LAST_MESSAGE_ID | WRONG_LAST_SEQUENCE | WRONG_LAST_SEQUENCE_IN_FLIGHT => Fate::OutOfTurn,
                    MESSAGE_TOO_LARGE => {
                        return Err(Error::fatal(format!(
                            "message {} is too large for the stream",
                            window[index].offset
                        )));
                    }
                    _ => return Err(error.into()),
                },
            };
        }
        Ok(fates)
    }

    async fn deliver_alone(&mut self, messages: &[Message<'_>], done: &mut usize) -> Result<()> {
        for window in messages.chunks(WINDOW_MAX) {
            for fate in self.publish(window, None).await? {
                if let Fate::Stored(sequence) = fate {
                    self.mark = self.mark.max(sequence);
                }
            }
            *done += window.len();
        }
        Ok(())
    }

    async fn deliver_in_turn(&mut self, messages: &[Message<'_>], done: &mut usize) -> Result<()> {
        let mut subject_end = None;
        loop {
            *done = messages.partition_point(|message| message.offset < self.stored_below);
            let rest = &messages[*done..];
            if rest.is_empty() {
                return Ok(());
            }
            let Some(after) = subject_end else {
                subject_end = Some(self.look().await?);
                continue;
            };
            let window = &rest[..rest.len().min(self.window)];
            let fates = self.publish(window, Some(after)).await?;
            let accepted = fates.iter().rposition(|fate| *fate != Fate::OutOfTurn);
            if let Some(last) = accepted {
                self.stored_below = window[last].offset + 1;
            }
            subject_end = match accepted.map(|last| fates[last]) {
                Some(Fate::Stored(sequence)) => Some(sequence),
                _ => None,
            };
            if let Some(sequence) = subject_end {
                (self.mark, self.last_own) = (sequence, sequence);
            }
            if accepted.is_none_or(|last| last + 1 < window.len() || window.len() == self.window) {
                self.window = (2 * accepted.map_or(1, |last| last + 1)).min(WINDOW_MAX);
            }
        }
    }
}

impl Publisher {
    pub fn new(address: &Address, writer: &Writer, stop: &Stop) -> Publisher {
        Publisher { address: address.clone(), writer: writer.clone(), stop: stop.clone(), link: None }
    }
}

impl Sink for Publisher {
    fn connect(&mut self, marks: Option<&[u64]>) -> Result<Vec<u64>> {
        self.link = None;
        let mark = marks.map(|marks| marks.first().copied().unwrap_or(0));
        let (link, found) = self.stop.run(Link::open(&self.address, &self.writer, mark))?;
        self.link = Some(link);
        Ok(found)
    }

    fn deliver(&mut self, messages: &[Message<'_>], done: &mut usize) -> Result<()> {
        let link = self.link.as_mut().expect("the outlet connects first");
        if self.writer.shared {
            self.stop.run(link.deliver_in_turn(messages, done))
        } else {
            self.stop.run(link.deliver_alone(messages, done))
        }
    }

    fn marks(&self) -> Vec<u64> {
        match &self.link {
            // Another writer may be ahead, and its last message must still be found behind strangers' ones.
            Some(link) if self.writer.shared => vec![link.last_own.saturating_sub(1)],
            Some(link) => vec![link.mark],
            None => Vec::new(),
        }
    }
}
