//! Reading a subject in order, through a temporary consumer that needs no acknowledgements.

use std::time::Duration;

use async_nats::Subscriber;
use futures_util::{FutureExt, StreamExt};
use serde::Deserialize;
use serde_json::json;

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
    /// `STREAM.CONSUMER`, as the API's subjects have it.
    path: String,
    inbox: String,
    deliveries: Subscriber,
    delivered: u64,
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
    let before = if reply.bytes().filter(|byte| *byte == b'.').count() == 8 { 5 } else { 7 };
    let mut numbers = reply.strip_prefix("$JS.ACK.")?.split('.').skip(before - 2).map(|token| token.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??, numbers.next()??])
}

fn missed() -> Error {
    Error::transient("a message was dropped on the way")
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
        let info: ConsumerInfo = connection.call(&format!("CONSUMER.CREATE.{stream}"), request).await?;
        let inbox = connection.client.new_inbox();
        let deliveries =
            connection.answer(connection.client.subscribe(inbox.clone())).await?.map_err(Error::transient)?;
        let (connection, path) = (connection.clone(), format!("{stream}.{}", info.name));
        Ok(Cursor { connection, path, inbox, deliveries, delivered: 0, awaited: 0, pending: info.num_pending })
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
        let mut ready = self.connection.answer(self.deliveries.next()).await?;
        if ready.is_none() {
            return Err(Error::transient("the connection was lost"));
        }
        while let Some(message) = ready {
            if let Some(status) = message.status {
                self.awaited = 0;
                let description = message.description.unwrap_or_default();
                return match status.as_u16() {
                    404 | 408 => Ok(()),
                    409 if description.contains("MaxBytes") || description.contains("Batch Completed") => Ok(()),
                    _ => Err(Error::transient(format!("the consumer is gone: {status} {description}"))),
                };
            }
            let [sequence, count, time, pending] = message.reply.as_deref().and_then(metadata).ok_or_else(missed)?;
            if count != self.delivered + 1 {
                return Err(missed());
            }
            (self.delivered, self.pending, self.awaited) = (count, pending, self.awaited.saturating_sub(1));
            deliveries.push(Delivery { message, sequence, time: time as i64 });
            ready = tokio::task::unconstrained(self.deliveries.next()).now_or_never().flatten();
        }
        Ok(())
    }

    /// After `next` brought nothing: asks whether that is because nothing is left.
    pub async fn is_drained(&mut self) -> Result<bool> {
        let info: ConsumerInfo = self.connection.call(&format!("CONSUMER.INFO.{}", self.path), json!(null)).await?;
        if info.delivered.consumer_seq != self.delivered {
            return Err(missed());
        }
        self.pending = info.num_pending;
        Ok(self.pending == 0)
    }

    /// Visits the messages up to a sequence, and removes the consumer.
    pub async fn read_to(mut self, end: u64, mut visit: impl FnMut(&Delivery)) -> Result<()> {
        let mut deliveries = Vec::new();
        while self.pending > 0 && deliveries.last().is_none_or(|last: &Delivery| last.sequence < end) {
            self.next(&mut deliveries).await?;
            deliveries.iter().filter(|delivery| delivery.sequence <= end).for_each(&mut visit);
            if deliveries.is_empty() {
                self.is_drained().await?;
            }
        }
        let _: Result<serde_json::Value> =
            self.connection.call(&format!("CONSUMER.DELETE.{}", self.path), json!(null)).await;
        Ok(())
    }
}
