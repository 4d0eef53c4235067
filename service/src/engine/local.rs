//! A program that runs in this process.

use tappet::internal::engine::batch::Batch;
use tappet::internal::engine::stepper::{self, KeyState, StageMeter, Stepper};
use tappet::internal::{RunError, Snapshot};

use super::{Bench, Deliver, Engine, Trouble};
use crate::Limits;
use crate::definition::Definition;
use crate::watchdog::Allowance;

pub struct Local(Stepper);

impl Local {
    pub fn new(definition: &Definition, limits: &Limits, state: Option<&Snapshot>) -> Result<Local, RunError> {
        let (state_bytes, batch_bytes) = (limits.state_bytes_max, limits.batch_bytes_max);
        let limits = stepper::Limits { state_bytes, batch_bytes, ..stepper::Limits::default() };
        let mut stepper = Stepper::new(&definition.executable, definition.encoders(), limits)?;
        state.map_or(Ok(()), |state| stepper.restore(state))?;
        Ok(Local(stepper))
    }

    pub fn state(&self) -> Result<Snapshot, RunError> {
        self.0.snapshot()
    }
}

impl Engine for Local {
    fn run(
        &mut self,
        batches: &[Batch],
        bench: &mut Bench<'_>,
        allowance: &Allowance,
        deliver: Deliver<'_>,
    ) -> Result<(), Trouble> {
        for batch in batches {
            bench.watch.guard(self.0.halt(), allowance, || self.0.run(batch, &mut bench.delivery))?;
            deliver(batch, &bench.delivery, self.0.state_bytes())?;
        }
        Ok(())
    }

    fn snapshot(&mut self) -> Result<Snapshot, Trouble> {
        Ok(self.state()?)
    }

    fn next_timer(&self) -> Option<i64> {
        self.0.next_timer()
    }

    fn look_up(&mut self, key: &[&str]) -> Result<Vec<KeyState>, Trouble> {
        Ok(self.0.look_up(key))
    }

    fn state_bytes(&self) -> u64 {
        self.0.state_bytes()
    }

    fn meters(&mut self, restart: bool) -> Vec<StageMeter> {
        let meters = self.0.meters();
        if restart {
            self.0.restart_meters();
        }
        meters
    }
}
