//! One copy of a slice on a node: its state, its buffered input and its mode.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use bytes::Bytes;

use crate::inbox::Inbox;
use crate::links::Links;
use crate::message::{CopyReport, Fetch, Piece};
use crate::placement::{FIRST, Placed, Role};
use crate::planted::{Bug, planted};
use crate::transfer::{Download, Uploads};
use crate::{Batch, Config, CopyId, Mode, NodeAction, NodeId, Peer};

/// Batches handed to a worker and not yet answered. More than one spares the worker a wait between batches.
pub(crate) const RUNNING_MAX: usize = 4;

/// The parts of a node that its copies share.
pub(crate) struct Shared {
    pub config: Config,
    pub links: Links,
    pub uploads: Uploads,
    pub actions: VecDeque<NodeAction>,
    pub stable: Batch,
    pub transfers: u64,
    /// Unanswered runs, by the slice's position. A cut copy's still count, or a slow worker's queue would grow.
    pub running: Vec<usize>,
}

pub(crate) struct SliceCopy {
    pub id: CopyId,
    pub role: Role,
    pub primary: Option<NodeId>,
    /// Holds every batch after the state.
    pub inbox: Inbox,
    state: State,
    processed: Batch,
    /// While it is passive, the size at which its buffer overflows.
    passive_until_bytes: Option<usize>,
    turned_active: Option<Duration>,
    pub download: Option<Download>,
    /// A whole snapshot that is not yet stable. Using it sooner would skip output that some copy may still need.
    pending: Option<(Batch, Bytes)>,
    /// The worker's time in this load window.
    pub busy: Duration,
    pub cost: u64,
    pub primary_cost: Option<u64>,
}

enum State {
    Missing,
    /// Kept as it came. `None` is the empty state.
    Stored(Option<Bytes>),
    /// A worker has it.
    Live,
}

impl SliceCopy {
    pub fn new(placed: &Placed, resumed: bool, config: &Config) -> SliceCopy {
        SliceCopy {
            id: CopyId { slice: placed.slice, since: placed.since },
            role: placed.role,
            primary: None,
            inbox: Inbox::new(&config.shape, placed.slice, placed.after),
            state: if placed.since == FIRST && !resumed { State::Stored(None) } else { State::Missing },
            processed: 0,
            passive_until_bytes: None,
            turned_active: None,
            download: None,
            pending: None,
            busy: Duration::ZERO,
            cost: 0,
            primary_cost: None,
        }
    }

    pub fn mode(&self) -> Mode {
        match self.state {
            State::Missing => Mode::Rebuilding,
            _ if self.passive_until_bytes.is_some() => Mode::Passive,
            _ => Mode::Active,
        }
    }

    /// Turning active is always safe, and happens at once. Turning passive again waits.
    pub fn set_passive(&mut self, passive: bool, shared: &mut Shared) {
        let awake = shared.links.awake;
        if passive == self.passive_until_bytes.is_some() {
            return;
        }
        if !passive {
            if self.mode() == Mode::Passive {
                self.cancel_download(shared);
            }
            self.passive_until_bytes = None;
            self.turned_active = Some(awake);
        } else if self.turned_active.is_none_or(|turned| awake >= turned + shared.config.limits.dwell) {
            self.make_room(shared);
        }
    }

    /// A backlog from before does not count against the buffer, or an overloaded copy could never turn passive.
    fn make_room(&mut self, shared: &Shared) {
        self.passive_until_bytes = Some(self.inbox.bytes().saturating_add(shared.config.passive_buffer_bytes));
    }

    /// Does whatever its input, state and mode now allow.
    pub fn advance(&mut self, shared: &mut Shared) {
        let usable = |(batch, _): &mut (Batch, Bytes)| {
            *batch <= shared.stable || (planted(Bug::UseUnstableSnapshot) && *batch <= self.inbox.whole())
        };
        if let Some((batch, bytes)) = self.pending.take_if(usable) {
            self.accept(batch, bytes, shared);
        }
        match (self.mode(), self.passive_until_bytes) {
            (Mode::Rebuilding, _) => {}
            (_, Some(limit)) if self.inbox.bytes() <= limit => {
                if self.inbox.bytes() > shared.config.passive_buffer_bytes / 2 {
                    self.fetch(shared);
                }
            }
            _ => {
                self.set_passive(false, shared);
                self.run(shared);
            }
        }
    }

