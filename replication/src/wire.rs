//! The encoding of messages: the run in 8 bytes, a tag, and fields as LEB128 numbers, with lengths before lists.
//!
//! It has no version of its own, because links refuse a peer of another version.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use crate::message::{Beat, Body, Bundle, CopyReport, Fetch, Piece, Report};
use crate::placement::{Placed, Placement, Role};
use crate::{Chunk, CopyId, Message, Mode, NODES_MAX, NodeId, SliceId, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed {
    offset: usize,
    cause: &'static str,
}

impl Message {
    /// Appends to `out`. The caller marks where the message ends.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.run.to_le_bytes());
        self.body.put(out);
    }

    /// Payloads share `bytes`, at any alignment.
    pub fn decode(bytes: Bytes) -> Result<Message, Malformed> {
        let mut reader = Reader { bytes: &bytes, data: &bytes, offset: 0 };
        let Some(run) = bytes.first_chunk() else { return reader.fail("it ends early") };
        reader.offset = run.len();
        let message = Message { run: u64::from_le_bytes(*run), body: Wire::take(&mut reader)? };
        if reader.remaining() > 0 { reader.fail("bytes follow its end") } else { Ok(message) }
    }
}

struct Reader<'a> {
    bytes: &'a Bytes,
    data: &'a [u8],
    offset: usize,
}

impl Reader<'_> {
    fn fail<T>(&self, cause: &'static str) -> Result<T, Malformed> {
        Err(Malformed { offset: self.offset, cause })
    }

    fn remaining(&self) -> usize {
        self.data.len() - self.offset
    }

    fn byte(&mut self) -> Result<u8, Malformed> {
        let Some(&byte) = self.data.get(self.offset) else { return self.fail("it ends early") };
        self.offset += 1;
        Ok(byte)
    }

    /// Every entry takes a byte at least, so a false length cannot ask for much memory.
    fn length(&mut self) -> Result<usize, Malformed> {
        let length = u64::take(self)?;
        if length > self.remaining() as u64 { self.fail("a length passes its end") } else { Ok(length as usize) }
    }
}

trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(reader: &mut Reader) -> Result<Self, Malformed>;
}

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(reader: &mut Reader) -> Result<u64, Malformed> {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte = reader.byte()?;
            if shift == 63 && byte > 1 {
                return reader.fail("a number is too large");
            }
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
        }
    }
}

macro_rules! number {
    ($type:ty, $max:expr, $to:expr, $from:expr) => {
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $to(*self).put(out);
            }

            fn take(reader: &mut Reader) -> Result<Self, Malformed> {
                let value = u64::take(reader)?;
                if value > $max as u64 { reader.fail("a number is too large") } else { Ok($from(value)) }
            }
        }
    };
}

number!(bool, 1, u64::from, |value| value == 1);
number!(u16, u16::MAX, u64::from, |value| value as u16);
number!(u32, u32::MAX, u64::from, |value| value as u32);
number!(NodeId, NODES_MAX - 1, |node: NodeId| u64::from(node.0), |value| NodeId(value as u16));

impl Wire for Bytes {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self);
    }

    fn take(reader: &mut Reader) -> Result<Bytes, Malformed> {
        let length = reader.length()?;
        reader.offset += length;
        Ok(reader.bytes.slice(reader.offset - length..reader.offset))
    }
}

fn put_list<T: Wire>(list: &[T], out: &mut Vec<u8>) {
    (list.len() as u64).put(out);
    for entry in list {
        entry.put(out);
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(self, out);
    }

    fn take(reader: &mut Reader) -> Result<Self, Malformed> {
        let length = reader.length()?;
        let mut list = Vec::with_capacity(length.min(256));
        for _ in 0..length {
            list.push(T::take(reader)?);
        }
        Ok(list)
    }
}

impl<T: Wire> Wire for Arc<[T]> {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(self, out);
    }

    fn take(reader: &mut Reader) -> Result<Self, Malformed> {
        Vec::take(reader).map(Arc::from)
    }
}

impl<T: Wire> Wire for Arc<T> {
    fn put(&self, out: &mut Vec<u8>) {
        T::put(self, out);
    }

    fn take(reader: &mut Reader) -> Result<Self, Malformed> {
        T::take(reader).map(Arc::new)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(reader: &mut Reader) -> Result<Self, Malformed> {
        Ok((A::take(reader)?, B::take(reader)?))
    }
}

macro_rules! record {
    ($type:ident: $($field:ident),*) => {
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(reader: &mut Reader) -> Result<Self, Malformed> {
                Ok($type { $($field: Wire::take(reader)?),* })
            }
        }
    };
}

record!(SliceId: stage, index);
record!(CopyId: slice, since);
record!(Chunk: to, edge, bytes);
record!(Bundle: from, batch, header, covers, chunks);
record!(Beat: epoch, hears_driver, costs);
record!(Report: incarnation, load_millionths, retained_bytes, hears, copies);
record!(CopyReport: copy, mode, acknowledged, processed, buffered_bytes);
record!(Placement: epoch, resumed, copies);
record!(Placed: slice, node, incarnation, since, after, role);
record!(Fetch: transfer, slice, batch, exact);
record!(Piece: transfer, batch, remaining_bytes, bytes);

macro_rules! choice {
    ($type:ident: $($tag:literal => $variant:ident $(($inner:ident))? $({ $($field:ident),* })?,)*) => {
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $($type::$variant $(($inner))? $({ $($field),* })? => {
                        out.push($tag);
                        $($inner.put(out);)?
                        $($($field.put(out);)*)?
                    })*
                }
            }

            fn take(reader: &mut Reader) -> Result<Self, Malformed> {
                match reader.byte()? {
                    $($tag => {
                        $(let $inner = Wire::take(reader)?;)?
                        $($(let $field = Wire::take(reader)?;)*)?
                        Ok($type::$variant $(($inner))? $({ $($field),* })?)
                    })*
                    _ => reader.fail("a tag is unknown"),
                }
            }
        }
    };
}

choice!(Mode: 0 => Rebuilding, 1 => Active, 2 => Passive,);
choice!(Role: 0 => Primary, 1 => Heir, 2 => Secondary,);
choice!(Target: 0 => Slice(slice), 1 => Stage(stage), 2 => Driver,);
choice!(Body:
    0 => Bundle(bundle),
    1 => Part { last, bytes },
    2 => Beat(beat),
    3 => Report(report),
    4 => Stable(batch),
    5 => Placement(placement),
    6 => Fetch(fetch),
    7 => Piece(piece),
    8 => Got,
    9 => Refused { transfer },
    10 => Cancel { transfer },
    11 => End,
);

impl fmt::Display for Malformed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "a message is malformed at byte {}: {}", self.offset, self.cause)
    }
}

impl std::error::Error for Malformed {}
