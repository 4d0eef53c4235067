//! The owner of rules, and the receiver of their results.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use tappet_group::evidence::describe_gap;
use tappet_group::file::{GroupFile, Member};
use tappet_group::protocol::{ConsumerNotice, Edit, Identity};

use super::{Alert, Error, Misbehaviour, Rule, TIMEOUT};
use crate::function::time_ns;

/// What a consumer learns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The result of one context has been accepted.
    Alert(Alert),
    /// A result could not be confirmed, or was missed. The text says which and why.
    Unconfirmed(String),
    /// A member has been caught.
    Misbehaviour(Misbehaviour),
}

/// Deploys rules, and accepts the results that enough replicas vouch for. It works only while it is being called.
pub struct Consumer {
    inner: tappet_group::Consumer,
    file: GroupFile,
    notices: VecDeque<ConsumerNotice>,
}

impl Consumer {
    pub(super) fn open(file: &GroupFile, member: &Member, identity: Identity) -> Result<Consumer, Error> {
        let inner =
            tappet_group::Consumer::open(file, member, identity, Some(&file.state_path(member))).map_err(Error)?;
        Ok(Consumer { inner, file: file.clone(), notices: VecDeque::new() })
    }

    /// Registers or replaces one of its rules, for the contexts that start at `from` or later, and watches it.
    pub fn deploy(&mut self, name: &str, rule: &Rule, from: SystemTime) -> Result<(), Error> {
        self.watch(name)?;
        self.change(
            name,
            from,
            Edit::Deploy { program: rule.source.to_bytes().into(), state: rule.state.clone().into() },
        )
    }

    /// Gives one of its rules the outside state that `rule` now has, and leaves its program as it is.
    pub fn set_state(&mut self, name: &str, rule: &Rule, from: SystemTime) -> Result<(), Error> {
        self.change(name, from, Edit::SetState(rule.state.clone().into()))
    }

    /// Ends one of its rules.
    pub fn remove(&mut self, name: &str, from: SystemTime) -> Result<(), Error> {
        self.change(name, from, Edit::Remove)
    }

    /// Asks for the results of one of its own rules, or of another consumer's as `OWNER/NAME`.
    pub fn watch(&mut self, rule: &str) -> Result<(), Error> {
        self.inner.rule(rule).and_then(|rule| self.inner.watch(rule)).map_err(Error)
    }

    /// The next notice, or `None` if the time is up. After a restart, the last few may come again.
    pub fn receive(&mut self, timeout: Duration) -> Result<Option<Notice>, Error> {
        let (began, mut has_polled) = (Instant::now(), false);
        loop {
            match self.notices.pop_front() {
                Some(ConsumerNotice::Accepted(accepted)) if !accepted.result.is_empty() || accepted.claim.cut => {
                    return Alert::new(&self.file, accepted.certificate()).map(|alert| Some(Notice::Alert(alert)));
                }
                Some(ConsumerNotice::Misbehaviour(proof)) => {
                    return Ok(Some(Notice::Misbehaviour(Misbehaviour::new(&self.file, &proof))));
                }
                Some(other) => match describe_gap(&self.file, &other) {
                    Some(text) => return Ok(Some(Notice::Unconfirmed(text))),
                    None => continue,
                },
                None if has_polled && began.elapsed() >= timeout => return Ok(None),
                None => self.notices.extend(self.inner.poll(timeout.saturating_sub(began.elapsed())).map_err(Error)?),
            }
            has_polled = true;
        }
    }

    fn change(&mut self, name: &str, from: SystemTime, edit: Edit) -> Result<(), Error> {
        let (rule, from) = (self.inner.rule(name).map_err(Error)?, time_ns(from).map_err(Error)?);
        self.inner.put_back(self.notices.drain(..).collect());
        self.inner.change(rule, from, edit, TIMEOUT).map(drop).map_err(Error)
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").finish_non_exhaustive()
    }
}
