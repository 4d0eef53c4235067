//! What shows anyone who has the group's public keys that a result was accepted.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::change::RuleId;
use crate::context::Context;
use crate::group::Group;
use crate::keys::{Checker, are_replicas};
use crate::party::Error;
use crate::statement::{self, Attestation, Claim, Stage};
use crate::wire::{self, Digest, Stored};

const STORED: Stored = Stored { magic: b"TPCE", name: "certificate" };

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    pub(crate) group: Digest,
    pub rule: RuleId,
    pub context: Context,
    pub claim: Claim,
    pub stage: Stage,
    #[serde(with = "wire::blob")]
    pub result: Bytes,
    pub(crate) attestations: Vec<Attestation>,
}

impl Certificate {
    pub fn to_bytes(&self) -> Vec<u8> {
        STORED.write(self)
    }

    /// Nothing in it can be believed until it has passed [`Certificate::verify`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Certificate, Error> {
        STORED.read(bytes)
    }

    pub fn signers(&self) -> Vec<u16> {
        self.attestations.iter().filter_map(|attestation| attestation.root.signer.replica()).collect()
    }

    pub fn verify(&self, group: &Group) -> Result<(), Error> {
        if self.group != group.id() {
            return Err(Error::new("the certificate is of another group"));
        }
        if statement::result_digest(&self.result) != self.claim.result {
            return Err(Error::new("the result is not the one that was signed"));
        }
        let needed = self.stage.decisive(group);
        if !are_replicas(needed, self.attestations.iter().map(|attestation| attestation.root.signer)) {
            return Err(Error(format!("the certificate needs the signatures of {needed} different replicas")));
        }
        let leaf = statement::leaf(&self.rule, &self.context, self.stage, &self.claim, &mut Vec::new());
        let mut checker = Checker::default();
        match self.attestations.iter().find(|attestation| !attestation.shows(leaf, group, &mut checker)) {
            Some(wrong) => Err(Error(format!("the signature of {} does not match", wrong.root.signer))),
            None => Ok(()),
        }
    }
}
