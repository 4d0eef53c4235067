//! A faulty party sends without end, and the allocator shows that its victim's memory stops growing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::scenario::Scenario;
use super::script::END;
use super::stories::{deployed, first_window, vote};
use super::toy::Kind;
use super::world::{World, rule};
use crate::agreement::{self, Ballot, Phase};
use crate::batch::{self, Batch};
use crate::change::Change;
use crate::ledger::{Operation, Report, Word};
use crate::message::{Cover, Item, Message, Page, Watching};
use crate::statement::{self, Majority, Request};
use crate::{Claim, Context, Digest, Edit, Party, RuleId, Stage, Time};

thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged, and the counter allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        // SAFETY: the caller's promises are those that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const SHARE_BYTES: usize = 256 << 10;
/// A party's memory of good signatures rises and falls by this much.
const SLACK_BYTES: isize = 400 << 10;
const VICTIM: Party = Party::Replica(1);

fn world() -> World {
    let mut scenario = Scenario::plain(1, Kind::Tumbling);
    let settings = &mut scenario.settings;
    (settings.producer_bytes_max, settings.consumer_bytes_max, settings.synchronisations_max) =
        (SHARE_BYTES, SHARE_BYTES, 16);
    let mut world = deployed(scenario);
    // Consumers hear nothing, so the floor stays down and frees nothing.
    world.censor = Some(Box::new(|_, receiver, _| matches!(receiver, Party::Consumer(_))));
    world.mark(END);
    world.advance(Duration::from_millis(100));
    world
}

/// Memory must stay under the bound, and its peak must be about the same in the second half as in the first.
fn flood(sender: Party, victim: Party, rounds: u64, bound_bytes: usize, make: impl Fn(&World, u64) -> Vec<Message>) {
    let mut world = world();
    let (before, mut peaks) = (LIVE_BYTES.get(), [0; 2]);
    for round in 0..rounds {
        make(&world, round).iter().for_each(|message| _ = world.inject(sender, victim, message));
        let now = world.time_at(victim);
        match victim {
            Party::Replica(index) => _ = world.replicas[usize::from(index)].poll(now),
            _ => _ = world.consumers[0].poll(now),
        }
        let peak = &mut peaks[usize::from(round >= rounds / 2)];
        *peak = (LIVE_BYTES.get() - before).max(*peak);
    }
    println!("{sender} floods {victim}: its memory peaks at {peaks:?} bytes");
    assert!(peaks[1] <= bound_bytes as isize && peaks[1] <= peaks[0] + SLACK_BYTES, "memory grows: {peaks:?}");
}

/// With a long key, so that keeping them all would show.
fn context(round: u64) -> Context {
    Context { key: round.to_le_bytes().repeat(125).into(), ..first_window() }
}

/// Anyone can get such evidence for any context: "no alert" from two replicas, and anything else from a faulty one.
fn request(world: &World, round: u64) -> crate::keys::Signed<Request> {
    let (context, lie) = (context(round), Claim { cut: true, ..Claim::VOID });
    let claims = [(0, Claim::VOID), (2, Claim::VOID), (3, lie)];
    let evidence = claims.map(|(voter, claim)| vote(&world.identities[&Party::Replica(voter)], &context, claim)).into();
    world.identities[&Party::Consumer(1)].sign(Request { rule: rule(), context, evidence })
}

pub fn report(world: &World, replica: u16, round: u64) -> Arc<Operation> {
    let report = Report { request: request(world, round), claim: Claim::VOID, events: Vec::new(), majority: None };
    Arc::new(Operation::Word(world.identities[&Party::Replica(replica)].sign(Word::Report(Box::new(report)))))
}

#[test]
pub fn a_producer_floods_with_events() {
    let mut packed = Vec::new();
    (0..100).for_each(|offset| batch::pack(&mut packed, Time::MAX - 1, offset, &[1; 600]));
    let (bound, packed) = (2 * SHARE_BYTES + batch::WINDOW as usize * packed.len(), Bytes::from(packed));
    flood(Party::Producer(2), VICTIM, 400, bound, |_, round| {
        let batch = Batch {
            index: 100 + round,
            oldest: 100,
            first_number: 100 + round * 100,
            filter_serial: 0,
            mark: 0,
            packed: packed.clone(),
        };
        vec![Message::Events(batch)]
    });
}

