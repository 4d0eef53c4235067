//! Times, ints and short texts, spelt as `tappet_events::json` does but without a call for each.

use tappet_events::time::{self, MINUTE, SECOND};
use tappet_events::{Row, json, text};

use crate::json::special_bytes;

/// Appends the first `length` of `bytes`. A copy of fixed size is a move or two, where any other is a call.
#[inline(always)]
pub fn append<const N: usize>(bytes: &[u8; N], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

/// The eight digits of a number below 10^8, first digit in the lowest byte, as values from 0 to 9.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | ((twos - tens * 10) << 8)
}

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

#[inline(always)]
pub fn write_int(number: i64, out: &mut Vec<u8>) {
    if !(0..100_000_000).contains(&number) {
        return json::write_int(number, out);
    }
    let digits = eight_digits(number as u64);
    let leading = (digits | 1 << 56).trailing_zeros() / 8;
    append(&((digits | ZEROS) >> (8 * leading)).to_le_bytes(), 8 - leading as usize, out);
}

/// Appends the text at the start of `row`, as JSON.
#[inline(always)]
pub fn write_text(row: Row<'_>, out: &mut Vec<u8>) {
    let (low, high) = (row.words[0], row.words[1]);
    let length = (high >> 56) as usize;
    // The padding counts as special, so a plain text's first special byte is the one after it.
    let special = u128::from(special_bytes(low)) | u128::from(special_bytes(high)) << 64;
    if high & text::LONG != 0 || special.trailing_zeros() as usize / 8 != length {
        return json::write_text(row.text(), out);
    }
    out.push(b'"');
    append(&(u128::from(low) | u128::from(high) << 64).to_le_bytes(), length, out);
    out.push(b'"');
}

/// Writes times, remembering the minute of the last.
#[derive(Clone, Debug)]
pub struct TimeWriter {
    minute: i64,
    /// Such as `2024-01-01T09:00`.
    text: [u8; 16],
}

impl Default for TimeWriter {
    fn default() -> TimeWriter {
        TimeWriter { minute: 0, text: *b"1970-01-01T00:00" }
    }
}

impl TimeWriter {
    #[inline(always)]
    pub fn write(&mut self, time: i64, out: &mut Vec<u8>) {
        let Some(within @ 0..MINUTE) = time.checked_sub(self.minute) else { return self.write_anew(time, out) };
        let (second, fraction) = ((within / SECOND) as u64, (within % SECOND) as u64);
        let length = match fraction {
            0 => 3,
            _ if fraction.is_multiple_of(1_000_000) => 7,
            _ if fraction.is_multiple_of(1_000) => 10,
            _ => 13,
        };
        let head = u64::from_le_bytes(*b":00.0\0\0\0")
            | (second / 10) << 8
            | (second % 10) << 16
            | (fraction / 100_000_000) << 32;
        let tail = u128::from(head) | u128::from(eight_digits(fraction % 100_000_000) | ZEROS) << 40;
        out.extend_from_slice(&self.text);
        append(&tail.to_le_bytes(), length, out);
        out.push(b'Z');
    }

    #[inline(never)]
    fn write_anew(&mut self, time: i64, out: &mut Vec<u8>) {
        let start = out.len();
        time::write_time(time, out);
        if let Some(minute) = time.checked_sub(time.rem_euclid(MINUTE)) {
            self.minute = minute;
            self.text.copy_from_slice(&out[start..start + 16]);
        }
    }
}
