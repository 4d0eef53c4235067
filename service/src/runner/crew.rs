//! The running programs of one client, and the threads that take them through their calls.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{mem, thread};

use bytes::Bytes;
use tappet::internal::engine::outlet::Delivery;

use super::calls::Call;
use super::gauges;
use super::program::{Round, Running, state_limit_cause};
use crate::engine::{Bench, Trouble};
use crate::entry::{Entry, Halted};
use crate::tenant::Tenant;
use crate::wait::{STACK_BYTES, lock};
use crate::{Error, Feed, block_on};

/// Calls are gathered up to about this many bytes, so that small posts share a batch and large ones stay in the cache.
const ROUND_BYTES: usize = 1 << 20;
/// Another thread is worth starting for this many bytes of calls, summed over the programs.
const THREAD_BYTES: usize = 256 << 10;
/// On a cluster the threads only wait.
const CLUSTER_THREADS_MAX: usize = 16;
/// Far more lines than one program can write between two checkpoints.
const SKIPPED_IDS_MIN: u64 = 1_000_000_000_000;
/// Those whose ids stand for the same line in every run.
const NUMBERED_FEEDS: [Feed; 2] = [Feed::Outputs, Feed::Rejects];

pub struct Crew {
    tenant: Arc<Tenant>,
    pub running: BTreeMap<String, Running>,
    /// They have failed, and still have their readers.
    pub fallen: Vec<Running>,
    pub is_replay: bool,
    /// The last entry that has been applied.
    pub position: u64,
    /// The highest id to which a halt in the journal has moved a feed.
    skipped_to: u64,
    calls: Vec<Call>,
    weight: usize,
    taken: Option<Instant>,
    /// Its buffers outlast a round.
    delivery: Delivery,
    broken: Option<Error>,
}

