//! From the wire form straight into memory. The bytes need not be trusted.

use std::ptr;

use tappet_events::key::canonical_float;
use tappet_events::text::{self, LONG};
use tappet_events::wire::{self, COLLECTION_LENGTH_MAX, Malformed};

use super::{Collection, Sequence, Shape, TEXT, Table, budget, release};

/// Takes a value from the front of `bytes`, and writes it over `words`, which are zero unless the shape is plain.
///
/// After an error the words hold something that must be released, and must not otherwise be used.
#[inline]
pub unsafe fn take_wire(shape: &Shape, bytes: &mut &[u8], words: *mut u64) -> Result<(), Malformed> {
    // SAFETY: the words have room for the shape.
    unsafe {
        match shape.words {
            1 => *words = wire::take_word(bytes)?,
            count if shape.is_plain() => take_words(count, bytes, words)?,
            _ => take_parts(shape, bytes, words)?,
        }
        if shape.flags.is_empty() { Ok(()) } else { check_flags(shape, words) }
    }
}

/// The same for a key, which is made canonical.
#[inline]
pub unsafe fn take_key(shape: &Shape, bytes: &mut &[u8], words: *mut u64) -> Result<(), Malformed> {
    // SAFETY: the contract is passed on, and the shape says where the floats are.
    unsafe {
        take_wire(shape, bytes, words)?;
        for float in shape.floats.iter().map(|&at| words.add(at)) {
            *float = canonical_float(f64::from_bits(*float)).to_bits();
        }
    }
    Ok(())
}

/// Passes over a value, checking only its lengths.
pub fn skip_wire(shape: &Shape, bytes: &mut &[u8]) -> Result<(), Malformed> {
    let mut at = 0;
    for (start, collection) in parts(shape) {
        wire::take_bytes((start - at) * 8, bytes)?;
        at = start + 2;
        let Some(collection @ Collection { element, value, .. }) = collection else {
            wire::take_bytes(wire::take_word(bytes)? as usize, bytes)?;
            continue;
        };
        let length = take_length(collection, bytes)?;
        if element.is_plain() && value.is_plain() {
            wire::take_bytes(length * (element.words + value.words) * 8, bytes)?;
        } else {
            (0..length).try_for_each(|_| skip_wire(element, bytes).and_then(|()| skip_wire(value, bytes)))?;
        }
    }
    wire::take_bytes((shape.words - at) * 8, bytes).map(drop)
}

/// Where each text and collection starts, in order.
#[inline]
pub(super) fn parts(shape: &Shape) -> impl Iterator<Item = (usize, Option<&Collection>)> {
    let (mut texts, mut collections) = (&shape.texts[..], &shape.collections[..]);
    std::iter::from_fn(move || match (texts.first(), collections.first()) {
        (Some(text), Some((start, _))) if text < start => texts.split_off_first().map(|&at| (at, None)),
        (_, Some(_)) => collections.split_off_first().map(|(at, collection)| (*at, Some(collection))),
        (_, None) => texts.split_off_first().map(|&at| (at, None)),
    })
}

#[inline]
unsafe fn take_words(count: usize, bytes: &mut &[u8], words: *mut u64) -> Result<(), Malformed> {
    if count > 0 {
        let taken = wire::take_bytes(count * 8, bytes)?;
        // SAFETY: the caller has room for this many words.
        unsafe { ptr::copy_nonoverlapping(taken.as_ptr(), words.cast(), taken.len()) }
    }
    Ok(())
}

unsafe fn take_parts(shape: &Shape, bytes: &mut &[u8], words: *mut u64) -> Result<(), Malformed> {
    let mut at = 0;
    // SAFETY: each part is written at its own offset, over zeros.
    unsafe {
        for (start, collection) in parts(shape) {
            take_words(start - at, bytes, words.add(at))?;
            match collection {
                Some(collection) => take_collection(collection, bytes, words.add(start))?,
                None => *words.add(start).cast() = owned_text(wire::take_text(bytes)?),
            }
            at = start + 2;
        }
        take_words(shape.words - at, bytes, words.add(at))
    }
}

