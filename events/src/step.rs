//! A position in the one sequence that a program's output is a function of.

/// One step of a program. Steps happen in the order of this type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C)]
pub struct Step {
    /// The clock, in nanoseconds since 1970.
    pub now: i64,
    /// The entry's number in the sequence, from 1, or 0 for the timers due at `now`.
    pub entry: u64,
}

impl Step {
    /// Before every step.
    pub const START: Step = Step { now: i64::MIN, entry: 0 };
    /// After every step. The clock never reaches `i64::MAX`, which stands for "never".
    pub const NEVER: Step = Step { now: i64::MAX, entry: u64::MAX };
}
