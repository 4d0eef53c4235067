//! Stops a rule whose owner takes too much of a replica's time.
//!
//! Limits on loops do not bound time, as one turn can copy megabytes and a rule can have any number of contexts. A
//! thread looks at what is running at each tick, so a process that is paused is not charged for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use tappet_engine::stepper::Halt;
use tappet_trust::Party;

use crate::file::Tuning;

const TICK: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Allowance(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    /// The owner and the halts of what is running, and for how long it has run.
    running: Option<(Party, Arc<[Halt]>, Duration)>,
    /// The time that each owner has had beyond its share.
    debts: HashMap<Party, Duration>,
}

/// The time is charged until this is dropped.
pub struct Charge<'a>(&'a Allowance);

impl Allowance {
    /// Its thread ends once it is dropped.
    pub fn start(tuning: &Tuning, on_stop: impl Fn(Party) + Send + 'static) -> Arc<Allowance> {
        let (allowance, burst) = (Arc::new(Allowance::default()), tuning.rule_burst);
        let (watched, repayment) = (Arc::downgrade(&allowance), TICK * tuning.rule_percent as u32 / 100);
        thread::spawn(move || {
            while let Some(stopped) = watched.upgrade().map(|allowance| allowance.ledger().tick(burst, repayment)) {
                stopped.into_iter().for_each(&on_stop);
                thread::sleep(TICK);
            }
        });
        allowance
    }

    pub fn charge(&self, owner: Party, halts: &Arc<[Halt]>) -> Charge<'_> {
        self.ledger().running = Some((owner, halts.clone(), Duration::ZERO));
        Charge(self)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.0.ledger().running = None;
    }
}

impl Ledger {
    /// Gives the owner of a rule that it stops.
    fn tick(&mut self, burst: Duration, repayment: Duration) -> Option<Party> {
        if let Some((owner, _, time)) = &mut self.running {
            *time += TICK;
            *self.debts.entry(*owner).or_default() += TICK;
        }
        let share = repayment / self.debts.len().max(1) as u32;
        self.debts.values_mut().for_each(|debt| *debt = debt.saturating_sub(share));
        self.debts.retain(|_, debt| !debt.is_zero());
        let (owner, halts, time) = self.running.as_ref()?;
        let is_over = *time > burst || self.debts.get(owner).is_some_and(|debt| *debt > burst);
        if !is_over || halts.first()?.cause().is_some() {
            return None;
        }
        halts.iter().for_each(|halt| halt.set("its owner has used up its time"));
        // Otherwise deploying it again would bring a whole new burst.
        self.debts.insert(*owner, burst * 2);
        Some(*owner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tick at which an owner is stopped, if its rule runs in short calls for `busy` ticks of every ten.
    fn stopped_at(busy: u32) -> Option<u32> {
        let (mut ledger, halts) = (Ledger::default(), Arc::from([Halt::default()]));
        (1..=1000).find(|tick| {
            ledger.running = (tick % 10 < busy).then(|| (Party::Consumer(0), Arc::clone(&halts), Duration::ZERO));
            ledger.tick(TICK * 10, TICK / 2).is_some()
        })
    }

    #[test]
    fn an_owner_is_stopped_only_beyond_its_share() {
        assert_eq!([5, 10].map(stopped_at), [None, Some(21)]);
        assert!(stopped_at(6).is_some());
    }
}
