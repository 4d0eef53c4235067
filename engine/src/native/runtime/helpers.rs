//! The functions that native code calls. Each gives one word; a *status* is zero or a `Cause`.
//!
//! # Safety
//!
//! Only generated code calls these. It passes live values of the shapes that come with them: views in
//! the scratch, and owned values everywhere else.

use std::ptr;

use tappet_events::wire::COLLECTION_LENGTH_MAX;
use tappet_events::{Type, json};
use tappet_language::ir::TEXT_BYTES_MAX;
use tappet_operators::arithmetic;
use tappet_operators::memory::{self, Collection, Sequence, Shape, Table, budget};

use super::callee::{Refusal, text_view};
use super::{Callee, Context, Lane, hash};
use crate::native::layout::Cause;
use crate::native::plan::Destination;
use crate::native::ties::PathForm;

#[inline]
fn within_budget(extra_bytes: usize) -> u64 {
    if budget::exceeded_with(extra_bytes) { Cause::StateLimit as u64 } else { 0 }
}

fn has_not_failed(context: &Context) -> u64 {
    if context.failure.is_some() { Cause::Failed as u64 } else { 0 }
}

pub extern "C" fn refuel(context: &mut Context) -> u64 {
    context.refuel();
    has_not_failed(context)
}

pub extern "C" fn float_floor_divide(left: u64, right: u64) -> u64 {
    arithmetic::float_floor_divide(f64::from_bits(left), f64::from_bits(right)).to_bits()
}

pub extern "C" fn float_modulo(left: u64, right: u64) -> u64 {
    arithmetic::float_modulo(f64::from_bits(left), f64::from_bits(right)).to_bits()
}

pub extern "C" fn wide_to_float(low: u64, high: u64) -> u64 {
    ((i128::from(high) << 64 | i128::from(low)) as f64).to_bits()
}

pub extern "C" fn hash_word(seed: u64, word: u64) -> u64 {
    hash::of_words(&[word], seed)
}

pub extern "C" fn hash_pair(seed: u64, first: u64, second: u64) -> u64 {
    hash::of_words(&[first, second], seed)
}

pub unsafe extern "C" fn hash_key(context: &mut Context, shape: &Shape, key: *const u64) -> u64 {
    // SAFETY: the module's contract.
    unsafe { hash::of_key(shape, key, context.seed, &mut context.bytes) }
}

/// Compares the two values in `pair`.
pub unsafe extern "C" fn order(shape: &Shape, pair: *const u64) -> i64 {
    // SAFETY: the module's contract.
    unsafe { memory::order(&shape.ty, pair, pair.add(shape.words)) as i64 }
}

pub unsafe extern "C" fn differ(shape: &Shape, pair: *const u64) -> u64 {
    // SAFETY: the module's contract.
    u64::from(unsafe { !memory::equal(shape, pair, pair.add(shape.words)) })
}

pub unsafe extern "C" fn own(shape: &Shape, view: *mut u64) -> u64 {
    // SAFETY: the module's contract.
    unsafe { memory::own(shape, view) };
    within_budget(0)
}

pub unsafe extern "C" fn replace(shape: &Shape, target: *mut u64, view: *mut u64) -> u64 {
    // SAFETY: the module's contract.
    unsafe { memory::replace(shape, target, view) };
    within_budget(0)
}

/// Moves the owned value in the scratch to `slot`.
pub unsafe extern "C" fn adopt(shape: &Shape, slot: *mut u64, owned: *const u64) -> u64 {
    // SAFETY: the module's contract. The scratch is not in the frame.
    unsafe {
        memory::release(shape, slot);
        ptr::copy_nonoverlapping(owned, slot, shape.words);
    }
    0
}

