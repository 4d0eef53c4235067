//! Sending an event on: through the stateless nodes that are fused in, and into rows.

use std::mem::{self, offset_of};

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use tappet_language::ir::{Node, StreamId, Trigger};

use super::builder::{Builder, Faults, Key, Scope};
use super::location::Location;
use super::statics::ROUTE_WORDS;
use crate::native::layout::outcome;
use crate::native::plan::{Destination, Edge, Reader};
use crate::native::runtime::{Context, Lane, hash, helpers};
use crate::native::ties::PathForm;

impl Builder<'_> {
    /// The source's code: for each input, a loop that sends its rows.
    pub fn source(&mut self) {
        let &[_, input, steps, rows, heap, count] = &self.parameters[..] else { unreachable!("a handler has six") };
        let starts: Vec<_> = (0..self.program.inputs.len()).map(|index| (index as u64, self.block(0))).collect();
        let steps_bytes = self.code.ins().imul_imm_s(count, size_of::<tappet_events::Step>() as i64);
        let steps_end = self.code.ins().iadd(steps, steps_bytes);
        self.dispatch(input, &starts);
        for (input, (_, start)) in self.program.inputs.iter().zip(starts) {
            let (each, done) = (self.block(2), self.block(0));
            self.enter(start);
            self.jump(each, &[steps, rows]);
            let &[step, row] = &self.enter(each)[..] else { unreachable!("the block has two parameters") };
            let finished = self.code.ins().icmp(IntCC::Equal, step, steps_end);
            self.leave_if(finished, done);
            self.step = Some([self.load(step, 0), self.load(step, 1)]);
            self.send(
                input.stream,
                &Location::row(row, heap),
                Key { location: Location::words(Vec::new()), hash: None },
            );
            let next_step = self.code.ins().iadd_imm_s(step, size_of::<tappet_events::Step>() as i64);
            let next_row = self.code.ins().iadd_imm_s(row, input.spec.event.words() as i64 * 8);
            self.jump(each, &[next_step, next_row]);
            self.enter(done);
            self.give(outcome::IGNORED);
        }
    }

    /// Hands `event` to every reader of `stream`. None of them can change what it looks into.
    pub fn send(&mut self, stream: StreamId, event: &Location, mut key: Key) {
        for reader in &self.plan.streams[stream].readers {
            match *reader {
                _ if self.is_too_large() => return,
                Reader::Fused(node) => self.stateless(node, 0, event, key.clone()),
                Reader::Edge(edge) => self.write_row(&self.plan.edges[edge], event, &mut key),
            }
        }
    }

    /// Runs a node that remembers nothing. A fault ends only its part.
    pub fn stateless(&mut self, index: usize, port: usize, event: &Location, key: Key) {
        let node = &self.program.nodes[index];
        let outer = mem::replace(&mut self.scope, Scope::new(Some(node), event.clone(), key, Faults::Report(None)));
        let done = self.block(0);
        match node {
            Node::By(by) => {
                let words = self.value(&by.key);
                let location = Location::words(self.canonical(words, &by.key.ty));
                self.send(by.to, event, Key { location, hash: None });
            }
            Node::Machine(machine) => {
                let wanted = |trigger: &Trigger| matches!(trigger, Trigger::Event(at) if *at == port);
                for (_, transition) in machine.transitions_in(0).filter(|(_, each)| wanted(&each.trigger)) {
                    self.guarded(transition.guard.as_ref(), |this| {
                        this.statements(&transition.action, None);
                        this.jump(done, &[]);
                    });
                }
            }
        }
        self.jump(done, &[]);

        let scope = mem::replace(&mut self.scope, outer);
        if let Faults::Report(Some(report)) = scope.faults {
            let fault = self.enter(report)[0];
            let stream = &self.program.streams[node.sources()[port]];
            let words = [self.read(event, &stream.event), self.read(&scope.key.location, &stream.key)].concat();
            if let Some(step) = self.step {
                self.store_all(self.context(), offset_of!(Context, step) / 8, &step);
            }
            let arguments = [self.context(), fault, self.int(index as u64), self.int(port as u64), self.spill(&words)];
            let status = self.call(helpers::report as _, &arguments);
            self.check_fatal(status);
            self.jump(done, &[]);
        }
        self.enter(done);
    }

    fn write_row(&mut self, edge: &Edge, event: &Location, key: &mut Key) {
        let stream = &self.program.streams[edge.stream];
        let route = Location::frame(edge.position * ROUTE_WORDS);
        let mut keyed = Vec::new();
        if let Destination::Keyed { .. } = edge.to {
            let words = self.read(&key.location, &stream.key);
            let hash = match &key.hash {
                Some(hash) => self.read_word(hash),
                None => self.hash(&words, &stream.key),
            };
            key.hash = Some(Location::words(vec![hash]));
            keyed = [vec![hash], words].concat();
        }
        let mut lane = self.read_word(&route);
        if keyed.len() > 1 {
            let slices = self.read_word(&route.skip(1));
            let slice = self.slice_of(keyed[0], slices);
            let offset = self.code.ins().imul_imm_s(slice, size_of::<Lane>() as i64);
            lane = self.code.ins().iadd(lane, offset);
        }
        let row = self.load(lane, offset_of!(Lane, cursor) / 8);
        let words = self.read(event, &stream.event);
        self.store_all(row, 0, &words);
        let step = [self.step_word(0), self.step_word(1)];
        self.store_all(row, edge.row.step, &[&step[..], &keyed].concat());
        if edge.row.path_form == PathForm::Count {
            let count = self.context_word(offset_of!(Context, count));
            let count = self.code.ins().iadd_imm_s(count, 1);
            self.store(self.context(), offset_of!(Context, count) / 8, count);
            self.store(row, edge.row.path(), count);
        }
        let next = self.code.ins().iadd_imm_s(row, edge.row.width as i64 * 8);
        self.store(lane, offset_of!(Lane, cursor) / 8, next);

        let finish = |this: &mut Self| {
            let status = this.call(helpers::finish_row as _, &[this.context(), lane]);
            this.check_fatal(status);
            Vec::new()
        };
        if edge.row.path_form == PathForm::Bytes {
            finish(self);
            return;
        }
        // Checking for room after the row, not before, leaves nothing live across the call.
        let last_start = self.load(lane, offset_of!(Lane, last_start) / 8);
        let room = self.code.ins().isub(last_start, next);
        let full = self.code.ins().ushr_imm_s(room, 63);
        let key_points = keyed.get(1..).and_then(|words| self.points(words, &stream.key));
        let event_points = self.points(&words, &stream.event);
        let needed = self.any([Some(full), key_points, event_points].into_iter().flatten()).expect("there is one");
        self.rarely(needed, &[], finish);
    }

    /// Agrees with [`hash::slice_of`].
    fn slice_of(&mut self, hash: Value, slices: Value) -> Value {
        let shifted = self.code.ins().ushr_imm_s(hash, i64::from(hash::SLICE_SHIFT));
        let fraction = self.code.ins().band_imm_s(shifted, i64::from(u32::MAX));
        let scaled = self.code.ins().imul(fraction, slices);
        self.code.ins().ushr_imm_s(scaled, 32)
    }

    /// Agrees with [`hash::of_key`].
    fn hash(&mut self, words: &[Value], ty: &tappet_events::Type) -> Value {
        let of_any = |this: &mut Self| {
            let arguments = [this.context(), this.shape(ty), this.spill(words)];
            vec![this.call(helpers::hash_key as _, &arguments)]
        };
        let helper = match words.len() {
            0 => return self.int(0),
            1 => helpers::hash_word as _,
            2 => helpers::hash_pair as _,
            _ => return of_any(self)[0],
        };
        let arguments = [&[self.context_word(offset_of!(Context, seed))], words].concat();
        let hash = self.call(helper, &arguments);
        self.points(words, ty).map_or(hash, |long| self.rarely(long, &[hash], of_any)[0])
    }
}
