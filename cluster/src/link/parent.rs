//! A job process's tie to its node, whose fate it shares.
//!
//! The child's standard input is a socket to the node. The node sends a [`Birth`] and then the connections that are
//! for the child; the child sends its slices, as a line of JSON whenever they change.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{net, thread};

use mio::net::TcpStream;
use serde::{Deserialize, Serialize};

use super::handoff::{self, Greeting};
use super::{Endpoint, HANDSHAKES_MAX, Identity};
use crate::file::Key;
use crate::status::Slice;

const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(2);

/// What a job process needs to take part. It travels on the socket, as others can read arguments and environment.
#[derive(Serialize, Deserialize)]
pub struct Birth {
    pub name: String,
    pub process: u64,
    pub key: [u8; 32],
    pub encrypt: bool,
}

impl Birth {
    pub fn write(&self, mut child: &UnixStream) -> io::Result<()> {
        let text = serde_json::to_vec(self)?;
        child.write_all(&[&(text.len() as u16).to_le_bytes()[..], &text].concat())
    }

    fn read(mut node: &UnixStream) -> io::Result<Birth> {
        node.peer_addr()?;
        let mut length = [0; 2];
        node.read_exact(&mut length)?;
        let mut text = vec![0; u16::from_le_bytes(length).into()];
        node.read_exact(&mut text)?;
        Ok(serde_json::from_slice(&text)?)
    }
}

pub struct Parent {
    callers: Receiver<(TcpStream, Greeting)>,
    /// Only the latest report matters, so one that has not been sent yet is replaced.
    report: Arc<Mutex<Vec<Slice>>>,
    report_changed: SyncSender<()>,
    /// The node's entry in `/proc`, where there is one.
    stat: Option<File>,
    checked_at: Instant,
}

impl Endpoint {
    /// The endpoint of a process that a node has started for a job.
    pub fn of_job_process() -> io::Result<Endpoint> {
        let node = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let birth = Birth::read(&node)?;
        let mut endpoint = Endpoint::new(Identity::new(&birth.name, birth.process, &Key(birth.key), birth.encrypt))?;

        let (report, (report_changed, changes)) = (Arc::<Mutex<Vec<Slice>>>::default(), mpsc::sync_channel(1));
        let (latest, mut writer) = (report.clone(), node.try_clone()?);
        thread::Builder::new().name("reports".into()).spawn(move || {
            for () in changes {
                let line = serde_json::to_string(&*latest.lock().expect("no holder panics")).expect("plain data");
                let _ = writer.write_all((line + "\n").as_bytes());
            }
        })?;

        let ((arrivals, callers), waker) = (mpsc::sync_channel(HANDSHAKES_MAX), endpoint.waker());
        thread::Builder::new().name("callers".into()).spawn(move || {
            while let Ok((socket, greeting)) = handoff::receive(&node) {
                let _ = arrivals.try_send((TcpStream::from_std(net::TcpStream::from(socket)), greeting));
                waker.wake_by_ref();
            }
            // SAFETY: `_exit` runs nothing that other threads could be using.
            unsafe { libc::_exit(1) }
        })?;

        let stat = File::open(format!("/proc/{}/stat", std::os::unix::process::parent_id())).ok();
        endpoint.parent = Some(Parent { callers, report, report_changed, stat, checked_at: Instant::now() });
        Ok(endpoint)
    }
}

impl Parent {
    pub fn next_caller(&self) -> Option<(TcpStream, Greeting)> {
        self.callers.try_recv().ok()
    }

    pub fn report(&self, slices: &[Slice]) {
        *self.report.lock().expect("no holder panics") = slices.to_vec();
        let _ = self.report_changed.try_send(());
    }

    /// Keeps the job silent for as long as a signal has its node stopped.
    ///
    /// This asks the kernel, because missed heartbeats could not tell a stopped node from one that waits for a core.
    pub fn wait_while_stopped(&mut self) {
        if self.checked_at.elapsed() >= STOP_CHECK_INTERVAL {
            while self.is_stopped() {
                thread::sleep(STOP_CHECK_INTERVAL);
            }
            self.checked_at = Instant::now();
        }
    }

    fn is_stopped(&self) -> bool {
        // The line starts `pid (name) state`, and only numbers follow.
        let mut line = [0; 64];
        let length = self.stat.as_ref().and_then(|stat| stat.read_at(&mut line, 0).ok()).unwrap_or(0);
        line[..length].rsplit(|&byte| byte == b')').next().is_some_and(|rest| rest.starts_with(b" T"))
    }
}