    fn accept(&mut self, batch: Batch, bytes: Bytes, shared: &mut Shared) {
        let rebuilt = self.mode() == Mode::Rebuilding;
        if batch < self.inbox.taken() || (batch == self.inbox.taken() && !rebuilt) {
            return;
        }
        if let State::Live = mem::replace(&mut self.state, State::Stored(Some(bytes))) {
            shared.actions.push_back(NodeAction::Discard { copy: self.id });
        }
        self.inbox.drop_through(batch);
        self.processed = batch;
        if let Some(limit) = &mut self.passive_until_bytes {
            let buffer = shared.config.passive_buffer_bytes;
            if rebuilt {
                self.make_room(shared);
            } else if self.inbox.bytes() <= buffer / 2 {
                *limit = buffer;
            }
        }
    }

    fn run(&mut self, shared: &mut Shared) {
        let copy = self.id;
        let running = &mut shared.running[shared.config.shape.place(copy.slice)];
        if *running == RUNNING_MAX && !matches!(self.state, State::Live) {
            return;
        }
        if let State::Stored(snapshot) = mem::replace(&mut self.state, State::Live) {
            shared.actions.push_back(NodeAction::Restore { copy, snapshot });
        }
        loop {
            let batch = self.inbox.taken();
            if shared.uploads.due(copy.slice, batch, &mut shared.links) {
                shared.actions.push_back(NodeAction::Snapshot { copy, batch });
            }
            if *running == RUNNING_MAX {
                return;
            }
            let Some((batch, slot)) = self.inbox.take() else { return };
            *running += 1;
            shared.actions.push_back(NodeAction::Run { copy, batch, header: slot.header, chunks: slot.chunks });
        }
    }

    pub fn ran(&mut self, batch: Batch, busy: Duration) {
        self.processed = self.processed.max(batch);
        self.busy += busy;
    }

    /// Asks for a snapshot, unless one is on its way or could not help.
    pub fn fetch(&mut self, shared: &mut Shared) {
        let rebuilding = self.mode() == Mode::Rebuilding;
        if self.download.is_some()
            || self.pending.is_some()
            || (!rebuilding && self.inbox.whole() == self.inbox.taken())
        {
            return;
        }
        let (from, batch) = match self.primary {
            _ if rebuilding && self.id.since == FIRST => (Peer::Driver, 0),
            Some(primary) if rebuilding => (Peer::Node(primary), self.inbox.taken()),
            Some(primary) => (Peer::Node(primary), self.inbox.taken() + 1),
            None => return,
        };
        if shared.links.is_up(from) {
            shared.transfers += 1;
            let fetch = Fetch { transfer: shared.transfers, slice: self.id.slice, batch, exact: false };
            self.download = Some(Download::start(from, fetch, &mut shared.links));
        }
    }

    pub fn add_piece(&mut self, piece: &Piece) {
        if let Some(bytes) = self.download.as_mut().and_then(|download| download.add(piece)) {
            self.download = None;
            self.pending = Some((piece.batch, bytes));
        }
    }

    pub fn cancel_download(&mut self, shared: &mut Shared) {
        if let Some(download) = self.download.take() {
            download.cancel(&mut shared.links);
        }
    }

    pub fn remove(mut self, shared: &mut Shared) {
        self.cancel_download(shared);
        shared.uploads.refuse(&mut shared.links, |_, slice| slice == self.id.slice);
        if let State::Live = self.state {
            shared.actions.push_back(NodeAction::Discard { copy: self.id });
        }
    }

    /// Input up to this batch will be dropped unread, once the batch is stable.
    pub fn covered(&self) -> Batch {
        self.pending.as_ref().map_or(0, |(batch, _)| *batch)
    }

    /// A copy with too long a backlog holds back the stable batch, so that the driver cuts it or waits for it.
    pub fn report(&self, config: &Config) -> CopyReport {
        let backlog_max = config.limits.backlog_bytes.max(config.passive_buffer_bytes);
        CopyReport {
            copy: self.id,
            mode: self.mode(),
            acknowledged: self.inbox.whole_within(self.covered(), backlog_max),
            processed: self.processed,
            buffered_bytes: self.inbox.bytes() as u64,
        }
    }
}
