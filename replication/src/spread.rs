//! Where copies should be: even within each stage, and as near as may be to where they were.

use std::collections::VecDeque;

use crate::{NODES_MAX, NodeId, Shape};

/// Takes and leaves the nodes of each slice, by its position, with the primary first.
///
/// Within a stage, the nodes' numbers of copies differ by one at most, and so do their numbers of primaries.
pub(crate) fn spread(homes: &mut [Vec<NodeId>], shape: &Shape, nodes: &[NodeId], replicas: usize) {
    for home in homes.iter_mut() {
        home.retain(|node| nodes.contains(node));
    }
    let replicas = replicas.max(1).min(nodes.len());
    let mut copies = Counts::of(homes.iter().flatten());
    for stage in 1..shape.stage_count() {
        spread_copies(&mut homes[shape.positions(stage)], nodes, replicas, &mut copies);
    }
    let mut primaries = Counts::of(homes.iter().filter_map(|home| home.first()));
    for stage in 1..shape.stage_count() {
        let homes = &mut homes[shape.positions(stage)];
        primaries.enter_stage(homes.iter().filter_map(|home| home.first()));
        while nodes.iter().any(|&from| pass_primary(homes, from, &mut primaries)) {}
    }
}

/// For each node, its count in the stage at hand and in all stages.
struct Counts(Vec<(usize, usize)>);

impl Counts {
    fn of<'a>(all: impl Iterator<Item = &'a NodeId>) -> Counts {
        let mut counts = vec![(0, 0); NODES_MAX];
        all.for_each(|node| counts[usize::from(node.0)].1 += 1);
        Counts(counts)
    }

    fn enter_stage<'a>(&mut self, stage: impl Iterator<Item = &'a NodeId>) {
        self.0.iter_mut().for_each(|count| count.0 = 0);
        stage.for_each(|node| self.0[usize::from(node.0)].0 += 1);
    }

    fn get(&self, node: NodeId) -> (usize, usize) {
        self.0[usize::from(node.0)]
    }

    fn add(&mut self, node: NodeId) {
        let (stage, all) = self.get(node);
        self.0[usize::from(node.0)] = (stage + 1, all + 1);
    }

    fn shift(&mut self, from: NodeId, to: NodeId) {
        let (stage, all) = self.get(from);
        self.0[usize::from(from.0)] = (stage - 1, all - 1);
        self.add(to);
    }

    /// Each such shift evens the stage, or else evens the totals and leaves the stage as even. So shifting ends.
    fn gains(&self, from: NodeId, to: NodeId) -> bool {
        let (from, to) = (self.get(from), self.get(to));
        from.0 > to.0 + 1 || (from.0 > to.0 && from.1 > to.1 + 1)
    }
}

fn spread_copies(homes: &mut [Vec<NodeId>], nodes: &[NodeId], replicas: usize, counts: &mut Counts) {
    counts.enter_stage(homes.iter().flatten());
    for home in homes.iter_mut() {
        while home.len() < replicas {
            let free = nodes.iter().filter(|node| !home.contains(node));
            let node = *free.min_by_key(|&&node| counts.get(node)).expect("there are as many nodes as replicas");
            counts.add(node);
            home.push(node);
        }
    }
    loop {
        let most = nodes.iter().max_by_key(|&&node| counts.get(node));
        let least = nodes.iter().min_by_key(|&&node| counts.get(node));
        let Some((&from, &to)) = most.zip(least).filter(|&(&from, &to)| counts.gains(from, to)) else { return };
        let movable = homes.iter_mut().filter(|home| home.contains(&from) && !home.contains(&to));
        let home =
            movable.min_by_key(|home| home[0] == from).expect("the fuller node has a slice that the other lacks");
        home.retain(|&node| node != from);
        home.push(to);
        counts.shift(from, to);
    }
}

/// Looks for a chain of slices, each handing the primary's role to one of its secondaries, that ends at a node with
/// fewer primaries. One step is not always enough, because two nodes may share no slice.
fn pass_primary(homes: &mut [Vec<NodeId>], from: NodeId, counts: &mut Counts) -> bool {
    // A node, and the slice by which it was reached.
    let mut reached: Vec<(NodeId, usize)> = Vec::new();
    let mut queue = VecDeque::from([from]);
    while let Some(giver) = queue.pop_front() {
        if counts.gains(from, giver) {
            counts.shift(from, giver);
            let mut taker = giver;
            while let Some(&(_, slice)) = reached.iter().find(|(node, _)| *node == taker) {
                let position = homes[slice].iter().position(|&node| node == taker).expect("it has a copy");
                homes[slice].swap(0, position);
                taker = homes[slice][position];
            }
            return true;
        }
        for (slice, home) in homes.iter().enumerate().filter(|(_, home)| home.first() == Some(&giver)) {
            for &taker in &home[1..] {
                if taker != from && reached.iter().all(|(node, _)| *node != taker) {
                    reached.push((taker, slice));
                    queue.push_back(taker);
                }
            }
        }
    }
    false
}
