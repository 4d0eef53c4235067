//! The driver's record of every copy, and the steps that bring it towards an even spread.
//!
//! Every slice keeps a viable copy: no step here removes the last.

use std::mem;
use std::time::Duration;

use super::members::Members;
use crate::links::Links;
use crate::message::CopyReport;
use crate::placement::{FIRST, Placed, Placement, Role};
use crate::planted::{Bug, planted};
use crate::shape::Epoch;
use crate::spread::spread;
use crate::{Batch, Config, Loss, Mode, NODES_MAX, NodeId, Shape, SliceId};

pub(super) struct Copies {
    pub epoch: Epoch,
    /// By position, less the driver's slice.
    slices: Vec<Slice>,
    /// Where each slice's copies should be, by position, primary first.
    homes: Vec<Vec<NodeId>>,
    eligible: Vec<NodeId>,
    changed: bool,
    pub cuts: u64,
}

struct Slice {
    id: SliceId,
    copies: Vec<Held>,
    /// Since when no fit node has had a viable copy.
    stranded_since: Option<Duration>,
    /// The nodes that ended while they had a viable copy, since the slice was last settled.
    ended: Vec<NodeId>,
    /// Nodes whose copy was cut for lag, and when each may have another. One placed at once would hold the stable batch
    /// just where the old one did.
    resting: Vec<(NodeId, Duration)>,
}

pub(super) struct Held {
    pub placed: Placed,
    pub mode: Mode,
    pub acknowledged: Batch,
    pub processed: Batch,
    pub buffered_bytes: u64,
    /// When it last acknowledged more, or had nothing more to acknowledge.
    moved: Duration,
    mode_since: Duration,
}

/// What the rest of the driver knows at a heartbeat.
pub(super) struct View<'a> {
    pub config: &'a Config,
    pub members: &'a Members,
    pub links: &'a Links,
    pub written: Batch,
    pub stable: Batch,
    pub pressure: Pressure,
}

/// How much copies that hold back the stable batch are in the way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pressure {
    Low,
    /// Half of what may be unstable is. Cutting a stopped copy now spares the source a wait.
    High,
    /// The job has been mostly idle for their sake.
    Blocking,
}

impl Held {
    /// Whether it can carry the slice on with no other copy's help.
    fn is_viable(&self) -> bool {
        self.mode != Mode::Rebuilding || self.placed.since == FIRST
    }

    /// Whether it can do another copy's work. Under full load it may never quite catch up, so time counts too.
    fn is_ready(&self, view: &View) -> bool {
        let waited = view.links.awake - self.mode_since >= view.config.limits.cut_after;
        let caught_up = self.mode == Mode::Passive || self.processed >= view.stable || waited;
        self.mode != Mode::Rebuilding && caught_up && view.is_sound(self.placed.node)
    }
}

impl View<'_> {
    fn is_sound(&self, node: NodeId) -> bool {
        self.members.is_sound(node, self.links)
    }
}

