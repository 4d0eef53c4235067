//! Carries out the cores' actions on the toy job, and compares each result with the run on one machine.

use std::time::Duration;

use super::network::Item;
use super::scenario::{Family, MILLISECOND, Time};
use super::toy::digest;
use super::world::{DRIVER, World};
use crate::{CopyId, DriverAction, DriverInput, NodeAction, NodeInput, Peer, SliceId};

impl World {
    pub fn submit(&mut self) {
        if self.now >= self.next_submit && self.driver.has_room() {
            self.next_submit = self.now + self.scenario.interval;
            let (header, chunks) = self.toy.source(self.offset + self.driver.next_batch());
            let checkpoint = !self.watch.checkpoint_open && self.random.one_in(8);
            self.watch.checkpoint_open |= checkpoint;
            self.drive(DriverInput::Submit { header, chunks, checkpoint });
        }
    }

    pub fn drive(&mut self, input: DriverInput) {
        self.driver.handle(self.clock(), input);
        while let Some(action) = self.driver.poll_action() {
            match action {
                DriverAction::Send(node, message) => self.send(DRIVER, Peer::Node(node).position(), message),
                DriverAction::Output { batch, header, chunks } => {
                    let expected = self.reference.after(&self.toy, self.offset + batch, SliceId::DRIVER);
                    assert_eq!(digest(0, &header, &chunks), expected, "the output of batch {batch} is wrong");
                    self.note_output(batch);
                    let delay = self.random.within(0..=MILLISECOND);
                    self.push(DRIVER, DRIVER, delay, Item::Written(batch));
                }
                DriverAction::Checkpoint { batch, snapshots } => {
                    assert!(batch <= self.driver.status().stable, "checkpoint {batch} is not stable");
                    assert!(snapshots.iter().map(|(slice, _)| *slice).eq(self.toy.shape.slices()));
                    let batch = self.offset + batch;
                    for (slice, bytes) in &snapshots {
                        let expected = self.reference.after(&self.toy, batch, *slice);
                        assert_eq!(self.toy.restore(bytes), expected, "checkpoint {batch} is wrong for {slice:?}");
                    }
                    self.checkpoint = Some((batch, snapshots.into_iter().map(|(_, bytes)| bytes).collect()));
                    self.tally.checkpoints += 1;
                    self.note_checkpoint_closed(true);
                }
                DriverAction::CheckpointFailed { .. } => self.note_checkpoint_closed(false),
                DriverAction::Drained(node) => {
                    self.log(format_args!("{node:?} is drained"));
                    self.tally.drains += 1;
                    self.watch.healed_at = self.watch.healed_at.max(self.now + 50 * MILLISECOND);
                    self.crash(Peer::Node(node).position(), 50 * MILLISECOND);
                }
                DriverAction::Finished => self.watch.finished = true,
                DriverAction::Lost(loss) => {
                    assert!(self.scenario.family == Family::Chaos, "the run should have survived: {loss:?}");
                    self.log(format_args!("{loss:?}"));
                    self.tally.losses += 1;
                    self.restart();
                }
            }
        }
        self.check_driver_memory();
    }

    pub fn operate(&mut self, process: usize, input: NodeInput) {
        let now = self.clock();
        self.processes[process].node.as_mut().unwrap().handle(now, input);
        while let Some(action) = self.processes[process].node.as_mut().unwrap().poll_action() {
            self.carry_out(process, action);
        }
        self.check_node_memory(process);
    }

    fn carry_out(&mut self, process: usize, action: NodeAction) {
        let states = &mut self.processes[process].states;
        let find = |states: &[(CopyId, _, _)], copy| {
            states.iter().position(|(other, ..)| *other == copy).expect("the worker has no state for this copy")
        };
        match action {
            NodeAction::Send(peer, message) => self.send(process, peer.position(), message),
            NodeAction::Restore { copy, snapshot } => {
                assert!(states.iter().all(|(other, ..)| other.slice != copy.slice), "old state was not discarded");
                self.tally.restores += u64::from(snapshot.is_some());
                states.push((copy, snapshot.map_or(0, |snapshot| self.toy.restore(&snapshot)), None));
            }
            NodeAction::Run { copy, batch, header, chunks } => {
                let position = find(states, copy);
                let (_, state, last) = &mut states[position];
                assert!(last.replace(batch).is_none_or(|last| last + 1 == batch), "batch {batch} is out of order");
                *state = digest(*state, &header, &chunks);
                let expected = self.reference.after(&self.toy, self.offset + batch, copy.slice);
                assert_eq!(*state, expected, "the state of {copy:?} is wrong after batch {batch}");
                self.check_worker_queue(process, copy.slice);
                let chunks = self.toy.emit(copy.slice, expected, process);
                let factor = |(until, factor)| if self.now < until { factor } else { 1 };
                let cost = self.scenario.cost * factor(self.peak).max(factor(self.processes[process].slow));
                self.work(process, cost, NodeInput::Ran { copy, batch, chunks, busy: Duration::from_micros(cost) });
            }
            NodeAction::Snapshot { copy, batch } => {
                let bytes = self.toy.save(states[find(states, copy)].1);
                self.work(process, self.scenario.cost, NodeInput::Snapshot { copy, batch, bytes });
            }
            NodeAction::Discard { copy } => drop(states.swap_remove(find(states, copy))),
            NodeAction::Finished => {}
        }
    }

    fn work(&mut self, process: usize, cost: Time, answer: NodeInput) {
        let free = self.processes[process].worker_free.max(self.now) + cost;
        self.processes[process].worker_free = free;
        self.push(process, process, free - self.now, Item::Answer(answer));
    }
}
