//! The MQTT sink.

use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Packet, PubAckReason, PublishProperties};
use rumqttc::v5::{AsyncClient, Event, EventLoop};
use tokio::sync::mpsc;

use super::{connect, explain, new_client_name, options};
use crate::background::{Task, in_time};
use crate::outlet::{Sink, message_id};
use crate::{Address, Error, Message, Result, Stop, Writer};

const IN_FLIGHT_MAX: u16 = 1024;

pub struct Publisher {
    address: Address,
    writer: String,
    stop: Stop,
    link: Option<Link>,
}

struct Link {
    client: AsyncClient,
    /// One for each message, in the order of sending, as the protocol requires of the broker.
    answers: mpsc::Receiver<Result<()>>,
    _polling: Task,
}

/// Drives the connection, also while there is nothing to send, until it fails.
async fn poll(mut events: EventLoop, answers: mpsc::Sender<Result<()>>) {
    let failure = loop {
        match events.poll().await {
            Ok(Event::Incoming(Packet::PubAck(answer))) => match answer.reason {
                PubAckReason::Success | PubAckReason::NoMatchingSubscribers => drop(answers.send(Ok(())).await),
                PubAckReason::QuotaExceeded => break Error::transient("the broker's quota is used up"),
                reason => break Error::refused(format!("the broker refused a message: {reason:?}")),
            },
            Ok(_) => {}
            Err(error) => break explain(error),
        }
    };
    let _ = answers.send(Err(failure)).await;
}

impl Publisher {
    pub fn new(address: &Address, writer: &Writer, stop: &Stop) -> Publisher {
        Publisher { address: address.clone(), writer: writer.id.clone(), stop: stop.clone(), link: None }
    }
}

impl Sink for Publisher {
    fn connect(&mut self, _marks: Option<&[u64]>) -> Result<Vec<u64>> {
        self.link = None;
        let name = self.address.text("client").map_or_else(new_client_name, String::from);
        let mut options = options(&self.address, &name)?;
        options.set_outgoing_inflight_upper_limit(IN_FLIGHT_MAX);
        let (client, events, _) = self.stop.run(connect(options))?;
        let (sender, answers) = mpsc::channel(IN_FLIGHT_MAX.into());
        self.link = Some(Link { client, answers, _polling: Task::spawn(poll(events, sender)) });
        Ok(Vec::new())
    }

    fn deliver(&mut self, messages: &[Message<'_>], done: &mut usize) -> Result<()> {
        let Link { client, answers, .. } = self.link.as_mut().expect("the outlet connects first");
        let (topic, retain) = (&self.address.topic, self.address.flag("retain"));
        let sending = async {
            for message in messages {
                let user_properties = vec![("tappet-id".to_owned(), message_id(&self.writer, message.offset))];
                let properties = PublishProperties { user_properties, ..PublishProperties::default() };
                let payload = message.payload.to_vec();
                if client.publish_with_properties(topic, QoS::AtLeastOnce, retain, payload, properties).await.is_err() {
                    // The answers tell why.
                    break;
                }
            }
            Ok(())
        };
        let counting = async {
            while *done < messages.len() {
                in_time(answers.recv()).await?.unwrap_or_else(|| Err(Error::transient("the connection is closed")))?;
                *done += 1;
            }
            Ok(())
        };
        self.stop.run(async { tokio::try_join!(sending, counting).map(drop) })
    }

    fn close(&mut self) {
        if let Some(Link { client, answers, .. }) = &mut self.link
            && client.try_disconnect().is_ok()
        {
            let _ = self.stop.run(in_time(answers.recv()));
        }
    }
}
