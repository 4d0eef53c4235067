//! How far in time a machine looks, which decides the sets of events that it can be run on alone.

use tappet_events::Value;

use super::StreamId;

/// The events of its key that a machine's output can depend on. Spans are in nanoseconds.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    /// Nothing is promised.
    Unknown,
    /// Those whose own times are in one period.
    Tumbling(Period),
    Hopping {
        span: i64,
        every: i64,
    },
    /// The event that causes it, and those less than the span before.
    Back(i64),
    /// As for `Back`; or it comes from a timer, is due to one event, and depends on those less than the span from it.
    Around(i64),
    /// It is due to one event, and depends on those less than the span after.
    Forward(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Period {
    Fixed(i64),
    /// The arguments of the library's `period_start` and `period_end`.
    Calendar {
        unit: String,
        zone: String,
    },
}

/// A `context by KEY per PERIOD`. The machines already end their instances with each period.
#[derive(Clone, Debug)]
pub struct Context {
    pub period: Period,
    /// For each input that has the key, the input's index and the stream that has it as its key.
    pub keyed: Vec<(usize, StreamId)>,
}

impl Period {
    /// A positive duration, or what `day(zone)` and its like give.
    pub fn of(value: &Value) -> Option<Period> {
        match value {
            Value::Duration(length @ 1..) => Some(Period::Fixed(*length)),
            Value::Record(fields) => match &fields[..] {
                [Value::Text(unit), Value::Text(zone)] => {
                    Some(Period::Calendar { unit: unit.to_string(), zone: zone.to_string() })
                }
                _ => None,
            },
            _ => None,
        }
    }
}