impl Crew {
    pub fn new<'a>(tenant: Arc<Tenant>, position: u64, dooms: impl Iterator<Item = &'a Halted>) -> Crew {
        let (running, fallen, calls, delivery) = Default::default();
        Crew {
            tenant,
            running,
            fallen,
            is_replay: true,
            position,
            skipped_to: dooms.filter_map(|doom| doom.next_id).max().unwrap_or(0),
            calls,
            weight: 0,
            taken: None,
            delivery,
            broken: None,
        }
    }

    /// It runs when enough have gathered. If that breaks the client, the next [`Crew::flush`] says so.
    pub fn add(&mut self, call: Call, taken: Instant) {
        self.taken.get_or_insert(taken);
        self.weight += call.weight();
        self.calls.push(call);
        if self.weight >= ROUND_BYTES {
            self.broken = self.flush().err();
        }
    }

    /// Runs every program through the calls so far.
    pub fn flush(&mut self) -> Result<(), Error> {
        let (calls, weight, taken) = (mem::take(&mut self.calls), mem::take(&mut self.weight), self.taken.take());
        self.broken.clone().map_or(Ok(()), Err)?;
        let Some(taken) = taken else { return Ok(()) };
        let tenant = self.tenant.clone();
        let (config, count) = (&tenant.config, self.running.len());
        let threads = match config.cluster {
            Some(_) => CLUSTER_THREADS_MAX,
            None => config.workers.get().min(count * weight / THREAD_BYTES),
        };
        let round = self.round(&tenant, taken);
        let (waiting, troubles) = (Mutex::new(self.running.iter_mut()), Mutex::new(Vec::new()));
        let work = |delivery| {
            let mut bench = Bench { watch: tenant.watchdog.watch(), delivery };
            let next = || lock(&waiting).next();
            while let Some((name, program)) = next() {
                if let Err(trouble) = run(&tenant, program, &calls, &round, &mut bench) {
                    lock(&troubles).push((name.clone(), trouble));
                }
            }
            bench.delivery
        };
        thread::scope(|scope| {
            for _ in 1..threads.min(count) {
                // Without the thread, the others do its share.
                let helper = thread::Builder::new().name("tappet-work".to_owned()).stack_size(STACK_BYTES);
                let _ = helper.spawn_scoped(scope, || work(Delivery::default()));
            }
            self.delivery = work(mem::take(&mut self.delivery));
        });
        self.delivery.bytes.iter_mut().for_each(|bytes| bytes.shrink_to(4 * ROUND_BYTES));
        let troubles = mem::take(&mut *lock(&troubles));
        troubles.into_iter().try_for_each(|(name, trouble)| self.settle(&name, trouble))?;
        self.shed_state()
    }

    /// Runs calls in one program alone. It may fail.
    pub fn run_one(&mut self, name: &str, calls: &[Call]) -> Result<(), Error> {
        let tenant = self.tenant.clone();
        let round = self.round(&tenant, Instant::now());
        let Some(program) = self.running.get_mut(name) else { return Ok(()) };
        let mut bench = Bench { watch: tenant.watchdog.watch(), delivery: Delivery::default() };
        run(&tenant, program, calls, &round, &mut bench).or_else(|trouble| self.settle(name, trouble))
    }

    fn round<'a>(&self, tenant: &'a Tenant, taken: Instant) -> Round<'a> {
        let state_bytes = self.state_bytes().into();
        Round { limits: &tenant.config.limits, taken, is_replay: self.is_replay, state_bytes }
    }

    fn state_bytes(&self) -> u64 {
        self.running.values().map(|program| program.output.state_bytes).sum()
    }

    fn shed_state(&mut self) -> Result<(), Error> {
        let limits = self.tenant.config.limits;
        // A replay weighs at other moments than the first run, and the journal says which program failed then.
        while !self.is_replay && self.state_bytes() > limits.state_bytes_max {
            let largest = self.running.iter().max_by_key(|(_, program)| program.output.state_bytes);
            let (name, _) = largest.expect("some program has state");
            self.settle(&name.clone(), Trouble::Program(state_limit_cause(&limits)))?;
        }
        Ok(())
    }

    /// Fails the program, or passes on what has broken the client.
    pub fn settle(&mut self, name: &str, trouble: Trouble) -> Result<(), Error> {
        let cause = match trouble {
            Trouble::Program(cause) => cause,
            Trouble::Client(error) => return Err(error),
        };
        let mut program = self.running.remove(name).expect("only a running program fails");
        if program.is_short_of_doom() {
            tracing::warn!(client = self.tenant.name, program = name, ?cause, "the program is halted");
            let next_id = self.is_replay.then(|| self.unused_id(&program));
            let halted = Halted { next_id, ..program.halted(self.position, cause) };
            // What follows may depend on the failure, such as the ids of a replacement.
            let position = self.tenant.intake.add(Entry::Halt(halted.clone()), Bytes::new(), None)?;
            block_on(self.tenant.intake.durable.reach(position))?;
            program.doom = Some(halted);
        }
        self.bury(program)
    }

    /// An id above all that any earlier run can have given the program's lines.
    fn unused_id(&mut self, program: &Running) -> u64 {
        let last_ids = NUMBERED_FEEDS.map(|feed| program.listed.feeds.log(feed).last_id());
        let highest = last_ids.into_iter().fold(self.skipped_to, u64::max);
        self.skipped_to = (highest + SKIPPED_IDS_MIN).next_multiple_of(SKIPPED_IDS_MIN);
        self.skipped_to
    }

    fn bury(&mut self, mut program: Running) -> Result<(), Error> {
        let Halted { next_id, cause, .. } = program.doom.take().expect("the journal has its halt");
        if let Some(id) = next_id {
            NUMBERED_FEEDS.into_iter().try_for_each(|feed| program.listed.feeds.log(feed).skip_to(id))?;
        }
        gauges::mark_failed(&program.listed, cause);
        self.fallen.push(program);
        Ok(())
    }

    /// Fails the program if it did so before, somewhere short of the entry that the replay has come to.
    pub fn meet_doom(&mut self, name: &str) -> Result<(), Error> {
        let doom = self.running.get(name).and_then(|program| program.doom.as_ref());
        let is_due = doom.is_some_and(|doom| doom.after <= self.position);
        is_due.then(|| self.running.remove(name)).flatten().map_or(Ok(()), |program| self.bury(program))
    }
}

fn run(
    tenant: &Tenant,
    program: &mut Running,
    calls: &[Call],
    round: &Round<'_>,
    bench: &mut Bench<'_>,
) -> Result<(), Trouble> {
    if tenant.is_abandoned() {
        return Err(Trouble::Client(Error::Stopped));
    }
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| program.run(calls, round, bench)));
    outcome.unwrap_or_else(|_| Err(Trouble::Program("the engine crashed; this is a fault in Tappet".to_owned())))
}
