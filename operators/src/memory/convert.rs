//! Between values in memory and their other forms: dynamic values, rows and the wire.

use std::slice;

use tappet_events::text::{self, LONG};
use tappet_events::{Type, Value, wire};

use super::decode::{owned_text, parts, take_collection};
use super::{Collection, Sequence, Shape, Table, own, release, text_bytes};

/// A shape's collections, in the order that a walk over its type meets them.
type Collections<'a> = slice::Iter<'a, (usize, Collection)>;

fn next<'a>(collections: &mut Collections<'a>) -> &'a Collection {
    &collections.next().expect("the shape lists each collection").1
}

pub unsafe fn to_value(shape: &Shape, words: *const u64) -> Value {
    // SAFETY: the contract is passed on.
    unsafe { part_to_value(&shape.ty, words, &mut shape.collections.iter()) }
}

/// About how many bytes [`to_value`] would allocate for the value's collections. It can be several times their own size.
pub unsafe fn collections_value_bytes(shape: &Shape, words: *const u64) -> usize {
    // SAFETY: each part is read at its own offset.
    unsafe {
        let owned = |shape: &Shape, words: *const u64| {
            let texts = shape.texts.iter().map(|&at| text_bytes(words.add(at)).len());
            texts.sum::<usize>() + collections_value_bytes(shape, words)
        };
        let bytes_of = |(at, collection): &(usize, Collection)| {
            let (element, value, words) = (&collection.element, &collection.value, words.add(*at));
            let fixed = (element.words + value.words).max(1) * size_of::<Value>();
            let whole = |entry: *mut u64| fixed + owned(element, entry) + owned(value, entry.add(element.words));
            let (table, sequence) = (*words.cast::<Table>(), *words.cast::<Sequence>());
            match (collection.is_table, element.is_plain() && value.is_plain()) {
                (true, true) => table.len() * fixed,
                (true, false) => table.entries(collection).into_iter().map(whole).sum(),
                (false, true) => sequence.len() * fixed,
                (false, false) => (0..sequence.len()).map(|at| whole(sequence.at(at, element.words))).sum(),
            }
        };
        shape.collections.iter().map(bytes_of).sum()
    }
}

unsafe fn part_to_value(ty: &Type, words: *const u64, collections: &mut Collections<'_>) -> Value {
    // SAFETY: each part is read at its own offset, and text in memory is always UTF-8.
    unsafe {
        match ty {
            Type::Text => Value::text(str::from_utf8_unchecked(text_bytes(words))),
            Type::Wide => Value::Wide(i128::from(*words) | i128::from(*words.add(1)) << 64),
            Type::Optional(inner) => {
                let value = part_to_value(inner, words.add(1), collections);
                if *words == 0 { Value::Null } else { value }
            }
            Type::Record(fields) => {
                let mut at = 0;
                let values = fields.iter().map(|field| {
                    let value = part_to_value(&field.ty, words.add(at), collections);
                    at += field.ty.words();
                    value
                });
                Value::Record(values.collect())
            }
            Type::List(_) | Type::Queue(_) => {
                let (element, sequence) = (&next(collections).element, *words.cast::<Sequence>());
                Value::List((0..sequence.len()).map(|at| to_value(element, sequence.at(at, element.words))).collect())
            }
            Type::Set(_) | Type::Map(..) => {
                let collection = next(collections);
                let entries = (*words.cast::<Table>()).entries(collection).into_iter();
                let key = |entry: *mut u64| to_value(&collection.element, entry);
                let value = |entry: *mut u64| to_value(&collection.value, entry.add(collection.element.words));
                match ty {
                    Type::Set(_) => Value::Set(entries.map(key).collect()),
                    _ => Value::Map(entries.map(|entry| (key(entry), value(entry))).collect()),
                }
            }
            scalar => Value::from_word(scalar, *words),
        }
    }
}

/// Writes an owned copy of `value`, which must fit the shape, over words that own nothing.
pub unsafe fn from_value(shape: &Shape, value: &Value, words: *mut u64) {
    // SAFETY: the contract is passed on.
    unsafe { part_from_value(shape, &shape.ty, value, words, 0) }
}

unsafe fn part_from_value(shape: &Shape, ty: &Type, value: &Value, start: *mut u64, mut at: usize) {
    let collection = move || {
        let found = shape.collections.binary_search_by_key(&at, |(start, _)| *start);
        &shape.collections[found.expect("the shape lists each collection")].1
    };
    // SAFETY: each part is written at its own offset, and every element of a new collection is written.
    unsafe {
        let words = start.add(at);
        match (ty, value) {
            (_, Value::Null) => words.write_bytes(0, ty.words()),
            (Type::Optional(inner), _) => {
                *words = 1;
                part_from_value(shape, inner, value, start, at + 1);
            }
            (_, Value::Text(text)) => *words.cast() = owned_text(text),
            (_, Value::Wide(number)) => *words.cast() = [*number as u64, (number >> 64) as u64],
            (_, Value::Record(values)) => {
                for (field, value) in ty.fields().iter().zip(values) {
                    part_from_value(shape, &field.ty, value, start, at);
                    at += field.ty.words();
                }
            }
            (_, Value::List(items)) => {
                let element = &collection().element;
                let sequence = Sequence::unwritten(items.len(), element.words);
                for (index, item) in items.iter().enumerate() {
                    from_value(element, item, sequence.at(index, element.words));
                }
                *words.cast() = sequence;
            }
            (_, Value::Set(keys)) => {
                let unit = Value::unit();
                *words.cast() = table_of(collection(), keys.iter().map(|key| (key, &unit)));
            }
            (_, Value::Map(entries)) => *words.cast() = table_of(collection(), entries.iter()),
            _ => *words = value.to_word(),
        }
    }
}

