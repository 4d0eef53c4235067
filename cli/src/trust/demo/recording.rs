//! A demonstration's input, shared out among its producers.

use std::path::PathBuf;

use tappet::internal::events::time::time_text;
use tappet::internal::group::protocol::Settings;
use tappet::internal::group::rule::{Plan, put_event};

use crate::failure::Failure;
use crate::trust::input::{InputFlags, Reader, Warnings};
use crate::trust::produce::PreFilter;

/// Each is a process.
const PRODUCERS_MAX: usize = 64;
/// The sender of the events that do not name one.
const PRODUCER: &str = "producer1";

#[derive(Default)]
pub struct Recording {
    /// Each producer's name, and those of its events that pass the leading filters.
    pub shares: Vec<(String, Vec<u8>)>,
    pub outside: Vec<u8>,
    pub events: u64,
    pub filtered_out: u64,
    /// The clock at the end of the input.
    pub ends: Option<i64>,
}

impl Recording {
    /// No context may start before `earliest`.
    pub fn read(
        flags: &InputFlags,
        given: &[PathBuf],
        plan: &Plan,
        earliest: i64,
        rejects: &mut Warnings,
    ) -> Result<Recording, Failure> {
        let (mut reader, mut recording) = (Reader::open(flags, given, plan.inputs(), false)?, Recording::default());
        let mut unsent = Vec::new();
        while let Some(clock) = reader.read(rejects, |event| {
            let name = event.producer.filter(|name| !name.is_empty()).map_or(PRODUCER.into(), String::from_utf8_lossy);
            if plan.is_outside(event.input) {
                put_event(event.time, event.body, &mut recording.outside);
            } else if event.body.len() > Settings::EVENT_BYTES_MAX {
                unsent.push(format!(
                    "the event at {} has over {} bytes",
                    time_text(event.time),
                    Settings::EVENT_BYTES_MAX
                ));
            } else if event.time < earliest {
                unsent.push(format!("the event at {} is older than a replay's clock", time_text(event.time)));
            } else if recording.shares.len() <= PRODUCERS_MAX {
                recording.events += 1;
                put_event(event.time, event.body, recording.share_of(&name));
            }
        })? {
            unsent.drain(..).for_each(|cause| rejects.add(&cause));
            recording.ends = Some(clock);
        }
        if recording.shares.len() > PRODUCERS_MAX {
            return Err(Failure::Usage(format!(
                "the `producer` field has over {PRODUCERS_MAX} values, and each needs a process"
            )));
        }
        if recording.shares.is_empty() {
            recording.share_of(PRODUCER);
        }
        let mut filter = PreFilter::new(plan)?;
        recording.shares.iter_mut().for_each(|(name, events)| *events = filter.apply(name, events));
        Ok(Recording { filtered_out: filter.dropped, ..recording })
    }

    fn share_of(&mut self, name: &str) -> &mut Vec<u8> {
        let index = self.shares.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.shares.push((name.to_owned(), Vec::new()));
            self.shares.len() - 1
        });
        &mut self.shares[index].1
    }
}
