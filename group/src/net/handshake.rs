//! How a connection opens: the caller says who it is, and each end proves that it has the key that the two share.
//!
//! Frames authenticate themselves. This only keeps strangers from taking up memory, or the route to a member.

use serde::{Deserialize, Serialize};
use tappet_trust::{Party, RuleId};

const MAGIC: &[u8; 4] = b"TPTL";
const VERSION: u8 = 1;
/// The longest frame before a connection is open.
pub const BYTES_MAX: usize = 512;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub group: [u8; 32],
    /// None may only ask for the status, and only over loopback.
    pub caller: Option<Party>,
    /// With one, the connection carries its answer and nothing else.
    pub question: Option<Question>,
    pub nonce: [u8; 16],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Status,
    /// Whether the replica lacks this rule.
    Absence(RuleId),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Refused(String),
    Challenge { nonce: [u8; 16], proof: [u8; 32] },
}

pub fn nonce() -> [u8; 16] {
    let mut nonce = [0; 16];
    getrandom::fill(&mut nonce).expect("the system has random numbers");
    nonce
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(message, [&MAGIC[..], &[VERSION]].concat()).expect("a vector takes any bytes")
}

pub fn decode<'a, T: Deserialize<'a>>(frame: &'a [u8]) -> Result<T, String> {
    match frame.strip_prefix(MAGIC) {
        Some([VERSION, rest @ ..]) => postcard::from_bytes(rest).map_err(|_| "its greeting is malformed".to_owned()),
        Some(_) => Err("the two ends are different releases of Tappet".to_owned()),
        None => Err("it is not a member of a group".to_owned()),
    }
}

impl Hello {
    /// The replica's proof, and the caller's.
    pub fn proofs(&self, key: &[u8; 32], nonce: [u8; 16]) -> [blake3::Hash; 2] {
        [0_u8, 1].map(|end| blake3::keyed_hash(key, &encode(&(end, self, nonce))))
    }

    /// The caller's reply to the replica's answer. `key` is none for a caller without one.
    pub fn reply(&self, key: Option<[u8; 32]>, answer: &[u8]) -> Result<[u8; 32], String> {
        match (decode(answer)?, key) {
            (Answer::Refused(cause), _) => Err(format!("it refuses: {}", cause.replace(char::is_control, " "))),
            (Answer::Challenge { .. }, None) => Ok([0; 32]),
            (Answer::Challenge { nonce, proof }, Some(key)) => match self.proofs(&key, nonce) {
                [theirs, ours] if theirs == proof => Ok(ours.into()),
                _ => Err("its keys are not those of this group file".to_owned()),
            },
        }
    }
}