impl Copies {
    pub fn new(shape: &Shape) -> Copies {
        let slice = |id| Slice { id, copies: Vec::new(), stranded_since: None, ended: Vec::new(), resting: Vec::new() };
        let slices = shape.slices().map(slice).collect();
        Copies { epoch: 0, slices, homes: vec![Vec::new(); shape.len()], eligible: Vec::new(), changed: false, cuts: 0 }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Held> {
        self.slices.iter().flat_map(|slice| &slice.copies)
    }

    pub fn acknowledged(&self) -> Option<Batch> {
        let counts = |copy: &&Held| copy.is_viable() || !planted(Bug::StableIgnoresRebuilds);
        self.iter().filter(counts).map(|copy| copy.acknowledged).min()
    }

    pub fn has_last_copy(&self, members: &Members, node: NodeId) -> bool {
        self.slices.iter().any(|slice| {
            let usable = slice.copies.iter().filter(|copy| copy.is_viable() && members.get(copy.placed.node).fit);
            usable.map(|copy| copy.placed.node).eq([node])
        })
    }

    pub fn is_unused(&self, node: NodeId) -> bool {
        !self.eligible.contains(&node) && self.iter().all(|copy| copy.placed.node != node)
    }

    pub fn is_settled(&self, members: &Members) -> bool {
        let homes = &self.homes[1..];
        self.epoch > 0
            && self.eligible == members.eligible()
            && self.slices.iter().zip(homes).all(|(slice, home)| slice.is_settled(home))
    }

    pub fn record(&mut self, node: NodeId, report: &CopyReport, shape: &Shape, awake: Duration) {
        let Some(position) = shape.position(report.copy.slice).and_then(|position| position.checked_sub(1)) else {
            return;
        };
        let mut copies = self.slices[position].copies.iter_mut();
        let Some(copy) = copies.find(|copy| (copy.placed.node, copy.placed.since) == (node, report.copy.since)) else {
            return;
        };
        if report.acknowledged > copy.acknowledged {
            (copy.acknowledged, copy.moved) = (report.acknowledged, awake);
        }
        if report.mode != copy.mode {
            (copy.mode, copy.mode_since) = (report.mode, awake);
        }
        (copy.processed, copy.buffered_bytes) = (report.processed, report.buffered_bytes);
    }

    /// The node's process has ended, and its copies with it.
    pub fn end(&mut self, node: NodeId) {
        for slice in &mut self.slices {
            for copy in slice.copies.extract_if(.., |copy| copy.placed.node == node) {
                self.changed = true;
                if copy.is_viable() && !slice.ended.contains(&node) {
                    slice.ended.push(node);
                }
            }
        }
    }

    /// Gives the next placement, if anything has changed.
    pub fn arrange(&mut self, view: &View, resumed: bool) -> Result<Option<Placement>, Loss> {
        let eligible = view.members.eligible();
        if eligible != self.eligible {
            spread(&mut self.homes, &view.config.shape, &eligible, view.config.replicas);
            self.eligible = eligible;
        }
        let mut rebuilding = vec![0; NODES_MAX];
        for copy in self.iter().filter(|copy| !copy.is_viable()) {
            rebuilding[usize::from(copy.placed.node.0)] += 1;
        }
        let epoch = self.epoch + 1;
        for (slice, home) in self.slices.iter_mut().zip(&self.homes[1..]) {
            if epoch != FIRST {
                slice.check(view)?;
            }
            let cuts = slice.cut(view);
            self.cuts += cuts as u64;
            self.changed |= cuts > 0;
            self.changed |= slice.add(home, epoch, &mut rebuilding, view);
            self.changed |= slice.choose_roles(home, view);
            self.changed |= slice.drop_surplus(home, view);
        }
        if !mem::take(&mut self.changed) && epoch != FIRST {
            return Ok(None);
        }
        self.epoch = epoch;
        Ok(Some(Placement { epoch, resumed, copies: self.iter().map(|copy| copy.placed).collect() }))
    }
}

impl Slice {
    fn is_settled(&self, home: &[NodeId]) -> bool {
        let in_place = |copy: &Held| {
            let role = if home.first() == Some(&copy.placed.node) { Role::Primary } else { Role::Secondary };
            home.contains(&copy.placed.node) && copy.placed.role == role && copy.mode != Mode::Rebuilding
        };
        !home.is_empty() && self.copies.len() == home.len() && self.copies.iter().all(in_place)
    }

    fn check(&mut self, view: &View) -> Result<(), Loss> {
        let viable = || self.copies.iter().filter(|copy| copy.is_viable()).map(|copy| copy.placed.node);
        let awake = view.links.awake;
        let stranded = !viable().any(|node| view.members.get(node).fit);
        self.stranded_since = stranded.then(|| self.stranded_since.unwrap_or(awake));
        let expired = self.stranded_since.is_some_and(|since| awake - since >= view.config.limits.give_up);
        if expired || viable().next().is_none() {
            return Err(Loss::Slice { slice: self.id, nodes: self.ended.iter().copied().chain(viable()).collect() });
        }
        Ok(())
    }

