//! Equality and key order of values in memory.

use std::cmp::Ordering;
use std::slice;

use tappet_events::text::{self, Heap, LONG};
use tappet_events::{Type, key};

use super::{Sequence, Shape, Table};

/// The heap of values in memory, where a position is an address. Only live values are read through it.
struct Addresses;

impl Heap for Addresses {
    #[inline]
    fn bytes(&self, position: u64, length: usize) -> &[u8] {
        // SAFETY: this type is private, and is only ever given the words of live text.
        unsafe { slice::from_raw_parts(position as *const u8, length) }
    }
}

/// The bytes of a text, which last as long as both its words and its owner.
#[inline]
pub unsafe fn text_bytes<'a>(words: *const u64) -> &'a [u8] {
    // SAFETY: text is two words.
    text::bytes(unsafe { slice::from_raw_parts(words, 2) }, &Addresses)
}

/// Appends the key encoding.
#[inline]
pub unsafe fn encode_key(shape: &Shape, words: *const u64, out: &mut Vec<u8>) {
    // SAFETY: the value has this many words.
    key::encode(&shape.ty, unsafe { slice::from_raw_parts(words, shape.words) }, &Addresses, out);
}

/// Whether two canonical keys are the same.
#[inline]
pub unsafe fn same_key(shape: &Shape, a: *const u64, b: *const u64) -> bool {
    // SAFETY: both keys have this many words. Only the address of long text may differ between equals.
    unsafe {
        (0..shape.words).all(|at| {
            *a.add(at) == *b.add(at)
                || shape.texts.contains(&at)
                    && *a.add(at + 1) & LONG != 0
                    && text_bytes(a.add(at)) == text_bytes(b.add(at))
        })
    }
}

/// Key order.
pub unsafe fn order(ty: &Type, a: *const u64, b: *const u64) -> Ordering {
    // SAFETY: both are values of `ty`, and each part is read at its own offset.
    unsafe {
        match ty {
            Type::Float => {
                let float = |word: *const u64| key::canonical_float(f64::from_bits(*word));
                float(a).total_cmp(&float(b))
            }
            // Short text is padded with zeros and ends in its length, so its words sort as it does.
            Type::Text if (*a.add(1) | *b.add(1)) & LONG == 0 => {
                let bytes = |text: *const u64| u128::from_be_bytes(*text.cast());
                bytes(a).cmp(&bytes(b))
            }
            Type::Text => text_bytes(a).cmp(text_bytes(b)),
            Type::Wide => (*a.add(1) as i64, *a).cmp(&(*b.add(1) as i64, *b)),
            Type::Optional(inner) => (*a).cmp(&*b).then_with(|| order(inner, a.add(1), b.add(1))),
            Type::Record(fields) => {
                let mut at = 0;
                for field in fields.iter() {
                    match order(&field.ty, a.add(at), b.add(at)) {
                        Ordering::Equal => at += field.ty.words(),
                        unequal => return unequal,
                    }
                }
                Ordering::Equal
            }
            _ => (*a as i64).cmp(&(*b as i64)),
        }
    }
}

/// The language's `==`, under which NaN equals nothing.
pub unsafe fn equal(shape: &Shape, a: *const u64, b: *const u64) -> bool {
    let (mut texts, mut floats) = (shape.texts.iter().peekable(), shape.floats.iter().peekable());
    let mut collections = shape.collections.iter().peekable();
    let mut at = 0;
    while at < shape.words {
        // SAFETY: both are values of the shape, which says what each word is.
        let (same, words) = unsafe {
            let (a, b) = (a.add(at), b.add(at));
            if texts.next_if_eq(&&at).is_some() {
                (text_bytes(a) == text_bytes(b), 2)
            } else if floats.next_if_eq(&&at).is_some() {
                (f64::from_bits(*a) == f64::from_bits(*b), 1)
            } else if let Some((_, collection)) = collections.next_if(|(start, _)| *start == at) {
                let (element, words) = (&collection.element, collection.element.words);
                let same = if collection.is_table {
                    let (a, b) = (*a.cast::<Table>(), *b.cast::<Table>());
                    let in_b = |entry: *mut u64| {
                        b.get(collection, entry).is_some_and(|value| equal(&collection.value, entry.add(words), value))
                    };
                    a.len() == b.len() && a.entries(collection).into_iter().all(in_b)
                } else {
                    let (a, b) = (*a.cast::<Sequence>(), *b.cast::<Sequence>());
                    a.len() == b.len() && (0..a.len()).all(|at| equal(element, a.at(at, words), b.at(at, words)))
                };
                (same, 2)
            } else {
                (*a == *b, 1)
            }
        };
        if !same {
            return false;
        }
        at += words;
    }
    true
}
