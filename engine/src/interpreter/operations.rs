//! The operations that only look at their operands.

use std::cmp::Ordering;
use std::ops::Bound::{Excluded, Unbounded};

use tappet_events::{Type, Value, json};
use tappet_language::ir::{BinaryOp, Comparison, Fault, TEXT_BYTES_MAX};
use tappet_operators::arithmetic::{float_floor_divide, float_modulo};

use super::datum::Datum;

/// `number` as an int, time or duration.
fn narrow(number: i128, ty: &Type) -> Result<Datum, Fault> {
    let number = i64::try_from(number).map_err(|_| Fault::Overflow)?;
    Ok(Datum::Scalar(Value::from_word(ty, number as u64)))
}

fn float(number: f64) -> Result<Datum, Fault> {
    Ok(Datum::Scalar(Value::Float(number)))
}

pub fn negate(operand: &Datum, ty: &Type) -> Result<Datum, Fault> {
    match operand.scalar() {
        Value::Float(number) => float(-number),
        _ => narrow(-i128::from(operand.integer()), ty),
    }
}

pub fn binary(op: BinaryOp, left: &Datum, right: &Datum, ty: &Type) -> Result<Datum, Fault> {
    match (left.scalar(), right.scalar()) {
        (&Value::Float(left), &Value::Float(right)) => match op {
            BinaryOp::Add => float(left + right),
            BinaryOp::Subtract => float(left - right),
            BinaryOp::Multiply => float(left * right),
            _ if right == 0.0 => Err(Fault::DivisionByZero),
            BinaryOp::Divide => float(left / right),
            BinaryOp::FloorDivide => float(float_floor_divide(left, right)),
            BinaryOp::Modulo => float(float_modulo(left, right)),
        },
        (&Value::Wide(left), &Value::Wide(right)) => match op {
            BinaryOp::Add => Ok(Datum::Scalar(Value::Wide(left.wrapping_add(right)))),
            BinaryOp::Subtract => Ok(Datum::Scalar(Value::Wide(left.wrapping_sub(right)))),
            _ => unreachable!("wide numbers are only added and subtracted"),
        },
        _ => {
            let (left, right) = (i128::from(left.integer()), i128::from(right.integer()));
            let rounded_down = || (left * right.signum()).div_euclid(right.abs());
            let exact = match op {
                BinaryOp::Add => left + right,
                BinaryOp::Subtract => left - right,
                BinaryOp::Multiply => left * right,
                BinaryOp::Divide => unreachable!("only floats are divided exactly"),
                _ if right == 0 => return Err(Fault::DivisionByZero),
                BinaryOp::FloorDivide => rounded_down(),
                BinaryOp::Modulo => left - right * rounded_down(),
            };
            narrow(exact, ty)
        }
    }
}

pub fn convert(operand: Datum, ty: &Type) -> Result<Datum, Fault> {
    let whole = match operand {
        Datum::Sequence(_) => return Ok(operand),
        Datum::Scalar(Value::Float(number)) if *ty == Type::Float => return float(number),
        Datum::Scalar(Value::Float(number)) if number.is_nan() => return Err(Fault::Overflow),
        Datum::Scalar(Value::Float(number)) => number as i128,
        Datum::Scalar(Value::Wide(number)) => number,
        Datum::Scalar(Value::Bool(truth)) => truth.into(),
        _ => operand.integer().into(),
    };
    match ty {
        Type::Float => float(whole as f64),
        Type::Wide => Ok(Datum::Scalar(Value::Wide(whole))),
        _ => narrow(whole, ty),
    }
}

/// Compares two values of `ty`.
pub fn compare(comparison: Comparison, left: &Datum, right: &Datum, ty: &Type) -> bool {
    let order = || match (left, right) {
        (Datum::Scalar(Value::Float(left)), Datum::Scalar(Value::Float(right))) if *ty == Type::Float => {
            left.partial_cmp(right)
        }
        _ => Some(left.to_key().cmp(&right.to_key())),
    };
    match comparison {
        Comparison::Equal => equal(left, right),
        Comparison::NotEqual => !equal(left, right),
        Comparison::Less => order().is_some_and(Ordering::is_lt),
        Comparison::LessOrEqual => order().is_some_and(Ordering::is_le),
        Comparison::Greater => order().is_some_and(Ordering::is_gt),
        Comparison::GreaterOrEqual => order().is_some_and(Ordering::is_ge),
    }
}

