//! Text as two words.
//!
//! Up to 15 bytes are held in the words themselves, zero-padded, with the length in the last byte.
//! Longer text is a position and `LONG | length`. Text that fits inline is always inline, so two
//! short texts are equal exactly when their words are.

const _: () = assert!(cfg!(target_endian = "little"), "inline text assumes little-endian words");

pub const INLINE_BYTES_MAX: usize = 15;

/// Set in the second word of text that is not inline.
pub const LONG: u64 = 1 << 63;

/// Where long text is kept. A position is an offset in a row's heap, and an address in state.
pub trait Heap {
    fn bytes(&self, position: u64, length: usize) -> &[u8];
}

impl Heap for [u8] {
    #[inline]
    fn bytes(&self, position: u64, length: usize) -> &[u8] {
        &self[position as usize..][..length]
    }
}

/// The words of `text`, if it is short enough to be inline.
#[inline]
pub fn inline(text: &[u8]) -> Option<[u64; 2]> {
    let length = text.len();
    let word = |at: usize| u64::from_le_bytes(text[at..at + 8].try_into().expect("eight bytes"));
    let half = |at: usize| u64::from(u32::from_le_bytes(text[at..at + 4].try_into().expect("four bytes")));
    let byte = |at: usize| u64::from(text[at]) << (8 * at);
    // Overlapping reads, because a copy of unknown length costs a call and a store-forwarding stall.
    let (low, high) = match length {
        0 => (0, 0),
        1..=3 => (byte(0) | byte(length / 2) | byte(length - 1), 0),
        4..=8 => (half(0) | half(length - 4) << (8 * (length - 4)), 0),
        9..=INLINE_BYTES_MAX => (word(0), word(length - 8) >> (8 * (16 - length))),
        _ => return None,
    };
    Some([low, high | (length as u64) << 56])
}

/// The words of `text`, which goes to the end of `heap` if it is long.
#[inline]
pub fn store(text: &[u8], heap: &mut Vec<u8>) -> [u64; 2] {
    inline(text).unwrap_or_else(|| {
        let position = heap.len() as u64;
        heap.extend_from_slice(text);
        [position, LONG | text.len() as u64]
    })
}

/// The bytes of the text at the start of `words`.
#[inline]
pub fn bytes<'a>(words: &'a [u64], heap: &'a (impl Heap + ?Sized)) -> &'a [u8] {
    if words[1] & LONG == 0 {
        &bytemuck::cast_slice(&words[..2])[..(words[1] >> 56) as usize]
    } else {
        heap.bytes(words[0], (words[1] & !LONG) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_comes_back_with_zero_padding() {
        let alphabet = b"abcdefghijklmnopqrstuvwxyz";
        for length in 0..alphabet.len() {
            let mut heap = vec![0; 3];
            let words = store(&alphabet[..length], &mut heap);
            assert_eq!(bytes(&words, &heap[..]), &alphabet[..length]);
            if length <= INLINE_BYTES_MAX {
                assert!(bytemuck::cast_slice::<u64, u8>(&words)[length..15].iter().all(|&byte| byte == 0));
            }
        }
    }
}
