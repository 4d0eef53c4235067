//! The `[settings]` of a group file.

use std::time::Duration;

use tappet_cluster::file::table::{Problem, Table};
use tappet_events::time::parse_duration;
use tappet_trust::Settings;

/// What members take for the present event time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Wall,
    /// It stands before any event, so that only the producers' marks seal contexts.
    Replay,
}

#[derive(Clone, Debug)]
pub struct Tuning {
    pub protocol: Settings,
    pub clock: Clock,
    /// The longest that one member's rules may keep a replica busy at a stretch.
    pub rule_burst: Duration,
    /// The share of a replica's time that all members' rules may take in the long run.
    pub rule_percent: u64,
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning {
            protocol: Settings::default(),
            clock: Clock::Wall,
            rule_burst: Duration::from_secs(5),
            rule_percent: 80,
        }
    }
}

pub(super) fn read(table: &Table<'_>) -> Result<Tuning, Problem> {
    let mut tuning = Tuning::default();
    let settings = &mut tuning.protocol;
    let times = [
        ("grace", &mut settings.grace),
        ("retention", &mut settings.retention),
        ("notice", &mut settings.notice),
        ("patience", &mut settings.patience),
        ("view_timeout", &mut settings.view_timeout),
        ("linger", &mut settings.linger),
        ("span_max", &mut settings.span_max),
        ("rule_burst", &mut tuning.rule_burst),
    ];
    let counts = [
        ("producer_bytes_max", &mut settings.producer_bytes_max),
        ("context_events_max", &mut settings.context_events_max),
        ("result_bytes_max", &mut settings.result_bytes_max),
        ("index_bytes_max", &mut settings.index_bytes_max),
        ("consumer_bytes_max", &mut settings.consumer_bytes_max),
        ("synchronisations_max", &mut settings.synchronisations_max),
    ];
    let others = ["clock", "rule_percent", "checkpoint_blocks", "order_events"];
    let names = times.iter().map(|(name, _)| *name).chain(counts.iter().map(|(name, _)| *name));
    table.allow(&names.chain(others).collect::<Vec<_>>())?;

    for (name, time) in times {
        let nanoseconds = table.optional(name, "a duration in quotes, such as \"5s\"", |value| {
            parse_duration(value.as_str()?).and_then(|nanoseconds| u64::try_from(nanoseconds).ok())
        })?;
        *time = nanoseconds.map_or(*time, Duration::from_nanos);
    }
    let number = |name, wanted, most: u64| {
        table.optional(name, wanted, |value| {
            let number = value.as_integer()?;
            u64::from_str_radix(number.as_str(), number.radix()).ok().filter(|number| (1..=most).contains(number))
        })
    };
    for (name, count) in counts {
        *count = number(name, "a whole number above zero", usize::MAX as u64)?.map_or(*count, |number| number as usize);
    }
    let blocks = number("checkpoint_blocks", "a whole number above zero", u64::MAX)?;
    settings.checkpoint_blocks = blocks.unwrap_or(settings.checkpoint_blocks);
    settings.order_events = table.optional("order_events", "`true` or `false`", |it| it.as_bool())?.unwrap_or(false);
    tuning.rule_percent = number("rule_percent", "from 1 to 100", 100)?.unwrap_or(tuning.rule_percent);
    let clock = table.optional("clock", "\"wall\" or \"replay\"", |value| match value.as_str()? {
        "wall" => Some(Clock::Wall),
        "replay" => Some(Clock::Replay),
        _ => None,
    })?;
    Ok(Tuning { clock: clock.unwrap_or(Clock::Wall), ..tuning })
}
