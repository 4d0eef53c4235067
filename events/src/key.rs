//! The key encoding: bytes that sort in key order, none of them a prefix of another.

use crate::Type;
use crate::text::{self, Heap};

/// The bits of the one NaN that a key can hold. It sorts after every number.
pub const NAN_BITS: u64 = 0x7ff8_0000_0000_0000;

const SIGN: u64 = 1 << 63;

/// Makes floats that are one key have the same bits.
#[inline]
pub fn canonical_float(number: f64) -> f64 {
    if number.is_nan() { f64::from_bits(NAN_BITS) } else { number + 0.0 }
}

/// Appends the encoding of the key at the start of `words`, and returns the words that it took.
pub fn encode(ty: &Type, words: &[u64], heap: &(impl Heap + ?Sized), out: &mut Vec<u8>) -> usize {
    match ty {
        Type::Int | Type::Time | Type::Duration => out.extend_from_slice(&(words[0] ^ SIGN).to_be_bytes()),
        Type::Bool => out.push(words[0] as u8),
        Type::Float => {
            let bits = canonical_float(f64::from_bits(words[0])).to_bits();
            out.extend_from_slice(&(if bits & SIGN == 0 { bits | SIGN } else { !bits }).to_be_bytes());
        }
        Type::Wide => {
            out.extend_from_slice(&(words[1] ^ SIGN).to_be_bytes());
            out.extend_from_slice(&words[0].to_be_bytes());
        }
        Type::Text => {
            // UTF-8 has no 0xff, so adding one frees zero to end the text.
            out.extend(text::bytes(words, heap).iter().map(|byte| byte.wrapping_add(1)));
            out.push(0);
        }
        Type::Optional(inner) => {
            out.push(words[0] as u8);
            if words[0] != 0 {
                return 1 + encode(inner, &words[1..], heap, out);
            }
        }
        Type::Record(fields) => {
            return fields.iter().fold(0, |at, field| at + encode(&field.ty, &words[at..], heap, out));
        }
        Type::List(_) | Type::Queue(_) | Type::Set(_) | Type::Map(..) => unreachable!("a key holds no collection"),
    }
    ty.words()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Rows, Value};

    #[test]
    fn bytes_sort_as_values_do() {
        let ty = Type::record([("a", Type::Text.optional()), ("b", Type::Float), ("c", Type::Int)]);
        let texts = ["", "\0", "a", "a\0", "ab", "a text that is not inline", "é"].map(Value::text);
        let mut keys = Vec::new();
        for a in texts.into_iter().chain([Value::Null]) {
            for b in [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 2.0, f64::NAN, -f64::NAN] {
                for c in [i64::MIN, -1, 0, 7] {
                    let key = Value::Record(vec![a.clone(), Value::Float(b), Value::Int(c)]);
                    let (mut rows, mut bytes) = (Rows::new(ty.words()), Vec::new());
                    rows.push_value(&ty, &key);
                    assert_eq!(encode(&ty, rows.row(0).words, rows.row(0).heap, &mut bytes), ty.words());
                    keys.push((key, bytes));
                }
            }
        }
        for (a, a_bytes) in &keys {
            for (b, b_bytes) in &keys {
                assert_eq!(a.cmp(b), a_bytes.cmp(b_bytes), "{a:?} and {b:?}");
                assert_eq!(a == b, a_bytes.starts_with(b_bytes));
            }
        }
    }
}
