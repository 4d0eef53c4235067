//! MQTT 5, at quality of service 1.
//!
//! Each connection gets a client of its own. Left to reconnect by itself, rumqttc forgets unacknowledged messages when
//! the broker has no session, and could pass an old connection's acknowledgement for a new message's.

mod publisher;
mod subscriber;

use std::sync::Arc;
use std::time::Duration;

use rumqttc::v5::mqttbytes::v5::{ConnectReturnCode, Packet};
use rumqttc::v5::{AsyncClient, ConnectionError, Event, EventLoop, MqttOptions, StateError};
use rumqttc::{TlsConfiguration, TlsError, Transport};

use crate::background::ANSWER_WITHIN;
use crate::{Address, Error, Result, Writer, tls};
pub use publisher::Publisher;
pub use subscriber::Subscriber;

/// The protocol's own limit. A broker silently discards what is larger than a client says it takes.
const PACKET_BYTES_MAX: u32 = (1 << 28) - 1;

fn new_client_name() -> String {
    // Brokers need only accept 23 letters and digits.
    format!("tappet{}", Writer::random_id())
}

fn options(address: &Address, client_name: &str) -> Result<MqttOptions> {
    let host = &address.hosts[0];
    let name =
        if host.name.contains(':') && !address.uses_tls() { format!("[{}]", host.name) } else { host.name.clone() };
    let mut options = MqttOptions::new(client_name, name, host.port);
    let mut network = options.network_options();
    network.set_tcp_nodelay(true);
    options.set_network_options(network).set_max_packet_size(Some(PACKET_BYTES_MAX));
    options.set_keep_alive(Duration::from_secs(10)).set_connection_timeout(ANSWER_WITHIN.as_secs());
    if let Some(user) = address.text("user") {
        options.set_credentials(user, address.secret("password")?.unwrap_or_default());
    }
    if address.uses_tls() {
        options.set_transport(Transport::tls_with_config(TlsConfiguration::Rustls(Arc::new(tls::client(address)?))));
    }
    Ok(options)
}

/// Also says whether the broker had kept a session for this client.
async fn connect(options: MqttOptions) -> Result<(AsyncClient, EventLoop, bool)> {
    let (client, mut events) = AsyncClient::new(options, 256);
    loop {
        if let Event::Incoming(Packet::ConnAck(answer)) = events.poll().await.map_err(explain)? {
            return Ok((client, events, answer.session_present));
        }
    }
}

fn explain(error: ConnectionError) -> Error {
    use ConnectReturnCode::{ConnectionRateExceeded, QuotaExceeded, ServerBusy, ServerUnavailable, ServiceUnavailable};
    match error {
        ConnectionError::ConnectionRefused(
            code @ (ServiceUnavailable | ServerUnavailable | ServerBusy | QuotaExceeded | ConnectionRateExceeded),
        ) => Error::transient(format!("the broker refused the connection: {code:?}")),
        ConnectionError::ConnectionRefused(code) => {
            Error::refused(format!("the broker refused the connection: {code:?}"))
        }
        ConnectionError::MqttState(error @ StateError::OutgoingPacketTooLarge { .. }) => Error::fatal(error),
        ConnectionError::Io(error)
        | ConnectionError::Tls(TlsError::Io(error))
        | ConnectionError::MqttState(StateError::Io(error))
        | ConnectionError::MqttState(StateError::Deserialization(rumqttc::v5::mqttbytes::Error::Io(error))) => {
            Error::network(error)
        }
        ConnectionError::Tls(error) => Error::refused(format!("TLS: {error}")),
        error => Error::transient(error),
    }
}
