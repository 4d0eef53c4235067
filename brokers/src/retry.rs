//! Waiting out an outage, and telling others of it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::background::block_on;
use crate::{Address, Error, Result};

/// Ends the calls that wait for a broker, from any thread. It cannot be undone.
#[derive(Clone, Debug, Default)]
pub struct Stop(watch::Sender<bool>);

impl Stop {
    pub fn stop(&self) {
        self.0.send_replace(true);
    }

    pub fn is_stopped(&self) -> bool {
        *self.0.borrow()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_stopped() { Err(Error::stopped()) } else { Ok(()) }
    }

    /// Runs `work` on this thread until it is done or stopped.
    pub(crate) fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut stopped = self.0.subscribe();
        block_on(async {
            tokio::select! {
                biased;
                _ = stopped.wait_for(|stopped| *stopped) => Err(Error::stopped()),
                result = work => result,
            }
        })
    }

    pub(crate) fn sleep(&self, pause: Duration) -> Result<()> {
        self.run(async {
            tokio::time::sleep(pause).await;
            Ok(())
        })
    }
}

/// Pauses that double, from 50 ms to 5 s.
#[derive(Default)]
pub(crate) struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn next(&mut self) -> Duration {
        let longest = Duration::from_millis(50 << self.failures.min(7)).min(Duration::from_secs(5));
        self.failures = self.failures.saturating_add(1);
        // Clients that lost a broker together should not all return together.
        longest.mul_f64(1.0 - f64::from(random::<1>()[0]) / 1024.0)
    }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), &mut bytes).expect("the system has randomness");
    bytes
}

/// Whether an inlet or outlet can reach its other side. Any thread may ask.
#[derive(Clone, Debug)]
pub struct Health(Arc<Mutex<Record>>);

#[derive(Debug)]
struct Record {
    address: String,
    outages: u64,
    /// The present outage's latest cause, and when the outage was last logged.
    problem: Option<(String, Instant)>,
}

impl Health {
    const LOG_EVERY: Duration = Duration::from_secs(30);

    pub(crate) fn of(address: &Address) -> Health {
        Health(Arc::new(Mutex::new(Record { address: address.to_string(), outages: 0, problem: None })))
    }

    /// False from a failed attempt until one that succeeds.
    pub fn is_connected(&self) -> bool {
        self.0.lock().unwrap().problem.is_none()
    }

    pub fn outages(&self) -> u64 {
        self.0.lock().unwrap().outages
    }

    pub fn problem(&self) -> Option<String> {
        self.0.lock().unwrap().problem.as_ref().map(|(cause, _)| cause.clone())
    }

    pub(crate) fn up(&self) {
        let mut record = self.0.lock().unwrap();
        if record.problem.take().is_some() {
            tracing::info!("{}: connected again", record.address);
        }
    }

    pub(crate) fn down(&self, error: &Error) {
        let mut record = self.0.lock().unwrap();
        record.outages += u64::from(record.problem.is_none());
        let recently = record.problem.take().map(|(_, logged)| logged).filter(|at| at.elapsed() < Self::LOG_EVERY);
        if recently.is_none() {
            tracing::warn!("{}: {error}; trying again", record.address);
        }
        record.problem = Some((error.to_string(), recently.unwrap_or_else(Instant::now)));
    }
}
