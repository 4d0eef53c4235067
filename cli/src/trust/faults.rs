//! The ways in which a member can be told to misbehave, for demonstrations and drills.

use clap::ValueEnum;
use tappet::internal::group::body::exaggerate;
use tappet::internal::group::protocol::{ConsumerFault, Distort, ProducerFault, ReplicaFault};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Replica {
    /// votes for wrong results
    Lie,
    /// sends nothing
    Silent,
    /// tells different members different things, as leader too
    TwoFaced,
    /// lies about its events in a synchronisation
    LieInSync,
    /// proposes nothing when it leads
    Stall,
    /// raises alerts that no events caused
    Invent,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Producer {
    /// keeps each event from some replicas, in turn
    Split,
    /// sends each event to only about half of the replicas
    Scatter,
    /// sends different replicas different numbers
    Conflict,
    /// sends wildly wrong numbers
    Lie,
    /// leaves events out
    Omit,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Consumer {
    /// asks for synchronisation with forged evidence
    Forge,
    /// asks for synchronisation without evidence
    NoEvidence,
    /// asks for synchronisation although the votes match
    Needless,
    /// asks for synchronisation again with old evidence
    Replay,
}

/// A fault as it is written on the command line, and what it does.
pub fn describe(fault: &impl ValueEnum) -> (String, String) {
    let value = fault.to_possible_value().expect("no fault is hidden");
    (value.get_name().to_owned(), value.get_help().map(ToString::to_string).unwrap_or_default())
}

impl From<Replica> for ReplicaFault {
    fn from(fault: Replica) -> ReplicaFault {
        match fault {
            Replica::Lie => ReplicaFault::Lie,
            Replica::Silent => ReplicaFault::Silent,
            Replica::TwoFaced => ReplicaFault::TwoFaced,
            Replica::LieInSync => ReplicaFault::LieInSync,
            Replica::Stall => ReplicaFault::Stall,
            Replica::Invent => ReplicaFault::Invent,
        }
    }
}

impl From<Producer> for ProducerFault {
    fn from(fault: Producer) -> ProducerFault {
        let distort: Distort = Box::new(|body| exaggerate(body));
        match fault {
            Producer::Split => ProducerFault::Split,
            Producer::Scatter => ProducerFault::Scatter,
            Producer::Conflict => ProducerFault::Conflict(distort),
            Producer::Lie => ProducerFault::Lie(distort),
            Producer::Omit => ProducerFault::Omit,
        }
    }
}

impl From<Consumer> for ConsumerFault {
    fn from(fault: Consumer) -> ConsumerFault {
        match fault {
            Consumer::Forge => ConsumerFault::ForgeEvidence,
            Consumer::NoEvidence => ConsumerFault::OmitEvidence,
            Consumer::Needless => ConsumerFault::NeedlessEvidence,
            Consumer::Replay => ConsumerFault::ReplayEvidence,
        }
    }
}
