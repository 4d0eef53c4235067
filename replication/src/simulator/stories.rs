//! Chosen faults, with the limits that a real run has.

use super::checks::{Tally, check_spread};
use super::faults::Fault;
use super::network::Item;
use super::scenario::{Family, MILLISECOND, Scenario, Time};
use super::world::{DRIVER, World};
use crate::planted::Bug;
use crate::{Config, Mode, NodeState, Replication, Shape, Stage, Status};

const SECOND: Time = 1000 * MILLISECOND;

/// A chain of stages that has settled, and that goes on until `finish`.
fn cluster(nodes: usize, stages: u16, slices: u16, change: impl FnOnce(&mut Scenario)) -> World {
    let shape = Shape::new((0..stages).map(|before| Stage { slices, inputs: vec![before] })).unwrap();
    let mut scenario = Scenario {
        seed: 1,
        family: Family::Single,
        config: Config { replication: Replication::Active, ..Config::new(1, shape) },
        nodes,
        late_nodes: 0,
        interval: 25 * MILLISECOND,
        cost: 100,
        snapshot_bytes: 100,
        faults_until: 0,
    };
    change(&mut scenario);
    let mut world = World::new(scenario);
    world.step_until(|world| world.now > 0);
    world.scenario.faults_until = 3600 * SECOND;
    world.step_until(World::is_calm);
    world
}

impl World {
    fn step_until(&mut self, done: impl Fn(&World) -> bool) {
        let deadline = self.now + 60 * SECOND;
        while !done(self) {
            assert!(self.now < deadline, "it never happened: {:?}", self.driver.status());
            let next = self.now + MILLISECOND;
            while self.now < next {
                self.step();
            }
        }
    }

    fn wait(&mut self, time: Time) -> Status {
        let until = self.now + time;
        self.step_until(|world| world.now >= until);
        self.driver.status()
    }

    fn finish(mut self) -> Tally {
        self.scenario.faults_until = self.now;
        self.run();
        self.tally
    }
}

fn count(status: &Status, mode: Mode) -> usize {
    status.nodes.iter().flat_map(|node| &node.copies).filter(|copy| copy.mode == mode).count()
}

#[test]
fn a_node_frozen_for_ten_seconds_costs_no_pause_and_takes_its_share_again() {
    let mut world = cluster(3, 2, 3, |_| {});
    world.inject(Fault::Freeze, 1, 10 * SECOND);
    world.watch.pause_max = Some(5 * MILLISECOND);
    let status = world.wait(2 * SECOND);
    assert_eq!((status.nodes[0].state, status.nodes[0].copies.len()), (NodeState::Down, 0));
    assert_eq!(count(&status, Mode::Active), 12);
    assert_eq!(world.finish().cuts, 4);
}

#[test]
fn a_second_crash_after_the_rebuild_is_survived_by_passive_copies() {
    let mut world = cluster(3, 2, 3, |scenario| scenario.config.replication = Replication::Passive);
    assert_eq!(count(&world.wait(SECOND), Mode::Passive), 6);
    world.inject(Fault::Crash, 1, 6 * SECOND);
    assert_eq!(count(&world.wait(3 * SECOND), Mode::Passive), 6);
    world.inject(Fault::Crash, 2, 3 * SECOND);
    assert_eq!(world.wait(2 * SECOND).nodes[2].copies.len(), 6);
    world.finish();
}

#[test]
fn a_passive_copy_keeps_its_buffer_small_with_snapshots_and_restores_none() {
    let mut world = cluster(2, 1, 2, |scenario| {
        scenario.config.replication = Replication::Passive;
        scenario.config.passive_buffer_bytes = 8000;
    });
    for _ in 0..100 {
        let status = world.wait(50 * MILLISECOND);
        assert_eq!(count(&status, Mode::Passive), 2);
        assert!(status.nodes.iter().flat_map(|node| &node.copies).all(|copy| copy.buffered_bytes <= 8000));
    }
    assert_eq!(world.tally.restores, 0);
    world.inject(Fault::Crash, 1, SECOND);
    world.wait(200 * MILLISECOND);
    assert_eq!(world.tally.restores, 1);
    world.finish();
}

#[test]
fn a_rolling_restart_needs_no_second_copy() {
    let mut world = cluster(3, 2, 3, |scenario| scenario.config.replicas = 1);
    for node in 1..=3 {
        world.inject(Fault::Drain, node, 0);
        world.step_until(|world| world.tally.drains == node as u64 && world.is_calm());
    }
    assert_eq!(world.finish().cuts, 0);
}

#[test]
fn a_lone_copy_is_waited_for_through_a_freeze() {
    let mut world = cluster(2, 1, 2, |scenario| scenario.config.replicas = 1);
    world.inject(Fault::Freeze, 1, 10 * SECOND);
    world.watch.pause_max = None;
    assert_eq!(world.finish().restarts, 0);
}

