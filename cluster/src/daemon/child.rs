//! A job process, as its node sees it.

use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::{env, thread};

use crate::link::parent::Birth;
use crate::status::{Job, Slice};

/// The hidden subcommand that runs a job process.
pub const JOB_COMMAND: &str = "node-job";

#[derive(Default)]
struct News {
    slices: Vec<Slice>,
    has_ended: bool,
}

pub struct Child {
    pub name: String,
    /// Its number in [`crate::link::Peer`].
    pub process: u64,
    handle: process::Child,
    news: Arc<Mutex<News>>,
}

impl Child {
    /// Also gives the socket on which to pass it connections. `waker` is woken when it ends.
    pub fn start(name: String, birth: &Birth, waker: Waker) -> io::Result<(Child, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        birth.write(&ours)?;
        let reports = BufReader::new(ours.try_clone()?);
        let news = Arc::<Mutex<News>>::default();
        let latest = news.clone();
        thread::Builder::new().spawn(move || {
            for line in reports.lines().map_while(Result::ok) {
                latest.lock().expect("no holder panics").slices = serde_json::from_str(&line).unwrap_or_default();
            }
            latest.lock().expect("no holder panics").has_ended = true;
            waker.wake();
        })?;
        let handle = command()?.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        Ok((Child { name, process: birth.process, handle, news }, ours))
    }

    pub fn has_ended(&self) -> bool {
        self.news.lock().expect("no holder panics").has_ended
    }

    pub fn status(&self) -> Job {
        let slices = self.news.lock().expect("no holder panics").slices.clone();
        Job { name: self.name.clone(), pid: self.handle.id(), slices }
    }

    /// Kills it if it still runs, and says how it ended.
    pub fn end(mut self) -> String {
        let _ = self.handle.kill();
        self.handle.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

fn command() -> io::Result<Command> {
    // On Linux this is the node's own binary even when an upgrade has replaced the file.
    let mut command =
        Command::new(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? });
    command.arg0("tappet").arg(JOB_COMMAND);
    // The child also exits when its socket closes, but not while it is stopped.
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            Ok(())
        });
    }
    Ok(command)
}
