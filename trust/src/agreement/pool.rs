//! Operations that wait to be ordered, in a bounded queue for each origin.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::message::{Block, Measured};
use crate::ledger::Operation;
use crate::party::Party;
use crate::wire::Digest;

const QUEUED_MAX: usize = 128;
/// A queue takes no more once it is this long.
const QUEUED_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Pool {
    queues: BTreeMap<Party, Queue>,
    /// Moves on with each block, so that every origin gets to go first.
    turn: usize,
}

pub(super) struct Queue {
    pub waiting: VecDeque<Measured>,
    bytes: usize,
    /// When the oldest operation came to the front, or the view began.
    since: Duration,
}

impl Pool {
    /// A replica fills only half of its own queue, so that one that is a little behind still has room for it.
    pub fn has_room(&self, origin: Party, own: bool) -> bool {
        let share = if own { 2 } else { 1 };
        self.queues
            .get(&origin)
            .is_none_or(|queue| queue.waiting.len() < QUEUED_MAX / share && queue.bytes < QUEUED_BYTES / share)
    }

    pub fn of(&self, origin: Party) -> impl DoubleEndedIterator<Item = &Measured> {
        self.queues.get(&origin).into_iter().flat_map(|queue| &queue.waiting)
    }

    pub fn contains(&self, origin: Party, digest: Digest) -> bool {
        self.of(origin).any(|measured| measured.digest == digest)
    }

    pub fn add(&mut self, now: Duration, measured: Measured) {
        let queue = self.queues.entry(measured.operation.origin());
        let queue = queue.or_insert(Queue { waiting: VecDeque::new(), bytes: 0, since: now });
        queue.bytes += measured.bytes;
        queue.waiting.push_back(measured);
    }

    pub fn retain(&mut self, now: Duration, wanted: impl Fn(&Operation) -> bool) {
        self.queues.retain(|_, queue| {
            let front = queue.waiting.front().map(|measured| measured.digest);
            queue.waiting.retain(|measured| wanted(&measured.operation));
            queue.bytes = queue.waiting.iter().map(|measured| measured.bytes).sum();
            if front != queue.waiting.front().map(|measured| measured.digest) {
                queue.since = now;
            }
            !queue.waiting.is_empty()
        });
    }

    pub fn restart_timers(&mut self, now: Duration) {
        self.queues.values_mut().for_each(|queue| queue.since = now);
    }

    /// The queues whose oldest operation has waited for `long` or more.
    pub fn overdue(&self, now: Duration, long: Duration) -> impl Iterator<Item = (Party, &Queue)> {
        self.queues.iter().filter(move |(_, queue)| queue.since + long <= now).map(|(origin, queue)| (*origin, queue))
    }

    pub fn block(&mut self) -> Option<Block> {
        let mut queues: Vec<_> = self.queues.values().map(|queue| &queue.waiting).collect();
        let turn = self.turn.checked_rem(queues.len())?;
        queues.rotate_left(turn);
        self.turn = turn + 1;
        let deepest = queues.iter().map(|queue| queue.len()).max()?;
        let in_turn = (0..deepest).flat_map(|depth| queues.iter().filter_map(move |queue| queue.get(depth)));
        let mut bytes = 0;
        let fitting = in_turn.take(Block::OPERATIONS_MAX).take_while(|measured| {
            let room = bytes < Block::FULL_BYTES;
            bytes += measured.bytes;
            room
        });
        Some(Block::new(fitting.cloned().collect()))
    }

    pub fn held_bytes(&self) -> usize {
        self.queues.values().map(|queue| queue.bytes).sum()
    }
}
