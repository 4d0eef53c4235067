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
thread_local! {
    pub(crate) static PLANTED: std::cell::Cell<Option<Bug>> = const { std::cell::Cell::new(None) };
}

#[cfg(test)]
pub(crate) fn planted(bug: Bug) -> bool {
    PLANTED.get() == Some(bug)
}