    /// Cuts copies on unfit nodes, and those that lag too far, if a sound copy is there to carry on.
    fn cut(&mut self, view: &View) -> usize {
        let awake = view.links.awake;
        for copy in self.copies.iter_mut().filter(|copy| copy.acknowledged >= view.written) {
            copy.moved = awake;
        }
        let lags = |copy: &Held| view.written.saturating_sub(copy.acknowledged) * 2 > view.written - view.stable;
        let keepers = || self.copies.iter().filter(|copy| copy.is_viable() && view.is_sound(copy.placed.node));
        let has_keeper = keepers().next().is_some() || planted(Bug::CutLastCopy);
        let has_leader = keepers().any(|copy| !lags(copy)) && !planted(Bug::NeverCutLaggards);
        let before = self.copies.len();
        self.copies.retain(|copy| {
            let unfit = !view.members.get(copy.placed.node).fit;
            let in_the_way = match view.pressure {
                Pressure::Low => false,
                Pressure::High => awake - copy.moved >= view.config.limits.silence,
                Pressure::Blocking => true,
            };
            let laggard = in_the_way && lags(copy) && has_leader;
            if laggard && !planted(Bug::ReplaceLaggardAtOnce) {
                self.resting.push((copy.placed.node, awake + view.config.limits.cut_after));
            }
            !(laggard || (unfit && (has_keeper || !copy.is_viable())))
        });
        before - self.copies.len()
    }

    fn add(&mut self, home: &[NodeId], epoch: Epoch, rebuilding: &mut [usize], view: &View) -> bool {
        let before = self.copies.len();
        self.resting.retain(|(_, until)| view.links.awake < *until);
        for &node in home.iter().filter(|&&node| self.resting.iter().all(|(resting, _)| *resting != node)) {
            let rebuilding = &mut rebuilding[usize::from(node.0)];
            let able = epoch == FIRST || (view.is_sound(node) && *rebuilding < view.config.limits.rebuilds.max(1));
            if !able || self.copies.iter().any(|copy| copy.placed.node == node) {
                continue;
            }
            *rebuilding += 1;
            let incarnation = view.members.get(node).incarnation.expect("a fit node has reported");
            let role = if epoch == FIRST && node == home[0] { Role::Primary } else { Role::Secondary };
            self.copies.push(Held {
                placed: Placed { slice: self.id, node, incarnation, since: epoch, after: view.stable, role },
                mode: Mode::Rebuilding,
                acknowledged: view.stable,
                processed: 0,
                buffered_bytes: 0,
                moved: view.links.awake,
                mode_since: view.links.awake,
            });
        }
        self.copies.len() > before
    }

    fn choose_roles(&mut self, home: &[NodeId], view: &View) -> bool {
        let wanted = |copy: &Held| home.first() == Some(&copy.placed.node);
        let rank = |copy: &&Held| {
            let active = copy.mode == Mode::Active;
            let takes_over = wanted(copy) && active && copy.is_ready(view);
            (takes_over, copy.placed.role == Role::Primary, view.is_sound(copy.placed.node), active, wanted(copy))
        };
        let primary = self.copies.iter().filter(|copy| copy.is_viable()).max_by_key(rank).map(|copy| copy.placed.node);
        let mut changed = false;
        for copy in &mut self.copies {
            let role = match primary {
                Some(node) if node == copy.placed.node => Role::Primary,
                _ if wanted(copy) => Role::Heir,
                _ => Role::Secondary,
            };
            changed |= mem::replace(&mut copy.placed.role, role) != role;
        }
        changed
    }

    /// A complete copy that is to move stays until all those that replace it are ready.
    fn drop_surplus(&mut self, home: &[NodeId], view: &View) -> bool {
        let at_home = |copy: &Held| home.contains(&copy.placed.node);
        let ready = self.copies.iter().filter(|copy| at_home(copy) && copy.is_ready(view)).count();
        let replaced = !home.is_empty() && ready == home.len();
        if replaced {
            self.ended.clear();
        }
        let before = self.copies.len();
        self.copies
            .retain(|copy| at_home(copy) || copy.placed.role == Role::Primary || (copy.is_viable() && !replaced));
        self.copies.len() < before
    }
}
