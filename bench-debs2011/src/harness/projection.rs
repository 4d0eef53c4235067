//! The most that many cores could do, from the work that one of them must do alone.

use std::time::Duration;

use serde_json::{Value, json};
use tappet::internal::engine::Work;

pub const CORES: [u32; 3] = [16, 64, 400];

/// Nanoseconds for each event.
pub struct Projection<'a> {
    pub total: f64,
    /// The longest of the serial tasks, which can overlap one another.
    pub serial: (&'a str, f64),
}

impl<'a> Projection<'a> {
    pub fn new(work: &'a Work, events: u64) -> Option<Projection<'a>> {
        let each = |time: Duration| time.as_nanos() as f64 / events as f64;
        let (name, longest) = work.serial.iter().max_by_key(|(_, time)| *time)?;
        let total = work.parallel + work.serial.iter().map(|(_, time)| *time).sum();
        Some(Projection { total: each(total), serial: (name, each(*longest)) })
    }

    /// Events a second, if nothing else stood in the way.
    pub fn ceiling(&self, cores: u32) -> u64 {
        (1e9 / (self.total / f64::from(cores)).max(self.serial.1)) as u64
    }

    pub fn to_json(&self) -> Value {
        let ceilings: Value = CORES.iter().map(|&cores| (cores.to_string(), self.ceiling(cores))).collect();
        json!({ "total_ns": self.total, "serial_ns": self.serial.1, "serial_task": self.serial.0, "projected_ceiling": ceilings })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_serial_task_caps_what_more_cores_give() {
        let mut work = Work::default();
        work.parallel = Duration::from_micros(74);
        work.serial =
            vec![("short".to_owned(), Duration::from_micros(2)), ("long".to_owned(), Duration::from_micros(4))];
        let projection = Projection::new(&work, 1000).unwrap();
        assert_eq!(projection.serial, ("long", 4.0));
        assert_eq!(CORES.map(|cores| projection.ceiling(cores)), [200_000_000, 250_000_000, 250_000_000]);
    }
}
