//! A program that runs on a cluster.
//!
//! It keeps its last snapshot and the batches since. If every copy of a slice is lost, it starts another job from
//! those, and waits for as long as the cluster is away.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use tappet::internal::cluster::driver::Notice;
use tappet::internal::cluster::driver::standing::{Answer, NodeView, Order, Standing};
use tappet::internal::engine::batch::{Batch, Due};
use tappet::internal::engine::stepper::{KeyState, StageMeter};
use tappet::internal::events::Step;
use tappet::internal::ir::Node;
use tappet::internal::{Options, RunError, Snapshot};

use super::{Bench, Deliver, Engine, Local, Trouble};
use crate::catalog::Listed;
use crate::tenant::Tenant;
use crate::wait::lock;
use crate::watchdog::{Allowance, PERIOD};
use crate::{Error, NodeStatus};

/// Past this many events and batches since the last snapshot, it takes another.
const KEPT_MAX: usize = 2_000_000;
/// What a batch counts for by itself.
const BATCH_WEIGHT: usize = 16;
/// Jobs in a row that are lost without getting further. The program itself may be what ends their processes.
const FRUITLESS_JOBS_MAX: u32 = 5;
/// Only elapsed time can be seen from here, which includes takeovers and other jobs' work.
const TIME_SLACK: u32 = 12;
const RETRY_WAIT: Duration = Duration::from_millis(500);
/// How long a removal waits for a batch.
const REMOVAL_WAIT: Duration = Duration::from_secs(2);

pub struct Remote {
    tenant: Arc<Tenant>,
    listed: Arc<Listed>,
    job: Job,
    base: Snapshot,
    /// The batches after `base` whose output has been passed on.
    kept: Vec<Batch>,
    kept_weight: usize,
    fruitless_jobs: u32,
    /// The last attempt to start a job reached no node, and has been logged.
    is_waiting: bool,
    meters: Vec<StageMeter>,
}

struct Job {
    standing: Standing,
    is_connected: bool,
    /// Deliveries still to come that are of no use, as they have been passed on before.
    repeats: usize,
}

fn describe(NodeView { name, state, load, slices }: NodeView) -> NodeStatus {
    NodeStatus { name, state: state.to_owned(), load, slices }
}

impl Job {
    fn start(tenant: &Tenant, listed: &Listed, base: &Snapshot, kept: &[Batch]) -> Result<Job, RunError> {
        let (cluster, settings) = tenant.config.cluster.clone().expect("the service has a cluster");
        let absent = |name: &String| NodeStatus { name: name.clone(), state: "down".to_owned(), ..Default::default() };
        *lock(&listed.nodes) = cluster.nodes.iter().map(|node| absent(&node.name)).collect();
        let (client, program, nodes) = (tenant.name.clone(), listed.name.clone(), listed.nodes.clone());
        let (mut options, limits) = (Options::default(), &tenant.config.limits);
        options.state_bytes_max = limits.state_bytes_max;
        let standing = Standing::start(Order {
            cluster,
            settings,
            options,
            executable: listed.definition.executable.clone(),
            recipe: listed.definition.whole_recipe(),
            encoders: listed.definition.encoders(),
            resume: (base.step() != Step::START).then(|| base.clone()),
            batch_bytes_max: limits.batch_bytes_max,
            tell: Box::new(move |notice| match notice {
                Notice::Trouble(text) => tracing::warn!(client, program, "{text}"),
                Notice::News(text) => tracing::info!(client, program, "{text}"),
            }),
            show: Box::new(move |views| *lock(&nodes) = views.into_iter().map(describe).collect()),
        })?;
        kept.iter().for_each(|batch| standing.submit(batch.clone()));
        Ok(Job { standing, is_connected: false, repeats: kept.len() })
    }
}

impl Remote {
    pub fn new(tenant: Arc<Tenant>, listed: Arc<Listed>, state: Option<Snapshot>) -> Result<Remote, RunError> {
        let base = match state {
            Some(state) => state,
            None => Local::new(&listed.definition, &tenant.config.limits, None)?.state()?,
        };
        let job = Job::start(&tenant, &listed, &base, &[])?;
        Ok(Remote {
            tenant,
            listed,
            job,
            base,
            kept: Vec::new(),
            kept_weight: 0,
            fruitless_jobs: 0,
            is_waiting: false,
            meters: Vec::new(),
        })
    }

    fn last(&self) -> Step {
        self.kept.last().map_or(self.base.step(), |batch| batch.last)
    }

    /// The next new delivery or states. After a loss it submits `unanswered` again.
    fn receive(&mut self, unanswered: &[Batch]) -> Result<Answer, Trouble> {
        let (time_max, mut heard) = (self.tenant.config.limits.batch_time_max * TIME_SLACK, Instant::now());
        let began = heard;
        loop {
            if self.tenant.is_abandoned() {
                return Err(Trouble::Client(Error::Stopped));
            } else if self.listed.is_unwanted.load(Relaxed) && began.elapsed() > REMOVAL_WAIT {
                return Err(Trouble::Program("it was slow, and is being removed".to_owned()));
            }
            match self.job.standing.next(PERIOD) {
                None if self.job.is_connected && heard.elapsed() > time_max => {
                    return Err(Trouble::Program(format!(
                        "the nodes took more than {time_max:?} for one batch of events"
                    )));
                }
                None => continue,
                Some(Answer::Connected) => self.job.is_connected = true,
                Some(Answer::Delivery(_)) if self.job.repeats > 0 => self.job.repeats -= 1,
                Some(Answer::Failed(error)) => return Err(error.into()),
                Some(Answer::Lost(error)) => self.restart(&error, unanswered)?,
                Some(answer) => {
                    self.fruitless_jobs = 0;
                    return Ok(answer);
                }
            }
            heard = Instant::now();
        }
    }

