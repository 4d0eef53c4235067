//! Operations on constants. Each gives what the engines would, or none where they would fault.

use tappet_events::{Type, Value};

use crate::ir::{BinaryOp, Comparison};

fn whole(value: &Value) -> Option<i64> {
    match *value {
        Value::Int(number) | Value::Time(number) | Value::Duration(number) => Some(number),
        Value::Bool(truth) => Some(truth.into()),
        _ => None,
    }
}

pub fn binary(operator: BinaryOp, left: &Value, right: &Value, ty: &Type) -> Option<Value> {
    if let (Value::Float(left), Value::Float(right)) = (left, right) {
        return floats(operator, *left, *right).map(Value::Float);
    }
    let (left, right) = (i128::from(whole(left)?), i128::from(whole(right)?));
    let floor = || (left * right.signum()).checked_div_euclid(right.abs());
    let result = match operator {
        BinaryOp::Add => left + right,
        BinaryOp::Subtract => left - right,
        BinaryOp::Multiply => left * right,
        BinaryOp::Divide => return None,
        BinaryOp::FloorDivide => floor()?,
        BinaryOp::Modulo => left - floor()? * right,
    };
    Some(Value::from_word(ty, i64::try_from(result).ok()? as u64))
}

fn floats(operator: BinaryOp, left: f64, right: f64) -> Option<f64> {
    let remainder = left % right;
    let overshoots = remainder != 0.0 && (remainder < 0.0) != (right < 0.0);
    Some(match operator {
        BinaryOp::Add => left + right,
        BinaryOp::Subtract => left - right,
        BinaryOp::Multiply => left * right,
        _ if right == 0.0 => return None,
        BinaryOp::Divide => left / right,
        BinaryOp::FloorDivide if overshoots => ((left - remainder) / right).round() - 1.0,
        BinaryOp::FloorDivide => ((left - remainder) / right).round(),
        BinaryOp::Modulo if remainder == 0.0 => 0f64.copysign(right),
        BinaryOp::Modulo if overshoots => remainder + right,
        BinaryOp::Modulo => remainder,
    })
}

pub fn negate(value: &Value, ty: &Type) -> Option<Value> {
    match value {
        Value::Float(number) => Some(Value::Float(-number)),
        _ => Some(Value::from_word(ty, whole(value)?.checked_neg()? as u64)),
    }
}

pub fn convert(value: &Value, to: &Type) -> Option<Value> {
    match (value, to) {
        (Value::List(_), _) => Some(value.clone()),
        (Value::Float(number), _) => {
            let range = i64::MIN as f64..-(i64::MIN as f64);
            range.contains(number).then_some(Value::Int(*number as i64))
        }
        (_, Type::Float) => Some(Value::Float(whole(value)? as f64)),
        (_, Type::Wide) => Some(Value::Wide(whole(value)?.into())),
        _ => whole(value).map(|number| Value::from_word(to, number as u64)),
    }
}

fn holds_nan(value: &Value) -> bool {
    match value {
        Value::Float(number) => number.is_nan(),
        Value::Record(fields) => fields.iter().any(holds_nan),
        Value::List(elements) => elements.iter().any(holds_nan),
        Value::Map(entries) => entries.values().any(holds_nan),
        _ => false,
    }
}

/// NaN is left to the engines.
pub fn compare(comparison: Comparison, left: &Value, right: &Value) -> Option<bool> {
    (!holds_nan(left) && !holds_nan(right)).then(|| match comparison {
        Comparison::Equal => left == right,
        Comparison::NotEqual => left != right,
        Comparison::Less => left < right,
        Comparison::LessOrEqual => left <= right,
        Comparison::Greater => left > right,
        Comparison::GreaterOrEqual => left >= right,
    })
}
