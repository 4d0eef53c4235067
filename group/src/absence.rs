//! Finding out that a rule is not deployed, which in the protocol looks the same as replicas that are slow.
//!
//! The answers are not signed, so they may end a wait but must never decide a result.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tappet_trust::{Identity, Party, Replica, RuleId};

use crate::file::GroupFile;
use crate::net::ask::ask_all;
use crate::net::handshake::{self, Question};

const OTHERS_MAX: usize = 8;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Absence {
    /// If the rule is deployed after all, it has no context that ends by this time.
    pub sealed: i64,
    /// Some rules that are deployed, the most alike first.
    pub others: Vec<RuleId>,
}

pub(crate) fn answer(replica: &Replica, wanted: &RuleId) -> Vec<u8> {
    let absence = replica.rules().all(|(rule, _)| rule != wanted).then(|| {
        let live = replica.rules().filter(|(rule, is_removed)| !is_removed && matches!(rule.owner, Party::Consumer(_)));
        let mut others: Vec<_> = live.map(|(rule, _)| rule).collect();
        others.sort_by_cached_key(|rule| {
            let same_start = rule.name.bytes().zip(wanted.name.bytes()).take_while(|(one, other)| one == other).count();
            (rule.name != wanted.name, Reverse(same_start), rule.owner != wanted.owner)
        });
        Absence { sealed: replica.sealed(), others: others.into_iter().take(OTHERS_MAX).cloned().collect() }
    });
    handshake::encode(&absence)
}

/// Asks the replicas. Gives nothing unless 2f+1 of them lack the rule.
pub fn confirm(file: &GroupFile, identity: &Identity, rule: &RuleId, timeout: Duration) -> Option<Absence> {
    let answers = ask_all::<Option<Absence>>(file, Some(identity), &Question::Absence(rule.clone()), timeout);
    combine(answers.into_iter().flatten().flatten().collect(), file.group.faults())
}

/// A deployment ends with 2f+1 receipts, so of any 2f+1 replicas a correct one knows of it.
fn combine(mut claims: Vec<Absence>, faults: usize) -> Option<Absence> {
    claims.sort_by_key(|claim| Reverse(claim.sealed));
    let sealed = claims.get(2 * faults)?.sealed;
    let is_vouched = |rule: &&RuleId| claims.iter().filter(|claim| claim.others.contains(rule)).count() > faults;
    let mut others = Vec::new();
    for rule in claims.iter().flat_map(|claim| &claim.others).filter(is_vouched) {
        if !others.contains(rule) {
            others.push(rule.clone());
        }
    }
    Some(Absence { sealed, others })
}

#[test]
fn a_liar_can_neither_end_a_wait_nor_invent_a_rule() {
    let claim = |sealed, names: &[&str]| Absence {
        sealed,
        others: names.iter().map(|&name| RuleId { owner: Party::Consumer(0), name: name.to_owned() }).collect(),
    };
    let lie = || claim(i64::MAX, &["made up", "made up"]);
    assert_eq!(combine(vec![lie(), claim(7, &["real"])], 1), None);
    assert_eq!(combine(vec![claim(5, &["real"]), lie(), claim(7, &["real"])], 1), Some(claim(5, &["real"])));
}
