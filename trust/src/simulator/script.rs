//! The course of a run: rules are deployed, events are made, the network heals, and all must settle.

use std::time::Duration;

use bytes::Bytes;

use super::checks::Tally;
use super::scenario::{CONSUMERS, Clocks, PRODUCERS, PRODUCTION};
use super::toy::{Kind, MILLISECOND};
use super::world::{World, rule};
use crate::{Edit, Event, Party, Time};

const STEP: u64 = 4;
/// Events are up to this much older than the time at which they are made.
const DISORDER: u64 = 8;
/// Every context has ended by this time.
pub const END: Time = (PRODUCTION as Time + 80) * MILLISECOND;

impl World {
    pub fn run(&mut self) -> Tally {
        self.deploy();
        self.produce();
        self.finish()
    }

    pub fn wait_for(&mut self, what: &str, done: impl Fn(&World) -> bool) {
        let limit = self.now + Duration::from_secs(8);
        while !done(self) {
            assert!(self.now < limit, "no progress: {what}");
            self.advance(Duration::from_millis(STEP));
        }
    }

    /// One step, at `time` into a storm.
    fn weather(&mut self, time: u64) {
        if time == 0 {
            self.storm_began = Some(self.now);
        }
        if time >= self.scenario.storm {
            self.calm_down();
        }
        for (party, at, downtime) in self.scenario.crashes.clone() {
            if (time..time + STEP).contains(&at) && self.storm_began.is_some() {
                let while_writing = self.random.one_in(2);
                self.crash(party, Duration::from_millis(downtime), while_writing);
            }
        }
        self.advance(Duration::from_millis(STEP));
    }

    fn submit(&mut self, era: usize) {
        let eras = &self.scenario.eras;
        let (from, state) = (eras[era].from, Bytes::from(eras[era].state.clone()));
        let edit = match eras[era].kind {
            None => Edit::Remove,
            Some(kind) if eras[era].deployed == from => Edit::Deploy { program: kind.program(), state },
            Some(_) if state.ends_with(&[0]) => Edit::SetState(state),
            Some(_) => Edit::AppendState(state.slice(eras[era - 1].state.len()..)),
        };
        self.consumers[0].change(rule(), from, edit).unwrap();
        self.wake(Party::Consumer(0));
    }

    /// How many changes are made before the first event.
    fn early_eras(&self) -> usize {
        if self.scenario.clocks == Clocks::Wild { 1 } else { self.scenario.eras.len() }
    }

    pub fn deploy(&mut self) {
        let early = self.early_eras();
        (0..early).for_each(|era| self.submit(era));
        if let Some((from, least)) = self.scenario.filter {
            self.producers[0].set_filter(from, Some(vec![least].into())).unwrap();
        }
        let wanted = early + usize::from(self.scenario.filter.is_some());
        let known = |world: &World| {
            let correct = (0..world.group.replicas()).filter(|index| world.scenario.is_correct(Party::Replica(*index)));
            let revisions = |index| world.witness.revised.iter().filter(|(replica, _)| *replica == index).count();
            let everywhere =
                world.scenario.clocks == Clocks::Wild || correct.map(revisions).all(|count| count >= wanted);
            everywhere && world.witness.changed.len() == early
        };
        if self.scenario.storm > 0 && self.random.one_in(3) {
            (0..self.scenario.storm).step_by(STEP as usize).for_each(|time| {
                if !known(self) {
                    self.weather(time)
                }
            });
            self.calm_down();
        }
        self.wait_for("the rule is not deployed", known);
        assert!(self.witness.changed.iter().all(|changed| changed.outcome.is_ok()), "a timely change was refused");
        if self.scenario.trespass {
            let edit = Edit::Deploy { program: Kind::Stateless.program(), state: vec![99].into() };
            self.consumers[1].change(rule(), 150 * MILLISECOND, edit).unwrap();
        }
    }

    pub fn push(&mut self, producer: u16, time: Time, body: &[u8]) {
        self.producers[usize::from(producer)].push(time, body).unwrap();
        let number = 1 + self.witness.sent.iter().filter(|event| event.producer == producer).count() as u64;
        self.witness.sent.push(Event { time, producer, number, body: Bytes::copy_from_slice(body) });
        self.wake(Party::Producer(producer));
    }

    pub fn mark(&mut self, time: Time) {
        for producer in 0..PRODUCERS {
            self.producers[usize::from(producer)].mark(time);
            self.wake(Party::Producer(producer));
        }
    }

    pub fn produce(&mut self) {
        if self.scenario.clocks != Clocks::Replay {
            (self.clock, self.clocks_run) = (-(self.now.as_nanos() as Time), true);
        }
        let steps = (PRODUCTION / STEP) as usize;
        for time in (0..=PRODUCTION.max(self.scenario.storm + STEP)).step_by(STEP as usize) {
            for producer in (0..PRODUCERS).filter(|_| time < PRODUCTION) {
                if self.random.below(steps) < self.scenario.events_each {
                    // Coarse times, so that some are equal.
                    let stamp = time.saturating_sub(self.random.pick(&[0, STEP, DISORDER])) as Time * MILLISECOND;
                    let body = [self.random.below(5) as u8, self.random.below(256) as u8];
                    self.push(producer, stamp, &body);
                }
            }
            if time >= PRODUCTION {
                self.mark(END);
            } else if time % (5 * STEP) == 0 {
                self.mark((time as Time - DISORDER as Time) * MILLISECOND);
            }
            for era in self.early_eras()..self.scenario.eras.len() {
                if (time..time + STEP)
                    .contains(&((self.scenario.eras[era].from / MILLISECOND) as u64).saturating_sub(20))
                {
                    self.submit(era);
                }
            }
            self.weather(time);
        }
        self.calm_down();
    }

    pub fn finish(&mut self) -> Tally {
        self.mark(END);
        let settled = |world: &World| (0..CONSUMERS).all(|consumer| world.witness.settled.get(&consumer) >= Some(&END));
        if self.scenario.clocks == Clocks::Replay {
            self.wait_for("events are not acknowledged", World::have_correct_events_arrived);
            self.clock = 2 * END + 1_000_000_000;
        }
        self.wait_for("contexts are not settled", settled);
        self.check_results()
    }
}
