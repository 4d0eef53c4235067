//! One connection that carries frames, each after four bytes of its length. It never waits.

use std::io::{self, ErrorKind, Read, Write};

use bytes::Bytes;
use mio::net::TcpStream;

/// Frames for a peer that has left this much unread are dropped. The protocol sends again what matters.
const BACKLOG_BYTES_MAX: usize = 32 << 20;
/// An idle buffer larger than this is given back.
const IDLE_BYTES_MAX: usize = 1 << 20;

pub struct Link {
    pub stream: TcpStream,
    /// Whether the last read may have left something.
    pub is_readable: bool,
    incoming: Vec<u8>,
    taken: usize,
    outgoing: Vec<u8>,
    sent: usize,
}

impl Link {
    pub fn new(stream: TcpStream) -> Link {
        // It fails on some systems while the connection is being made, and only costs latency then.
        let _ = stream.set_nodelay(true);
        Link { stream, is_readable: false, incoming: Vec::new(), taken: 0, outgoing: Vec::new(), sent: 0 }
    }

    /// Reads once, so that no peer can keep the others waiting.
    pub fn fill(&mut self, scratch: &mut [u8]) -> io::Result<()> {
        self.incoming.drain(..std::mem::take(&mut self.taken));
        if self.incoming.is_empty() {
            self.incoming.shrink_to(IDLE_BYTES_MAX);
        }
        match self.stream.read(scratch) {
            Ok(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection")),
            Ok(count) => self.incoming.extend_from_slice(&scratch[..count]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.is_readable = false,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The next whole frame. It is a copy, so that keeping a small one does not keep a large buffer.
    pub fn take_frame(&mut self, bytes_max: usize) -> io::Result<Option<Bytes>> {
        let Some((length, rest)) = self.incoming[self.taken..].split_first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(*length) as usize;
        if length > bytes_max {
            return Err(io::Error::other("it sent something other than a frame of this group"));
        }
        let frame = rest.get(..length).map(Bytes::copy_from_slice);
        self.taken += frame.as_ref().map_or(0, |_| 4 + length);
        Ok(frame)
    }

    pub fn queue(&mut self, frame: &[u8]) {
        if self.outgoing.len() - self.sent < BACKLOG_BYTES_MAX {
            self.outgoing.extend_from_slice(&(frame.len() as u32).to_le_bytes());
            self.outgoing.extend_from_slice(frame);
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while self.sent < self.outgoing.len() {
            match self.stream.write(&self.outgoing[self.sent..]) {
                Ok(count) => self.sent += count,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::NotConnected) => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        if self.sent > self.outgoing.len() / 2 {
            self.outgoing.drain(..std::mem::take(&mut self.sent));
            self.outgoing.shrink_to(IDLE_BYTES_MAX.max(2 * self.outgoing.len()));
        }
        Ok(())
    }
}
