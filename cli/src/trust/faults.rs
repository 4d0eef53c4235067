//! The names under which a member can be told to misbehave, for demonstrations and drills.

use clap::ValueEnum;
use clap::builder::PossibleValue;
use tappet::internal::group::body::exaggerate;
use tappet::internal::group::protocol::{ConsumerFault, ProducerFault, ReplicaFault};

#[derive(Clone, Copy)]
pub struct Named<T> {
    pub name: &'static str,
    /// What the member does, to follow its name in a sentence.
    pub deed: &'static str,
    pub fault: T,
}

pub type Replica = Named<ReplicaFault>;
pub type Producer = Named<fn() -> ProducerFault>;
pub type Consumer = Named<ConsumerFault>;

const fn named<T>(name: &'static str, fault: T, deed: &'static str) -> Named<T> {
    Named { name, deed, fault }
}

/// The faults of one role.
pub trait Kind: Copy + 'static {
    const ALL: &[Named<Self>];
}

impl Kind for ReplicaFault {
    const ALL: &[Replica] = &[
        named("lie", Self::Lie, "votes for wrong results"),
        named("silent", Self::Silent, "sends nothing"),
        named("two-faced", Self::TwoFaced, "tells different members different things, as leader too"),
        named("lie-in-sync", Self::LieInSync, "lies about its events in a synchronisation"),
        named("stall", Self::Stall, "proposes nothing when it leads"),
        named("invent", Self::Invent, "raises alerts that no events caused"),
    ];
}

impl Kind for fn() -> ProducerFault {
    const ALL: &[Producer] = &[
        named("split", || ProducerFault::Split, "keeps each event from some replicas, in turn"),
        named("scatter", || ProducerFault::Scatter, "sends each event to only about half of the replicas"),
        named(
            "conflict",
            || ProducerFault::Conflict(Box::new(|body| exaggerate(body))),
            "sends different replicas different numbers",
        ),
        named("lie", || ProducerFault::Lie(Box::new(|body| exaggerate(body))), "sends wildly wrong numbers"),
        named("omit", || ProducerFault::Omit, "leaves events out"),
    ];
}

impl Kind for ConsumerFault {
    const ALL: &[Consumer] = &[
        named("forge", Self::ForgeEvidence, "asks for synchronisation with forged evidence"),
        named("no-evidence", Self::OmitEvidence, "asks for synchronisation without evidence"),
        named("needless", Self::NeedlessEvidence, "asks for synchronisation although the votes match"),
        named("replay", Self::ReplayEvidence, "asks for synchronisation again with old evidence"),
    ];
}

impl<T: Kind> ValueEnum for Named<T> {
    fn value_variants<'a>() -> &'a [Self] {
        T::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).help(self.deed))
    }
}
