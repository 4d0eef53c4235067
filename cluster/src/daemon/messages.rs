//! What drivers and commands say to a node, and what it replies.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::status::Status;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Status,
    /// Starts a job process, which lasts no longer than the link that asked for it.
    Start {
        job: String,
    },
    Drain(bool),
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The reply to all but `Start`.
    Status(Status),
    Started {
        process: u64,
        draining: bool,
    },
    /// The job process could not start, or has ended.
    Ended {
        reason: String,
    },
    /// Sent unasked to every driver.
    Draining(bool),
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("plain data")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    serde_json::from_slice(bytes).ok()
}
