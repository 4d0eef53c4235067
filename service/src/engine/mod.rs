//! What runs one program's batches: native code on the calling thread, or the nodes of a cluster.

mod local;
mod remote;

use std::sync::Arc;

use tappet::internal::engine::batch::Batch;
use tappet::internal::engine::outlet::Delivery;
use tappet::internal::engine::stepper::{KeyState, StageMeter};
use tappet::internal::{RunError, Snapshot};

use self::local::Local;
use self::remote::Remote;
use crate::Error;
use crate::catalog::Listed;
use crate::tenant::Tenant;
use crate::watchdog::{Allowance, Watch};

pub enum Trouble {
    /// The program has failed, for this reason.
    Program(String),
    /// The whole client cannot go on.
    Client(Error),
}

impl From<RunError> for Trouble {
    fn from(error: RunError) -> Trouble {
        Trouble::Program(error.to_string())
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Trouble {
        Trouble::Client(error)
    }
}

/// What the programs on one thread share.
pub struct Bench<'a> {
    pub watch: Watch<'a>,
    pub delivery: Delivery,
}

/// Takes a batch's output, and the size of the state after it.
pub type Deliver<'a> = &'a mut dyn FnMut(&Batch, &Delivery, u64) -> Result<(), Trouble>;

/// After any trouble it is only dropped.
pub trait Engine: Send {
    fn run(
        &mut self,
        batches: &[Batch],
        bench: &mut Bench<'_>,
        allowance: &Allowance,
        deliver: Deliver<'_>,
    ) -> Result<(), Trouble>;

    fn snapshot(&mut self) -> Result<Snapshot, Trouble>;

    /// No timer is due before this time.
    fn next_timer(&self) -> Option<i64>;

    fn look_up(&mut self, key: &[&str]) -> Result<Vec<KeyState>, Trouble>;

    fn state_bytes(&self) -> u64;

    /// Latencies and hot keys cover the time since the last call with `restart`.
    fn meters(&mut self, restart: bool) -> Vec<StageMeter>;
}

pub fn start(tenant: &Arc<Tenant>, listed: &Arc<Listed>, state: Option<Snapshot>) -> Result<Box<dyn Engine>, RunError> {
    Ok(match tenant.config.cluster {
        None => Box::new(Local::new(&listed.definition, &tenant.config.limits, state.as_ref())?),
        Some(_) => Box::new(Remote::new(tenant.clone(), listed.clone(), state)?),
    })
}
