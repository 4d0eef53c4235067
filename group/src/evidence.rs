//! Certificates and proofs of misbehaviour, as files that anyone with the group file can check.

use std::fs;
use std::path::{Path, PathBuf};

use tappet_events::time::time_text;
use tappet_trust::{Certificate, ConsumerNotice, Context, Doubt, Proof, RuleId, Stage};

use crate::file::GroupFile;

/// What it means that a result is `cut`.
pub const CUT: &str =
    "a context passed `context_events_max` or `result_bytes_max`, so events or its result are left out";

/// What has been found to be genuine.
pub enum Verified {
    Result(Box<Certificate>),
    Misbehaviour(Proof),
}

/// Checks a certificate or a proof, with no connection to the group.
pub fn verify(file: &GroupFile, bytes: &[u8]) -> Result<Verified, String> {
    let text = |error: tappet_trust::Error| error.to_string();
    if bytes.starts_with(b"TPPR") {
        let proof = Proof::from_bytes(bytes).map_err(text)?;
        return proof.verify(&file.group).map(|_| Verified::Misbehaviour(proof)).map_err(text);
    }
    let certificate = Box::new(Certificate::from_bytes(bytes).map_err(text)?);
    certificate.verify(&file.group).map_err(text)?;
    Ok(Verified::Result(certificate))
}

/// What the proof shows, with the culprit under its own name.
pub fn deed(file: &GroupFile, proof: &Proof) -> String {
    proof.to_string().replacen(&proof.culprit().to_string(), &format!("`{}`", file.name(proof.culprit())), 1)
}

pub fn rule_title(file: &GroupFile, rule: &RuleId) -> String {
    format!("{}/{}", file.name(rule.owner), rule.name.escape_debug())
}

pub fn context_title(file: &GroupFile, rule: &RuleId, context: &Context) -> String {
    // Only the program can read a key.
    let name = &blake3::hash(&postcard::to_stdvec(context).expect("a context is plain data")).to_hex()[..8];
    let (rule, start, end) = (rule_title(file, rule), time_text(context.start), time_text(context.end));
    format!("context {name} of `{rule}`, from {start} to {end}")
}

/// What a consumer has gone without, if that is what the notice says.
pub fn describe_gap(file: &GroupFile, notice: &ConsumerNotice) -> Option<String> {
    match notice {
        ConsumerNotice::Unconfirmed { rule, context, doubt } => {
            Some(format!("{}, is unconfirmed: {doubt}", context_title(file, rule, context)))
        }
        ConsumerNotice::Missed { rule, after, until } => {
            let (rule, after, until) = (rule_title(file, rule), time_text(*after), time_text(*until));
            Some(format!("the replicas no longer have the contexts of `{rule}` that end between {after} and {until}"))
        }
        _ => None,
    }
}

/// Whether a result may be lost. An alert that 2f+1 replicas deny is only a faulty member's doing.
pub fn is_loss(notice: &ConsumerNotice) -> bool {
    matches!(notice, ConsumerNotice::Unconfirmed { doubt: Doubt::Expired, .. } | ConsumerNotice::Missed { .. })
}

/// How a result came to be accepted.
pub fn stage_text(stage: Stage) -> &'static str {
    match stage {
        Stage::Voted => "every replica's vote",
        Stage::Acknowledged => "a quorum's votes, acknowledged",
        Stage::Agreed => "a synchronisation",
    }
}

/// Writes the bytes into `folder` under a name made of `stem` and their hash.
pub fn save(folder: &Path, stem: &str, extension: &str, bytes: &[u8]) -> Result<PathBuf, String> {
    let path = folder.join(format!("{stem}-{}.{extension}", &blake3::hash(bytes).to_hex()[..16]));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, bytes));
    written.map(|()| path.clone()).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Saves a proof, and gives what to tell the user. The protocol passes on only one for each member and offence.
pub fn keep_proof(file: &GroupFile, folder: &Path, proof: &Proof) -> String {
    match save(folder, &file.name(proof.culprit()), "proof", &proof.to_bytes()) {
        Ok(path) => format!("{}; the proof is {}", deed(file, proof), path.display()),
        Err(error) => format!("{}; {error}", deed(file, proof)),
    }
}
