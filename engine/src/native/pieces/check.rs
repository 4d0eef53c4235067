//! Checks a chunk from elsewhere against its edge, so that native code can trust every word of it.

use tappet_events::text::{INLINE_BYTES_MAX, LONG};
use tappet_events::wire::{self, Malformed};
use tappet_events::{Rows, Step, Type};

use super::{Chunk, FAULTS, Header, lanes};
use crate::native::Native;
use crate::native::plan::Destination;
use crate::native::runtime::{faults, hash};
use crate::native::ties::PathForm;

/// Offsets of words within a chunk take 32 bits.
const CHUNK_WORDS_MAX: usize = u32::MAX as usize;

pub struct Checker {
    edges: Vec<RowRules>,
    faults: RowRules,
}

/// What must hold of each row. The numbers are offsets of words.
#[derive(Default)]
struct RowRules {
    width: usize,
    slices: usize,
    step: usize,
    /// Each with the first value that it may not have.
    bounded: Vec<(usize, u64)>,
    /// Each flag with the words that are zero when it is.
    optionals: Vec<(usize, Vec<usize>)>,
    texts: Vec<usize>,
    collections: Vec<(usize, Type)>,
    /// The hash, and the key's texts.
    key: Option<(usize, Vec<usize>)>,
    path: Option<usize>,
}

impl Checker {
    pub fn new(native: &Native, slices: &[usize]) -> Checker {
        let (plan, program) = (&native.plan, &native.program);
        let edges = plan.edges.iter().enumerate().map(|(id, edge)| {
            let (stream, row) = (&plan.streams[edge.stream], edge.row);
            let mut rules =
                RowRules { width: row.width, slices: lanes(plan, slices, id), step: row.step, ..RowRules::default() };
            rules.add(&stream.event.ty, 0);
            if let Destination::Keyed { .. } = edge.to {
                rules.add(&stream.key.ty, row.key());
                rules.key = Some((row.hash(), stream.key.texts.iter().map(|at| row.key() + at).collect()));
            }
            rules.path = (row.path_form == PathForm::Bytes).then(|| row.path());
            rules
        });
        let faults = RowRules {
            width: faults::WIDTH,
            slices: 1,
            bounded: vec![(2, program.nodes.len() as u64), (3, program.places.len() as u64)],
            path: Some(4),
            texts: vec![5, 7, 9],
            ..RowRules::default()
        };
        Checker { edges: edges.collect(), faults }
    }

    pub fn check(&self, header: &Header, chunk: &Chunk) -> Result<(), Malformed> {
        let rules = if chunk.edge == FAULTS { &self.faults } else { self.edges.get(chunk.edge).ok_or(Malformed)? };
        let Rows { width, words, heap } = &chunk.rows;
        let is_whole = *width == rules.width && words.len() % width == 0 && words.len() <= CHUNK_WORDS_MAX;
        let is_sound = is_whole
            && chunk.slice < rules.slices
            && words.chunks_exact(*width).all(|row| rules.allow(row, heap, header.last));
        if is_sound { Ok(()) } else { Err(Malformed) }
    }
}

impl RowRules {
    fn add(&mut self, ty: &Type, mut at: usize) {
        match ty {
            Type::Bool => self.bounded.push((at, 2)),
            Type::Text => self.texts.push(at),
            Type::Optional(inner) => {
                self.add(inner, at + 1);
                // A collection is written to the heap even within a null.
                let is_plain = |word: &usize| self.collections.iter().all(|(at, _)| !(*at..at + 2).contains(word));
                self.optionals.push((at, (at + 1..=at + inner.words()).filter(is_plain).collect()));
            }
            Type::Record(fields) => {
                for field in fields.iter() {
                    self.add(&field.ty, at);
                    at += field.ty.words();
                }
            }
            _ if ty.element().is_some() => self.collections.push((at, ty.clone())),
            _ => {}
        }
    }

    #[inline]
    fn allow(&self, row: &[u64], heap: &[u8], last: Step) -> bool {
        let step = Step { now: row[self.step] as i64, entry: row[self.step + 1] };
        let is_optional = |(at, words): &(usize, Vec<usize>)| match row[*at] {
            0 => words.iter().all(|&at| row[at] == 0),
            flag => flag == 1,
        };
        // Without the mark, the position of a key's long text would be taken for an address.
        let marks_long_text = |(hash, texts): &(usize, Vec<usize>)| {
            (row[*hash] & hash::HAS_LONG_TEXT != 0) == texts.iter().any(|at| row[at + 1] & LONG != 0)
        };
        step <= last
            && step.entry <= last.entry
            && self.bounded.iter().all(|&(at, end)| row[at] < end)
            && self.optionals.iter().all(is_optional)
            && self.texts.iter().all(|&at| is_text([row[at], row[at + 1]], heap))
            && self.collections.iter().all(|(at, ty)| is_collection(ty, part(heap, row[*at], row[at + 1])))
            && self.key.as_ref().is_none_or(marks_long_text)
            && self.path.is_none_or(|at| is_path(row[at], heap))
    }
}

