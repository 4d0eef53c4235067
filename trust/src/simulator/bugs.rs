//! Each planted bug must break a promise, in a run that keeps them all without it.

use super::{SEEDS_IN_CI, attempt, floods, simulate, stories};
use crate::planted::Bug;

fn expect(bug: Bug, cause: Option<String>, symptom: &str) {
    let cause = cause.expect("the bug was not caught");
    println!("{bug:?} is caught: {cause}");
    assert!(cause.contains(symptom), "{cause}");
}

/// Tries the seeds of CI, starting from one that has caught the bug before.
fn seeds_catch(bug: Bug, first: u64, symptom: &str) {
    tappet_seeds::plant(bug as u8);
    let mut causes = (first..SEEDS_IN_CI)
        .chain(0..first)
        .filter_map(|seed| Some(format!("seed {seed}, {}", simulate(seed, false).err()?)));
    expect(bug, causes.find(|cause| cause.contains(symptom)), symptom);
}

fn story_catches(bug: Bug, story: fn(), symptom: &str) {
    tappet_seeds::plant(bug as u8);
    expect(bug, attempt(story).err(), symptom);
}

macro_rules! planted {
    ($($test:ident: $check:ident($bug:ident, $with:expr) => $symptom:literal,)*) => {
        $(#[test]
        fn $test() {
            $check(Bug::$bug, $with, $symptom);
        })*
    };
}

planted! {
    a_history_hash_by_xor: story_catches(XorHistory, stories::events_that_cancel_out_change_the_history) => "is convicted",
    events_in_order_of_arrival: seeds_catch(ArrivalOrder, 18) => "undecided or wrong",

    sealing_at_the_first_mark: seeds_catch(SealAtAnyMark, 2) => "a correct event was lost",
    sealing_only_by_marks: seeds_catch(NeverSealByClock, 6) => "not settled",
    a_seal_lost_in_a_restart: story_catches(ForgetSealed, stories::a_restart_with_the_clock_set_back_unseals_nothing) => "voted twice",

    accepting_on_a_bare_majority: seeds_catch(AcceptWithoutAcknowledgements, 58) => "two results",
    acknowledging_after_the_report: seeds_catch(AcknowledgeAfterReport, 2) => "acknowledged after",
    a_certificate_that_decides_nothing: seeds_catch(IgnoreCertificate, 3) => "two results",
    trusting_one_replica_on_what_was_agreed: seeds_catch(TrustOneAgreed, 93) => "no correct replica derived",

    dropping_events_with_two_digests: seeds_catch(DropConflicts, 50) => "a correct event was lost",
    counting_a_name_twice: story_catches(AllowNameTwice, stories::listing_an_event_twice_does_not_make_it_real) => "never sent",
    believing_a_fetched_body: seeds_catch(UncheckedBody, 15) => "two results",

    never_asking_for_no_alert: seeds_catch(NeverAsk, 2) => "not settled",
    joining_only_when_asked: story_catches(NeverJoin, stories::a_request_to_some_replicas_brings_in_all) => "not settled",
    believing_any_evidence: seeds_catch(UncheckedEvidence, 18) => "agreement ran",

    synchronising_a_context_again: seeds_catch(SynchroniseAgain, 3) => "not settled",
    no_limit_on_a_producer: story_catches(NoProducerLimit, floods::a_producer_floods_with_events) => "memory",
    no_limit_on_synchronisations: story_catches(NoSynchronisationLimit, floods::a_consumer_floods_with_requests) => "memory",

    an_unchecked_mac: seeds_catch(UncheckedMac, 1) => "a correct party is refused",
    an_unchecked_signature: story_catches(UncheckedSignature, stories::votes_signed_by_the_consumer_are_no_evidence) => "forged",
    rules_that_anyone_may_change: seeds_catch(AnyoneOwns, 2) => "another's rule",

    a_quorum_of_f_plus_one: seeds_catch(SmallQuorum, 1) => "two blocks were decided",
    a_new_view_that_ignores_locks: story_catches(IgnoreLock, stories::a_block_decided_by_one_outlives_its_view) => "two blocks were decided",
    backups_that_let_a_leader_ignore_locks: story_catches(TrustNewLeader, stories::a_new_leader_cannot_replace_a_locked_block) => "two blocks were decided",
    a_prepare_lost_in_a_restart: seeds_catch(ForgetPrepare, 37) => "signed two blocks",
    no_view_change: seeds_catch(NoViewChange, 6) => "no progress",
    a_log_that_is_never_cut: seeds_catch(KeepWholeLog, 0) => "the log is too long",
    believing_a_snapshot: story_catches(UncheckedSnapshot, stories::a_replica_far_behind_catches_up_past_a_liar) => "ledger",
}
