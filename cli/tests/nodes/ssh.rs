//! Launching through a real OpenSSH server, which the test runs on loopback with keys and an account of its own.

use std::fs::{self, Permissions};
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use crate::{Ran, Site, freeze, is_dead, signal, until};

/// As root, sshd would want a system account and a folder in `/run`, so it runs as this user instead.
const NOBODY: u32 = 65_534;

/// Every character here means something to a shell.
const DIRECTORY: &str = "it's a \"folder\"; $(echo x) `echo y` * \\";

struct Server {
    process: Child,
    files: Site,
}

impl Server {
    fn start(openssh: &Path) -> Server {
        // A cluster file is the easiest source of a free port.
        let files = Site::local(1);
        let address = files.address(0);
        fs::remove_file(files.path("c.toml")).unwrap();
        let (root, port) = (files.0.path().display(), address.rsplit(':').next().unwrap());
        let run = |program: &str, arguments: &[&str]| {
            Ran::of(Command::new(program).args(arguments).current_dir(files.0.path())).exits(0);
        };
        let write = |name: &str, text: String| fs::write(files.path(name), text).unwrap();

        run("cp", &["-R", openssh.to_str().unwrap(), "openssh"]);
        fs::create_dir(files.path("home")).unwrap();
        for key in ["host", "user"] {
            run("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", key]);
        }
        let own = files.0.path().metadata().unwrap();
        let (uid, gid) = if own.uid() == 0 { (NOBODY, NOBODY) } else { (own.uid(), own.gid()) };
        write("passwd", format!("tester:*:{uid}:{gid}::{root}/home:/bin/sh\n"));
        write("group", format!("tester:*:{gid}:\n"));
        write("known_hosts", format!("[127.0.0.1]:{port} {}", files.read("host.pub")));
        let mut settings = format!(
            "ListenAddress {address}\nHostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nPidFile none\n\
             StrictModes no\nUsePAM no\nAuthenticationMethods publickey\nLogLevel ERROR\n"
        );
        // Later releases are split into several programs.
        for (setting, program) in [("SshdSessionPath", "sshd-session"), ("SshdAuthPath", "sshd-auth")] {
            if openssh.join("bin").join(program).exists() {
                settings += &format!("{setting} {root}/openssh/bin/{program}\n");
            }
        }
        write("sshd_config", settings);
        let client = format!(
            "Port {port}\nIdentityFile {root}/user\nIdentitiesOnly yes\nIdentityAgent none\n\
             UserKnownHostsFile {root}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
        );
        write("ssh_config", client);
        fs::set_permissions(files.0.path(), Permissions::from_mode(0o755)).unwrap();
        run(
            "chown",
            &["-R", &format!("{uid}:{gid}"), "home", "host", "openssh", "passwd", "group", "sshd_config", "user.pub"],
        );

        let mut sshd = Command::new(files.path("openssh/bin/sshd"));
        sshd.args(["-D", "-e", "-f"]).arg(files.path("sshd_config")).uid(uid).gid(gid).env_clear();
        sshd.env("LD_LIBRARY_PATH", files.path("openssh/lib"));
        sshd.env("LD_PRELOAD", files.path("openssh/lib/libnss_wrapper.so"));
        sshd.env("NSS_WRAPPER_PASSWD", files.path("passwd")).env("NSS_WRAPPER_GROUP", files.path("group"));
        let mut server = Server { process: sshd.spawn().unwrap(), files };
        until(|| {
            assert!(server.process.try_wait().unwrap().is_none(), "sshd has exited");
            TcpStream::connect(&address).is_ok()
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn nodes_are_launched_over_ssh() {
    let mut fetch = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/fetch-server"));
    let fetched = Ran::of(fetch.args(["sshd", concat!(env!("CARGO_TARGET_TMPDIR"), "/sshd")]));
    if fetched.status != 0 || Command::new("ssh").arg("-V").output().is_err() {
        assert!(std::env::var_os("TAPPET_REQUIRE_SERVERS").is_none(), "there is no ssh or sshd: {fetched:#?}");
        return eprintln!("skipped, as there is no ssh or sshd: {}", fetched.err);
    }
    let server = Server::start(Path::new(fetched.out.trim_end()));
    let remote = |name: &str| server.files.path("home").join(DIRECTORY).join(name);

    let site = Site::local(2);
    let hosts = format!("tester@{},tester@{}", site.address(0), site.address(1));
    let mut init = site.command(&format!("cluster init c.toml --force --hosts {hosts} --ssh-option -F --ssh-option"));
    Ran::of(init.arg(server.files.path("ssh_config")).args(["--directory", DIRECTORY])).exits(0);

    let up = site.tappet("cluster up c.toml").exits(0).says("after copying tappet, cluster.toml, cluster.key");
    assert_eq!(up.err.matches("copying").count(), 1, "the nodes share a host");
    let pids = site.pids();
    assert_eq!(site.ups(), [true, true]);
    assert_eq!(fs::read_to_string(remote("cluster.key")).unwrap(), site.read("c.key"));
    assert_eq!(remote("cluster.key").metadata().unwrap().mode() & 0o777, 0o600);
    assert!(fs::read_to_string(remote("cluster.logs/node2.log")).unwrap().contains(&format!("pid {}", pids[1])));
    assert_eq!(fs::read_dir(server.files.path("home")).unwrap().count(), 1);

    // Only what differs is copied again.
    signal(pids[1], libc::SIGKILL);
    until(|| site.ups() == [true, false]);
    site.edit(|text| text + "# A remark.\n");
    site.tappet("cluster up c.toml").exits(0).says("was already up").says("after copying cluster.toml\n");

    freeze(pids[0]);
    site.tappet("cluster down c.toml").exits(0).says("was killed");
    assert_eq!(site.ups(), [false, false]);
    until(|| is_dead(pids[0]));

    site.edit(|text| text.replace("tester@", "unknown@"));
    site.tappet("cluster up c.toml").exits(1).says("over ssh to unknown@127.0.0.1").says("Permission denied");
}
