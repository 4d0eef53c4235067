//! What summaries should give, worked out afresh from a window's events.

use tappet::internal::events::Value;

use crate::events::{Expected, Sample};

/// Shows which events a window holds, and faults in both ways: on adding an event, and on giving its value.
pub const WITNESS: &str = "{ serials: collect(.serial), count: count(), total: sum(.n), checked: sum(1 // .divisor) }";

/// Adds the row of `head` and [`WITNESS`], or a fault if its total does not fit.
pub fn report(expected: &mut Expected, mut head: Vec<Value>, window: &[&Sample]) {
    let total: i128 = window.iter().filter_map(|sample| sample.n).map(i128::from).sum();
    let Ok(total) = i64::try_from(total) else {
        expected.faults += 1;
        return;
    };
    let count = Value::Int(window.len() as i64);
    let serials = Value::List(window.iter().map(|sample| Value::Int(sample.serial)).collect());
    head.extend([serials, count.clone(), Value::Int(total), count]);
    expected.rows.push(head);
}

/// The events that [`WITNESS`] can add, and the faults of the others.
pub fn sound(samples: &[Sample]) -> (Vec<&Sample>, Expected) {
    let sound = Vec::from_iter(samples.iter().filter(|sample| sample.divisor != 0));
    let faults = samples.len() - sound.len();
    (sound, Expected { faults, ..Expected::default() })
}

/// The sum in binary long addition, rounded once, and then divided by `count`.
pub fn exact_sum_over(values: &[f64], count: usize) -> f64 {
    if values.iter().any(|value| value.is_infinite()) {
        return values.iter().filter(|value| value.is_infinite()).sum();
    }
    let digits_of = |sign: f64| {
        // Digit `i` is worth 2^(32 i - 1074).
        let mut digits = [0i128; 70];
        for value in values {
            let (exponent, fraction) = ((value.to_bits() >> 52 & 0x7ff) as usize, value.to_bits() & ((1 << 52) - 1));
            let (place, whole) = if exponent == 0 { (0, fraction) } else { (exponent - 1, fraction | 1 << 52) };
            digits[place / 32] += (value.signum() * sign) as i128 * (i128::from(whole) << (place % 32));
        }
        for index in 0..69 {
            digits[index + 1] += digits[index] >> 32;
            digits[index] &= 0xffff_ffff;
        }
        digits
    };
    let sign = if digits_of(1.0)[69] < 0 { -1.0 } else { 1.0 };
    let digits = digits_of(sign);
    let lowest = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).saturating_sub(2);
    let sticky = i128::from(digits[..lowest].iter().any(|&digit| digit != 0));
    let top = (digits[lowest + 2] << 64 | digits[lowest + 1] << 32 | digits[lowest] | sticky) as f64;
    let half_scale = 2f64.powi(16 * lowest as i32 - 537);
    let sum = sign * top * half_scale * half_scale;
    if sum.is_finite() { sum / count as f64 } else { sign * top / count as f64 * half_scale * half_scale }
}

#[test]
fn the_exact_sum_is_exact() {
    assert_eq!(exact_sum_over(&[1e16, 1.0, -1e16], 1), 1.0);
    assert_eq!(exact_sum_over(&[-0.1; 10], 1), -1.0);
    assert_eq!(exact_sum_over(&[1.0, 2f64.powi(-53), 5e-324], 1), 1.0 + f64::EPSILON);
    assert_eq!(exact_sum_over(&[f64::MAX, f64::MAX], 2), f64::MAX);
}