    fn restart(&mut self, error: &RunError, unanswered: &[Batch]) -> Result<(), Trouble> {
        self.fruitless_jobs += u32::from(self.job.is_connected);
        if self.fruitless_jobs >= FRUITLESS_JOBS_MAX {
            return Err(Trouble::Program(format!("{error}, and {FRUITLESS_JOBS_MAX} restarts have got no further")));
        }
        if self.job.is_connected || !self.is_waiting {
            tracing::warn!(
                client = self.tenant.name,
                program = self.listed.name,
                "{error}; starting again from a snapshot"
            );
        }
        self.is_waiting = !self.job.is_connected;
        if self.is_waiting {
            std::thread::sleep(RETRY_WAIT);
        }
        self.job = Job::start(&self.tenant, &self.listed, &self.base, &self.kept)?;
        unanswered.iter().for_each(|batch| self.job.standing.submit(batch.clone()));
        Ok(())
    }

    /// None if a loss got in the way.
    fn ask_for_states(&mut self) -> Result<Option<Vec<Vec<u8>>>, Trouble> {
        let (due, last) = (Due { first: Instant::now(), gap_ns: 0.0 }, self.last());
        let batch = Batch { runs: Vec::new(), rejects: Vec::new(), last, ending: None, checkpoint: true, due };
        self.job.standing.submit(batch.clone());
        match self.receive(slice::from_ref(&batch))? {
            Answer::States(states) => Ok(states),
            _ => unreachable!("every batch before it has been delivered"),
        }
    }
}

impl Engine for Remote {
    fn run(
        &mut self,
        batches: &[Batch],
        _: &mut Bench<'_>,
        _: &Allowance,
        deliver: Deliver<'_>,
    ) -> Result<(), Trouble> {
        batches.iter().for_each(|batch| self.job.standing.submit(batch.clone()));
        for (index, batch) in batches.iter().enumerate() {
            let Answer::Delivery(delivery) = self.receive(&batches[index..])? else {
                unreachable!("no states were asked for");
            };
            self.kept_weight += BATCH_WEIGHT + batch.events();
            self.kept.push(Batch { rejects: Vec::new(), ..batch.clone() });
            deliver(batch, &delivery, self.state_bytes())?;
        }
        if self.kept_weight > KEPT_MAX { self.snapshot().map(drop) } else { Ok(()) }
    }

    fn snapshot(&mut self) -> Result<Snapshot, Trouble> {
        while self.last() != self.base.step() {
            match self.ask_for_states()? {
                Some(states) => self.base = Snapshot::of_parts(self.last(), states)?,
                None => std::thread::sleep(PERIOD),
            }
        }
        (self.kept, self.kept_weight) = (Vec::new(), 0);
        Ok(self.base.clone())
    }

    /// The nodes do not say, so a program with timers may always have one due.
    fn next_timer(&self) -> Option<i64> {
        let has_timers = |node: &Node| matches!(node, Node::Machine(machine) if !machine.timers().is_empty());
        let may_be_due = self.last() != Step::START && self.listed.definition.program().nodes.iter().any(has_timers);
        may_be_due.then(|| self.last().now)
    }

    fn look_up(&mut self, key: &[&str]) -> Result<Vec<KeyState>, Trouble> {
        let state = self.snapshot()?;
        Local::new(&self.listed.definition, &self.tenant.config.limits, Some(&state))?.look_up(key)
    }

    fn state_bytes(&self) -> u64 {
        self.base.parts().map(|part| part.len() as u64).sum()
    }

    fn meters(&mut self, restart: bool) -> Vec<StageMeter> {
        let stages = self.job.standing.take_latency().map(|latency| latency.stages).unwrap_or_default();
        for (index, (name, nanoseconds)) in stages.into_iter().enumerate() {
            if index == self.meters.len() {
                let (latency, busy) = (Histogram::new(2).expect("two digits are allowed"), Duration::ZERO);
                let hot_keys = Vec::new();
                self.meters.push(StageMeter { name, events: 0, busy, keys: 0, state_bytes: 0, latency, hot_keys });
            }
            let meter = &mut self.meters[index];
            meter.events += nanoseconds.len();
            for step in nanoseconds.iter_recorded() {
                // The histogram grows to fit.
                _ = meter.latency.record_n(step.value_iterated_to() / 1000, step.count_at_value());
            }
        }
        for (stage, meter) in self.meters.iter_mut().enumerate() {
            let ((keys, hot), events) = (self.job.standing.keys(stage), meter.latency.len() as f64);
            let hot = hot.into_iter().map(|(key, share)| (key, (share * events).ceil() as u64));
            (meter.keys, meter.hot_keys) = (keys, hot.collect());
        }
        let meters = self.meters.clone();
        self.meters.iter_mut().filter(|_| restart).for_each(|meter| meter.latency.reset());
        meters
    }
}
