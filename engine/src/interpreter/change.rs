//! Changing a variable, or a part of one, once every operand is worked out.

use std::sync::Arc;

use tappet_events::Type;
use tappet_events::wire::COLLECTION_LENGTH_MAX;
use tappet_language::ir::{Change, Fault, PathStep};

use super::datum::Datum;

/// Follows `steps` from `root`, a value of `ty`, and makes the change there.
///
/// `operands` are the path's and then the change's.
pub fn apply(
    root: &mut Datum,
    mut ty: &Type,
    steps: &[PathStep],
    change: &Change,
    operands: Vec<Datum>,
) -> Result<Datum, Fault> {
    let mut operands = operands.into_iter();
    let mut operand = || operands.next().expect("every operand was worked out");
    let mut target = root;
    for step in steps {
        (target, ty) = match (step, target, ty) {
            (PathStep::Field(index), Datum::Record(values), Type::Record(fields)) => {
                (&mut Arc::make_mut(values)[*index], &fields[*index].ty)
            }
            (PathStep::Element(_), Datum::Sequence(items), Type::List(element) | Type::Queue(element)) => {
                (Arc::make_mut(items).get_mut(operand().position()).ok_or(Fault::NoSuchElement)?, &**element)
            }
            (PathStep::Element(_), Datum::Table(entries), Type::Map(_, values)) => {
                let key = operand().to_key();
                if !entries.contains_key(&key) {
                    check_room(entries.len())?;
                }
                (Arc::make_mut(entries).entry(key).or_insert_with(|| Datum::zero(values)), &**values)
            }
            _ => unreachable!("{step:?} does not lead into a `{ty}`"),
        };
    }
    match (change, target) {
        (Change::Assign(_), target) => *target = operand(),
        (Change::PushBack(_), Datum::Sequence(items)) => {
            check_room(items.len())?;
            Arc::make_mut(items).push_back(operand());
        }
        (Change::PushFront(_), Datum::Sequence(items)) => {
            check_room(items.len())?;
            Arc::make_mut(items).push_front(operand());
        }
        (Change::PopBack, Datum::Sequence(items)) => return Ok(or_null(Arc::make_mut(items).pop_back())),
        (Change::PopFront, Datum::Sequence(items)) => return Ok(or_null(Arc::make_mut(items).pop_front())),
        (Change::Insert(..), Datum::Sequence(items)) => {
            let position = operand().position();
            if position > items.len() {
                return Err(Fault::NoSuchElement);
            }
            check_room(items.len())?;
            Arc::make_mut(items).insert(position, operand());
        }
        (Change::Insert(..), Datum::Table(entries)) => {
            let key = operand().to_key();
            if !entries.contains_key(&key) {
                check_room(entries.len())?;
            }
            Arc::make_mut(entries).insert(key, operand());
        }
        (Change::Remove(_), Datum::Sequence(items)) => {
            return Ok(or_null(Arc::make_mut(items).remove(operand().position())));
        }
        (Change::Remove(_), Datum::Table(entries)) => {
            return Ok(or_null(Arc::make_mut(entries).remove(&operand().to_key())));
        }
        (Change::Sort(field), Datum::Sequence(items)) => {
            let key = |item: &Datum| field.map_or(item, |field| item.field(field)).to_key();
            Arc::make_mut(items).make_contiguous().sort_by_cached_key(key);
        }
        _ => unreachable!("{change:?} does not apply to a `{ty}`"),
    }
    Ok(Datum::unit())
}

fn or_null(found: Option<Datum>) -> Datum {
    found.unwrap_or(Datum::NULL)
}

fn check_room(length: usize) -> Result<(), Fault> {
    if length < COLLECTION_LENGTH_MAX { Ok(()) } else { Err(Fault::CollectionTooLong) }
}