#[inline]
pub(super) fn owned_text(text: &str) -> [u64; 2] {
    text::inline(text.as_bytes()).unwrap_or_else(|| {
        let copy = budget::allocate(text.len());
        // SAFETY: the copy is new, and as long as the text.
        unsafe { ptr::copy_nonoverlapping(text.as_ptr(), copy, text.len()) };
        [copy as u64, LONG | text.len() as u64]
    })
}

/// Every flag must be 0 or 1, and a null's payload is made zero.
unsafe fn check_flags(shape: &Shape, words: *mut u64) -> Result<(), Malformed> {
    // SAFETY: the shape says what each word is, and the value owns what a payload points at.
    unsafe {
        if shape.flags.iter().any(|&(at, _)| *words.add(at) > 1) {
            return Err(Malformed);
        }
        for &(flag, length) in shape.flags.iter().filter(|&&(at, length)| length > 0 && *words.add(at) == 0) {
            for (at, collection) in parts(shape).filter(|(at, _)| (flag + 1..=flag + length).contains(at)) {
                match collection {
                    Some(table) if table.is_table => (*words.add(at).cast::<Table>()).release(table),
                    Some(sequence) => (*words.add(at).cast::<Sequence>()).release(&sequence.element),
                    None => release(&TEXT, words.add(at)),
                }
            }
            words.add(flag + 1).write_bytes(0, length);
        }
    }
    Ok(())
}

/// Refuses a length that the bytes left cannot hold, so that memory stays in proportion to them.
#[inline]
fn take_length(collection: &Collection, bytes: &mut &[u8]) -> Result<usize, Malformed> {
    let least_words = |shape: &Shape| shape.words - shape.texts.len() - shape.collections.len();
    let length = wire::take_word(bytes)?;
    let least_bytes = (least_words(&collection.element) + least_words(&collection.value)) * 8;
    let fits = length <= COLLECTION_LENGTH_MAX as u64 && length as usize * least_bytes <= bytes.len();
    if fits { Ok(length as usize) } else { Err(Malformed) }
}

/// The contract is that of [`take_wire`].
pub(super) unsafe fn take_collection(
    collection: &Collection,
    bytes: &mut &[u8],
    words: *mut u64,
) -> Result<(), Malformed> {
    let (element, length) = (&collection.element, take_length(collection, bytes)?);
    if length == 0 {
        return Ok(());
    }
    // SAFETY: a new sequence starts at the front of its buffer, and elements that can own anything start as zeros.
    unsafe {
        if collection.is_table {
            return take_entries(collection, length, bytes, &mut *words.cast());
        }
        let sequence = Sequence::unwritten(length, element.words);
        *words.cast() = sequence;
        let first = sequence.at(0, element.words);
        let mut elements = (0..length).map(|index| first.add(index * element.words));
        if !element.is_plain() {
            first.write_bytes(0, length * element.words);
            return elements.try_for_each(|words| take_wire(element, bytes, words));
        }
        take_words(length * element.words, bytes, first)?;
        if element.flags.is_empty() { Ok(()) } else { elements.try_for_each(|words| check_flags(element, words)) }
    }
}

/// Of two entries with one key, the later stays.
unsafe fn take_entries(
    collection: &Collection,
    length: usize,
    bytes: &mut &[u8],
    table: &mut Table,
) -> Result<(), Malformed> {
    let Collection { element, value: value_shape, .. } = collection;
    let mut key = vec![0; element.words];
    for _ in 0..if element.words + value_shape.words == 0 { 1 } else { length } {
        // SAFETY: the table copies the key, which is released whether or not it was whole.
        unsafe {
            let value =
                take_key(element, bytes, key.as_mut_ptr()).map(|()| table.get_or_insert(collection, key.as_ptr()));
            release(element, key.as_mut_ptr());
            key.fill(0);
            let value = value?;
            release(value_shape, value);
            value.write_bytes(0, value_shape.words);
            take_wire(value_shape, bytes, value)?;
        }
    }
    Ok(())
}
