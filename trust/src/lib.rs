//! Byzantine mode without I/O: contexts, voting and agreement, and their simulator.
//!
//! [`Producer`], [`Replica`] and [`Consumer`] are state machines, and all are driven alike:
//!
//! 1. Give `receive` every frame that has arrived.
//! 2. Call `poll`, after any other call and when [`Output::wake_at`] comes.
//! 3. Make [`Output::store`] durable, and only then send [`Output::send`].
//!
//! Frames authenticate themselves, and may be lost, repeated or reordered. With at most f faulty replicas of 3f+1, no
//! two consumers accept different results for one context, whatever the clocks and the network do.
//! `docs/threat-model.md` has the promises and `docs/trust-protocol.md` the messages.
//!
//! The crate has no clock, socket, file or engine: rules come in through [`Rules`]. It is internal: only the API of
//! `tappet` is public.

mod agreement;
mod batch;
mod certificate;
mod change;
mod consumer;
mod context;
mod faults;
mod frame;
mod group;
mod keys;
mod ledger;
mod merkle;
mod message;
mod party;
mod planted;
mod producer;
mod proof;
mod record;
mod replica;
mod rule;
mod settings;
#[cfg(test)]
mod simulator;
/// As much of it as the fuzzer needs.
#[cfg(all(fuzzing, not(test)))]
#[allow(dead_code)]
mod simulator {
    mod checks;
    pub mod forgery;
    mod random;
    mod scenario;
    mod script;
    mod toy;
    mod world;
}
mod statement;
mod wire;

pub use certificate::Certificate;
pub use change::{Changed, Edit, RuleId};
pub use consumer::{Accepted, Consumer, ConsumerCounters, ConsumerNotice, Doubt};
pub use context::{Context, Event, Trigger};
pub use faults::{ConsumerFault, Distort, ProducerFault, ReplicaFault};
pub use group::Group;
pub use keys::{Identity, PublicKey, Secret};
pub use party::{Error, Now, Output, Party, Refusal, Time};
pub use producer::{Producer, ProducerCounters, ProducerNotice, PushError};
pub use proof::Proof;
pub use replica::{Replica, ReplicaCounters, ReplicaNotice};
pub use rule::{Filter, Placements, Rule, Rules};
pub use settings::Settings;
#[cfg(all(fuzzing, not(test)))]
pub use simulator::forgery;
pub use statement::{Claim, Stage, version};
pub use wire::Digest;
