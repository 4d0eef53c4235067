//! The sender of events.

use std::fmt;
use std::time::SystemTime;

use serde::Serialize;
use tappet_events::Disorder;
use tappet_events::time::time_text;
use tappet_group::file::{Clock, GroupFile};
use tappet_group::protocol::{Identity, Settings};
use tappet_group::rule::put_event;
use tappet_group::{ProducerOptions, wall_time};

use super::{Error, Rule, TIMEOUT};
use crate::function::time_ns;
use crate::run::EventWriter;

/// Sends events to every replica, and resends them until they are stored. Dropping it abandons those that are not.
pub struct Producer {
    inner: tappet_group::Producer,
    rule: Rule,
    writers: Vec<EventWriter>,
    /// How far an event may be behind the latest. None if there is no limit.
    late: Option<i64>,
    clock: Clock,
    mark: i64,
    reported_late: u64,
}

impl Producer {
    pub(super) fn start(file: &GroupFile, identity: Identity, rule: &Rule) -> Result<Producer, Error> {
        let inputs = rule.plan.inputs();
        let writers = inputs.iter().map(EventWriter::new).collect::<Result<_, _>>().map_err(Error::new)?;
        let late = inputs.iter().try_fold(0, |most, spec| match spec.disorder {
            Disorder::Late(late) => Some(late.max(most)),
            _ => None,
        });
        let options = ProducerOptions { timeout: TIMEOUT, fault: None };
        let inner = tappet_group::Producer::start(file, identity, options).map_err(Error)?;
        Ok(Producer {
            inner,
            rule: rule.clone(),
            writers,
            late,
            clock: file.tuning.clock,
            mark: i64::MIN,
            reported_late: 0,
        })
    }

    /// Sends an event, which is read as by [`Run::send`](crate::Run::send). One without a time gets the present.
    ///
    /// It also marks the event's time, less the program's greatest `late`. It blocks only while replicas catch up.
    ///
    /// # Errors
    ///
    /// If the event does not fit its input, is older than a mark or is far ahead, nothing is sent and the producer goes on.
    pub fn send(&mut self, input: &str, event: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        let (index, plan) = (self.rule.input(input, false)?, &self.rule.plan);
        let row = self.writers[index].write(event).map_err(Error::new)?;
        let time = if plan.inputs()[index].timed { row.time() } else { wall_time().max(self.mark) };
        let (mut body, mut events) = (Vec::new(), Vec::new());
        plan.codecs()[index].encode(row, &mut body);
        if time < self.mark {
            return Err(Error(format!("the event is late: this producer has marked {}", time_text(self.mark))));
        }
        if time > self.clock.latest_event() {
            return Err(Error::new("the event is over five minutes ahead of the clock"));
        }
        if body.len() > Settings::EVENT_BYTES_MAX {
            return Err(Error(format!("an event has at most {} bytes", Settings::EVENT_BYTES_MAX)));
        }
        put_event(time, &body, &mut events);
        self.mark = self.late.map_or(self.mark, |late| self.clock.safe_mark(time.saturating_sub(late)).max(self.mark));
        self.inner.send(events, Some(self.mark)).map_err(Error)
    }

    /// Promises that no more events will come from before `time`, so that replicas need not wait for `grace`.
    ///
    /// Unless the group replays, a time in the future stands for the present.
    pub fn mark(&mut self, time: SystemTime) -> Result<(), Error> {
        self.mark = self.mark.max(self.clock.safe_mark(time_ns(time).map_err(Error)?));
        self.inner.send(Vec::new(), Some(self.mark)).map_err(Error)
    }

    /// Has the replicas drop, from that time on, those of its events that the leading filters of `rule` would drop.
    /// `None` ends that.
    pub fn set_filter(&mut self, rule: Option<&Rule>, from: SystemTime) -> Result<(), Error> {
        self.inner.set_filter(time_ns(from).map_err(Error)?, rule.map(|rule| &rule.source)).map(drop).map_err(Error)
    }

    /// Waits until enough replicas have stored all that was sent.
    ///
    /// # Errors
    ///
    /// If they cannot be reached for a minute, or have dropped events that came after their contexts were sealed.
    pub fn flush(&mut self) -> Result<(), Error> {
        let late = self.inner.drain().map_err(Error)?.late;
        match late - std::mem::replace(&mut self.reported_late, late) {
            0 => Ok(()),
            count => Err(Error(format!("the replicas dropped late events: {count}"))),
        }
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").finish_non_exhaustive()
    }
}
