//! A turn in detail, found by replaying its instance from where that began.

use std::collections::{HashMap, VecDeque};
use std::sync::PoisonError;

use tappet::internal::engine::interpreter::trace::{self, Detail, Replay, Replayer};
use tappet::internal::events::time::time_text;
use tappet::internal::events::{Type, Value, json};
use tappet::internal::ir::{Machine, Target, Trigger};

use crate::trace::{Given, StepKind, TurnId, shown};
use crate::views::{self, Cause, Page};
use crate::{Answer, Trace};

const PAGE_TURNS_MAX: usize = 50;
const EMITTED_MAX: usize = 20;
const WAYPOINTS_MAX: usize = 128;
/// A long replay leaves this many waypoints along its way, so that stepping back is quick.
const WAYPOINTS_EACH: usize = 16;
const WAYPOINT_TURNS_MIN: usize = 256;

/// Instances as they were after some turns. The oldest is forgotten first.
#[derive(Default)]
pub struct Waypoints {
    after: HashMap<TurnId, Replay>,
    order: VecDeque<TurnId>,
}

impl Waypoints {
    fn keep(&mut self, turn: TurnId, replay: &Replay) {
        if self.after.insert(turn, replay.clone()).is_none() {
            self.order.push_back(turn);
        }
        if self.order.len() > WAYPOINTS_MAX {
            self.order.pop_front().map(|oldest| self.after.remove(&oldest));
        }
    }
}

impl Trace {
    /// The turns of a step, or those of one node or key.
    pub fn step(&self, step: usize, node: Option<usize>, key: Option<&str>, offset: usize) -> Answer<views::Step> {
        let recorded = self.check_step(step)?;
        let page = self.page_of_turns(self.turns_of_step(step), node, key, (offset, PAGE_TURNS_MAX));
        Ok(views::Step {
            step,
            now: time_text(recorded.now),
            kind: match recorded.kind {
                StepKind::Event { .. } => Cause::Event,
                StepKind::Timers => Cause::Timers,
                StepKind::End => Cause::End,
            },
            event: self.input_event(step).map(|event| self.event_view(event)),
            total: page.total,
            turns: page.rows,
        })
    }

    /// The turns of the whole run, or those of one node or key.
    pub fn turns(&self, node: Option<usize>, key: Option<&str>, page: (usize, usize)) -> Page<views::Turn> {
        self.page_of_turns(0..self.turns.len() as TurnId, node, key, page)
    }

    fn page_of_turns(
        &self,
        among: impl Iterator<Item = TurnId>,
        node: Option<usize>,
        key: Option<&str>,
        (offset, limit): (usize, usize),
    ) -> Page<views::Turn> {
        let key = key.map(|key| self.interest(key));
        let is_wanted = |&id: &TurnId| {
            let turn = self.turn(id);
            node.is_none_or(|node| node == turn.node as usize) && key.as_ref().is_none_or(|key| key.covers_turn(turn))
        };
        let ids: Vec<TurnId> = among.filter(is_wanted).collect();
        let rows = ids.iter().skip(offset).take(limit.min(PAGE_TURNS_MAX)).map(|&id| self.turn_view(id)).collect();
        Page { total: ids.len(), offset, rows }
    }

    pub(crate) fn turn_view(&self, id: TurnId) -> views::Turn {
        let turn = self.turn(id);
        let mut view = views::Turn {
            step: turn.step as usize,
            now: time_text(self.steps[turn.step as usize].now),
            node: turn.node as usize,
            key: turn.key.and_then(|key| self.keys.get(key).json.clone()),
            cause: match turn.given {
                Given::Event { .. } if turn.key.is_none() => Cause::Shared,
                Given::Event { .. } => Cause::Event,
                Given::Timers => Cause::Timers,
                Given::End => Cause::End,
            },
            event: self.event_of(turn).map(|event| self.event_view(event)),
            tried: Vec::new(),
            before: None,
            after: None,
            emitted: self.emitted_by(id).take(EMITTED_MAX).map(|event| self.event_view(event)).collect(),
            faults: Vec::new(),
        };
        let Some(replayer) = Replayer::new(self.executable(), turn.node as usize) else {
            view.faults.extend(turn.faulted.then(|| "its key could not be worked out; see the rejects".to_owned()));
            return view;
        };
        let mut waypoints = self.waypoints.lock().unwrap_or_else(PoisonError::into_inner);
        let mut replay = self.replay_before(&replayer, id, &mut waypoints);
        view.before = self.instance_view(&replayer, &replay);
        let detail = self.repeat(&replayer, &mut replay, id, true);
        view.after = self.instance_view(&replayer, &replay);
        if turn.after.is_some() || turn.key.is_none() {
            waypoints.keep(id, &replay);
        }
        view.tried = detail.tried.into_iter().map(|tried| self.tried_view(replayer.machine(), tried)).collect();
        view.faults = detail.faults.into_iter().map(shown).collect();
        view
    }

