//! Starting and killing a node on another machine, which needs only a POSIX shell and its utilities.

use std::io::Write;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use ring::digest::{SHA256, digest};

use crate::file::{Cluster, Node, hex};

const BINARY: &str = "tappet";
const FILE: &str = "cluster.toml";
const KEY: &str = "cluster.key";

struct Item {
    name: &'static str,
    mode: &'static str,
    bytes: Vec<u8>,
    digest: String,
}

/// The files that a node needs.
pub struct Kit([Item; 3]);

impl Kit {
    pub fn gather(cluster: &Cluster) -> Result<Kit, String> {
        let item =
            |name, mode, bytes: Vec<u8>| Item { name, mode, digest: hex(digest(&SHA256, &bytes).as_ref()), bytes };
        let binary =
            env::current_exe().and_then(fs::read).map_err(|error| format!("cannot read this binary: {error}"))?;
        let file =
            fs::read(&cluster.path).map_err(|error| format!("cannot read {}: {error}", cluster.path.display()))?;
        Ok(Kit([item(BINARY, "700", binary), item(FILE, "600", file), item(KEY, "600", cluster.key.text().into())]))
    }
}

/// `text` as one word of a shell's.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub struct Host<'a> {
    pub cluster: &'a Cluster,
    pub destination: &'a str,
}

impl Host<'_> {
    /// Copies the files that are missing or different, and gives their names.
    pub fn equip(&self, kit: &Kit) -> Result<Vec<&'static str>, String> {
        let files = format!("{BINARY} {FILE} {KEY}");
        let digests = self.run(&format!("(sha256sum {files} || shasum -a 256 {files}) 2>/dev/null; true"), &[])?;
        let is_there =
            |item: &Item| digests.lines().any(|line| line.starts_with(&item.digest) && line.ends_with(item.name));
        let mut copied = Vec::new();
        for Item { name, mode, bytes, .. } in kit.0.iter().filter(|item| !is_there(item)) {
            // Renamed only when whole, as a running node may use the old file, and hosts may share the folder.
            let part = format!("{name}.{:08x}.part", getrandom::u32().map_err(|error| error.to_string())?);
            let whole = format!("[ $(wc -c < {part}) -eq {} ]", bytes.len());
            let copy = format!("cat > {part} && {whole} && chmod {mode} {part} && mv -f {part} {name}");
            self.run(&format!("{copy} || {{ rm -f {part}; false; }}"), bytes)?;
            copied.push(*name);
        }
        Ok(copied)
    }

    pub fn start(&self, node: &Node) -> Result<(), String> {
        self.node_command(node, "--background")
    }

    pub fn kill(&self, node: &Node) -> Result<(), String> {
        self.node_command(node, "--kill")
    }

    fn node_command(&self, node: &Node, flag: &str) -> Result<(), String> {
        self.run(&format!("./{BINARY} node {FILE} --key-file {KEY} --name {} {flag}", quote(&node.name)), &[]).map(drop)
    }

    /// Runs `script` in the cluster's folder, and gives its output.
    fn run(&self, script: &str, input: &[u8]) -> Result<String, String> {
        let directory = self.cluster.directory.strip_prefix("~/").unwrap_or(&self.cluster.directory);
        let directory = quote(&if directory.starts_with('/') { directory.into() } else { format!("./{directory}") });
        let script = format!("umask 077 && mkdir -p {directory} && cd {directory} && {{ {script}; }}");

        let mut command = Command::new("ssh");
        // The first setting of an option wins, so the user's come before ours.
        command.args(&self.cluster.ssh_options);
        command.args(["-T", "-oBatchMode=yes", "-oConnectTimeout=15", "-oServerAliveInterval=10", "-oLogLevel=ERROR"]);
        // The account's own shell need not be a POSIX one.
        command.args(["--", self.destination, &format!("sh -c {}", quote(&script))]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let failed = |error| format!("cannot run `ssh`: {error}");
        let mut child = command.spawn().map_err(failed)?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let output = thread::scope(|scope| {
            // If the write fails, so does the script, which says why.
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().map_err(failed)
        })?;
        if !output.status.success() {
            return Err(format!(
                "over ssh to {}: {}",
                self.destination,
                super::last_words(&output.stderr, output.status)
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
