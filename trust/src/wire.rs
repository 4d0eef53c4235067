//! Bytes on the wire and on disk: postcard, with digests and blobs copied whole.

use std::fmt;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::party::Error;

/// Of frames, records, certificates and proofs alike, since they hold the same signed statements.
pub(crate) const FORMAT: u8 = 1;

/// A BLAKE3 hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "array")] pub [u8; 32]);

impl Digest {
    pub(crate) fn of(bytes: &[u8]) -> Digest {
        Digest(*blake3::hash(bytes).as_bytes())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0[..4].iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

pub(crate) fn append(value: &impl Serialize, bytes: &mut Vec<u8>) {
    postcard::serialize_with_flavor(value, Append(bytes)).expect("every sequence knows its length");
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    append(value, &mut bytes);
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::take_from_bytes(bytes).ok().and_then(|(value, rest)| rest.is_empty().then_some(value))
}

/// A kind of thing that is kept on disk.
pub(crate) struct Stored {
    pub magic: &'static [u8; 4],
    pub name: &'static str,
}

impl Stored {
    pub fn write(&self, value: &impl Serialize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(256);
        bytes.extend_from_slice(self.magic);
        bytes.push(FORMAT);
        append(value, &mut bytes);
        bytes
    }

    pub fn read<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, Error> {
        let name = self.name;
        match bytes.strip_prefix(self.magic).and_then(<[u8]>::split_first) {
            Some((&FORMAT, rest)) => decode(rest).ok_or_else(|| Error(format!("the {name} is damaged"))),
            Some((&format, _)) if format > FORMAT => {
                Err(Error(format!("the {name} has format {format}, from a later release; this one reads {FORMAT}")))
            }
            _ => Err(Error(format!("this is not a {name}"))),
        }
    }
}

/// Decoding copies a blob, so that keeping a few bytes never keeps the frame that they came in.
pub(crate) mod blob {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Bytes;

    pub fn serialize<S: Serializer>(bytes: &Bytes, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(bytes)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<Bytes, D::Error> {
        <&[u8]>::deserialize(input).map(Bytes::copy_from_slice)
    }
}

pub(crate) mod array {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer, const N: usize>(bytes: &[u8; N], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(bytes)
    }

    pub fn deserialize<'a, D: Deserializer<'a>, const N: usize>(input: D) -> Result<[u8; N], D::Error> {
        <&[u8]>::deserialize(input)?.try_into().map_err(D::Error::custom)
    }
}
