//! A socket that never blocks, with or without TLS.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;

use mio::net::TcpStream;

/// What a peer may send before its TLS handshake ends. Ours send under 2 KiB.
const TLS_HANDSHAKE_BYTES_MAX: usize = 16 << 10;

pub struct Wire {
    /// Unbuffered until TLS starts, so that a socket can be passed on with nothing read ahead.
    socket: BufReader<TcpStream>,
    tls: Option<Box<rustls::Connection>>,
    tls_handshake_bytes: usize,
}

impl Wire {
    pub fn new(socket: TcpStream) -> io::Result<Wire> {
        socket.set_nodelay(true)?;
        keep_alive(&socket);
        Ok(Wire { socket: BufReader::with_capacity(0, socket), tls: None, tls_handshake_bytes: 0 })
    }

    pub fn socket(&mut self) -> &mut TcpStream {
        self.socket.get_mut()
    }

    pub fn encrypted(self, tls: rustls::Connection) -> Wire {
        // rustls would otherwise make a system call for every 4 KiB.
        let socket = BufReader::with_capacity(64 << 10, self.socket.into_inner());
        Wire { socket, tls: Some(Box::new(tls)), tls_handshake_bytes: 0 }
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    pub fn has_unwritten(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.wants_write())
    }

    /// Carries on the TLS handshake, if any. Once that is over, gives a secret that only this session's two ends know.
    pub fn secure(&mut self) -> io::Result<[u8; 32]> {
        while self.tls.as_ref().is_some_and(|tls| tls.is_handshaking()) {
            self.flush()?;
            self.tls_handshake_bytes += self.receive_records()?;
            if self.tls_handshake_bytes > TLS_HANDSHAKE_BYTES_MAX {
                return Err(io::Error::other("its TLS handshake is too long"));
            }
        }
        match &self.tls {
            Some(tls) => tls.export_keying_material([0; 32], b"EXPORTER-tappet-link", None).map_err(io::Error::other),
            None => Ok([0; 32]),
        }
    }

    fn receive_records(&mut self) -> io::Result<usize> {
        let tls = self.tls.as_mut().expect("the wire is encrypted");
        let count = tls.read_tls(&mut self.socket)?;
        if count == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        tls.process_new_packets().map_err(io::Error::other)?;
        Ok(count)
    }

    /// Reads at least one byte. The end of the stream is an error.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = match &mut self.tls {
                Some(tls) => tls.reader().read(buffer),
                None => self.socket.read(buffer),
            };
            match read {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(error) if error.kind() == ErrorKind::WouldBlock && self.tls.is_some() => self.receive_records()?,
                read => return read,
            };
        }
    }

    /// Follow the last write with [`Wire::flush`].
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        match &mut self.tls {
            Some(tls) => tls.writer().write(bytes),
            None => self.socket.get_mut().write(bytes),
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            tls.write_tls(self.socket.get_mut())?;
        }
        Ok(())
    }
}

/// Closes an idle link 30 s after its peer's machine vanishes. A frozen process is spared, as its kernel still answers.
fn keep_alive(socket: &TcpStream) {
    let set = |level, option, value: libc::c_int| {
        let size = size_of_val(&value) as libc::socklen_t;
        // SAFETY: the socket is open, and each of these options takes one `int`.
        unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, (&raw const value).cast(), size) };
    };
    set(libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1);
    #[cfg(target_os = "linux")]
    for (option, value) in [(libc::TCP_KEEPIDLE, 10), (libc::TCP_KEEPINTVL, 5), (libc::TCP_KEEPCNT, 4)] {
        set(libc::IPPROTO_TCP, option, value);
    }
}

/// An error on a link, in words.
pub fn describe(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => "the connection closed".into(),
        ErrorKind::ConnectionRefused => "nothing is listening".into(),
        _ => error.to_string(),
    }
}
