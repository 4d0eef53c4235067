//! Reading from an address.

use std::time::Duration;

use crate::retry::Backoff;
use crate::warning::warn_capped;
use crate::{Address, Batch, Error, Health, Position, Result, Scheme, Stop};

/// A source of messages. It reconnects by itself, and reads ahead by a bounded amount.
///
/// Store [`position`](Self::position) once it is open. Then, for each batch that has messages, store them and the
/// batch's position in one atomic write, and [`acknowledge`](Self::acknowledge) that position. Kafka and JetStream can
/// be read again from any position, so for them a checkpoint that holds only the position will do. A position also
/// moves without messages, past those of other subjects; store that now and then.
pub struct Inlet {
    source: Box<dyn Source>,
    batch: Batch,
    address: Address,
    health: Health,
}

/// What each kind of inlet implements.
pub(crate) trait Source: Send {
    /// Adds messages to the emptied partitions, and sets their progress and `ended`.
    fn receive(&mut self, wait: Duration, batch: &mut Batch) -> Result<()>;

    fn position(&self) -> Position;

    fn acknowledge(&mut self, position: &Position) -> Result<()>;

    fn partitions(&self) -> usize {
        1
    }

    fn pause(&mut self, _partition: usize, _paused: bool) -> Result<()> {
        Ok(())
    }

    fn publish_tick(&mut self) -> Result<()> {
        Err(Error::fatal("only a JetStream stream can carry ticks"))
    }

    fn local_address(&self) -> Option<std::net::SocketAddr> {
        None
    }
}

impl Inlet {
    /// Opens it after `position`, or else where the address says to start. Makes one attempt, of some seconds.
    pub fn open(address: &Address, position: Option<&Position>) -> Result<Inlet> {
        address.check_source()?;
        let health = Health::of(address);
        let source = open_source(address, position, &health).map_err(|error| error.at(address))?;
        let mut batch = Batch { position: source.position(), ..Batch::default() };
        batch.partitions.resize_with(source.partitions(), Default::default);
        if address.scheme() != Scheme::Tcp {
            tracing::info!("{address}: connected");
        }
        Ok(Inlet { source, batch, address: address.clone(), health })
    }

    /// Like `open`, but tries until it succeeds, meets an error that will not pass, or is stopped.
    pub fn open_patiently(address: &Address, position: Option<&Position>, stop: &Stop) -> Result<Inlet> {
        let mut backoff = Backoff::default();
        loop {
            match Inlet::open(address, position) {
                Err(error) if error.is_transient() => warn_capped!("{error}; trying again"),
                opened => return opened,
            }
            stop.sleep(backoff.next())?;
        }
    }

    /// Returns as soon as there are messages, and after about `wait` with none. An outage is not an error but
    /// [`Progress::Disconnected`](crate::Progress). After an error, such as messages that retention removed before
    /// they were read, the inlet is of no more use.
    pub fn receive(&mut self, wait: Duration) -> Result<&Batch> {
        self.batch.partitions.iter_mut().for_each(|partition| partition.messages.clear());
        self.source.receive(wait, &mut self.batch).map_err(|error| error.at(&self.address))?;
        self.batch.position = self.source.position();
        Ok(&self.batch)
    }

    /// Tells the other side that everything up to a batch's position is safe. It does not block, and may lag several
    /// batches behind or skip some. An MQTT broker sends only 8,192 messages beyond it, and a TCP sender may be waiting
    /// for it, so a caller that stores nothing acknowledges at once.
    pub fn acknowledge(&mut self, position: &Position) -> Result<()> {
        self.source.acknowledge(position).map_err(|error| error.at(&self.address))
    }

    /// The position after all that has been received.
    pub fn position(&self) -> &Position {
        &self.batch.position
    }

    pub fn partitions(&self) -> usize {
        self.batch.partitions.len()
    }

    /// Stops or resumes the messages of one Kafka partition, which reports a backlog meanwhile. Resuming costs a
    /// round trip. To hold back a whole inlet, do not call `receive`.
    pub fn pause(&mut self, partition: usize, paused: bool) -> Result<()> {
        self.source.pause(partition, paused).map_err(|error| error.at(&self.address))
    }

    /// Adds a [`Kind::Tick`](crate::Kind) to the JetStream stream, which every reader gets at the same place and with
    /// the same time. It does not block, and ticks that are asked for during an outage become one.
    pub fn publish_tick(&mut self) -> Result<()> {
        self.source.publish_tick().map_err(|error| error.at(&self.address))
    }

    /// Where a TCP inlet listens, which tells the port if the address had 0.
    pub fn local_address(&self) -> Option<std::net::SocketAddr> {
        self.source.local_address()
    }

    pub fn health(&self) -> Health {
        self.health.clone()
    }
}

fn open_source(address: &Address, position: Option<&Position>, health: &Health) -> Result<Box<dyn Source>> {
    Ok(match address.scheme() {
        Scheme::Tcp => Box::new(crate::tcp::Listener::open(address, position)?),
        #[cfg(feature = "kafka")]
        Scheme::Kafka => Box::new(crate::kafka::Reader::open(address, position, health)?),
        #[cfg(feature = "nats")]
        Scheme::Nats => Box::new(crate::nats::Reader::open(address, position, health)?),
        #[cfg(feature = "mqtt")]
        Scheme::Mqtt => Box::new(crate::mqtt::Subscriber::open(address, position, health)?),
        scheme => unreachable!("{scheme:?} passed as a source, with {health:?}"),
    })
}
