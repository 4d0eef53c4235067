//! A node: it listens on one port, and runs a child process for each driver that asks.
//!
//! It knows nothing of programs, and none of a job's data passes through it.

mod child;
pub(crate) mod messages;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::process;

use child::Child;
pub use child::JOB_COMMAND;
use messages::{Reply, Request, decode, encode};

use crate::file::{Cluster, Node};
use crate::link::parent::Birth;
use crate::link::{self, Endpoint, Event, Identity, LinkId};
use crate::status::Status;

/// Jobs that a node runs at once.
pub const JOBS_MAX: usize = 64;

pub struct Daemon {
    cluster: Cluster,
    endpoint: Endpoint,
    address: SocketAddr,
    /// By the link of the driver that asked for each.
    jobs: BTreeMap<LinkId, Child>,
    /// Why no job could start, if none has since. Drivers ask again five times a second, so it is logged once.
    refusal: Option<String>,
    draining: bool,
    stopping: bool,
}

impl Daemon {
    pub fn bind(cluster: &Cluster, node: &Node) -> Result<Daemon, String> {
        let identity = Identity::new(&node.name, 0, &cluster.key, cluster.encrypt);
        let failed = |error| format!("`{}` cannot listen on {}: {error}", node.name, node.listen);
        let mut endpoint = Endpoint::new(identity).map_err(failed)?;
        let address = endpoint.listen(&node.listen).map_err(failed)?;
        let cluster = cluster.clone();
        Ok(Daemon {
            cluster,
            endpoint,
            address,
            jobs: BTreeMap::new(),
            refusal: None,
            draining: false,
            stopping: false,
        })
    }

    /// Serves until it is asked to stop. Children die with the thread that calls this.
    pub fn serve(&mut self) -> io::Result<()> {
        let (version, pid) = (link::version(), process::id());
        let links = if self.cluster.encrypt { "encrypted" } else { "not encrypted" };
        self.log(&format!("listening on {} (Tappet {version}, pid {pid}, links {links})", self.address));
        let mut events = Vec::new();
        while !self.stopping {
            self.endpoint.poll(None, &mut events)?;
            for event in events.drain(..) {
                match event {
                    Event::Frame { link, bytes } => self.answer(link, &bytes),
                    Event::Closed { link, .. } => self.dismiss(link, "its driver has left"),
                    _ => {}
                }
            }
            while let Some((&link, _)) = self.jobs.iter().find(|(_, child)| child.has_ended()) {
                let (name, ending) = self.end(link).expect("the job was just found");
                self.log(&format!("job {name:?} ended ({ending})"));
                let reason = format!("its job process ended ({ending})");
                self.endpoint.send(link, &encode(&Reply::Ended { reason }));
            }
        }
        while let Some(&link) = self.jobs.keys().next() {
            self.dismiss(link, "the node is stopping");
        }
        self.log("stopped");
        Ok(())
    }

    fn answer(&mut self, link: LinkId, request: &[u8]) {
        let reply = match decode(request) {
            Some(Request::Status) => self.status(),
            Some(Request::Start { job }) => self.start(link, job).unwrap_or_else(|error| {
                let reason = format!("cannot start a job process: {error}");
                if self.refusal.replace(reason.clone()).as_ref() != Some(&reason) {
                    self.log(&reason);
                }
                Reply::Ended { reason }
            }),
            Some(Request::Drain(draining)) => {
                self.drain(draining);
                self.status()
            }
            Some(Request::Stop) => {
                self.stopping = true;
                self.status()
            }
            None => {
                self.endpoint.close(link);
                return self.dismiss(link, "its driver sent a malformed request");
            }
        };
        self.endpoint.send(link, &encode(&reply));
    }

    fn status(&self) -> Reply {
        let jobs = self.jobs.values().map(Child::status).collect();
        Reply::Status(Status { pid: process::id(), draining: self.draining, jobs })
    }

    fn start(&mut self, link: LinkId, name: String) -> io::Result<Reply> {
        self.dismiss(link, "its driver has asked for another");
        if self.jobs.len() == JOBS_MAX {
            return Err(io::Error::other(format!("the node already runs {JOBS_MAX} jobs")));
        }
        let process = getrandom::u64().map_err(io::Error::other)?.max(1);
        let (key, encrypt) = (self.cluster.key.0, self.cluster.encrypt);
        let birth = Birth { name: self.endpoint.name().into(), process, key, encrypt };
        let (child, socket) = Child::start(name, &birth, self.endpoint.waker())?;
        self.log(&format!("job {:?} started (pid {})", child.name, child.status().pid));
        self.endpoint.children().insert(process, socket);
        self.jobs.insert(link, child);
        self.refusal = None;
        Ok(Reply::Started { process, draining: self.draining })
    }

    fn drain(&mut self, draining: bool) {
        if self.draining != draining {
            self.draining = draining;
            self.log(if draining { "draining" } else { "taking slices again" });
            for &driver in self.jobs.keys() {
                self.endpoint.send(driver, &encode(&Reply::Draining(draining)));
            }
        }
    }

    fn dismiss(&mut self, link: LinkId, cause: &str) {
        if let Some((name, ending)) = self.end(link) {
            self.log(&format!("job {name:?} is over, as {cause} ({ending})"));
        }
    }

    /// Ends the link's job, if it has one. Gives its name, and how its process ended.
    fn end(&mut self, link: LinkId) -> Option<(String, String)> {
        let child = self.jobs.remove(&link)?;
        self.endpoint.children().remove(&child.process);
        Some((child.name.clone(), child.end()))
    }

    fn log(&self, message: &str) {
        let line = format!("{:.3} {}: {message}\n", jiff::Timestamp::now(), self.endpoint.name());
        let _ = io::stderr().write_all(line.as_bytes());
    }
}
