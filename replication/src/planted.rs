//! Mistakes that tests can switch on, to show that the simulator finds them. Other builds have no switch.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bug {
    KeepDuplicates,
    UseUnstableSnapshot,
    StableIgnoresRebuilds,
    NoResendOnNewLink,
    KeepPartsOfOldLink,
    CutLastCopy,
    NeverCutLaggards,
    ReplaceLaggardAtOnce,
    NoTakeover,
    UnboundedBacklog,
    UnpacedTransfer,
    LateCheckpoint,
    IgnoreRunId,
    IgnorePartitions,
    LoadAsMeasured,
}

#[cfg(not(test))]
pub(crate) const fn planted(_: Bug) -> bool {
    false
}

#[cfg(test)]
pub(crate) fn planted(bug: Bug) -> bool {
    tappet_seeds::is_planted(bug as u8)
}
