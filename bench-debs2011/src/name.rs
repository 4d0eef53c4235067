//! The baselines' text keys.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use tappet::internal::events::text;

/// Text that needs no allocation when it is short. It sorts by its bytes.
///
/// A `String` key would cost the baselines a pointer chase and a `memcmp` for each event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Name {
    Short([u64; 2]),
    Long(Box<[u8]>),
}

impl Name {
    #[inline]
    pub fn new(bytes: impl AsRef<[u8]>) -> Name {
        let bytes = bytes.as_ref();
        text::inline(bytes).map_or_else(|| Name::Long(bytes.into()), Name::Short)
    }

    /// `count` names: the prefix, and then a number from 0.
    pub fn numbered(prefix: &str, count: usize) -> Vec<Name> {
        (0..count).map(|number| Name::new(format!("{prefix}{number}"))).collect()
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Name::Short(words) => text::bytes(words, &[][..]),
            Name::Long(bytes) => bytes,
        }
    }
}

impl Hash for Name {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Name::Short([low, high]) => hasher.write_u128(u128::from(*high) << 64 | u128::from(*low)),
            Name::Long(bytes) => hasher.write(bytes),
        }
    }
}

impl Ord for Name {
    #[inline]
    fn cmp(&self, other: &Name) -> Ordering {
        match (self, other) {
            // Zero padding, and then the length, order short texts as their bytes do.
            (Name::Short(a), Name::Short(b)) => a.map(u64::swap_bytes).cmp(&b.map(u64::swap_bytes)),
            _ => self.bytes().cmp(other.bytes()),
        }
    }
}

impl PartialOrd for Name {
    #[inline]
    fn partial_cmp(&self, other: &Name) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_sort_as_their_bytes_do() {
        let texts = ["", "a", "a\0", "ab", "abcdefgh", "abcdefghi", "abcdefghijklmnop", "b", "é"];
        for (a, b) in texts.iter().flat_map(|a| texts.iter().map(move |b| (a, b))) {
            assert_eq!(Name::new(a).cmp(&Name::new(b)), a.cmp(b), "{a:?} and {b:?}");
            assert_eq!(Name::new(a).bytes(), a.as_bytes());
        }
    }
}
