//! What goes wrong, and when. Every fault ends by itself.

use super::scenario::{Family, MILLISECOND, Time};
use super::world::{DRIVER, Event, World, node_id};
use crate::{DriverInput, Replication};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Crash,
    CrashDriver,
    Freeze,
    FreezeDriver,
    /// A link breaks, and loses messages.
    Sever,
    /// A link stalls, in one direction or both.
    Partition,
    /// Every link between two groups stalls.
    Split,
    Delay,
    SlowNode,
    LoadPeak,
    Drain,
    Ambush,
}

const PEAK_START: Time = 400 * MILLISECOND;

impl World {
    pub fn next_fault(&mut self) {
        use Fault::*;
        if self.now >= self.scenario.faults_until {
            self.ambush = false;
            return;
        }
        let choices: &[Fault] = match self.scenario.family {
            Family::Peak if self.now < PEAK_START => return self.after(PEAK_START, Event::Fault),
            Family::Peak => {
                self.peak = (self.scenario.faults_until, self.random.within(7..=9));
                return self.watch.healed_at = self.peak.0;
            }
            Family::Single if !self.is_calm() => return self.after(20 * MILLISECOND, Event::Fault),
            Family::Single => &[Crash, Crash, Freeze, Freeze, Sever, Partition, Delay, SlowNode, LoadPeak, Drain],
            Family::Outages => {
                &[Freeze, Freeze, FreezeDriver, Sever, Partition, Split, Delay, SlowNode, LoadPeak, Drain, Ambush]
            }
            Family::Chaos if self.random.one_in(30) => &[CrashDriver],
            Family::Chaos if self.random.one_in(3) => &[Crash, Ambush],
            Family::Chaos => &[Freeze, FreezeDriver, Sever, Sever, Partition, Split, Delay, SlowNode, LoadPeak, Drain],
        };
        let fault = self.random.pick(choices);
        let longest = self.random.pick(&[30, 300, 1500, 1500]) * MILLISECOND;
        let length = self.random.within(MILLISECOND..=longest);
        let node = 1 + self.random.below(self.scenario.nodes);
        self.inject(fault, node, length);
        let gap = self.random.within(0..=400 * MILLISECOND);
        self.after(gap, Event::Fault);
    }

    pub fn inject(&mut self, fault: Fault, node: usize, length: Time) {
        let processes = self.processes.len();
        let other = (node + 1 + self.random.below(processes - 1)) % processes;
        let until = self.now + length;
        self.log(format_args!("{fault:?} of {:?} (and process {other}) for {length} µs", node_id(node)));
        self.tally.faults += 1;
        self.watch.healed_at = self.watch.healed_at.max(until);
        self.watch.pause_max = self.pause_allowed(fault);
        let block = |world: &mut World, from, to| {
            let pipe = world.network.pipe(from, to);
            pipe.blocked_until = pipe.blocked_until.max(until);
        };
        match fault {
            Fault::Crash => self.crash(node, length),
            Fault::CrashDriver => self.restart(),
            Fault::Freeze => self.processes[node].frozen_until = until,
            Fault::FreezeDriver => self.processes[DRIVER].frozen_until = until,
            Fault::Sever => {
                self.sever(node, other);
                self.after(length, Event::Connect(node, other));
            }
            Fault::Partition => {
                if self.scenario.family == Family::Single {
                    // A node that does not hear the driver first has to fall silent itself.
                    let rounds = if other == DRIVER { 2 } else { 1 };
                    let limits = &self.scenario.config.limits;
                    let noticed = self.now + (limits.cut_after * rounds + limits.silence * 2).as_micros() as Time;
                    self.watch.apart = Some(([node, other], noticed..until));
                }
                let ways = [(node, other), (other, node)];
                for &(from, to) in self.random.pick(&[&ways[..1], &ways[1..], &ways, &ways]) {
                    block(self, from, to);
                }
            }
            Fault::Split => {
                let sides: Vec<bool> = (0..processes).map(|_| self.random.one_in(2)).collect();
                for from in 0..processes {
                    (0..processes).filter(|&to| sides[from] != sides[to]).for_each(|to| block(self, from, to));
                }
            }
            Fault::Delay => {
                let pipe = self.network.pipe(other, node);
                (pipe.slow_until, pipe.extra_delay) = (until, self.random.within(0..=length.min(300 * MILLISECOND)));
                self.watch.healed_at = self.watch.healed_at.max(until + pipe.extra_delay);
            }
            Fault::SlowNode => self.processes[node].slow = (until, self.random.pick(&[5, 20, 100])),
            Fault::LoadPeak => self.peak = (until, self.random.within(5..=20)),
            Fault::Drain => self.drive(DriverInput::Drain(node_id(node))),
            Fault::Ambush => self.ambush = true,
        }
    }

    pub fn spring_ambush(&mut self, from: usize, to: usize) {
        self.tally.ambushes += 1;
        let length = self.random.within(MILLISECOND..=100 * MILLISECOND);
        self.watch.healed_at = self.watch.healed_at.max(self.now + length);
        let victim = self.random.pick(&[from, to]);
        self.log(format_args!("ambush between processes {from} and {to}"));
        if self.scenario.family == Family::Chaos && victim != DRIVER && self.random.one_in(2) {
            self.crash(victim, length);
        } else {
            self.sever(from, to);
            self.after(length, Event::Connect(from, to));
        }
    }

    /// The longest that a lone fault may delay output.
    fn pause_allowed(&self, fault: Fault) -> Option<Time> {
        let config = &self.scenario.config;
        let [silence, cut_after] =
            [config.limits.silence, config.limits.cut_after].map(|time| time.as_micros() as Time);
        let catching_up = 150 * MILLISECOND;
        match fault {
            _ if self.scenario.family != Family::Single => None,
            Fault::SlowNode | Fault::LoadPeak => None,
            _ if config.replication == Replication::Active => Some(20 * MILLISECOND),
            Fault::Crash | Fault::Freeze | Fault::Drain => Some(silence + catching_up),
            _ => Some(cut_after + 2 * silence + catching_up),
        }
    }
}
