//! A group's times and limits.

use std::time::Duration;

use crate::party::Error;

/// Every member of a group must have the same settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// How far a replica's clock must pass a time before it seals that time without every producer's mark.
    pub grace: Duration,
    /// How long a sealed context is kept, unless every consumer is done with it sooner.
    pub retention: Duration,
    /// How far ahead of a replica's clock a change must take effect.
    pub notice: Duration,
    /// How long a party waits for an answer before it asks again or takes the slower path.
    pub patience: Duration,
    /// How long a leader may leave an operation unordered. It doubles with each view that orders nothing.
    pub view_timeout: Duration,
    /// How long events, acknowledgements and votes wait for others to share their MAC or signature.
    pub linger: Duration,
    /// The longest context that a rule may have.
    pub span_max: Duration,
    /// What a replica holds of one producer's events, and a producer of its own. A producer at the limit waits.
    pub producer_bytes_max: usize,
    /// One producer's events in one context. Later ones are left out, and the result says so.
    pub context_events_max: usize,
    /// One context's result. A longer one is left out, and the result says so.
    pub result_bytes_max: usize,
    /// What a replica holds to index one revision of a rule. A rule at the limit waits for the floor.
    pub index_bytes_max: usize,
    /// What a replica holds of one consumer's certificates, and a consumer of one replica's votes on one rule.
    pub consumer_bytes_max: usize,
    /// The synchronisations above the floor that one consumer may have caused.
    pub synchronisations_max: usize,
    /// The blocks of agreement between two checkpoints.
    pub checkpoint_blocks: u64,
    /// The baseline for benchmarks: every batch of events is ordered by agreement before a replica takes it.
    pub order_events: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            grace: Duration::from_secs(5),
            retention: Duration::from_secs(60),
            notice: Duration::from_secs(1),
            patience: Duration::from_millis(400),
            view_timeout: Duration::from_secs(2),
            linger: Duration::from_millis(2),
            span_max: Duration::from_secs(32 * 24 * 3600),
            producer_bytes_max: 512 << 20,
            context_events_max: 65_536,
            result_bytes_max: 1 << 20,
            index_bytes_max: 256 << 20,
            consumer_bytes_max: 256 << 20,
            synchronisations_max: 4096,
            checkpoint_blocks: 32,
            order_events: false,
        }
    }
}

impl Settings {
    pub const EVENT_BYTES_MAX: usize = 64 << 10;
    pub const KEY_BYTES_MAX: usize = 1 << 10;
    pub const NAME_BYTES_MAX: usize = 128;
    /// A rule's program and outside state together.
    pub const RULE_BYTES_MAX: usize = 1 << 20;
    /// The rules of one consumer, and the rules that one consumer watches.
    pub const RULES_MAX: usize = 32;
    /// The revisions of one rule that are in force or still to come, above the floor.
    pub const REVISIONS_MAX: usize = 32;

    /// The period of progress reports, and of everything else that goes by the clock.
    pub(crate) fn heartbeat(&self) -> Duration {
        self.patience / 4
    }

    /// The least time between two acknowledgements, unless much has come.
    pub(crate) fn reply_gap(&self) -> Duration {
        (self.linger * 5).min(self.heartbeat())
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let times = [
            ("grace", self.grace),
            ("retention", self.retention),
            ("patience", self.patience),
            ("view_timeout", self.view_timeout),
        ];
        let year = Duration::from_secs(366 * 24 * 3600);
        if let Some((name, _)) = times.iter().find(|(_, time)| !(Duration::from_millis(1)..=year).contains(time)) {
            return Err(Error(format!("`{name}` must be between a millisecond and a year")));
        }
        if self.linger > self.heartbeat() {
            return Err(Error::new("`linger` must be at most a quarter of `patience`"));
        }
        let sizes = [
            ("producer_bytes_max", self.producer_bytes_max as u64, 1 << 40),
            ("context_events_max", self.context_events_max as u64, 1 << 22),
            ("result_bytes_max", self.result_bytes_max as u64, 1 << 28),
            ("index_bytes_max", self.index_bytes_max as u64, 1 << 40),
            ("consumer_bytes_max", self.consumer_bytes_max as u64, 1 << 40),
            ("synchronisations_max", self.synchronisations_max as u64, 1 << 20),
            ("checkpoint_blocks", self.checkpoint_blocks, 1 << 16),
        ];
        match sizes.iter().find(|(_, size, most)| !(1..=*most).contains(size)) {
            Some((name, _, most)) => Err(Error(format!("`{name}` must be between 1 and {most}"))),
            None => Ok(()),
        }
    }
}
