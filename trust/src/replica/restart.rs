//! To and from a replica's records.

use bytes::Bytes;

use super::Replica;
use super::changes::endorsed_change;
use crate::ledger::Effect;
use crate::party::{Error, Time};
use crate::planted::{Bug, planted};
use crate::record::{Progress, Record};

impl Replica {
    fn owner(&self) -> Record {
        Record::Owner { group: self.post.group.id(), replica: self.post.identity.party() }
    }

    pub(super) fn restore(&mut self, stored: impl IntoIterator<Item = Bytes>) -> Result<(), Error> {
        let mut stored = stored.into_iter();
        match stored.next().map(|bytes| Record::from_bytes(&bytes)).transpose()? {
            None => self.post.store(&self.owner()),
            Some(Record::Owner { group, .. }) if group != self.post.group.id() => {
                return Err(Error::new("the records are those of another group"));
            }
            Some(Record::Owner { replica, .. }) if replica == self.post.identity.party() => {}
            Some(Record::Owner { replica, .. }) => return Err(Error(format!("the records are those of {replica}"))),
            Some(_) => return Err(Error::new("the replica's first record is missing")),
        }
        for bytes in stored {
            self.replay(Record::from_bytes(&bytes)?)?;
            // Only the end state matters, and the baseline's batches have records of their own.
            self.agreement.effects.clear();
        }
        self.counters = Default::default();
        self.agreement.effects.push(Effect::Replaced);
        self.follow_ledger();
        Ok(())
    }

    fn replay(&mut self, record: Record) -> Result<(), Error> {
        let damaged = || Error::new("a record of the replica's is out of place");
        match record {
            Record::Owner { .. } => return Err(damaged()),
            Record::Progress(progress) if planted(Bug::ForgetSealed) => {
                self.advance(Progress { sealed: Time::MIN, ..progress })
            }
            Record::Progress(progress) => self.advance(progress),
            Record::Batch { producer, batch, left_out } => {
                let source = self.sources.get_mut(usize::from(producer)).ok_or_else(damaged)?;
                source.pass(&batch, &batch.events(producer).collect::<Vec<_>>());
                self.store.add(producer, batch, left_out);
            }
            Record::Source { producer, position } => {
                self.sources.get_mut(usize::from(producer)).ok_or_else(damaged)?.position = position;
            }
            Record::Learned(learned) => self.book.learned = learned,
            Record::Acknowledged { rule, context, consumer, majority } => {
                self.promises.acknowledge((context, rule), consumer, majority)
            }
            Record::Joined(request) => self.promises.join(request),
            Record::Endorsed(word) => {
                self.endorsed.insert(endorsed_change(&word.body).ok_or_else(damaged)?.signer, word);
            }
            Record::Agreement(record) => self.agreement.restore(&self.post, record)?,
        }
        Ok(())
    }

    /// Records that can take the place of all those given so far. Call it straight after a `poll`.
    pub fn records(&self) -> Vec<Bytes> {
        let sources =
            (0..).zip(&self.sources).map(|(producer, source)| Record::Source { producer, position: source.position });
        let records = [self.owner()].into_iter().chain(self.store.records()).chain(sources);
        let records =
            records.chain([Record::Progress(self.store.progress), Record::Learned(self.book.learned.clone())]);
        let records =
            records.chain(self.promises.records()).chain(self.endorsed.values().cloned().map(Record::Endorsed));
        records.chain(self.agreement.records().into_iter().map(Record::from)).map(|record| record.to_bytes()).collect()
    }
}
