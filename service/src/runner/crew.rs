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
use crate::entry::Entry;
use crate::tenant::Tenant;
use crate::wait::{STACK_BYTES, lock};
use crate::{Error, block_on};

/// Calls are gathered up to about this many bytes, so that small posts share a batch and large ones stay in the cache.
const ROUND_BYTES: usize = 1 << 20;
/// Another thread is worth starting for this many bytes of calls, summed over the programs.
const THREAD_BYTES: usize = 256 << 10;
/// On a cluster the threads only wait.
const CLUSTER_THREADS_MAX: usize = 16;

pub struct Crew {
    tenant: Arc<Tenant>,
    pub running: BTreeMap<String, Running>,
    /// They have failed, and still have their readers.
    pub fallen: Vec<Running>,
    pub is_replay: bool,
    /// The last entry that has been applied.
    pub position: u64,
    calls: Vec<Call>,
    weight: usize,
    taken: Option<Instant>,
    /// Its buffers outlast a round.
    delivery: Delivery,
    broken: Option<Error>,
}

impl Crew {
    pub fn new(tenant: Arc<Tenant>, position: u64) -> Crew {
        let (running, fallen, calls, delivery) = Default::default();
        Crew {
            tenant,
            running,
            fallen,
            is_replay: true,
            position,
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
        while self.state_bytes() > limits.state_bytes_max {
            let largest = self.running.iter().max_by_key(|(_, program)| program.output.state_bytes);
            let (name, program) = largest.expect("some program has state");
            // A replay is about to stop it where it failed before.
            if program.doom.is_some() {
                break;
            }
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
        let program = self.running.remove(name).expect("only a running program fails");
        if program.doom.is_none() {
            tracing::warn!(client = self.tenant.name, program = name, ?cause, "the program has failed");
            // What follows may depend on the failure, such as the ids of a replacement.
            let position = self.tenant.intake.add(
                Entry::Halt(program.halted(self.position, cause.clone())),
                Bytes::new(),
                None,
            )?;
            block_on(self.tenant.intake.durable.reach(position))?;
        }
        gauges::mark_failed(&program.listed, cause);
        self.fallen.push(program);
        Ok(())
    }

    /// Fails the program if it did so before, somewhere short of the entry that the replay has come to.
    pub fn meet_doom(&mut self, name: &str) -> Result<(), Error> {
        let doom = self.running.get(name).and_then(|program| program.doom.as_ref());
        let cause = doom.filter(|doom| doom.after <= self.position).map(|doom| doom.cause.clone());
        cause.map_or(Ok(()), |cause| self.settle(name, Trouble::Program(cause)))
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
