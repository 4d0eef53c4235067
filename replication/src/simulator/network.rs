//! Links as the cores expect them: each delivers a prefix of what was sent, in order, and may stall for any time.
//!
//! Processes are numbered as peers are, the driver first. A process's pipe to itself carries its workers' answers.

use std::collections::VecDeque;

use bytes::Bytes;

use super::random::Random;
use super::scenario::Time;
use crate::{Batch, NodeInput};

pub enum Item {
    Up(u64),
    Down,
    Gone,
    Message { bytes: Bytes, kind: Kind },
    Answer(NodeInput),
    Written(Batch),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bundle,
    Part,
    Heartbeat,
    Piece,
    Other,
    /// Left over from an earlier link or run.
    Stale,
}

#[derive(Default)]
pub struct Pipe {
    pub items: VecDeque<(Time, Item)>,
    pub blocked_until: Time,
    pub slow_until: Time,
    pub extra_delay: Time,
    /// Numbers the link. The same in both directions.
    pub link: u64,
    pub connected: bool,
    /// The link that the sender believes it has.
    pub sender_link: Option<u64>,
    /// The world has a delivery from this pipe in its queue.
    pub scheduled: bool,
}

pub struct Network {
    processes: usize,
    pipes: Vec<Pipe>,
}

impl Network {
    pub fn new(processes: usize) -> Network {
        Network { processes, pipes: (0..processes * processes).map(|_| Pipe::default()).collect() }
    }

    pub fn pipe(&mut self, from: usize, to: usize) -> &mut Pipe {
        &mut self.pipes[from * self.processes + to]
    }
}

impl Pipe {
    pub fn count(&self, wanted: Kind) -> usize {
        self.items.iter().filter(|(_, item)| matches!(item, Item::Message { kind, .. } if *kind == wanted)).count()
    }

    pub fn mark_stale(&mut self) {
        for (_, item) in &mut self.items {
            if let Item::Message { kind, .. } = item {
                *kind = Kind::Stale;
            }
        }
    }

    /// Loses some of the last messages of the present link.
    pub fn sever(&mut self, random: &mut Random) {
        let messages = self.items.iter().rev().take_while(|(_, item)| matches!(item, Item::Message { .. })).count();
        self.items.truncate(self.items.len() - random.below(messages + 1));
        self.mark_stale();
        self.link += 1;
        self.connected = false;
    }
}