fn equal(left: &Datum, right: &Datum) -> bool {
    match (left, right) {
        (Datum::Scalar(Value::Float(left)), Datum::Scalar(Value::Float(right))) => left == right,
        (Datum::Scalar(left), Datum::Scalar(right)) => left == right,
        (Datum::Record(left), Datum::Record(right)) => left.iter().zip(right.iter()).all(|(a, b)| equal(a, b)),
        (Datum::Sequence(left), Datum::Sequence(right)) => {
            left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| equal(a, b))
        }
        (Datum::Table(left), Datum::Table(right)) => {
            left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| a.0 == b.0 && equal(a.1, b.1))
        }
        // One of them is null.
        _ => false,
    }
}

pub fn concat<'a>(parts: impl Iterator<Item = (&'a Type, &'a Datum)>) -> Result<Datum, Fault> {
    let mut text = String::new();
    for (ty, part) in parts {
        text += &json::plain_text(ty, &part.to_value(ty));
        if text.len() > TEXT_BYTES_MAX {
            return Err(Fault::TextTooLong);
        }
    }
    Ok(Datum::Scalar(Value::text(&text)))
}

pub fn length(collection: &Datum) -> usize {
    match collection {
        Datum::Sequence(items) => items.len(),
        Datum::Table(entries) => entries.len(),
        _ => unreachable!("{collection:?} is not a collection"),
    }
}

pub fn get(collection: &Datum, at: &Datum) -> Datum {
    let found = match collection {
        Datum::Sequence(items) => items.get(at.position()),
        Datum::Table(entries) => entries.get(&at.to_key()),
        _ => unreachable!("{collection:?} is not a collection"),
    };
    found.cloned().unwrap_or(Datum::NULL)
}

pub fn next_key(table: &Datum, beyond: Option<&Datum>, descending: bool) -> Datum {
    let Datum::Table(entries) = table else { unreachable!("{table:?} is not a table") };
    let beyond = beyond.map_or(Unbounded, |key| Excluded(key.to_key()));
    let found = if descending {
        entries.range((Unbounded, beyond)).next_back()
    } else {
        entries.range((beyond, Unbounded)).next()
    };
    found.map_or(Datum::NULL, |(key, _)| Datum::of(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_ints(op: BinaryOp, left: i64, right: i64) -> Result<i64, Fault> {
        let [left, right] = [left, right].map(|number| Datum::Scalar(Value::Int(number)));
        binary(op, &left, &right, &Type::Int).map(|result| result.integer())
    }

    #[test]
    fn division_rounds_down() {
        for (left, right, quotient, remainder) in [(7, 2, 3, 1), (-7, 2, -4, 1), (7, -2, -4, -1), (-7, -2, 3, -1)] {
            assert_eq!(of_ints(BinaryOp::FloorDivide, left, right), Ok(quotient));
            assert_eq!(of_ints(BinaryOp::Modulo, left, right), Ok(remainder));
        }
        assert_eq!(of_ints(BinaryOp::FloorDivide, i64::MIN, -1), Err(Fault::Overflow));
        assert_eq!(of_ints(BinaryOp::Modulo, i64::MIN, -1), Ok(0));
        assert_eq!(of_ints(BinaryOp::Modulo, 1, 0), Err(Fault::DivisionByZero));
    }

    #[test]
    fn a_float_becomes_an_int_only_if_it_fits() {
        let int = |number| convert(Datum::Scalar(Value::Float(number)), &Type::Int).map(|result| result.integer());
        assert_eq!(int(-2.9), Ok(-2));
        assert_eq!(int(i64::MIN as f64), Ok(i64::MIN));
        for number in [i64::MAX as f64, f64::NEG_INFINITY, f64::NAN] {
            assert_eq!(int(number), Err(Fault::Overflow));
        }
    }

    #[test]
    fn nan_equals_itself_only_as_a_key() {
        let nan = || Value::Float(f64::NAN);
        let equals_itself = |value| equal(&Datum::of(&value), &Datum::of(&value));
        assert!(!equals_itself(nan()));
        assert!(!equals_itself(Value::List([nan()].into())));
        assert!(equals_itself(Value::Set([nan()].into())));
    }
}
