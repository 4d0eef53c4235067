//! The newest idempotency keys of a client.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

/// Only hashes are kept. A client that contrives a collision can drop no post but its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    name: [u8; 16],
    content: [u8; 8],
}

impl Key {
    pub fn new(stream: &str, key: &str, body: &[u8]) -> Key {
        let name = xxh3_128(format!("{stream}\n{key}").as_bytes()).to_le_bytes();
        Key { name, content: xxh3_64(body).to_le_bytes() }
    }
}

pub enum Seen {
    Never,
    At(u64),
    WithOtherBytes,
}

pub struct Keys {
    by_name: HashMap<[u8; 16], ([u8; 8], u64)>,
    oldest_first: VecDeque<(Key, u64)>,
    count_max: usize,
}

impl Keys {
    pub fn new(count_max: usize) -> Keys {
        Keys { by_name: HashMap::new(), oldest_first: VecDeque::new(), count_max }
    }

    pub fn find(&self, key: &Key) -> Seen {
        match self.by_name.get(&key.name) {
            None => Seen::Never,
            Some(&(content, position)) if content == key.content => Seen::At(position),
            Some(_) => Seen::WithOtherBytes,
        }
    }

    pub fn add(&mut self, key: Key, position: u64) {
        self.by_name.insert(key.name, (key.content, position));
        self.oldest_first.push_back((key, position));
        while self.oldest_first.len() > self.count_max {
            let (key, position) = self.oldest_first.pop_front().expect("it is not empty");
            // Under a lower limit, the name may have been forgotten and used again.
            if self.by_name.get(&key.name).is_some_and(|known| known.1 == position) {
                self.by_name.remove(&key.name);
            }
        }
    }

    /// Those of the posts up to a position, oldest first.
    pub fn up_to(&self, position: u64) -> Vec<(Key, u64)> {
        self.oldest_first.iter().copied().take_while(|(_, at)| *at <= position).collect()
    }
}
