//! What one worker of a stage sends to one worker of a reader, for one batch.

use std::io::Write;

use tappet_events::Rows;
use tappet_events::wire::Malformed;
use timely::Accountable;
use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};

use crate::native::pieces::{Chunk, Header, take_words};

/// It crosses threads as it is. Only timely's empty container has no header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundle {
    pub header: Option<Header>,
    pub to_worker: usize,
    /// Since the run started.
    pub sent_ns: u64,
    pub chunks: Vec<Chunk>,
}

impl Accountable for Bundle {
    fn record_count(&self) -> i64 {
        self.header.is_some().into()
    }
}

/// Sends each bundle to the worker that it names.
pub struct ToWorker;

impl Distributor<Bundle> for ToWorker {
    fn partition<T: Clone, P: Push<Message<T, Bundle>>>(
        &mut self,
        bundle: &mut Bundle,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let worker = bundle.to_worker;
        Message::push_at(bundle, stamp.clone(), &mut pushers[worker]);
    }

    fn flush<T: Clone, P: Push<Message<T, Bundle>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}

impl Bundle {
    fn read(bytes: &mut &[u8]) -> Result<Bundle, Malformed> {
        let header = Some(Header::read(bytes)?);
        let [to_worker, sent_ns, chunks] = take_words(bytes)?;
        let chunks = (0..chunks).map(|_| Chunk::read(bytes, |_| None::<Rows>)).collect::<Result<_, _>>()?;
        Ok(Bundle { header, to_worker: to_worker as usize, sent_ns, chunks })
    }
}

impl ContainerBytes for Bundle {
    fn from_bytes(bytes: Bytes) -> Bundle {
        Bundle::read(&mut &bytes[..]).expect("a bundle is read as it was written")
    }

    fn length_in_bytes(&self) -> usize {
        Header::BYTES + 3 * 8 + self.chunks.iter().map(Chunk::length_in_bytes).sum::<usize>()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let mut put = |bytes: &[u8]| writer.write_all(bytes).expect("timely has reserved the room");
        self.header.as_ref().expect("an empty container is not sent").write(&mut put);
        put(bytemuck::cast_slice(&[self.to_worker as u64, self.sent_ns, self.chunks.len() as u64]));
        self.chunks.iter().for_each(|chunk| chunk.write(&mut put));
    }
}

#[cfg(test)]
mod tests {
    use tappet_events::Step;

    use super::*;
    use crate::batch::Ending;
    use crate::native::pieces::FAULTS;

    #[test]
    fn a_bundle_comes_back_from_its_bytes() {
        let chunk = |edge, heap: &[u8]| Chunk {
            edge,
            slice: 2,
            rows: Rows { width: 2, words: vec![1, 2], heap: heap.to_vec() },
        };
        let header = Header {
            batch: 3,
            owner: 1,
            entries: 5..9,
            last: Step { now: -4, entry: 8 },
            ending: Some(Ending::Suspend),
        };
        let bundle = Bundle {
            header: Some(header),
            to_worker: 1,
            sent_ns: 77,
            chunks: vec![chunk(0, b"abc"), chunk(FAULTS, b"")],
        };
        let mut bytes = Vec::new();
        bundle.into_bytes(&mut bytes);
        assert_eq!(bytes.len(), bundle.length_in_bytes());
        assert_eq!(Bundle::read(&mut &bytes[..]), Ok(bundle));
    }
}
