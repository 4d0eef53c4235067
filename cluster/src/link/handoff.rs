//! Passing an accepted socket, and the greeting that was read from it, from a node to its child.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use super::greeting;

pub type Greeting = [u8; greeting::BYTES];

const DESCRIPTOR_BYTES: u32 = size_of::<RawFd>() as u32;

/// Calls `transfer` with a message of `bytes` that has room for one descriptor.
fn with_message<T>(bytes: &mut Greeting, transfer: impl FnOnce(&mut libc::msghdr) -> T) -> T {
    // Words, for the alignment that a `cmsghdr` needs.
    let mut control = [0_u64; 4];
    let mut part = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: a `msghdr` of zeros is an empty message, and `CMSG_SPACE` only computes.
    let (mut message, space) =
        unsafe { (MaybeUninit::<libc::msghdr>::zeroed().assume_init(), libc::CMSG_SPACE(DESCRIPTOR_BYTES)) };
    assert!(space as usize <= size_of_val(&control));
    message.msg_iov = &raw mut part;
    message.msg_iovlen = 1;
    message.msg_control = control.as_mut_ptr().cast();
    message.msg_controllen = space as _;
    transfer(&mut message)
}

/// Fails rather than wait for the child.
pub fn send(child: &UnixStream, socket: BorrowedFd<'_>, greeting: &Greeting) -> io::Result<()> {
    // SAFETY: the message's buffers outlive the call, and its control buffer has room for the header and descriptor.
    let sent = with_message(&mut { *greeting }, |message| unsafe {
        let header = libc::CMSG_FIRSTHDR(message);
        (*header).cmsg_level = libc::SOL_SOCKET;
        (*header).cmsg_type = libc::SCM_RIGHTS;
        (*header).cmsg_len = libc::CMSG_LEN(DESCRIPTOR_BYTES) as _;
        libc::CMSG_DATA(header).cast::<RawFd>().write_unaligned(socket.as_raw_fd());
        libc::sendmsg(child.as_raw_fd(), message, libc::MSG_DONTWAIT)
    });
    if sent < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Waits for the next socket. An error means that the node is gone.
pub fn receive(node: &UnixStream) -> io::Result<(OwnedFd, Greeting)> {
    loop {
        let mut greeting = [0; greeting::BYTES];
        // SAFETY: the message's buffers outlive the call. The kernel writes a header only with a descriptor behind it,
        // and nothing else owns that descriptor.
        let received = with_message(&mut greeting, |message| unsafe {
            match libc::recvmsg(node.as_raw_fd(), message, 0) {
                ..0 => Err(io::Error::last_os_error()),
                0 => Err(ErrorKind::UnexpectedEof.into()),
                _ => {
                    let header = libc::CMSG_FIRSTHDR(message);
                    let has_socket = !header.is_null() && message.msg_flags & libc::MSG_CTRUNC == 0;
                    let socket = || libc::CMSG_DATA(header).cast::<RawFd>().read_unaligned();
                    Ok(has_socket.then(|| OwnedFd::from_raw_fd(socket())))
                }
            }
        });
        match received {
            Ok(Some(socket)) => return Ok((socket, greeting)),
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            // The socket is dropped if we have no descriptor to spare, and its caller tries again.
            _ => {}
        }
    }
}
