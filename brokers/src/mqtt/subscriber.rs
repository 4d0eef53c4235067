//! The MQTT source: a lasting session, whose messages are acknowledged only once the caller has stored them.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet, Publish, RetainForwardRule, SubscribeReasonCode};
use rumqttc::v5::{AsyncClient, Event, EventLoop};
use tokio::sync::watch;

use super::{connect, explain, new_client_name, options};
use crate::background::{ANSWER_WITHIN, Task, block_on, in_time};
use crate::inlet::Source;
use crate::position::{Place, report_gap};
use crate::queue::{Contents, Queue};
use crate::retry::Backoff;
use crate::{Address, Batch, Error, Health, Kind, Message, Position, Progress, Result};

const UNACKNOWLEDGED_MAX: u16 = 8192;
/// Room for all of those, since pings also wait while the queue is full.
const QUEUE_BYTES_MAX: usize = 16 << 20;
const SESSION_DEFAULT: Duration = Duration::from_secs(24 * 3600);
/// MQTT does not say how much is waiting. A broker that may send and stays silent for this long has nothing.
const QUIET: Duration = Duration::from_millis(250);

pub struct Subscriber {
    shared: Arc<Shared>,
    received: u64,
    /// When there was last a message, an acknowledgement or an outage.
    stirred: Instant,
    reading: Task,
}

struct Shared {
    address: Address,
    client_name: String,
    /// Its mark counts messages.
    queue: Queue<u64>,
    acknowledged: watch::Sender<u64>,
    closing: AtomicBool,
}

struct Session {
    client: AsyncClient,
    events: EventLoop,
    /// Each message's offset and packet id.
    unacknowledged: Mutex<VecDeque<(u64, u16)>>,
}

fn add(contents: &mut Contents<u64>, publish: &Publish, unacknowledged: &Mutex<VecDeque<(u64, u16)>>) {
    contents.mark += 1;
    contents.messages.push(Message { payload: &publish.payload, offset: contents.mark, time: None, kind: Kind::Data });
    if publish.qos != QoS::AtMostOnce {
        unacknowledged.lock().unwrap().push_back((contents.mark, publish.pkid));
    }
}

impl Session {
    async fn open(shared: &Shared, resuming: bool) -> Result<Session> {
        let address = &shared.address;
        let mut options = options(address, &shared.client_name)?;
        let seconds = address.span("session").unwrap_or(SESSION_DEFAULT).as_secs().clamp(1, u32::MAX.into()) as u32;
        options.set_clean_start(false).set_manual_acks(true).set_session_expiry_interval(Some(seconds));
        options.set_receive_maximum(Some(UNACKNOWLEDGED_MAX));
        let (client, mut events, kept) = connect(options).await?;
        if resuming && !kept {
            report_gap(address, "the broker has not kept the session, so messages may have been lost")?;
        }
        let filter = Filter {
            retain_forward_rule: RetainForwardRule::OnNewSubscribe,
            ..Filter::new(&address.topic, QoS::AtLeastOnce)
        };
        client.subscribe_many([filter]).await.map_err(Error::fatal)?;
        let unacknowledged = Mutex::default();
        loop {
            match in_time(events.poll()).await?.map_err(explain)? {
                // What the session has kept comes first. Nobody may be emptying the queue yet.
                Event::Incoming(Packet::Publish(publish)) => {
                    shared.queue.update(|contents| add(contents, &publish, &unacknowledged));
                }
                Event::Incoming(Packet::SubAck(answer)) => match answer.return_codes[..] {
                    [SubscribeReasonCode::Success(QoS::AtLeastOnce)] => break,
                    ref codes => return Err(Error::refused(format!("the broker refused the subscription: {codes:?}"))),
                },
                _ => {}
            }
        }
        shared.queue.update(|contents| contents.progress = Progress::CaughtUp);
        Ok(Session { client, events, unacknowledged })
    }

