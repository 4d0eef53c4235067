//! Starting and killing a node in the background on this machine.
//!
//! Such a node keeps a lock on a file for as long as it runs. The kernel says who holds a lock, so unlike a pid that
//! is written down, the answer is never stale.

use std::env;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{self, PathBuf};
use std::process::{Command, Stdio};

use crate::file::{Cluster, Node};

/// A log that is longer than this when its node starts is set aside, in place of the one before.
const LOG_BYTES_MAX: u64 = 16 << 20;

fn file_of(cluster: &Cluster, node: &Node, extension: &str) -> PathBuf {
    cluster.path.with_extension("logs").join(format!("{}.{extension}", node.name))
}

fn log_path(cluster: &Cluster, node: &Node) -> PathBuf {
    file_of(cluster, node, "log")
}

/// Tries or tests a lock on the whole of `file`.
fn lock(file: &File, command: libc::c_int) -> io::Result<libc::flock> {
    // SAFETY: a `flock` of zeros covers the whole file, and both commands take a pointer to one.
    unsafe {
        let mut lock = MaybeUninit::<libc::flock>::zeroed().assume_init();
        lock.l_type = libc::F_WRLCK as _;
        if libc::fcntl(file.as_raw_fd(), command, &raw mut lock) < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(lock)
        }
    }
}

/// Marks this process as the node, until the file is closed. The file says where the node listens.
pub fn claim(cluster: &Cluster, node: &Node) -> Result<File, String> {
    let path = file_of(cluster, node, "lock");
    let claimed = OpenOptions::new().append(true).create(true).open(&path).and_then(|mut file| {
        lock(&file, libc::F_SETLK)?;
        file.set_len(0)?;
        file.write_all(node.listen.as_bytes())?;
        Ok(file)
    });
    claimed.map_err(|error| format!("cannot lock {}: {error}", path.display()))
}

/// The node's pid, if it runs in the background on this machine.
pub fn pid(cluster: &Cluster, node: &Node) -> Option<u32> {
    let holder = lock(&File::open(file_of(cluster, node, "lock")).ok()?, libc::F_GETLK).ok()?;
    // A holder in another pid namespace or on another machine has no pid here.
    (holder.l_type != libc::F_UNLCK as libc::c_short && holder.l_pid > 0).then_some(holder.l_pid as u32)
}

pub fn kill(cluster: &Cluster, node: &Node) -> Result<(), String> {
    let pid = pid(cluster, node).ok_or("`tappet cluster up` did not start it")?;
    // SAFETY: `kill` touches no memory.
    match unsafe { libc::kill(pid as libc::pid_t, libc::SIGKILL) } {
        0 => Ok(()),
        _ => Err(format!("cannot kill pid {pid}: {}", io::Error::last_os_error())),
    }
}

/// Returns once the node listens. It does nothing if the node runs already.
pub fn start(cluster: &Cluster, node: &Node) -> Result<(), String> {
    if let Some(pid) = pid(cluster, node) {
        let listen = fs::read_to_string(file_of(cluster, node, "lock")).unwrap_or_default();
        if !listen.is_empty() && listen != node.listen {
            return Err(format!("it still runs at its old address, {listen}; kill pid {pid} first"));
        }
        return Ok(());
    }
    let path = log_path(cluster, node);
    let mut log = open_log(cluster, node).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    match spawn(cluster, node, &mut log) {
        Ok(None) => Ok(()),
        // Another launch has won the race.
        Ok(Some(_)) if pid(cluster, node).is_some() => Ok(()),
        Ok(Some(last_words)) => Err(last_words),
        Err(error) => Err(format!("cannot start it: {error}")),
    }
}

fn open_log(cluster: &Cluster, node: &Node) -> io::Result<File> {
    let path = log_path(cluster, node);
    fs::create_dir_all(path.parent().expect("a log is in a folder"))?;
    if path.metadata().is_ok_and(|metadata| metadata.len() > LOG_BYTES_MAX) {
        fs::rename(&path, file_of(cluster, node, "log.old"))?;
    }
    OpenOptions::new().read(true).append(true).create(true).open(path)
}

/// Gives what the node logged, if it exits without listening.
fn spawn(cluster: &Cluster, node: &Node, log: &mut File) -> io::Result<Option<String>> {
    let log_start = log.metadata()?.len();
    let mut command = Command::new(env::current_exe()?);
    command.arg("node").arg(path::absolute(&cluster.path)?).args(["--name", &node.name, "--launched", "--key-file"]);
    command.arg(path::absolute(&cluster.key_path)?).current_dir("/");
    // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
    unsafe {
        // A session of its own, so that it outlives the terminal.
        command.pre_exec(|| if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) });
    }
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.try_clone()?).spawn()?;
    if BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut String::new())? > 0 {
        return Ok(None);
    }
    let status = child.wait()?;
    let mut logged = Vec::new();
    log.seek(SeekFrom::Start(log_start))?;
    log.take(4096).read_to_end(&mut logged)?;
    Ok(Some(super::last_words(&logged, status)))
}
