//! Runs a contender as a process of its own.

use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tappet::internal::Options;
use tappet::internal::engine::Linger;

use super::Failure;

pub struct Finished {
    pub time: Duration,
    /// The most memory that it had resident, where the system says.
    pub peak_bytes: Option<u64>,
}

/// The flags that give these options, but for the rate.
pub fn engine_flags(options: &Options) -> Vec<String> {
    let mut flags = vec![format!("--workers={}", options.workers), format!("--batch={}", options.batch)];
    if let Linger::Fixed(wait) = options.linger {
        flags.push(format!("--linger={}ns", wait.as_nanos()));
    }
    flags.extend(options.pin.then(|| "--pin".to_owned()));
    flags.extend(options.slices.map(|slices| format!("--slices={slices}")));
    flags.extend(options.stage_slices.iter().map(|(stage, slices)| format!("--slices={stage}={slices}")));
    flags
}

pub fn run(command: &mut Command) -> Result<Finished, Failure> {
    let start = Instant::now();
    let mut child =
        command.stderr(Stdio::piped()).spawn().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let mut messages = String::new();
    child.stderr.take().expect("it is piped").read_to_string(&mut messages)?;
    let (status, peak_bytes) = wait(child)?;
    if !status.success() {
        return Err(format!("{command:?} failed ({status}):\n{}", messages.trim_end()).into());
    }
    Ok(Finished { time: start.elapsed(), peak_bytes })
}

#[cfg(unix)]
fn wait(child: Child) -> io::Result<(ExitStatus, Option<u64>)> {
    use std::os::unix::process::ExitStatusExt;

    // SAFETY: `rusage` holds only integers, so all zeros is a value of it.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let unit_bytes = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Ok((ExitStatus::from_raw(status), Some(usage.ru_maxrss as u64 * unit_bytes)))
}

#[cfg(not(unix))]
fn wait(mut child: Child) -> io::Result<(ExitStatus, Option<u64>)> {
    Ok((child.wait()?, None))
}
