//! Keys, signatures and MACs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ed25519_dalek::{Signer, SigningKey};
use serde::{Deserialize, Serialize};

use crate::group::Group;
use crate::party::{Error, Party};
use crate::planted::{Bug, planted};
use crate::wire::{self, Digest};

/// How many good signatures a checker remembers, at least.
const REMEMBERED: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub [u8; 32]);

/// A member's one secret.
#[derive(Clone)]
pub struct Secret(SigningKey);

impl Secret {
    /// The bytes must come from a source of secure randomness.
    pub fn from_bytes(bytes: [u8; 32]) -> Secret {
        Secret(SigningKey::from_bytes(&bytes))
    }

    pub fn to_bytes(&self) -> [u8; 32] {
        self.0.to_bytes()
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Signature(#[serde(with = "wire::array")] pub [u8; 64]);

/// Something that can be signed. Its tag keeps a signature on one kind of thing from standing for another.
pub(crate) trait Domain: Serialize {
    const TAG: &'static str;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Signed<T> {
    pub signer: Party,
    pub body: T,
    pub signature: Signature,
}

fn signed_digest<T: Domain>(group: &Group, signer: Party, body: &T) -> Digest {
    Digest::of(&wire::encode(&("tappet trust 1", T::TAG, group.id(), signer, body)))
}

/// The simulator's adversaries sign only through their own [`Identity`], so to them this cannot be forged.
#[cfg(any(test, fuzzing))]
fn stand_in(digest: &Digest) -> Signature {
    let mut signature = [0; 64];
    signature[..32].copy_from_slice(blake3::keyed_hash(b"known to the simulator, no party", &digest.0).as_bytes());
    Signature(signature)
}

/// A member of a group, with the keys that it alone holds.
#[derive(Clone)]
pub struct Identity {
    pub(crate) group: Arc<Group>,
    party: Party,
    secret: Secret,
    shared: BTreeMap<Party, [u8; 32]>,
}

impl Identity {
    pub fn new(group: Arc<Group>, secret: &Secret) -> Result<Identity, Error> {
        let public = secret.0.verifying_key();
        let party = group.members().find(|(_, key)| **key == public).map(|(party, _)| party);
        let party = party.ok_or_else(|| Error::new("the key is not that of any member of this group"))?;
        let peers = group.members().filter(|(peer, _)| *peer != party && party.replica().or(peer.replica()).is_some());
        let shared = peers.map(|(peer, key)| {
            let point = key.to_montgomery().mul_clamped(secret.0.to_scalar_bytes());
            let (low, high) = (party.min(peer).to_bytes(), party.max(peer).to_bytes());
            let material = [&point.to_bytes()[..], &group.id().0, &low, &high].concat();
            (peer, blake3::derive_key("tappet trust 1 mac", &material))
        });
        let shared = shared.collect();
        Ok(Identity { group, party, secret: secret.clone(), shared })
    }

    pub fn party(&self) -> Party {
        self.party
    }

    pub fn group(&self) -> &Arc<Group> {
        &self.group
    }

    /// A key that only this member and `peer` know, for a transport's handshake. One of the two must be a replica.
    pub fn link_key(&self, peer: Party) -> Option<[u8; 32]> {
        self.shared.get(&peer).map(|key| blake3::derive_key("tappet trust 1 link", key))
    }

    /// The MAC on what `sender`, which is this member or `peer`, says to the other.
    pub(crate) fn mac(&self, peer: Party, sender: Party, digest: &Digest) -> Option<blake3::Hash> {
        let mut input = [0; 35];
        input[..3].copy_from_slice(&sender.to_bytes());
        input[3..].copy_from_slice(&digest.0);
        Some(blake3::keyed_hash(self.shared.get(&peer)?, &input))
    }

    pub(crate) fn sign<T: Domain>(&self, body: T) -> Signed<T> {
        let digest = signed_digest(&self.group, self.party, &body);
        #[cfg(any(test, fuzzing))]
        if self.group.stand_in {
            return Signed { signer: self.party, body, signature: stand_in(&digest) };
        }
        Signed { signer: self.party, body, signature: Signature(self.secret.0.sign(&digest.0).to_bytes()) }
    }

    #[cfg(any(test, fuzzing))]
    pub(crate) fn in_group(&self, group: Arc<Group>) -> Identity {
        assert_eq!(group.id(), self.group.id());
        Identity { group, ..self.clone() }
    }
}

/// Remembers good signatures, because one Merkle root vouches for many statements.
#[derive(Default)]
pub(crate) struct Checker {
    recent: BTreeSet<(Digest, Signature)>,
    older: BTreeSet<(Digest, Signature)>,
}

impl Checker {
    pub fn check<T: Domain>(&mut self, group: &Group, signed: &Signed<T>) -> bool {
        let pair = (signed_digest(group, signed.signer, &signed.body), signed.signature);
        if self.recent.contains(&pair) || self.older.contains(&pair) {
            return true;
        }
        if !verify(group, signed.signer, &pair.0, &pair.1) {
            return false;
        }
        if self.recent.len() == REMEMBERED {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(pair);
        true
    }
}

impl<T: Domain> Signed<T> {
    /// For a signature that will not be seen again.
    pub fn is_sound(&self, group: &Group) -> bool {
        verify(group, self.signer, &signed_digest(group, self.signer, &self.body), &self.signature)
    }
}

fn verify(group: &Group, signer: Party, digest: &Digest, signature: &Signature) -> bool {
    let Some(key) = group.key(signer) else { return false };
    if planted(Bug::UncheckedSignature) {
        return true;
    }
    #[cfg(any(test, fuzzing))]
    if group.stand_in {
        return stand_in(digest) == *signature || group.forger == Some(signer);
    }
    key.verify_strict(&digest.0, &ed25519_dalek::Signature::from_bytes(&signature.0)).is_ok()
}

/// Whether the parties are `count` or more replicas, each there once.
pub(crate) fn are_replicas(count: usize, parties: impl IntoIterator<Item = Party>) -> bool {
    let mut seen = BTreeSet::new();
    parties.into_iter().all(|party| party.replica().is_some_and(|index| seen.insert(index))) && seen.len() >= count
}
