//! Asking several nodes at once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::daemon::messages::{Reply, Request, decode, encode};
use crate::file::{Cluster, Node};
use crate::link::{Endpoint, Event, NO_ANSWER};
use crate::status::Status;

#[derive(Clone, Debug)]
pub enum Condition {
    Up(Status),
    /// The connection failed, for this reason.
    Down(String),
    /// Something answered, but cannot be used for this reason.
    Refused(String),
    /// It is frozen, or the network drops what we send.
    Silent,
}

impl Condition {
    /// Why it is not up.
    pub fn problem(&self) -> Option<&str> {
        match self {
            Condition::Up(_) => None,
            Condition::Down(reason) | Condition::Refused(reason) => Some(reason),
            Condition::Silent => Some(NO_ANSWER),
        }
    }
}

/// Gives the condition of each of `nodes`, after one attempt.
pub fn ask(
    cluster: &Cluster,
    nodes: &[&Node],
    request: &Request,
    patience: Duration,
) -> Result<Vec<Condition>, String> {
    let failed = |error| format!("cannot use the network: {error}");
    let mut endpoint = Endpoint::client(cluster, "command").map_err(failed)?;
    let mut waiting = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        let link = endpoint.connect(&node.peer());
        endpoint.send(link, &encode(request));
        waiting.insert(link, index);
    }
    let mut conditions = vec![Condition::Silent; nodes.len()];
    let (start, mut events) = (Instant::now(), Vec::new());
    while let Some(left) = patience.checked_sub(start.elapsed()).filter(|_| !waiting.is_empty()) {
        endpoint.poll(Some(left), &mut events).map_err(failed)?;
        for event in events.drain(..) {
            let link = event.link();
            let condition = match event {
                Event::Frame { bytes, .. } => match decode(&bytes) {
                    Some(Reply::Status(status)) => Condition::Up(status),
                    _ => Condition::Refused("it sent a malformed reply".into()),
                },
                Event::Unreachable { reason, refused: true, .. } => Condition::Refused(reason),
                Event::Unreachable { reason, .. } if reason == NO_ANSWER => continue,
                Event::Unreachable { reason, .. } | Event::Closed { reason, .. } => Condition::Down(reason),
                _ => continue,
            };
            endpoint.close(link);
            if let Some(index) = waiting.remove(&link) {
                conditions[index] = condition;
            }
        }
    }
    Ok(conditions)
}
