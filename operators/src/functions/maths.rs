//! Arithmetic. All of it goes through `libm`, as the system's library differs between machines.

use super::builtin::{Builtin, builtin, float};

pub const ALL: &[Builtin] = &[
    builtin("sqrt", |a| float(libm::sqrt(a.float(0)))),
    builtin("pow", |a| float(libm::pow(a.float(0), a.float(1)))),
    builtin("exp", |a| float(libm::exp(a.float(0)))),
    builtin("ln", |a| float(libm::log(a.float(0)))),
    builtin("log2", |a| float(libm::log2(a.float(0)))),
    builtin("log10", |a| float(libm::log10(a.float(0)))),
    builtin("sin", |a| float(libm::sin(a.float(0)))),
    builtin("cos", |a| float(libm::cos(a.float(0)))),
    builtin("tan", |a| float(libm::tan(a.float(0)))),
    builtin("asin", |a| float(libm::asin(a.float(0)))),
    builtin("acos", |a| float(libm::acos(a.float(0)))),
    builtin("atan", |a| float(libm::atan(a.float(0)))),
    builtin("atan2", |a| float(libm::atan2(a.float(0), a.float(1)))),
    builtin("hypot", |a| float(libm::hypot(a.float(0), a.float(1)))),
    builtin("floor", |a| float(libm::floor(a.float(0)))),
    builtin("ceil", |a| float(libm::ceil(a.float(0)))),
    builtin("round", |a| float(round_to(a.float(0), a.int(1)))),
];

/// Rounds to this many decimal places, halves away from zero. Negative places are tens, hundreds and so on.
pub fn round_to(number: f64, digits: i64) -> f64 {
    if digits == 0 {
        return libm::round(number) + 0.0;
    }
    if digits > 308 {
        return number;
    }
    let scale = libm::pow(10.0, digits.unsigned_abs().min(308) as f64);
    let scaled = if digits > 0 { number * scale } else { number / scale };
    // From 2^52 up a float has no fraction to lose, and scaling it back would only add error.
    if scaled.abs() >= (1u64 << 52) as f64 {
        return number;
    }
    // Adding zero turns -0.0 into 0.0.
    (if digits > 0 { libm::round(scaled) / scale } else { libm::round(scaled) * scale }) + 0.0
}
