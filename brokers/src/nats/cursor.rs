//! Reading a subject in order, through a temporary consumer that needs no acknowledgements.

use std::time::Duration;

use async_nats::Subscriber;
use futures_util::{FutureExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Connection;
use crate::{Error, Result};

const PULL_MESSAGES: usize = 4096;
/// A prime: the server ends a pull without a word if the messages add up to exactly this.
const PULL_BYTES: usize = 8_388_617;
const PULL_EXPIRES: Duration = Duration::from_millis(500);
/// The server removes a consumer that has been left alone for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);

pub struct Cursor {
    connection: Connection,
    stream: String,
    subject: String,
    /// `STREAM.CONSUMER`, as the API's subjects have it.
    path: String,
    inbox: String,
    deliveries: Subscriber,
    /// How many messages have come, and the last one's sequence.
    delivered: u64,
    reached: u64,
    /// How many more messages the present pull may bring.
    awaited: usize,
    /// How many messages followed the last one delivered, as far as the server then knew.
    pub pending: u64,
}

pub struct Delivery {
    pub message: async_nats::Message,
    pub sequence: u64,
    pub time: i64,
}

#[derive(Deserialize)]
struct ConsumerInfo {
    name: String,
    num_pending: u64,
    delivered: Delivered,
}

#[derive(Deserialize)]
struct Delivered {
    consumer_seq: u64,
}

/// The stream sequence, consumer sequence, time and number pending, from the subject that a message asks replies on.
fn metadata(reply: &str) -> Option<[u64; 4]> {
    // The longer form has a domain and an account in front.
    let before = if reply.bytes().filter(|byte| *byte == b'.').count() == 8 { 3 } else { 5 };
    let mut numbers = reply.strip_prefix("$JS.ACK.")?.split('.').skip(before).map(|token| token.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??, numbers.next()??])
}

fn missed() -> Error {
    Error::transient("a message was dropped on the way")
}

/// A cluster may put the consumer on a server that has just died, and then never answers.
async fn create(connection: &Connection, stream: &str, request: Value) -> Result<ConsumerInfo> {
    let call = format!("CONSUMER.CREATE.{stream}");
    for _ in 0..4 {
        if let Ok(created) = tokio::time::timeout(Duration::from_secs(1), connection.call(&call, request.clone())).await
        {
            return created;
        }
    }
    connection.call(&call, request).await
}

impl Cursor {
    pub async fn open(
        connection: &Connection,
        stream: &str,
        subject: &str,
        after: u64,
        bodies: bool,
    ) -> Result<Cursor> {
        let config = json!({
            "deliver_policy": "by_start_sequence",
            "opt_start_seq": after + 1,
            "filter_subject": subject,
            "ack_policy": "none",
            "headers_only": !bodies,
            "mem_storage": true,
            "num_replicas": 1,
            "inactive_threshold": ABANDONED_AFTER.as_nanos() as u64,
        });
        let request = json!({ "stream_name": stream, "config": config });
        let info = create(connection, stream, request).await?;
        let inbox = connection.client.new_inbox();
        let deliveries =
            connection.answer(connection.client.subscribe(inbox.clone())).await?.map_err(Error::transient)?;
        let (connection, path) = (connection.clone(), format!("{stream}.{}", info.name));
        Ok(Cursor {
            connection,
            stream: stream.to_owned(),
            subject: subject.to_owned(),
            path,
            inbox,
            deliveries,
            delivered: 0,
            reached: after,
            awaited: 0,
            pending: info.num_pending,
        })
    }

    /// Replaces `deliveries` with those that come next. There are none if the subject has been quiet for a while.
    pub async fn next(&mut self, deliveries: &mut Vec<Delivery>) -> Result<()> {
        deliveries.clear();
        if self.awaited == 0 {
            let max_bytes = PULL_BYTES.max(2 * self.connection.client.max_payload() + 1);
            let pull =
                json!({ "batch": PULL_MESSAGES, "max_bytes": max_bytes, "expires": PULL_EXPIRES.as_nanos() as u64 });
            let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{}", self.path);
            let sent = self.connection.client.publish_with_reply(subject, self.inbox.clone(), pull.to_string().into());
            self.connection.answer(sent).await?.map_err(Error::transient)?;
            self.awaited = PULL_MESSAGES;
        }
        loop {
            let message = if deliveries.is_empty() {
                self.connection.answer(self.deliveries.next()).await?.ok_or_else(missed)?
            } else if let Some(Some(message)) = tokio::task::unconstrained(self.deliveries.next()).now_or_never() {
                message
            } else {
                return Ok(());
            };
            if let Some(status) = message.status {
                let description = message.description.unwrap_or_default();
                match status.as_u16() {
                    // From 2.10 on, this follows a full pull, which may be after the next has begun.
                    409 if description.contains("Batch Completed") => continue,
                    409 if description.contains("MaxBytes") => {}
                    404 | 408 => {}
                    _ => return Err(Error::transient(format!("the consumer is gone: {status} {description}"))),
                }
                self.awaited = 0;
                return Ok(());
            }
            let [sequence, count, time, pending] = message.reply.as_deref().and_then(metadata).ok_or_else(missed)?;
            if count != self.delivered + 1 {
                return Err(missed());
            }
            (self.delivered, self.reached, self.pending) = (count, sequence, pending);
            self.awaited = self.awaited.saturating_sub(1);
            deliveries.push(Delivery { message, sequence, time: time as i64 });
        }
    }

    /// After `next` brought nothing: makes sure that nothing was dropped on the way, and counts what is pending.
    pub async fn confirm_quiet(&mut self) -> Result<()> {
        let info: ConsumerInfo = self.connection.call(&format!("CONSUMER.INFO.{}", self.path), json!(null)).await?;
        if info.delivered.consumer_seq != self.delivered {
            return Err(missed());
        }
        self.pending = info.num_pending;
        Ok(())
    }

    /// Whether the subject's last message is read. The stream's leader is asked, since in a cluster the consumer may be
    /// on a replica that lags.
    pub async fn has_read_all(&self) -> Result<bool> {
        let last = self.connection.last_message(&self.stream, &self.subject).await?;
        Ok(last.is_none_or(|(sequence, _)| sequence <= self.reached))
    }

    /// Visits the messages up to a sequence, and removes the consumer.
    pub async fn read_to(mut self, end: u64, mut visit: impl FnMut(&Delivery)) -> Result<()> {
        let mut deliveries = Vec::new();
        while self.reached < end && !(self.pending == 0 && self.has_read_all().await?) {
            self.next(&mut deliveries).await?;
            deliveries.iter().filter(|delivery| delivery.sequence <= end).for_each(&mut visit);
            if deliveries.is_empty() {
                self.confirm_quiet().await?;
            }
        }
        // Nothing waits for this, since the server removes it anyway in time.
        let (subject, reply) = (format!("$JS.API.CONSUMER.DELETE.{}", self.path), self.inbox.clone());
        let _ =
            self.connection.answer(self.connection.client.publish_with_reply(subject, reply, Default::default())).await;
        Ok(())
    }
}
