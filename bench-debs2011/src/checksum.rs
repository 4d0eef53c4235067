//! A checksum of events in their order, which can be worked out in pieces and costs every contender the same.
//!
//! Each event's words are mixed into a digest, and the digests are the coefficients of a polynomial.
//! Text must be short enough to be held in its words, as the workloads' is.

use std::sync::{Arc, Mutex};
use std::{fmt, io};

use tappet::internal::events::{Encoder, EventRef, Sink};
use tappet::internal::ir::Program;

use crate::Name;
use crate::out::Out;

const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
const BASE: u64 = 0xd134_2543_de82_ef95;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checksum {
    pub hash: u64,
    pub events: u64,
}

impl Checksum {
    #[inline]
    fn push(&mut self, digest: u64) {
        self.hash = self.hash.wrapping_mul(BASE).wrapping_add(digest ^ (digest >> 32));
        self.events += 1;
    }

    /// The checksum of these events and then `later`'s, of which there are fewer than 2³².
    pub fn then(self, later: Checksum) -> Checksum {
        let shift = BASE.wrapping_pow(u32::try_from(later.events).expect("a piece is one batch"));
        Checksum { hash: self.hash.wrapping_mul(shift).wrapping_add(later.hash), events: self.events + later.events }
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} events, checksum {:016x}", self.events, self.hash)
    }
}

#[inline]
fn mix(digest: u64, word: u64) -> u64 {
    (digest.rotate_left(29) ^ word).wrapping_mul(MIXER)
}

/// A baseline's side.
#[derive(Default)]
pub struct Summer {
    pub checksum: Checksum,
    digest: u64,
}

impl Summer {
    #[inline]
    fn word(&mut self, word: u64) -> &mut Self {
        self.digest = mix(self.digest, word);
        self
    }
}

impl Out for Summer {
    #[inline]
    fn begin(&mut self, output: usize, time: i64) -> &mut Self {
        self.digest = output as u64;
        self.word(time as u64)
    }

    #[inline]
    fn int(&mut self, _: &str, value: i64) -> &mut Self {
        self.word(value as u64)
    }

    #[inline]
    fn optional(&mut self, _: &str, value: Option<i64>) -> &mut Self {
        self.word(value.is_some().into()).word(value.unwrap_or(0) as u64)
    }

    #[inline]
    fn some_time(&mut self, field: &str, value: i64) -> &mut Self {
        self.optional(field, Some(value))
    }

    #[inline]
    fn text(&mut self, _: &str, value: &Name) -> &mut Self {
        let Name::Short([low, high]) = *value else { unreachable!("generated text is short") };
        self.word(low).word(high)
    }

    #[inline]
    fn end(&mut self) {
        self.checksum.push(self.digest);
    }
}

/// The engine's side: each worker sums its batches, and the sink only joins the pieces.
pub struct ChecksumSink {
    outputs: Vec<usize>,
    widths: Vec<usize>,
    total: Arc<Mutex<Checksum>>,
}

impl ChecksumSink {
    /// A sink for all of the program's outputs, and the checksum of what it has taken.
    pub fn new(program: &Program) -> (ChecksumSink, Arc<Mutex<Checksum>>) {
        let widths: Vec<_> =
            program.outputs.iter().map(|output| program.streams[output.stream].event.words()).collect();
        let total = Arc::<Mutex<Checksum>>::default();
        (ChecksumSink { outputs: (0..widths.len()).collect(), widths, total: total.clone() }, total)
    }
}

impl Sink for ChecksumSink {
    fn outputs(&self) -> &[usize] {
        &self.outputs
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(PieceEncoder { widths: self.widths.clone() })
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut total = self.total.lock().expect("nothing panics under the lock");
        for [hash, events] in bytes.as_chunks::<8>().0.as_chunks::<2>().0 {
            *total = total.then(Checksum { hash: u64::from_le_bytes(*hash), events: u64::from_le_bytes(*events) });
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct PieceEncoder {
    widths: Vec<usize>,
}

impl Encoder for PieceEncoder {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        let mut piece = Checksum::default();
        for event in events {
            let words = &event.row().words[..self.widths[event.stream as usize]];
            piece.push(words.iter().fold(event.stream.into(), |digest, &word| mix(digest, word)));
        }
        out.extend_from_slice(&piece.hash.to_le_bytes());
        out.extend_from_slice(&piece.events.to_le_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(times: &[i64]) -> Checksum {
        let mut summer = Summer::default();
        times.iter().for_each(|&time| summer.begin(0, time).int("n", 1).end());
        summer.checksum
    }

    #[test]
    fn it_depends_on_order_but_not_on_where_pieces_end() {
        let times = [1, 2, 3, 4];
        for cut in 0..=times.len() {
            assert_eq!(of(&times[..cut]).then(of(&times[cut..])), of(&times));
        }
        assert_ne!(of(&[1, 3, 2, 4]), of(&times));
    }
}