#[inline]
fn part(heap: &[u8], position: u64, length: u64) -> Option<&[u8]> {
    heap.get(position as usize..)?.get(..length as usize)
}

#[inline]
fn is_text(words: [u64; 2], heap: &[u8]) -> bool {
    const NOT_ASCII: u128 = u128::from_le_bytes([0x80; 16]);
    if words[1] & LONG != 0 {
        let bytes = part(heap, words[0], words[1] & !LONG);
        return bytes.is_some_and(|bytes| bytes.len() > INLINE_BYTES_MAX && str::from_utf8(bytes).is_ok());
    }
    let (length, text) = ((words[1] >> 56) as usize, u128::from(words[1] << 8 >> 8) << 64 | u128::from(words[0]));
    length <= INLINE_BYTES_MAX
        && text >> (8 * length) == 0
        && (text & NOT_ASCII == 0 || str::from_utf8(&text.to_le_bytes()[..length]).is_ok())
}

#[inline]
fn is_path(position: u64, heap: &[u8]) -> bool {
    let split = heap.get(position as usize..).and_then(<[u8]>::split_first_chunk);
    split.is_some_and(|(length, rest)| u32::from_le_bytes(*length) as usize <= rest.len())
}

fn is_collection(ty: &Type, bytes: Option<&[u8]>) -> bool {
    bytes.is_some_and(|mut bytes| bytes.is_empty() || skip(ty, &mut bytes).is_ok() && bytes.is_empty())
}

/// Accepts what [`wire::take`] does, without making the value.
fn skip(ty: &Type, bytes: &mut &[u8]) -> Result<(), Malformed> {
    match ty {
        Type::Bool => wire::take_flag(bytes).map(drop),
        Type::Text => wire::take_text(bytes).map(drop),
        Type::Optional(inner) => wire::take_flag(bytes).and_then(|_| skip(inner, bytes)),
        Type::Record(fields) => fields.iter().try_for_each(|field| skip(&field.ty, bytes)),
        Type::List(element) | Type::Queue(element) | Type::Set(element) => {
            (0..wire::take_length(element, bytes)?).try_for_each(|_| skip(element, bytes))
        }
        Type::Map(key, value) => {
            (0..wire::take_length(key, bytes)?).try_for_each(|_| skip(key, bytes).and_then(|()| skip(value, bytes)))
        }
        scalar => wire::take_bytes(scalar.words() * 8, bytes).map(drop),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tappet_events::Value;

    use super::*;

    #[test]
    fn each_rule_refuses_a_row_that_breaks_only_it() {
        let ty = Type::record([
            ("flag", Type::Bool),
            ("absent", Type::Int.optional()),
            ("short", Type::Text),
            ("key", Type::Text),
            ("names", Type::List(Arc::new(Type::Text))),
        ]);
        let (short, long) = (Value::text("né"), Value::text("a text that is not inline"));
        let names = Value::List([short.clone()].into());
        let mut rows = Rows::new(13);
        rows.push_value(&ty, &Value::Record(vec![Value::Bool(true), Value::Null, short, long, names]));
        rows.words.extend([7, 3, hash::HAS_LONG_TEXT, rows.heap.len() as u64]);
        rows.heap.extend([1, 0, 0, 0, 9]);
        let mut rules = RowRules { step: 9, key: Some((11, vec![5])), path: Some(12), ..RowRules::default() };
        rules.add(&ty, 0);
        let allows = |rows: &Rows| rules.allow(&rows.words, &rows.heap, Step { now: 8, entry: 4 });
        assert!(allows(&rows));

        type Damage = fn(&mut Rows);
        let damages: [(&str, Damage); 18] = [
            ("a bool of 2", |rows| rows.words[0] = 2),
            ("a flag of 2", |rows| rows.words[1] = 2),
            ("a null with a value", |rows| rows.words[2] = 1),
            ("inline text that is not UTF-8", |rows| rows.words[3] |= 0xff),
            ("inline text with more after it", |rows| rows.words[4] |= 1),
            ("inline text of 16 bytes", |rows| rows.words[4] = 16 << 56),
            ("long text outside the heap", |rows| rows.words[5] = u64::MAX),
            ("long text that runs past the heap", |rows| rows.words[6] = u64::MAX),
            ("long text that would fit inline", |rows| rows.words[6] = LONG | 15),
            ("long text that is not UTF-8", |rows| rows.heap[0] = 0xff),
            ("a collection outside the heap", |rows| rows.words[7] = 1000),
            ("a collection that is cut short", |rows| rows.words[8] -= 1),
            ("a collection with more after it", |rows| rows.words[8] += 1),
            ("a time after the batch", |rows| rows.words[9] = 9),
            ("an entry after the batch", |rows| rows.words[10] = 5),
            ("a long key without its mark", |rows| rows.words[11] = 0),
            ("a path outside the heap", |rows| rows.words[12] += 2),
            ("a path that runs past the heap", |rows| _ = rows.heap.pop()),
        ];
        for (name, damage) in damages {
            let mut damaged = rows.clone();
            damage(&mut damaged);
            assert!(!allows(&damaged), "{name}");
        }
    }
}
