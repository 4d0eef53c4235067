//! The process that holds one run's slices on one node.
//!
//! Its main thread joins the links to the core of replication, and its `workers` run the slices. It serves one run,
//! and ends with its link to the driver.

pub(crate) mod protocol;
mod siblings;
mod workers;

use std::thread;
use std::time::{Duration, Instant};

use tappet_engine::checkpoint::Recipe;
use tappet_engine::pieces::Pieces;
use tappet_replication::{Node, NodeAction, NodeId, NodeInput, Peer};

use self::protocol::{Control, Frame, Start, send_control, send_message};
use self::siblings::Siblings;
use self::workers::{Answer, Workers};
use crate::link::{Endpoint, Event, LinkId};

struct Process {
    driver: LinkId,
    core: Node,
    /// The driver has taken this process into the run.
    is_member: bool,
    siblings: Siblings,
    workers: Workers,
    started: Instant,
    scratch: Vec<u8>,
}

/// The threads of a node that is given no number: its share of the cores of its machine.
pub(crate) fn usual_workers(nodes_on_host: usize) -> usize {
    (thread::available_parallelism().map_or(1, usize::from) / nodes_on_host.max(1)).max(1)
}

/// The main function of a job process.
pub fn serve(mut endpoint: Endpoint) -> Result<(), String> {
    let (mut driver, mut process, mut events) = (None, None::<Process>, Vec::new());
    loop {
        let timeout = process.as_mut().map(|process| process.turn(&mut endpoint));
        endpoint.poll(timeout, &mut events).map_err(|error| format!("cannot wait for the links: {error}"))?;
        for event in events.drain(..) {
            match (event, &mut process) {
                (Event::Accepted { link, process: 0, .. }, _) if driver.is_none() => driver = Some(link),
                (Event::Closed { link, .. }, _) if Some(link) == driver => return Ok(()),
                (event, Some(process)) => process.handle(event, &mut endpoint)?,
                (Event::Frame { link, bytes }, None) if Some(link) == driver => {
                    let Some(Frame::Control(Control::Start(start))) = Frame::decode(bytes) else { continue };
                    let answer = match Process::start(*start, link, &endpoint) {
                        Ok(started) => {
                            process = Some(started);
                            Control::Ready
                        }
                        Err(cause) => Control::Failed { batch: 0, cause },
                    };
                    send_control(&mut endpoint, link, &answer);
                }
                (event, None) => endpoint.close(event.link()),
            }
        }
    }
}

impl Process {
    fn start(start: Start, driver: LinkId, endpoint: &Endpoint) -> Result<Process, String> {
        let Start { node, nodes_on_host, terms } = start;
        let executable = Recipe::from_bytes(&terms.recipe)?.compile()?;
        let pieces = Pieces::with_cut(&executable, terms.cut()).map_err(|error| error.to_string())?;
        let count = terms.workers.unwrap_or_else(|| usual_workers(nodes_on_host));
        let workers = Workers::start(count, &pieces, &terms, &endpoint.waker())
            .map_err(|error| format!("cannot start the workers: {error}"))?;
        Ok(Process {
            driver,
            core: Node::new(terms.config(&pieces)?, NodeId(node), endpoint.process(), count, Duration::ZERO),
            is_member: false,
            siblings: Siblings::new(NodeId(node)),
            workers,
            started: Instant::now(),
            scratch: Vec::new(),
        })
    }

    fn tell(&mut self, input: NodeInput) {
        self.core.handle(self.started.elapsed(), input);
    }

    fn handle(&mut self, event: Event, endpoint: &mut Endpoint) -> Result<(), String> {
        match event {
            Event::Frame { link, bytes } if link == self.driver => match Frame::decode(bytes) {
                Some(Frame::Message(message)) => self.tell(NodeInput::Message(Peer::Driver, message)),
                Some(Frame::Control(Control::Members(members))) => {
                    if !std::mem::replace(&mut self.is_member, true) {
                        self.tell(NodeInput::LinkUp(Peer::Driver));
                    }
                    self.siblings.set_members(members, endpoint);
                }
                Some(Frame::Control(Control::Report(slices))) => endpoint.report(&slices),
                _ => return Err("the driver sent a malformed message".to_owned()),
            },
            Event::Frame { link, bytes } => match (self.siblings.node_at(link), Frame::decode(bytes)) {
                (Some(node), Some(Frame::Message(message))) => self.tell(NodeInput::Message(Peer::Node(node), message)),
                _ => self.siblings.broken(link, endpoint),
            },
            Event::Accepted { link, process, .. } => self.siblings.accepted(link, process, endpoint),
            Event::Connected { link } => self.siblings.connected(link),
            Event::Closed { link, .. } => self.siblings.broken(link, endpoint),
            _ => {}
        }
        if !self.siblings.changes.is_empty() {
            std::mem::take(&mut self.siblings.changes).into_iter().for_each(|change| self.tell(change));
        }
        // At once, so that what was meant for one link never goes out on the next.
        self.act(endpoint);
        Ok(())
    }

    /// Does all that is due, and gives how long to wait.
    fn turn(&mut self, endpoint: &mut Endpoint) -> Duration {
        while let Some(answer) = self.workers.poll() {
            match answer {
                Answer::Done(input) => self.tell(input),
                Answer::Failed { batch, cause } => {
                    send_control(endpoint, self.driver, &Control::Failed { batch, cause })
                }
            }
        }
        if self.core.wake_at() <= self.started.elapsed() {
            self.tell(NodeInput::Tick);
        }
        self.act(endpoint);
        let now = Instant::now();
        let call_in = self.siblings.call(now, endpoint).map_or(Duration::MAX, |at| at - now);
        self.core.wake_at().saturating_sub(now - self.started).min(call_in)
    }

    fn act(&mut self, endpoint: &mut Endpoint) {
        while let Some(action) = self.core.poll_action() {
            match action {
                NodeAction::Send(peer, message) => {
                    let link = match peer {
                        Peer::Driver => Some(self.driver),
                        Peer::Node(node) => self.siblings.link_to(node),
                    };
                    link.into_iter().for_each(|link| send_message(endpoint, link, &message, &mut self.scratch));
                }
                NodeAction::Restore { copy, .. }
                | NodeAction::Run { copy, .. }
                | NodeAction::Snapshot { copy, .. }
                | NodeAction::Discard { copy } => self.workers.ask(copy.slice, action),
                // The driver hangs up next.
                NodeAction::Finished => {}
            }
        }
    }
}
