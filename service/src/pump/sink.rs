//! From a program's outputs to an outlet. A message's number is its line's id, so a crash repeats none that the
//! broker can recognise.

use std::fs;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use tappet_brokers::{Address, Outlet, Stop, Writer};
use xxhash_rust::xxh3::xxh3_64;

use super::{Connector, End, POLL, RETRY_WAIT, rest};
use crate::feed::{Follower, Log, Pin};
use crate::files::{self, At};
use crate::tenant::Tenant;
use crate::wait::{block_for, lock};
use crate::{Error, SinkRoute};

/// While more keeps coming, it waits for the broker after this many pages.
const PAGES_PER_FLUSH: usize = 16;

pub struct Pump {
    tenant: Arc<Tenant>,
    address: Address,
    output: Option<String>,
    writer_id: String,
    log: Arc<Log>,
    pin: Pin,
    connector: Arc<Connector>,
    stop: Stop,
}

pub(super) fn end(route: &SinkRoute) -> End {
    End::Program(route.program.clone(), route.output.clone())
}

/// Drawn once for each client's folder, so that a broker does not take a new folder's outputs for repeats.
fn client_id(tenant: &Tenant) -> Result<String, Error> {
    let path = tenant.folder.join("sinks").join("id");
    match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let id = Writer::random_id();
            files::make_folder(&tenant.folder.join("sinks"))?;
            files::write_whole(&path, |file| file.write_all(id.as_bytes())).map(|_| id)
        }
        id => id.at("read", &path),
    }
}

impl Pump {
    pub fn new(
        tenant: Arc<Tenant>,
        (route, identity): (&SinkRoute, &str),
        log: Arc<Log>,
        stop: Stop,
    ) -> Result<Pump, Error> {
        let (address, output) = (route.address.clone(), route.output.clone());
        let route_hash =
            xxh3_64(format!("{}\n{}\n{identity}", route.program, output.as_deref().unwrap_or("")).as_bytes());
        let writer_id = format!("{}-{route_hash:016x}", client_id(&tenant)?);
        let connector = Connector::new(&tenant, end(route), &address);
        connector.progress.get_or_init(|| (log.clone(), Mutex::new(log.first_id() - 1)));
        Ok(Pump { tenant, address, output, writer_id, pin: log.pin(), log, connector, stop })
    }

    pub fn run(self) {
        while !self.stop.is_stopped() {
            let Err(error) = self.pump() else { return };
            if !self.stop.is_stopped() {
                self.connector.complain(&self.tenant, error.to_string());
            }
            rest(&self.stop, RETRY_WAIT);
        }
    }

    fn pump(&self) -> Result<(), Box<dyn std::error::Error>> {
        let memo = Some(self.tenant.folder.join("sinks").join(&self.writer_id));
        let mut outlet =
            Outlet::open(&self.address, Writer { id: self.writer_id.clone(), memo, shared: false }, &self.stop)?;
        *lock(&self.connector.health) = Some(outlet.health());
        let delivered = &self.connector.progress.get().expect("a sink has progress").1;
        let known = outlet.resume_from().max(*lock(delivered) + 1);
        if (2..known).contains(&outlet.resume_from()) && known == self.log.first_id() {
            let (from, address) = (outlet.resume_from(), &self.address);
            tracing::warn!(
                "{address}: outputs {from} to {} are gone, and were lost if the sink was detached",
                known - 1
            );
        }
        let mut follower = Follower::for_sink(self.log.clone(), self.output.as_deref(), known);
        let mut sent = 0;
        while !self.stop.is_stopped() {
            *lock(delivered) = follower.position();
            self.pin.advance(follower.position() + 1)?;
            let mut page = match block_for(POLL, follower.next()) {
                None => None,
                Some(Err(Error::Stopped)) => break,
                Some(page) => Some(page?),
            };
            for count in 1.. {
                let Some(lines) = page.take() else { break };
                lines.lines().try_for_each(|(id, line)| outlet.send(id, line))?;
                sent += lines.ids.len() as u64;
                // The next wait meets any error again.
                page = if count < PAGES_PER_FLUSH { follower.try_next().unwrap_or(None) } else { None };
            }
            outlet.flush()?;
            if sent > 0 {
                let mut status = lock(&self.connector.status);
                (status.messages, status.problem) = (status.messages + std::mem::take(&mut sent), None);
            }
        }
        Ok(outlet.close()?)
    }
}