#[test]
pub fn a_consumer_floods_with_requests() {
    flood(Party::Consumer(1), VICTIM, 2400, 1 << 20, |world, round| {
        vec![Message::Synchronise(vec![request(world, round)])]
    });
}

#[test]
fn a_consumer_floods_with_certificates() {
    flood(Party::Consumer(1), VICTIM, 2400, 2 * SHARE_BYTES, |world, round| {
        let (context, claim) = (context(round), Claim { cut: true, ..Claim::VOID });
        let attestations =
            [0, 2, 3].map(|voter| vote(&world.identities[&Party::Replica(voter)], &context, claim).attestation);
        vec![Message::Certify {
            rule: rule(),
            majorities: vec![(context, Majority { claim, attestations: attestations.into() })],
        }]
    });
}

#[test]
fn a_consumer_floods_with_changes_watches_and_questions() {
    flood(Party::Consumer(1), VICTIM, 2400, 1 << 20, |world, round| {
        let (own, serial) = (RuleId { owner: Party::Consumer(1), name: round.to_string() }, u64::MAX / 2 + round);
        let edit = Edit::Deploy { program: Kind::Sliding.program(), state: vec![0; 4000].into() };
        let change = world.identities[&Party::Consumer(1)].sign(Change { serial, rule: own.clone(), from: END, edit });
        let rules = vec![Watching { rule: own, settled: 0, heard: vec![context(round); 4] }];
        vec![
            Message::Change(change),
            Message::Watch { serial, rules },
            Message::Ask { rule: rule(), contexts: vec![context(round)] },
        ]
    });
}

#[test]
fn a_leader_floods_with_reports_proposals_and_ballots() {
    flood(Party::Replica(0), VICTIM, 2400, 3 << 19, |world, round| {
        let leader = &world.identities[&Party::Replica(0)];
        let operations = vec![report(world, 0, round)];
        let block = agreement::Block::measure(operations.clone()).digest;
        let proposal = leader.sign(Ballot { phase: Phase::Prepare, view: 0, height: round, block });
        let ballot =
            leader.sign(Ballot { phase: Phase::Commit, view: round, height: round % 8, block: Digest::default() });
        let change = leader.sign(agreement::ViewChange { view: round, last: None, lock: None });
        let messages = [
            agreement::Message::Submit(operations[0].clone()),
            agreement::Message::Propose(proposal, operations),
            agreement::Message::Ballot(ballot),
            agreement::Message::ViewChange(change, None),
        ];
        messages.map(Message::from).into()
    });
}

#[test]
fn a_replica_floods_a_consumer_with_votes() {
    flood(Party::Replica(3), Party::Consumer(0), 2400, 4 * SHARE_BYTES, |world, round| {
        let (result, end) = (Bytes::from(vec![1; 1000]), END + 2 * round as Time);
        let claim = Claim { result: statement::result_digest(&result), ..Claim::VOID };
        let item =
            |stage, end| Item { context: Context { end, ..context(round) }, stage, claim, result: result.clone() };
        let cover = Cover { from: Context::FIRST, until: Context::after(end), floor: Time::MIN, skipped: false };
        let page =
            |cover, item| Message::Page(Page::sign(&world.identities[&Party::Replica(3)], rule(), cover, vec![item]));
        vec![page(Some(cover), item(Stage::Voted, end)), page(None, item(Stage::Agreed, end + 1))]
    });
}

#[test]
fn a_replica_cannot_fill_the_ledger_with_synchronisations() {
    let mut world = world();
    for round in 0..60 {
        let message = agreement::Message::Submit(report(&world, 3, round)).into();
        world.inject(Party::Replica(3), Party::Replica(0), &message).unwrap();
        world.advance(Duration::from_millis(5));
    }
    assert!(world.replicas.iter().all(|replica| replica.agreement.ledger.synchronisations.len() == 16));
}
