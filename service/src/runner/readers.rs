//! Parses each entry once for all the programs that read its stream in the same way.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use tappet::internal::connectors::{BufferReader, MessageReader, ReadOptions, Stated};
use tappet::internal::events::{Block, Disorder, InputSpec, Place};

use crate::entry::Message;

/// How much of a message that is too long its reject shows.
const OVERLONG_SHOWN_BYTES: usize = 256;

pub type ReaderId = u64;

#[derive(Default)]
pub struct Readers {
    by_stream: BTreeMap<String, Vec<Reader>>,
    made: ReaderId,
}

pub struct Reader {
    pub id: ReaderId,
    /// Without the options that only put events in order.
    spec: InputSpec,
    users: usize,
    /// It also keeps the last times, for both.
    posts: BufferReader,
    messages: Option<MessageReader>,
}

impl Readers {
    /// `last_times` counts only if nobody reads this way yet.
    pub fn join(&mut self, spec: &InputSpec, last_times: Vec<Option<i64>>) -> ReaderId {
        let spec = InputSpec { disorder: Disorder::Late(0), early: None, live: false, ..spec.clone() };
        let readers = self.by_stream.entry(spec.name.clone()).or_default();
        if let Some(reader) = readers.iter_mut().find(|reader| reader.spec == spec) {
            reader.users += 1;
            return reader.id;
        }
        let mut posts = BufferReader::new(&spec).expect("the input was checked when it was deployed");
        (posts.last_times, self.made) = (last_times, self.made + 1);
        readers.push(Reader { id: self.made, spec, users: 1, posts, messages: None });
        self.made
    }

    pub fn leave(&mut self, stream: &str, id: ReaderId) {
        let readers = self.by_stream.get_mut(stream).expect("the stream has a reader");
        readers.iter_mut().filter(|reader| reader.id == id).for_each(|reader| reader.users -= 1);
        readers.retain(|reader| reader.users > 0);
        if readers.is_empty() {
            self.by_stream.remove(stream);
        }
    }

    pub fn last_times(&self, stream: &str, id: ReaderId) -> Vec<Option<i64>> {
        let reader = self.by_stream[stream].iter().find(|reader| reader.id == id);
        reader.map(|reader| reader.posts.last_times.clone()).unwrap_or_default()
    }

    pub fn of(&mut self, stream: &str) -> &mut [Reader] {
        self.by_stream.get_mut(stream).map_or(&mut [], |readers| readers)
    }
}

impl Reader {
    pub fn read_post(&mut self, name: &str, body: &[u8], stated: Stated, take: &mut dyn FnMut(Block)) {
        self.posts.read(name, body, stated, take);
    }

    /// `body` starts with the payloads, each of which a line feed follows.
    pub fn read_messages(
        &mut self,
        name: &Arc<str>,
        messages: &[Message],
        mut body: &[u8],
        take: &mut dyn FnMut(Block),
    ) {
        let make = || MessageReader::new(name, &[&self.spec], &ReadOptions::default());
        let reader = self.messages.get_or_insert_with(|| make().expect("the input was checked when it was deployed"));
        let (mut gathered, mut gathered_bytes) = (Vec::new(), 0);
        for (index, message) in messages.iter().enumerate() {
            let payload = &body.split_off(..=message.bytes).expect("the body has every payload")[..message.bytes];
            if !message.is_overlong {
                gathered.push((message.offset, payload));
                gathered_bytes += payload.len() + 1;
            }
            let is_end = message.is_overlong || index + 1 == messages.len();
            if gathered_bytes >= self.posts.chunk_bytes() || (is_end && gathered_bytes > 0) {
                reader.last_times = mem::take(&mut self.posts.last_times);
                take(reader.read(name, gathered.drain(..)));
                (self.posts.last_times, gathered_bytes) = (mem::take(&mut reader.last_times), 0);
            }
            if message.is_overlong {
                let shown = String::from_utf8_lossy(&payload[..payload.len().min(OVERLONG_SHOWN_BYTES)]).into_owned();
                let place = Place { file: name.clone(), line: message.offset };
                take(self.posts.refuse(place, "the line is too long".to_owned(), Some(shown)));
            }
        }
    }
}