/// Replaces `slot` with a sequence of the `length` views in `elements`.
pub unsafe extern "C" fn sequence_of(shape: &Shape, slot: *mut u64, elements: *const u64, length: usize) -> u64 {
    let element = &shape.collections[0].1.element;
    let sequence = Sequence::unwritten(length, element.words);
    // SAFETY: the module's contract. A new sequence's elements are consecutive.
    unsafe {
        ptr::copy_nonoverlapping(elements, sequence.at(0, element.words), length * element.words);
        (0..length).for_each(|index| memory::own(element, sequence.at(index, element.words)));
        memory::release(shape, slot);
        *slot.cast() = sequence;
    }
    within_budget(0)
}

pub unsafe extern "C" fn sequence_grow(collection: &Collection, sequence: &mut Sequence) -> u64 {
    if sequence.len() >= COLLECTION_LENGTH_MAX {
        return Cause::CollectionTooLong as u64;
    }
    let status = within_budget(sequence.len() * collection.element.words * 8);
    if status == 0 {
        // SAFETY: the module's contract.
        unsafe { sequence.grow(collection.element.words) }
    }
    status
}

pub unsafe extern "C" fn sequence_insert(
    collection: &Collection,
    sequence: &mut Sequence,
    index: usize,
    view: *const u64,
) -> u64 {
    let element = &collection.element;
    if index > sequence.len() {
        return Cause::NoSuchElement as u64;
    }
    // SAFETY: the module's contract. There is spare capacity before the gap is opened.
    unsafe {
        let status = if sequence.len() == sequence.capacity() { sequence_grow(collection, sequence) } else { 0 };
        if status != 0 {
            return status;
        }
        let gap = sequence.open(index, element.words);
        ptr::copy_nonoverlapping(view, gap, element.words);
        own(element, gap)
    }
}

pub unsafe extern "C" fn sequence_close(collection: &Collection, sequence: &mut Sequence, index: usize) -> u64 {
    // SAFETY: the code has checked the index, and taken the element.
    unsafe { sequence.close(index, collection.element.words) };
    0
}

/// `field` is all ones to sort by whole elements.
pub unsafe extern "C" fn sequence_sort(collection: &Collection, sequence: &mut Sequence, field: usize) -> u64 {
    // SAFETY: the module's contract.
    unsafe { sequence.sort(&collection.element, Some(field).filter(|&field| field != usize::MAX)) };
    0
}

fn address(found: Option<*mut u64>) -> u64 {
    found.map_or(0, |found| found as u64)
}

pub unsafe extern "C" fn table_get(collection: &Collection, table: u64, key: *const u64) -> u64 {
    // SAFETY: the module's contract.
    address(unsafe { Table::view(table).get(collection, key) })
}

/// The address of the value at `key`, which is made if need be, or a `Cause`.
pub unsafe extern "C" fn table_entry(collection: &Collection, table: &mut Table, key: *const u64) -> u64 {
    // SAFETY: the module's contract.
    unsafe {
        if table.len() >= COLLECTION_LENGTH_MAX && table.get(collection, key).is_none() {
            return Cause::CollectionTooLong as u64;
        }
        let value = table.get_or_insert(collection, key);
        if budget::exceeded_with(0) { Cause::StateLimit as u64 } else { value as u64 }
    }
}

pub unsafe extern "C" fn table_remove(collection: &Collection, table: &mut Table, key: *const u64) -> u64 {
    // SAFETY: the module's contract.
    address(unsafe { table.remove(collection, key) })
}

pub unsafe extern "C" fn table_next_key(
    collection: &Collection,
    table: u64,
    beyond: *const u64,
    descending: u64,
) -> u64 {
    let beyond = Some(beyond).filter(|key| !key.is_null());
    // SAFETY: the module's contract.
    address(unsafe { Table::view(table).next_key(collection, beyond, descending != 0) })
}

/// Replaces `slot`, a list of ints, with the addresses of the table's entries in key order.
pub unsafe extern "C" fn table_entries(collection: &Collection, table: u64, list: &Shape, slot: *mut u64) -> u64 {
    // SAFETY: the module's contract.
    unsafe {
        let entries = Table::view(table).entries(collection);
        sequence_of(list, slot, entries.as_ptr().cast(), entries.len())
    }
}