unsafe fn table_of<'a>(collection: &Collection, entries: impl Iterator<Item = (&'a Value, &'a Value)>) -> Table {
    let mut table = Table::EMPTY;
    let mut key_words = vec![0; collection.element.words];
    for (key, value) in entries {
        // SAFETY: the keys are distinct, so each value is written over zeros. The table copies the key.
        unsafe {
            from_value(&collection.element, &key.clone().canonical(), key_words.as_mut_ptr());
            from_value(&collection.value, value, table.get_or_insert(collection, key_words.as_ptr()));
            release(&collection.element, key_words.as_mut_ptr());
        }
    }
    table
}

/// Appends the wire form.
#[inline]
pub unsafe fn put_wire(shape: &Shape, words: *const u64, out: &mut Vec<u8>) {
    // SAFETY: the shape says what each word is.
    unsafe {
        match shape.words {
            1 => wire::put_word(*words, out),
            count if shape.is_plain() => put_words(words, count, out),
            _ => put_parts(shape, words, out),
        }
    }
}

#[inline]
unsafe fn put_words(words: *const u64, count: usize, out: &mut Vec<u8>) {
    if count > 0 {
        // SAFETY: the caller has this many words, which are little-endian.
        out.extend_from_slice(unsafe { slice::from_raw_parts(words.cast(), count * 8) });
    }
}

unsafe fn put_parts(shape: &Shape, words: *const u64, out: &mut Vec<u8>) {
    let mut at = 0;
    // SAFETY: the shape says what each word is.
    unsafe {
        for (start, collection) in parts(shape) {
            put_words(words.add(at), start - at, out);
            match collection {
                Some(collection) => put_collection(collection, words.add(start), out),
                None => wire::put_text(text_bytes(words.add(start)), out),
            }
            at = start + 2;
        }
        put_words(words.add(at), shape.words - at, out);
    }
}

unsafe fn put_collection(collection: &Collection, words: *const u64, out: &mut Vec<u8>) {
    let element = &collection.element;
    // SAFETY: the words are this collection's, and it lists only live elements.
    unsafe {
        if collection.is_table {
            let table = *words.cast::<Table>();
            wire::put_word(table.len() as u64, out);
            for entry in table.entries(collection) {
                put_wire(element, entry, out);
                put_wire(&collection.value, entry.add(element.words), out);
            }
        } else {
            let sequence = *words.cast::<Sequence>();
            wire::put_word(sequence.len() as u64, out);
            if element.is_plain() {
                sequence.stretches(element.words).into_iter().for_each(|(words, count)| put_words(words, count, out));
            } else {
                (0..sequence.len()).for_each(|index| put_wire(element, sequence.at(index, element.words), out));
            }
        }
    }
}

/// Turns a view into part of a row, in place, copying what it points at to the row's heap.
#[inline]
pub unsafe fn pack(shape: &Shape, words: *mut u64, heap: &mut Vec<u8>) {
    // SAFETY: the shape says which words are addresses, and each is read before it is overwritten.
    unsafe {
        for &at in shape.texts.iter().filter(|&&at| *words.add(at + 1) & LONG != 0) {
            let position = heap.len() as u64;
            heap.extend_from_slice(text_bytes(words.add(at)));
            *words.add(at) = position;
        }
        for (at, collection) in &shape.collections {
            let start = heap.len();
            put_collection(collection, words.add(*at), heap);
            *words.add(*at).cast() = [start as u64, (heap.len() - start) as u64];
        }
    }
}

/// Turns a copy of a row's words into a view of the row. The shape has no collections.
#[inline]
pub fn view_row(shape: &Shape, words: &mut [u64], heap: &[u8]) {
    for &at in &shape.texts {
        if words[at + 1] & LONG != 0 {
            words[at] = text::bytes(&words[at..], heap).as_ptr() as u64;
        }
    }
}

/// Turns a copy of a row's words into an owned value.
pub fn unpack(shape: &Shape, words: &mut [u64], heap: &[u8]) {
    view_row(shape, words, heap);
    let stored: Vec<&[u8]> = (shape.collections.iter())
        .map(|&(at, _)| &heap[std::mem::take(&mut words[at]) as usize..][..std::mem::take(&mut words[at + 1]) as usize])
        .collect();
    let words = words[..shape.words].as_mut_ptr();
    // SAFETY: the words are now a view with empty collections, which are then filled from checked bytes.
    unsafe {
        own(shape, words);
        for ((at, collection), mut bytes) in shape.collections.iter().zip(stored) {
            if !bytes.is_empty() {
                take_collection(collection, &mut bytes, words.add(*at)).expect("rows hold well-formed collections");
            }
        }
    }
}
