//! Who the members are.

use std::collections::BTreeMap;

use ed25519_dalek::VerifyingKey;

use crate::keys::PublicKey;
use crate::party::{Error, Party};
use crate::settings::Settings;
use crate::wire::Digest;

const REPLICAS_MAX: usize = 100;
const CLIENTS_MAX: usize = 1024;
/// The most that one event takes in a state-sync message.
const LISTED_BYTES_MAX: usize = 56;

#[derive(Debug)]
pub struct Group {
    id: Digest,
    keys: BTreeMap<Party, VerifyingKey>,
    replicas: u16,
    producers: u16,
    consumers: u16,
    pub(crate) settings: Settings,
    /// Ed25519 is too slow for thousands of seeds. The simulator can sign with a keyed hash in its place.
    #[cfg(any(test, fuzzing))]
    pub(crate) stand_in: bool,
    /// With those stand-ins, whatever is in this faulty party's name counts as signed.
    #[cfg(any(test, fuzzing))]
    pub(crate) forger: Option<Party>,
}

impl Group {
    pub fn new(
        replicas: Vec<PublicKey>,
        producers: Vec<PublicKey>,
        consumers: Vec<PublicKey>,
        settings: Settings,
    ) -> Result<Group, Error> {
        settings.check()?;
        if replicas.len() % 3 != 1 || replicas.len() > REPLICAS_MAX {
            let count = replicas.len();
            return Err(Error(format!(
                "a group needs 3f+1 replicas, at most {REPLICAS_MAX}, and this one has {count}"
            )));
        }
        if ![producers.len(), consumers.len()].iter().all(|count| (1..=CLIENTS_MAX).contains(count)) {
            return Err(Error(format!("a group needs from 1 to {CLIENTS_MAX} producers, and as many consumers")));
        }
        let members = (0..).map(Party::Replica).zip(&replicas);
        let members = members.chain((0..).map(Party::Producer).zip(&producers));
        let members = members.chain((0..).map(Party::Consumer).zip(&consumers));

        let mut id = blake3::Hasher::new_derive_key("tappet trust 1 group");
        replicas.iter().for_each(|public| _ = id.update(&public.0));
        let (mut keys, mut owners) = (BTreeMap::new(), BTreeMap::new());
        for (party, public) in members {
            let key = VerifyingKey::from_bytes(&public.0).ok().filter(|key| !key.is_weak());
            let key = key.ok_or_else(|| Error(format!("the key of {party} is not a sound Ed25519 key")))?;
            if let Some(first) = owners.insert(public.0, party) {
                return Err(Error(format!("{first} and {party} have the same key")));
            }
            keys.insert(party, key);
        }
        let group = Group {
            id: Digest(*id.finalize().as_bytes()),
            keys,
            replicas: replicas.len() as u16,
            producers: producers.len() as u16,
            consumers: consumers.len() as u16,
            settings,
            #[cfg(any(test, fuzzing))]
            stand_in: false,
            #[cfg(any(test, fuzzing))]
            forger: None,
        };
        if group.frame_bytes_max() > i32::MAX as usize {
            return Err(Error::new("with so many producers a message could pass 2 GB: lower `context_events_max`"));
        }
        Ok(group)
    }

    /// A hash of the replicas' keys, so it outlasts new producers and consumers. Every signature and MAC covers it.
    pub fn id(&self) -> Digest {
        self.id
    }

    /// f: how many replicas may be faulty.
    pub fn faults(&self) -> usize {
        usize::from(self.replicas) / 3
    }

    pub fn replicas(&self) -> u16 {
        self.replicas
    }

    pub fn producers(&self) -> u16 {
        self.producers
    }

    pub fn consumers(&self) -> u16 {
        self.consumers
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// No correct member sends a longer frame.
    pub fn frame_bytes_max(&self) -> usize {
        self.operation_bytes_max().max(self.settings.result_bytes_max) + (6 << 20)
    }

    pub(crate) fn operation_bytes_max(&self) -> usize {
        let listed = usize::from(self.producers) * self.settings.context_events_max * LISTED_BYTES_MAX;
        listed.max(Settings::RULE_BYTES_MAX) + (256 << 10)
    }

    /// 2f+1: any two such sets share a correct replica.
    pub(crate) fn quorum(&self) -> usize {
        2 * self.faults() + 1
    }

    /// f+1: any such set has a correct replica.
    pub(crate) fn one_correct(&self) -> usize {
        self.faults() + 1
    }

    pub(crate) fn key(&self, party: Party) -> Option<&VerifyingKey> {
        self.keys.get(&party)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (Party, &VerifyingKey)> {
        self.keys.iter().map(|(party, key)| (*party, key))
    }
}
