#![allow(clippy::undocumented_unsafe_blocks, reason = "each test makes its values from their shapes")]

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tappet_events::{Row, Type, Value, wire};

use super::*;

fn draws(mut state: u64) -> impl FnMut(usize) -> usize {
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    }
}

#[test]
fn a_nested_value_survives_a_copy_a_row_and_the_wire_and_leaks_nothing() {
    let names = Type::Queue(Arc::new(Type::Text.optional()));
    let ty = Type::record([
        ("absent", names.clone().optional()),
        ("name", Type::Text),
        ("groups", Type::Map(Arc::new(Type::Text), Arc::new(names))),
    ]);
    let long = Value::text("a text that is too long to be inline");
    let group = Value::List([long.clone(), Value::Null, Value::text("é")].into());
    let groups = Value::Map([(long.clone(), group), (Value::text(""), Value::List([].into()))].into());
    let value = Value::Record(vec![Value::Null, long, groups]);
    let shape = Shape::of(&ty);
    let (mut original, mut heap, mut bytes) = (vec![0; shape.words], Vec::new(), Vec::new());
    unsafe {
        from_value(&shape, &value, original.as_mut_ptr());
        let mut copy = original.clone();
        own(&shape, copy.as_mut_ptr());
        assert!(equal(&shape, original.as_ptr(), copy.as_ptr()));
        release(&shape, original.as_mut_ptr());

        put_wire(&shape, copy.as_ptr(), &mut bytes);
        assert_eq!(wire::take(&ty, &mut &bytes[..]), Ok(value.clone()));

        let mut row = copy.clone();
        pack(&shape, row.as_mut_ptr(), &mut heap);
        release(&shape, copy.as_mut_ptr());
        assert_eq!(Row { words: &row, heap: &heap }.to_value(&ty), value);
        unpack(&shape, &mut row, &heap);
        assert_eq!(to_value(&shape, row.as_ptr()), value);
        release(&shape, row.as_mut_ptr());
    }
    assert_eq!(budget::held(), 0);
}

#[test]
fn a_sequence_agrees_with_a_deque() {
    let (mut draw, mut model, mut sequence) = (draws(1), VecDeque::new(), Sequence::unwritten(0, 1));
    for number in 0..3000 {
        unsafe {
            if model.is_empty() || draw(100) < 52 {
                let index = draw(model.len() + 1);
                if sequence.len() == sequence.capacity() {
                    sequence.grow(1);
                }
                *sequence.open(index, 1) = number;
                model.insert(index, number);
            } else {
                let index = draw(model.len());
                sequence.close(index, 1);
                model.remove(index);
            }
            assert!((0..sequence.len()).map(|index| *sequence.at(index, 1)).eq(model.iter().copied()));
        }
    }
    unsafe { sequence.release(&Shape::of(&Type::Int)) };
    assert_eq!(budget::held(), 0);
}

#[test]
fn a_table_agrees_with_an_ordered_map() {
    let collection = Collection::of(&Type::Map(Arc::new(Type::Text), Arc::new(Type::Int)));
    let (mut draw, mut model, mut table) = (draws(2), BTreeMap::new(), Table::EMPTY);
    for number in 0..3000 {
        let key = Value::text(&format!("{}{}", "k".repeat(draw(4) * 11), draw(20)));
        let mut words = [0; 2];
        unsafe {
            from_value(&collection.element, &key, words.as_mut_ptr());
            match draw(4) {
                0 => assert_eq!(table.remove(&collection, words.as_ptr()).map(|value| *value), model.remove(&key)),
                1 => assert_eq!(table.get(&collection, words.as_ptr()).map(|value| *value).as_ref(), model.get(&key)),
                2 if number > 500 => {
                    let found = table.next_key(&collection, Some(words.as_ptr()), true);
                    let expected = model.range(..&key).next_back().map(|(key, _)| key);
                    assert_eq!(found.map(|key| to_value(&collection.element, key)).as_ref(), expected);
                }
                _ => {
                    *table.get_or_insert(&collection, words.as_ptr()) = number;
                    model.insert(key, number);
                }
            }
            release(&collection.element, words.as_mut_ptr());
            assert!(table.entries(&collection).into_iter().map(|entry| *entry.add(2)).eq(model.values().copied()));
        }
    }
    unsafe { table.release(&collection) };
    assert_eq!(budget::held(), 0);
}

#[test]
fn changed_wire_bytes_are_read_into_memory_just_as_they_are_into_a_value() {
    let list = |element: Type| Type::List(Arc::new(element));
    let point = Type::record([("on", Type::Bool), ("at", Type::Float.optional())]);
    let ty = Type::record([
        ("names", list(Type::Text.optional()).optional()),
        ("points", list(point.clone())),
        ("seen", Type::Set(Arc::new(Type::Int)).optional()),
        ("labels", Type::Map(Arc::new(point), Arc::new(Type::Text))),
        ("last", Type::Int),
    ]);
    let long = Value::text("a text that is too long to be inline");
    let point = |on, at| Value::Record(vec![Value::Bool(on), at]);
    let value = Value::Record(vec![
        Value::List([long.clone(), Value::Null, Value::text("é")].into()),
        Value::List([point(true, Value::Float(-0.0)), point(false, Value::Null)].into()),
        Value::Set((0..3).map(Value::Int).collect()),
        Value::Map([false, true].map(|on| (point(on, Value::Float(0.0)), long.clone())).into()),
        Value::Int(7),
    ]);
    let (shape, mut original) = (Shape::of(&ty), Vec::new());
    wire::put(&ty, &value, &mut original);
    let changed = (0..original.len()).flat_map(|at| [0, 1, 2, 0x80].map(|byte| (at, byte))).map(|(at, byte)| {
        let mut bytes = original.clone();
        bytes[at] = byte;
        bytes
    });
    for bytes in changed.chain((0..=original.len()).map(|length| original[..length].to_vec())) {
        let (mut words, [mut slow, mut fast, mut skipped]) = (vec![0; shape.words], [&bytes[..]; 3]);
        let expected = wire::take(&ty, &mut slow);
        unsafe {
            assert_eq!(take_wire(&shape, &mut fast, words.as_mut_ptr()).is_ok(), expected.is_ok(), "{bytes:?}");
            if let Ok(value) = expected {
                let (mut from_value, mut from_memory) = (Vec::new(), Vec::new());
                wire::put(&ty, &value, &mut from_value);
                put_wire(&shape, words.as_ptr(), &mut from_memory);
                assert_eq!((from_memory, skip_wire(&shape, &mut skipped)), (from_value, Ok(())));
                assert_eq!((fast, skipped), (slow, slow));
            }
            release(&shape, words.as_mut_ptr());
        }
        assert_eq!(budget::held(), 0);
    }
}
