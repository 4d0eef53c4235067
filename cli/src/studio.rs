//! `tappet studio`, and the process that runs its tests.

use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs, thread};

use clap::{Args, ValueHint};
use tappet::internal::group::file::GroupFile;
use tappet_server::{Guard, Limits, Listener, new_secret};
use tappet_studio::limits::{TEST_BYTES_MAX, TEST_SECONDS_MAX};
use tappet_studio::{Folder, Options};
use tempfile::TempDir;

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::remote::ServerFlags;
use crate::signals::Signals;

#[derive(Args)]
pub struct Arguments {
    /// The `.flow` file to open, which need not exist yet, or a folder to work in [default: this folder]
    #[arg(value_hint = ValueHint::AnyPath)]
    program: Option<PathBuf>,

    /// The address to serve the page at. Port 0 takes any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7701")]
    listen: String,

    /// Do not open a browser
    #[arg(long)]
    no_open: bool,

    /// Show the votes and synchronisations of this Byzantine group
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    group: Option<PathBuf>,

    /// Serve the page from this folder, for work on the page itself
    #[arg(long, hide = true)]
    bundle: Option<PathBuf>,

    #[command(flatten)]
    remote: ServerFlags,
}

pub fn main(Arguments { program, listen, no_open, group, bundle, remote }: Arguments) -> Outcome {
    let signals = Signals::block();
    let (folder, program) = place(program.as_deref())?;
    // `TAPPET_SERVER` alone does not count: trying a program out must not deploy it to production.
    let remote = remote.server.is_some().then(|| remote.client()).transpose()?;
    group.as_deref().map(GroupFile::read).transpose().map_err(Failure::Usage)?;
    let listener = Listener::bind(&listen, None).map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => Failure::Failed(format!("{error}; `--listen 127.0.0.1:0` takes a free port")),
        _ => Failure::Usage(error.to_string()),
    })?;
    let (secret, is_loopback) = (new_secret()?, listener.is_loopback());
    // A browser sends no fragment to any server, so the token stays out of logs.
    let address = format!("{}/#token={secret}", listener.url());
    let options = Options { folder: Folder::open(&folder)?, program, remote, group, bundle };
    let (routes, started) = tappet_studio::local(options, &Guard::with_token(&secret));
    let server = listener.serve(routes, &Limits::default())?;
    console::print(&format!("{address}\n"))?;
    if !is_loopback {
        console::warning("the token and the programs cross the network unencrypted; an ssh tunnel is safer");
    }
    if io::stderr().is_terminal() {
        console::labelled(
            "ok",
            console::GREEN,
            &format!("the studio is open on {}; Ctrl-C closes it", folder.display()),
        );
    }
    let _signpost = (!no_open).then(|| open_browser(&address)).and_then(|opened| {
        opened
            .inspect_err(|error| console::warning(&format!("cannot open a browser: {error}; open the address above")))
            .ok()
    });
    signals.wait();
    server.stop();
    drop(started);
    Ok(ExitCode::SUCCESS)
}

/// The folder to work in, and the program's path in it. A program that is not under this folder is opened in its own.
fn place(given: Option<&Path>) -> Result<(PathBuf, Option<String>), Failure> {
    let here = env::current_dir()?.canonicalize()?;
    let Some(given) = given else { return Ok((here, None)) };
    let wrong = |cause: &dyn std::fmt::Display| Failure::Usage(format!("cannot open {}: {cause}", given.display()));
    if given.is_dir() {
        return Ok((given.canonicalize()?, None));
    }
    let name = given.file_name().filter(|_| given.extension().is_some_and(|extension| extension == "flow"));
    let name = name.ok_or_else(|| wrong(&"it is neither a folder nor a `.flow` file"))?;
    let parent = || here.join(given.parent().unwrap_or(&here)).canonicalize().map(|parent| parent.join(name));
    let file = given.canonicalize().or_else(|_| parent()).map_err(|error| wrong(&error))?;
    let folder = if file.starts_with(&here) { here } else { file.parent().unwrap_or(&file).to_owned() };
    let path = file.strip_prefix(&folder).ok().and_then(Path::to_str).ok_or_else(|| wrong(&"its name is not UTF-8"))?;
    let path = path.to_owned();
    Ok((folder, Some(path)))
}

/// Every user of the machine can read a command line, so the browser is sent to a private file that leads on.
fn open_browser(address: &str) -> io::Result<TempDir> {
    let folder = TempDir::with_prefix("tappet-studio-")?;
    let path = folder.path().join("open.html");
    let mut file = fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
    write!(
        file,
        r#"<!doctype html><meta http-equiv="refresh" content="0;url={address}"><a href="{address}">Tappet studio</a>"#
    )?;
    let mut command = Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
    command.arg(path).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // The browser must not get the studio's Ctrl-C, nor inherit its blocked signals.
    // SAFETY: the closure makes only calls that are safe between `fork` and `exec`, on a set of its own.
    unsafe {
        command.process_group(0).pre_exec(|| {
            let mut none = std::mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    thread::spawn(move || child.wait());
    Ok(folder)
}

pub fn tests_main() -> Outcome {
    for (resource, most) in
        [(libc::RLIMIT_CPU, TEST_SECONDS_MAX), (libc::RLIMIT_DATA, TEST_BYTES_MAX), (libc::RLIMIT_CORE, 0)]
    {
        // It fails only if a lower limit is in force already.
        // SAFETY: the pointer is to a live temporary.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
    }
    tappet_studio::testing::child()?;
    Ok(ExitCode::SUCCESS)
}
