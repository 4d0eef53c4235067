//! Entries that bring events, and whether more are known to be on their way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tappet::internal::connectors::Stated;

use super::Runner;
use super::calls::{Call, Lane};
use crate::entry::{Entry, Message, SourceName, SourceState};
use crate::pump::Crowding;
use crate::wait::lock;

/// An entry's body, its stamp, and when this process took it.
type Arrival<'a> = (&'a [u8], i64, Instant);

impl Runner {
    pub(super) fn apply_post(
        &mut self,
        (stream, position): (&str, u64),
        stated: Stated,
        more: bool,
        (body, wall, taken): Arrival<'_>,
    ) {
        let (name, lane) = (format!("{stream}@{position}"), Lane::of_posts(stream));
        for reader in self.readers.of(stream) {
            let id = reader.id;
            let mut push = |block| self.crew.add(Call::Push { reader: id, lane: lane.clone(), block, wall }, taken);
            reader.read_post(&name, body, stated, &mut push);
        }
        self.set_awaited(stream, more, taken);
    }

    pub(super) fn set_awaited(&mut self, stream: &str, is_awaited: bool, taken: Instant) {
        let before = match is_awaited {
            true => self.awaited.insert(stream.to_owned(), Some(Instant::now())),
            false => self.awaited.remove(stream),
        };
        if before.is_some() != is_awaited {
            self.crew.add(Call::SetBehind(Lane::of_posts(stream), is_awaited), taken);
        }
    }

    /// A sender that has died must not keep timeouts from firing.
    pub(super) fn give_up_when_due(&mut self) -> Option<Duration> {
        let left = |since: &Instant| self.tenant.config.sender_patience.saturating_sub(since.elapsed());
        for (stream, since) in &mut self.awaited {
            if since.take_if(|since| left(since).is_zero()).is_some() {
                // It fails only when the client is ending.
                let _ = self.tenant.intake.add(Entry::GiveUp { stream: stream.clone() }, Bytes::new(), None);
            }
        }
        self.awaited.values().flatten().map(left).min()
    }

    pub(super) fn apply_read(
        &mut self,
        source: SourceName,
        state: SourceState,
        partitions: &[Vec<Message>],
        (mut body, wall, taken): Arrival<'_>,
    ) {
        let before = self.sources.insert(source.clone(), state.clone()).unwrap_or_default().behind;
        let lanes: Vec<_> = (0..state.behind.len()).map(|partition| Lane::of_partition(&source, partition)).collect();
        let mut add = |call| self.crew.add(call, taken);
        // A partition that has messages in this entry must not be passed before they are in.
        let is_held = |partition: usize| {
            state.behind[partition]
                || partition >= before.len()
                || (lanes.len() > 1 && !partitions[partition].is_empty())
        };
        let was_behind = |partition: usize| before.get(partition) == Some(&true);
        for partition in (0..lanes.len()).filter(|&partition| is_held(partition) && !was_behind(partition)) {
            add(Call::SetBehind(lanes[partition].clone(), true));
        }
        for (partition, messages) in partitions.iter().enumerate().filter(|(_, messages)| !messages.is_empty()) {
            let name = if lanes.len() > 1 { format!("{}#{partition}", source.stream) } else { source.stream.clone() };
            let name: Arc<str> = name.into();
            for reader in self.readers.of(&source.stream) {
                let id = reader.id;
                let mut push = |block| add(Call::Push { reader: id, lane: lanes[partition].clone(), block, wall });
                reader.read_messages(&name, messages, body, &mut push);
            }
            body = &body[messages.iter().map(|message| message.bytes + 1).sum()..];
        }
        let has_caught_up =
            |&partition: &usize| !state.behind[partition] && (is_held(partition) || was_behind(partition));
        (0..lanes.len())
            .filter(has_caught_up)
            .for_each(|partition| add(Call::SetBehind(lanes[partition].clone(), false)));
    }

    /// Tells the sources which partitions are so far ahead of others that their events pile up.
    pub(super) fn note_crowding(&self) {
        let lanes: usize = self.sources.values().map(|state| state.behind.len()).sum();
        if lanes < 2 {
            return;
        }
        let mut crowding = Crowding::new(&self.tenant.config.limits, lanes);
        for program in self.crew.running.values() {
            if !crowding.is_worth_a_look(program.sequencer.held_events()) {
                continue;
            }
            let partitions =
                self.sources.iter().flat_map(|(source, it)| (0..it.behind.len()).map(move |at| (source, at)));
            for lane in partitions.map(|(source, partition)| Lane::of_partition(source, partition).name) {
                if program.sequencer.is_open(&lane) {
                    crowding.note(program.sequencer.waiting_events(&lane), lane);
                }
            }
        }
        *lock(&self.tenant.crowding) = crowding;
    }
}
