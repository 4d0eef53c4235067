//! Mistakes that tests can switch on, to show that the simulator finds them. Other builds have no switch.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bug {
    // Hashes.
    XorHistory,
    ArrivalOrder,
    // Sealing.
    SealAtAnyMark,
    NeverSealByClock,
    ForgetSealed,
    // One result.
    AcceptWithoutAcknowledgements,
    AcknowledgeAfterReport,
    IgnoreCertificate,
    TrustOneAgreed,
    // Conflicts.
    DropConflicts,
    AllowNameTwice,
    UncheckedBody,
    // Missing alerts.
    NeverAsk,
    NeverJoin,
    UncheckedEvidence,
    // Bounds.
    SynchroniseAgain,
    NoProducerLimit,
    NoSynchronisationLimit,
    // Authentication.
    UncheckedMac,
    UncheckedSignature,
    AnyoneOwns,
    // Agreement.
    SmallQuorum,
    IgnoreLock,
    TrustNewLeader,
    ForgetPrepare,
    NoViewChange,
    KeepWholeLog,
    UncheckedSnapshot,
}

#[cfg(not(test))]
pub(crate) const fn planted(_: Bug) -> bool {
    false
}

#[cfg(test)]
pub(crate) fn planted(bug: Bug) -> bool {
    tappet_seeds::is_planted(bug as u8)
}
