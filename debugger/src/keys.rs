//! Numbers each key once, and finds the keys that someone has named.

use std::collections::BTreeMap;

use tappet::internal::events::{Type, Value, json};
use tappet::internal::ir::Program;

pub type KeyId = u32;

pub struct Key {
    pub value: Value,
    /// None for the single key of a stream that has no `by`.
    pub json: Option<String>,
    /// Its values as plain text, separated by commas.
    pub brief: String,
    pub turns: u64,
}

pub struct Keys {
    pub all: Vec<Key>,
    /// Each type of key that the program has, with the numbers of its keys.
    kinds: Vec<(Type, BTreeMap<Value, KeyId>)>,
    /// By stream.
    kind_of: Vec<usize>,
    pub bytes: usize,
}

/// The keys that a text names. Keys of different types can share a brief form.
pub struct Named {
    pub ids: Vec<KeyId>,
    pub brief: String,
}

/// The values of a key as plain text.
pub fn brief(ty: &Type, value: &Value) -> String {
    match value {
        Value::Record(values) => {
            let fields = ty.required().fields().iter().zip(values);
            fields.map(|(field, value)| brief(&field.ty, value)).collect::<Vec<_>>().join(",")
        }
        _ => json::plain_text(ty, value),
    }
}

impl Keys {
    pub fn new(program: &Program) -> Keys {
        let (mut kinds, mut kind_of) = (Vec::<(Type, _)>::new(), Vec::new());
        for stream in &program.streams {
            let known = kinds.iter().position(|(ty, _)| *ty == stream.key);
            kind_of.push(known.unwrap_or(kinds.len()));
            kinds.extend(known.is_none().then(|| (stream.key.clone(), BTreeMap::new())));
        }
        Keys { all: Vec::new(), kinds, kind_of, bytes: 0 }
    }

    pub fn number(&mut self, stream: usize, value: &Value) -> KeyId {
        /// Two copies of a small value, and their places in the list and the map.
        const OVERHEAD_BYTES: usize = 300;
        let (ty, ids) = &mut self.kinds[self.kind_of[stream]];
        if let Some(&id) = ids.get(value) {
            return id;
        }
        let id = self.all.len() as KeyId;
        let (json, brief) = ((!ty.fields().is_empty()).then(|| json::value_text(ty, value)), brief(ty, value));
        self.bytes += OVERHEAD_BYTES + 3 * brief.len();
        self.all.push(Key { value: value.clone(), json, brief, turns: 0 });
        ids.insert(value.clone(), id);
        id
    }

    pub fn get(&self, id: KeyId) -> &Key {
        &self.all[id as usize]
    }

    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.kinds.iter().map(|(ty, _)| ty).filter(|ty| !ty.fields().is_empty())
    }

    /// `text` is a key's JSON or its brief form.
    pub fn named(&self, text: &str) -> Named {
        let is_named = |key: &Key| key.json.as_ref().is_some_and(|json| json == text || key.brief == text);
        let ids: Vec<KeyId> = (0..).zip(&self.all).filter_map(|(id, key)| is_named(key).then_some(id)).collect();
        Named { brief: ids.first().map_or(text, |&id| &self.get(id).brief).to_owned(), ids }
    }
}
