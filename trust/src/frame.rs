//! Frames: a message, its signature, and a MAC for each party that it goes to.
//!
//! ```text
//! format (1)  sender (3)  count (1)  count × { receiver (3)  MAC (32) }  signed (1)  message  [signature (64)]
//! ```
//!
//! The MAC comes first and is cheap, so a stranger cannot make a party check signatures or decode anything.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;

use crate::group::Group;
use crate::keys::{Checker, Domain, Identity, Signature, Signed};
use crate::message::Message;
use crate::party::{Party, Refusal};
use crate::planted::{Bug, planted};
use crate::wire::{self, Digest, FORMAT};

const HEAD_BYTES: usize = 5;
const MAC_BYTES: usize = 35;

#[derive(Serialize)]
struct Envelope(Digest);

impl Domain for Envelope {
    const TAG: &'static str = "frame";
}

pub(crate) fn seal(identity: &Identity, receivers: &[Party], message: &Message) -> Bytes {
    let start = HEAD_BYTES + receivers.len() * MAC_BYTES + 1;
    let mut frame = Vec::with_capacity(start + 256);
    frame.push(FORMAT);
    frame.extend_from_slice(&identity.party().to_bytes());
    frame.push(receivers.len() as u8);
    frame.resize(start - 1, 0);
    frame.push(u8::from(message.needs_signature()));
    wire::append(message, &mut frame);
    let digest = Digest::of(&frame[start..]);
    for (receiver, slot) in receivers.iter().zip(frame[HEAD_BYTES..].chunks_exact_mut(MAC_BYTES)) {
        let mac = identity.mac(*receiver, identity.party(), &digest).expect("frames go to or from a replica");
        slot[..3].copy_from_slice(&receiver.to_bytes());
        slot[3..].copy_from_slice(mac.as_bytes());
    }
    if message.needs_signature() {
        frame.extend_from_slice(&identity.sign(Envelope(digest)).signature.0);
    }
    frame.into()
}

struct Parts<'a> {
    sender: Party,
    macs: &'a [u8],
    message: &'a [u8],
    signature: Option<Signature>,
}

fn split(frame: &[u8]) -> Option<Parts<'_>> {
    let (&[FORMAT, kind, low, high, count], rest) = frame.split_first_chunk()? else { return None };
    let (macs, rest) = rest.split_at_checked(usize::from(count) * MAC_BYTES)?;
    let (message, signature) = match rest.split_first()? {
        (0, message) => (message, None),
        (1, rest) => rest.split_last_chunk().map(|(message, signature)| (message, Some(Signature(*signature))))?,
        _ => return None,
    };
    Some(Parts { sender: Party::from_bytes([kind, low, high])?, macs, message, signature })
}

pub(crate) fn open(identity: &Identity, frame: &[u8]) -> Result<(Party, Message), Refusal> {
    if frame.first().is_some_and(|format| *format > FORMAT) {
        return Err(Refusal::LaterFormat);
    }
    let parts = split(frame).filter(|_| frame.len() <= identity.group.frame_bytes_max()).ok_or(Refusal::Malformed)?;
    let digest = Digest::of(parts.message);
    let expected = identity.mac(parts.sender, parts.sender, &digest).ok_or(Refusal::Forged)?;
    let me = identity.party().to_bytes();
    let mac = parts.macs.chunks_exact(MAC_BYTES).find_map(|slot| slot.strip_prefix(&me));
    // `Hash` compares in constant time.
    if !mac.is_some_and(|mac| expected == *mac) && !planted(Bug::UncheckedMac) {
        return Err(Refusal::Forged);
    }
    let message: Message = wire::decode(parts.message).ok_or(Refusal::Malformed)?;
    let sound = match parts.signature {
        Some(signature) => Signed { signer: parts.sender, body: Envelope(digest), signature }.is_sound(&identity.group),
        None => !message.needs_signature(),
    };
    if sound { Ok((parts.sender, message)) } else { Err(Refusal::Forged) }
}

/// What an eavesdropper reads.
#[cfg(any(test, fuzzing))]
pub(crate) fn overhear(frame: &[u8]) -> Option<Message> {
    wire::decode(split(frame)?.message)
}

/// A party's keys, the present, and what it has to send and store.
pub(crate) struct Post {
    pub identity: Identity,
    pub group: Arc<Group>,
    pub checker: Checker,
    pub now: Duration,
    pub send: Vec<(Party, Bytes)>,
    pub store: Vec<Bytes>,
}

impl Post {
    pub fn new(identity: Identity) -> Post {
        let (group, checker) = (identity.group.clone(), Checker::default());
        Post { identity, group, checker, now: Duration::ZERO, send: Vec::new(), store: Vec::new() }
    }

    pub fn check<T: Domain>(&mut self, signed: &Signed<T>) -> bool {
        self.checker.check(&self.group, signed)
    }

    pub fn send(&mut self, receiver: Party, message: &Message) {
        self.send.push((receiver, seal(&self.identity, &[receiver], message)));
    }

    pub fn send_to(&mut self, replicas: impl IntoIterator<Item = u16>, message: &Message) {
        let me = self.identity.party();
        let receivers: Vec<Party> = replicas.into_iter().map(Party::Replica).filter(|party| *party != me).collect();
        if !receivers.is_empty() {
            let frame = seal(&self.identity, &receivers, message);
            self.send.extend(receivers.into_iter().map(|receiver| (receiver, frame.clone())));
        }
    }

    /// Sends to every other replica.
    pub fn broadcast(&mut self, message: &Message) {
        self.send_to(0..self.group.replicas(), message);
    }
}
