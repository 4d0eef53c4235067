//! A live scoreboard in differential dataflow: the check on `top` and on the game's `leaders`, and `top`'s baseline.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::rc::Rc;

use differential_dataflow::input::{Input, InputSession};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use timely::WorkerConfig;
use timely::communication::Allocator;
use timely::communication::allocator::thread::Thread;
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;

use crate::Name;

/// A change is ranked within a small group first, and most go no further.
const GROUPS: [u64; 2] = [256, 16];

/// The best sorts first.
type Standing = (Reverse<i64>, Name);

/// A place whose row a step changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    /// The number of steps that had ended before this one.
    pub step: u64,
    /// From 1.
    pub rank: i64,
    pub player: Name,
    pub total: i64,
}

pub struct Scoreboard {
    input: InputSession<u64, (u64, Standing), isize>,
    worker: Worker,
    probe: ProbeHandle<u64>,
    totals: HashMap<Name, i64>,
    changes: Rc<RefCell<Vec<Change>>>,
}

impl Scoreboard {
    pub fn new(places: usize) -> Scoreboard {
        let mut worker = Worker::new(WorkerConfig::default(), Allocator::Thread(Thread::default()), None);
        let (probe, changes) = (ProbeHandle::new(), Rc::<RefCell<Vec<Change>>>::default());
        let noted = changes.clone();
        let input = worker.dataflow::<u64, _, _>(|scope| {
            let (input, mut standings) = scope.new_collection::<(u64, Standing), isize>();
            for groups in GROUPS {
                standings = standings.map(move |(group, standing)| (group % groups, standing)).reduce(
                    move |_, sorted, best| {
                        best.extend(sorted.iter().take(places).map(|&(standing, _)| (standing.clone(), 1isize)))
                    },
                );
            }
            standings
                .map(|(_, standing)| ((), standing))
                .reduce(move |_, sorted, ranked| {
                    let best = (1i64..).zip(sorted.iter().take(places));
                    ranked.extend(best.map(|(rank, &(standing, _))| ((rank, standing.clone()), 1isize)));
                })
                .consolidate()
                .inspect(move |(((), (rank, (Reverse(total), player))), step, count)| {
                    if *count > 0 {
                        let change = Change { step: *step, rank: *rank, player: player.clone(), total: *total };
                        noted.borrow_mut().push(change);
                    }
                })
                .probe_with(&probe);
            input
        });
        Scoreboard { input, worker, probe, totals: HashMap::default(), changes }
    }

    pub fn set(&mut self, player: Name, total: i64) {
        if let Some(old) = self.totals.insert(player.clone(), total) {
            self.input.remove(record(player.clone(), old));
        }
        self.input.insert(record(player, total));
    }

    pub fn add(&mut self, player: Name, points: i64) {
        let total = self.totals.get(&player).unwrap_or(&0) + points;
        self.set(player, total);
    }

    pub fn clear(&mut self) {
        self.totals.drain().for_each(|(player, total)| self.input.remove(record(player, total)));
    }

    pub fn end_step(&mut self) {
        self.input.advance_to(self.input.time() + 1);
    }

    /// Works through the steps that have ended, all at once, and gives their changes in order.
    pub fn changes(&mut self) -> Vec<Change> {
        self.input.flush();
        self.worker.step_while(|| self.probe.less_than(self.input.time()));
        let mut changes = self.changes.take();
        changes.sort_unstable();
        changes
    }
}

fn record(player: Name, total: i64) -> (u64, Standing) {
    (FixedState::default().hash_one(&player), (Reverse(total), player))
}