#[test]
fn losing_every_copy_restarts_from_the_checkpoint() {
    for fault in [Fault::Crash, Fault::Freeze] {
        let mut world = cluster(3, 1, 3, |scenario| scenario.family = Family::Chaos);
        world.step_until(|world| world.checkpoint.is_some());
        world.inject(fault, 1, 20 * SECOND);
        world.inject(fault, 2, 20 * SECOND);
        world.step_until(|world| world.tally.losses == 1);
        assert!(world.offset > 0);
        assert_eq!(world.finish().losses, 1);
    }
}

#[test]
fn a_frozen_driver_blames_no_node() {
    let mut world = cluster(3, 1, 3, |_| {});
    world.inject(Fault::FreezeDriver, 1, 20 * SECOND);
    world.watch.pause_max = None;
    assert_eq!(world.finish().cuts, 0);
}

#[test]
fn one_end_of_a_broken_link_is_put_out_until_it_heals() {
    let mut world = cluster(3, 2, 3, |_| {});
    let until = world.now + 3 * SECOND;
    world.network.pipe(1, 2).blocked_until = until;
    (world.watch.healed_at, world.watch.pause_max) = (until, Some(5 * MILLISECOND));
    let states: Vec<_> = world.wait(2500 * MILLISECOND).nodes.iter().map(|node| node.state).collect();
    assert_eq!(states, [NodeState::Up, NodeState::Apart, NodeState::Up]);
    world.finish();
}

#[test]
fn a_node_drained_before_it_ever_came_still_joins() {
    let mut world = cluster(3, 1, 3, |_| {});
    world.crash(3, 20 * SECOND);
    world.restart();
    world.inject(Fault::Drain, 3, 20 * SECOND);
    world.watch.pause_max = None;
    assert_eq!(world.finish().drains, 1);
}

#[test]
fn a_very_slow_node_does_not_set_the_pace() {
    let mut world = cluster(2, 1, 2, |scenario| {
        scenario.config.limits.backlog_bytes = 2000;
        scenario.config.passive_buffer_bytes = 2000;
        scenario.config.limits.unstable_batches = 20;
    });
    world.inject(Fault::SlowNode, 1, 10 * SECOND);
    world.processes[1].slow.1 = 1000;
    let before = world.driver.status().written;
    let batches = world.wait(10 * SECOND).written - before;
    // Alone it would do 50.
    assert!(batches > 300, "only {batches} of 400 batches");
    assert!(world.finish().cuts > 0);
}

/// The node is heard and hears, but late, so it is cut for lag and stays fit for new copies.
fn delay_input_to_one_node() {
    let mut world = cluster(2, 1, 1, |scenario| scenario.config.limits.unstable_batches = 18);
    let until = world.now + 3 * SECOND;
    let pipe = world.network.pipe(DRIVER, 1);
    (pipe.slow_until, pipe.extra_delay) = (until, 800 * MILLISECOND);
    (world.watch.healed_at, world.watch.pause_max) = (until, Some(5 * MILLISECOND));
    assert!(world.finish().cuts > 0);
}

#[test]
fn the_successor_of_a_laggard_does_not_hold_the_stable_batch() {
    delay_input_to_one_node();
}

#[test]
#[should_panic = "output paused"]
fn catches_a_laggard_replaced_at_once() {
    tappet_seeds::plant(Bug::ReplaceLaggardAtOnce as u8);
    delay_input_to_one_node();
}

#[test]
fn a_job_without_stages_runs_on_the_driver() {
    let mut world = cluster(1, 0, 0, |_| {});
    assert!(world.wait(SECOND).written > 30);
    assert_eq!(world.finish().bundles, 0);
}

#[test]
fn fifty_nodes_are_even_and_send_the_fewest_bundles() {
    let (nodes, stages, slices) = (50, 3, 50);
    let mut world = cluster(nodes, stages, slices, |scenario| scenario.interval = 200 * MILLISECOND);
    let status = world.driver.status();
    check_spread(&status, &world.scenario.config);
    assert!(status.nodes.iter().all(|node| node.copies.len() == 6));

    world.step_until(|world| world.next_submit < world.now + 100 * MILLISECOND);
    world.tally = Tally::default();
    world.wait(200 * MILLISECOND);
    println!("in 200 ms: {:?}", world.tally);
    // Each copy tells the driver, and each other node that has readers. The driver tells each node.
    let (nodes, copies) = (nodes as u64, 2 * u64::from(slices));
    assert_eq!(world.tally.batches, 1);
    assert_eq!(world.tally.bundles, nodes + 3 * copies + 2 * copies * (nodes - 1));

    world.crash(7, 3600 * SECOND);
    world.push(7, DRIVER, MILLISECOND, Item::Gone);
    world.step_until(|world| world.driver.status().placement > 1 && world.driver.status().settled);
    let mut status = world.driver.status();
    status.nodes.remove(6);
    check_spread(&status, &world.scenario.config);
    println!("after losing a node: {} copies were made", world.tally.restores);
    assert_eq!(world.tally.restores, 6);
}