/// Joins the fields of the record `words` into the text in `slot`.
pub unsafe extern "C" fn concat(context: &mut Context, parts: &Shape, mut words: *const u64, slot: *mut u64) -> u64 {
    let bytes = &mut context.bytes;
    bytes.clear();
    // SAFETY: the module's contract. Each part is read at its own offset.
    unsafe {
        for part in parts.ty.fields() {
            match &part.ty {
                Type::Text => bytes.extend_from_slice(memory::text_bytes(words)),
                Type::Int => json::write_int(*words as i64, bytes),
                ty => {
                    let shape = Shape::of(ty);
                    if !shape.collections.is_empty()
                        && budget::exceeded_with(memory::collections_value_bytes(&shape, words))
                    {
                        return Cause::StateLimit as u64;
                    }
                    bytes.extend_from_slice(json::plain_text(ty, &memory::to_value(&shape, words)).as_bytes())
                }
            }
            if bytes.len() > TEXT_BYTES_MAX {
                return Cause::TextTooLong as u64;
            }
            words = words.add(part.ty.words());
        }
        replace(&memory::TEXT, slot, text_view(bytes).as_mut_ptr())
    }
}

pub unsafe extern "C" fn call(context: &mut Context, callee: &Callee, arguments: *const u64, slot: *mut u64) -> u64 {
    // SAFETY: the module's contract.
    match unsafe { callee.call(arguments, slot) } {
        Ok(()) => 0,
        Err(Refusal::Error(message)) => {
            context.message = message;
            Cause::Message as u64
        }
        Err(Refusal::StateLimit) => Cause::StateLimit as u64,
        Err(Refusal::Broken(reason)) => {
            context.failure.get_or_insert(crate::RunError::Failed(reason));
            Cause::Failed as u64
        }
    }
}

pub unsafe extern "C" fn fail(context: &mut Context, text: *const u64) -> u64 {
    // SAFETY: the module's contract.
    context.message = String::from_utf8_lossy(unsafe { memory::text_bytes(text) }).into_owned();
    Cause::Message as u64
}

/// Reports a fault in a stateless node. `words` holds its event and then its key.
pub unsafe extern "C" fn report(context: &mut Context, fault: u64, node: usize, port: usize, words: *const u64) -> u64 {
    let native = context.native.clone();
    let stream = &native.plan.streams[native.program.nodes[node].sources()[port]];
    // SAFETY: the module's contract.
    let (event, key) = unsafe {
        (memory::to_value(&stream.event, words), memory::to_value(&stream.key, words.add(stream.event.words)))
    };
    context.report(fault, node, Some((&stream.key.ty, &key)), Some((&stream.event.ty, &event)));
    has_not_failed(context)
}

/// Finishes the row just written: copies what it points at, gives it its path, and makes room for the next.
pub unsafe extern "C" fn finish_row(context: &mut Context, lane: &mut Lane) -> u64 {
    let plan = &context.native.plan;
    let edge = &plan.edges[lane.edge];
    let (stream, layout) = (&plan.streams[edge.stream], edge.row);
    // SAFETY: the code has just written a row of this edge, whose event and key are views.
    unsafe {
        let row = lane.cursor.sub(layout.width);
        memory::pack(&stream.event, row, &mut lane.rows.heap);
        if let Destination::Keyed { .. } = edge.to {
            memory::pack(&stream.key, row.add(layout.key()), &mut lane.rows.heap);
        }
        if layout.path_form == PathForm::Bytes {
            *row.add(layout.path()) = lane.rows.heap.len() as u64;
            context.write_path(&mut lane.rows.heap);
        }
    }
    lane.make_room();
    context.check_chunk(lane.bytes());
    has_not_failed(context)
}