    async fn run(mut self, shared: &Shared) -> Result<Infallible> {
        let reading = async {
            loop {
                if let Event::Incoming(Packet::Publish(publish)) = self.events.poll().await.map_err(explain)?
                    && !shared.closing.load(Ordering::SeqCst)
                {
                    shared.queue.push(|contents| add(contents, &publish, &self.unacknowledged)).await;
                }
            }
        };
        let acknowledging = async {
            let mut acknowledged = shared.acknowledged.subscribe();
            loop {
                // In this order, a close is never seen without the last acknowledgement.
                acknowledged.mark_unchanged();
                let is_closing = shared.closing.load(Ordering::SeqCst);
                let safe = *acknowledged.borrow();
                let next = self.unacknowledged.lock().unwrap().pop_front_if(|(offset, _)| *offset <= safe);
                match next {
                    Some((_, pkid)) => {
                        let message = Publish { qos: QoS::AtLeastOnce, pkid, ..Publish::default() };
                        self.client.ack(&message).await.map_err(Error::transient)?;
                    }
                    None if is_closing => {
                        self.client.disconnect().await.map_err(Error::transient)?;
                        // The broker closes the connection once it has read all before this.
                        std::future::pending().await
                    }
                    None => acknowledged.changed().await.map_err(Error::fatal)?,
                }
            }
        };
        tokio::select! {
            failure = reading => failure,
            failure = acknowledging => failure,
        }
    }
}

async fn keep_reading(first: Session, shared: Arc<Shared>, health: Health) {
    let (mut session, mut backoff) = (Ok(first), Backoff::default());
    loop {
        let Err(error) = match session {
            Ok(session) => {
                health.up();
                session.run(&shared).await
            }
            Err(error) => Err(error),
        };
        if shared.closing.load(Ordering::SeqCst) || !shared.queue.recover(error, &health, &mut backoff).await {
            return;
        }
        session = Session::open(&shared, true).await;
    }
}

impl Subscriber {
    pub fn open(address: &Address, position: Option<&Position>, health: &Health) -> Result<Subscriber> {
        let place = Place::read(address, position)?;
        let received = place.as_ref().map_or(0, |place| place.offset(0));
        let stored_name = place.and_then(|place| place.session);
        let resuming = stored_name.is_some();
        let shared = Arc::new(Shared {
            address: address.clone(),
            client_name: address.text("client").map(String::from).or(stored_name).unwrap_or_else(new_client_name),
            queue: Queue::new(received, Progress::Backlog, QUEUE_BYTES_MAX),
            acknowledged: watch::Sender::new(received),
            closing: AtomicBool::new(false),
        });
        let session = block_on(Session::open(&shared, resuming))?;
        let reading = Task::spawn(keep_reading(session, shared.clone(), health.clone()));
        Ok(Subscriber { shared, received, stirred: Instant::now(), reading })
    }
}

impl Source for Subscriber {
    fn receive(&mut self, wait: Duration, batch: &mut Batch) -> Result<()> {
        self.received = self.shared.queue.take(wait, batch)?;
        let progress = &mut batch.partitions[0].progress;
        if *progress != Progress::CaughtUp || *self.shared.acknowledged.borrow() < self.received {
            self.stirred = Instant::now();
        }
        if *progress == Progress::CaughtUp && self.stirred.elapsed() < QUIET {
            *progress = Progress::Backlog;
        }
        Ok(())
    }

    fn position(&self) -> Position {
        let mut place = Place::new(&self.shared.address, vec![self.received]);
        place.session = Some(self.shared.client_name.clone());
        place.position()
    }

    fn acknowledge(&mut self, position: &Position) -> Result<()> {
        let offset = Place::read(&self.shared.address, Some(position))?.map_or(0, |place| place.offset(0));
        if offset > *self.shared.acknowledged.borrow() {
            self.shared.acknowledged.send_replace(offset);
            self.stirred = Instant::now();
        }
        Ok(())
    }
}

impl Drop for Subscriber {
    /// Sends the acknowledgements that are due, so that a clean stop brings no repeats.
    fn drop(&mut self) {
        self.shared.closing.store(true, Ordering::SeqCst);
        self.shared.acknowledged.send_modify(|_| {});
        // The task may be waiting for room.
        self.shared.queue.discard();
        if self.shared.queue.update(|contents| contents.progress) != Progress::Disconnected {
            self.reading.wait(ANSWER_WITHIN);
        }
    }
}
