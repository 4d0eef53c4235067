//! What one server takes of its callers.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub body_bytes_max: usize,
    /// For each client. A second's worth may come at once.
    pub requests_per_second: u64,
    /// The same, for the bytes of its requests' bodies.
    pub bytes_per_second: u64,
    /// For the whole server.
    pub connections_max: usize,
    pub client_connections_max: usize,
    /// For each client.
    pub followers_max: usize,
    /// The longest wait for a handshake, a request's head, more of its body, room in the backlog, or a reader.
    pub timeout: Duration,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            body_bytes_max: 16 << 20,
            requests_per_second: 20_000,
            bytes_per_second: 512 << 20,
            connections_max: 4_096,
            client_connections_max: 512,
            followers_max: 256,
            timeout: Duration::from_secs(30),
        }
    }
}
