//! A broker's process.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::PATIENCE;
use crate::Scheme;

pub struct Server {
    pub port: u16,
    name: &'static str,
    root: PathBuf,
    folder: PathBuf,
    process: Mutex<Option<Child>>,
}

/// A port below those that the system gives to outgoing connections, so that it stays free while its server is down.
pub fn free_port() -> u16 {
    let candidates = std::iter::repeat_with(|| 10_000 + u16::from_le_bytes(crate::retry::random()) % 20_000);
    candidates.take(1000).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a port is free")
}

pub fn fetch(name: &str, cache: &Path) -> Option<PathBuf> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/fetch-server");
    let fetched = Command::new(script).arg(name).arg(cache.join(name)).output().unwrap();
    if !fetched.status.success() {
        let reason = String::from_utf8_lossy(&fetched.stderr);
        assert!(std::env::var_os("TAPPET_REQUIRE_SERVERS").is_none(), "there is no {name}: {reason}");
        eprintln!("skipped, as there is no {name}: {reason}");
        return None;
    }
    Some(String::from_utf8_lossy(&fetched.stdout).trim_end().into())
}

pub fn program(root: &Path, name: &str) -> Command {
    let mut command = Command::new(root.join("bin").join(name));
    command.env("LD_LIBRARY_PATH", root.join("lib"));
    command
}

impl Server {
    pub fn start(scheme: Scheme, cache: &Path, folder: &Path, settings: &str) -> Option<Server> {
        let (port, store) = (free_port(), folder.display());
        let (name, basics) = match scheme {
            Scheme::Nats => {
                ("nats-server", format!("listen: 127.0.0.1:{port}\njetstream {{ store_dir: \"{store}\" }}"))
            }
            // `user` matters only to root, who would otherwise become a user that cannot read the folder.
            Scheme::Mqtt => (
                "mosquitto",
                format!(
                    "user root\npersistence true\npersistence_location {store}/\nmax_queued_messages 0\n\
                     set_tcp_nodelay true\nlistener {port} 127.0.0.1\nallow_anonymous {}",
                    !settings.contains("password_file")
                ),
            ),
            _ => panic!("{scheme:?} has no server"),
        };
        fs::write(folder.join("settings"), format!("{basics}\n{settings}\n")).unwrap();
        let server =
            Server { port, name, root: fetch(name, cache)?, folder: folder.to_owned(), process: Mutex::default() };
        server.resume();
        Some(server)
    }

    pub fn resume(&self) {
        let log = self.folder.join("log");
        let mut command = program(&self.root, self.name);
        command.arg("-c").arg(self.folder.join("settings")).stderr(fs::File::create(&log).unwrap());
        let mut process = self.process.lock().unwrap();
        assert!(process.is_none(), "{} is running", self.name);
        let (process, started) = (process.insert(command.spawn().unwrap()), Instant::now());
        while TcpStream::connect(("127.0.0.1", self.port)).is_err() {
            let is_starting = process.try_wait().unwrap().is_none() && started.elapsed() < PATIENCE;
            assert!(is_starting, "{} did not start: {}", self.name, fs::read_to_string(&log).unwrap());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn stop(&self) {
        let mut process = self.process.lock().unwrap().take().expect("the server is running");
        if self.name == "mosquitto" {
            // It acknowledges from memory, so killing it would lose messages through no fault of a client's.
            assert!(Command::new("sh").arg("-c").arg(format!("kill {}", process.id())).status().unwrap().success());
        } else {
            process.kill().unwrap();
        }
        process.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(process) = self.process.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner()) {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