    /// The turn's instance and the shared variables, as the turn found them.
    fn replay_before(&self, replayer: &Replayer<'_>, id: TurnId, waypoints: &mut Waypoints) -> Replay {
        let turn = self.turn(id);
        let shared = &self.shared_turns[turn.node as usize];
        let shared_before = |id| shared.partition_point(|&other| other < id);
        let (mut to_repeat, mut earlier) = (Vec::new(), turn.previous);
        while let Some(id) = earlier.filter(|id| !waypoints.after.contains_key(id)) {
            to_repeat.push(id);
            earlier = self.turn(id).previous;
        }
        let start = earlier.or(to_repeat.last().copied()).unwrap_or(id);
        let mut replay = match (earlier, turn.key) {
            (Some(earlier), _) => waypoints.after[&earlier].clone(),
            (None, None) => replayer.start(),
            (None, Some(key)) => {
                let last_shared = shared[..shared_before(start)].last();
                let tables = last_shared.map(|&last| self.replay_after(replayer, last, waypoints));
                tables.unwrap_or_else(|| replayer.start()).for_key(self.keys.get(key).value.clone())
            }
        };
        if turn.key.is_some() {
            to_repeat.extend(&shared[shared_before(start)..shared_before(id)]);
        }
        to_repeat.sort_unstable();
        let (stride, mut since) = (WAYPOINT_TURNS_MIN.max(to_repeat.len() / WAYPOINTS_EACH), 0);
        for id in to_repeat {
            self.repeat(replayer, &mut replay, id, false);
            since += 1;
            if since >= stride && self.turn(id).key == turn.key {
                waypoints.keep(id, &replay);
                since = 0;
            }
        }
        replay
    }

    fn replay_after(&self, replayer: &Replayer<'_>, id: TurnId, waypoints: &mut Waypoints) -> Replay {
        waypoints.after.get(&id).cloned().unwrap_or_else(|| {
            let mut replay = self.replay_before(replayer, id, waypoints);
            self.repeat(replayer, &mut replay, id, false);
            waypoints.keep(id, &replay);
            replay
        })
    }

    fn repeat(&self, replayer: &Replayer<'_>, replay: &mut Replay, id: TurnId, in_detail: bool) -> Detail {
        let turn = self.turn(id);
        let (step, event) = (&self.steps[turn.step as usize], self.event_of(turn).map(|event| self.value(event)));
        let clock = (step.now, step.kind == StepKind::Timers);
        let given = match (turn.given, &event) {
            (Given::Event { port, .. }, Some(event)) if turn.key.is_none() => {
                return replayer.share(replay, clock, port.into(), event);
            }
            (Given::Event { port, .. }, Some(event)) => trace::Given::Event(port.into(), event),
            (Given::Timers, _) => trace::Given::Timers,
            _ => trace::Given::End,
        };
        replayer.give(replay, clock, given, in_detail)
    }

    fn instance_view(&self, replayer: &Replayer<'_>, replay: &Replay) -> Option<views::Instance> {
        let (machine, view) = (replayer.machine(), replayer.view(replay)?);
        let variable = |name: &String, ty: &Type, value: &Value, shared| views::Variable {
            name: name.clone(),
            value: shown(json::value_text(ty, value)),
            shared,
        };
        let own =
            machine.variables.iter().zip(&view.variables).map(|(it, value)| variable(&it.name, &it.ty, value, false));
        let shared = machine.shared_variables.iter().zip(replayer.shared(replay));
        let timer = |&(transition, deadline): &(usize, i64)| views::Timer {
            transition,
            line: self.ir().places[machine.transitions[transition].place as usize].line,
            deadline: time_text(deadline),
        };
        Some(views::Instance {
            state: machine.states[view.state].clone(),
            variables: own.chain(shared.map(|(it, value)| variable(&it.name, &it.ty, &value, true))).collect(),
            timers: view.timers.iter().map(timer).collect(),
        })
    }

    fn tried_view(&self, machine: &Machine, tried: trace::Tried) -> views::Tried {
        let transition = &machine.transitions[tried.transition];
        let place = &self.ir().places[transition.place as usize];
        let comparison = |trace::Compared { place, text, holds }| views::Comparison {
            line: self.ir().places[place as usize].line,
            text,
            holds,
        };
        views::Tried {
            transition: tried.transition,
            trigger: match transition.trigger {
                Trigger::Event(port) => format!("on {}", machine.ports[port].name),
                Trigger::After(_) => "after".to_owned(),
                Trigger::At(_) => "at".to_owned(),
                Trigger::End => "on end".to_owned(),
                Trigger::Immediate => if transition.guard.is_some() { "when" } else { "always" }.to_owned(),
            },
            file: place.file.to_string(),
            line: place.line,
            guard: tried.holds.filter(|_| transition.guard.is_some()),
            comparisons: tried.compared.into_iter().map(comparison).collect(),
            taken: tried.holds == Some(true),
            from: machine.states[tried.state].clone(),
            to: match transition.target {
                Target::Stay => None,
                Target::State(state) => Some(machine.states[state].clone()),
                Target::Done => Some("done".to_owned()),
            },
        }
    }
}
