//! Float division that rounds down, which no processor has an instruction for.

/// `left % right`, with the sign of `right`, which is not zero.
pub fn float_modulo(left: f64, right: f64) -> f64 {
    let remainder = libm::fmod(left, right);
    if remainder == 0.0 {
        0f64.copysign(right)
    } else if (remainder < 0.0) != (right < 0.0) {
        remainder + right
    } else {
        remainder
    }
}

/// `left // right`, for a `right` that is not zero. It agrees with [`float_modulo`], as flooring the
/// rounded quotient would not: `1.0 // 0.1` is 9.
pub fn float_floor_divide(left: f64, right: f64) -> f64 {
    let remainder = libm::fmod(left, right);
    let towards_zero = libm::round((left - remainder) / right);
    if remainder != 0.0 && (remainder < 0.0) != (right < 0.0) { towards_zero - 1.0 } else { towards_zero }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_round_down() {
        for (left, right, quotient, remainder) in
            [(7.0, 2.0, 3.0, 1.0), (-7.0, 2.0, -4.0, 1.0), (7.0, -2.0, -4.0, -1.0), (6.0, -2.0, -3.0, 0.0)]
        {
            assert_eq!((float_floor_divide(left, right), float_modulo(left, right)), (quotient, remainder));
        }
        assert_eq!(float_floor_divide(1.0, 0.1), 9.0);
    }
}
