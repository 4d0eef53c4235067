//! A group of processes on this machine, for a demonstration or a benchmark. They end when this process does.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tappet::internal::group::file::{self, GroupFile, Layout, Role};
use tappet::internal::group::protocol::{Edit, Identity, RuleId};
use tappet::internal::group::rule::Source;
use tappet::internal::group::status::{self, Status};
use tappet::internal::group::{Consumer, soonest_change};

use crate::failure::Failure;

/// It only bounds a wait that has failed, on however slow a machine.
pub const PATIENCE: Duration = Duration::from_secs(120);
pub const CONSUMER: &str = "consumer1";
/// A replay's rule is the user's own and may have all the time it needs, and its windows may be of any length.
const SETTINGS: [(&str, &str); 6] = [
    ("clock", "replay"),
    ("rule_percent", "100"),
    ("rule_burst", "2m"),
    ("retention", "1h"),
    ("span_max", "36500d"),
    ("result_bytes_max", "67108864"),
];

pub struct LocalGroup {
    pub file: GroupFile,
    folder: PathBuf,
    children: Vec<(String, Child)>,
}

impl LocalGroup {
    /// Writes the group's files into `folder`. Nothing is started yet.
    pub fn create(folder: &Path, mut layout: Layout) -> Result<LocalGroup, Failure> {
        layout.settings.extend(SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())));
        layout.consumers.insert(0, CONSUMER.to_owned());
        let file = file::create(&folder.join("group.toml"), &layout, false).map_err(Failure::Usage)?;
        Ok(LocalGroup { file, folder: folder.to_owned(), children: Vec::new() })
    }

    /// Runs `tappet trust` with these words as the member `name`, in the group's folder.
    pub fn start(&mut self, name: &str, words: &[&str]) -> Result<(), Failure> {
        let log = File::create(self.folder.join(format!("{name}.log")))?;
        let mut command = Command::new(env::current_exe()?);
        command.current_dir(&self.folder).arg("trust").args(words).args(["--tied", "--name", name]);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).spawn()?;
        self.children.push((name.to_owned(), child));
        Ok(())
    }

    /// Starts the replicas, each with the fault that `fault_of` gives for its index, and waits until all answer.
    pub fn start_replicas(&mut self, fault_of: impl Fn(usize) -> Option<&'static str>) -> Result<(), Failure> {
        for (index, name) in self.file.names(Role::Replica).iter().enumerate() {
            let flag = fault_of(index).map(|fault| format!("--faulty={fault}"));
            self.start(name, &["replica"].into_iter().chain(flag.as_deref()).collect::<Vec<_>>())?;
        }
        let began = Instant::now();
        while !self.status()?.replicas.iter().all(|replica| replica.up) {
            self.check()?;
            if began.elapsed() > PATIENCE {
                return Err(Failure::Failed("the replicas do not start".to_owned()));
            }
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    pub fn identity(&self, role: Role, name: &str) -> Result<Identity, Failure> {
        self.file.find(role, Some(name)).and_then(|member| self.file.identity(member, None)).map_err(Failure::Failed)
    }

    /// A consumer in this process, which has deployed the rule and watches it.
    pub fn deploy(&self, name: &str, source: &Source, state: Vec<u8>) -> Result<(Consumer, RuleId), Failure> {
        let identity = self.identity(Role::Consumer, CONSUMER)?;
        let deploy = || {
            let mut consumer =
                Consumer::open(&self.file, self.file.find(Role::Consumer, Some(CONSUMER))?, identity, None)?;
            let (rule, edit) =
                (consumer.rule(name)?, Edit::Deploy { program: source.to_bytes().into(), state: state.into() });
            consumer.watch(rule.clone())?;
            consumer.change(rule.clone(), soonest_change(&self.file), edit, PATIENCE)?;
            Ok((consumer, rule))
        };
        deploy().map_err(Failure::Failed)
    }

    pub fn status(&self) -> Result<Status, Failure> {
        status::fetch(&self.file.path, PATIENCE).map_err(Failure::Failed)
    }

    /// Fails if a process has.
    pub fn check(&mut self) -> Result<(), Failure> {
        for (name, child) in &mut self.children {
            if let Some(status) = child.try_wait()?.filter(|status| !status.success()) {
                let log = fs::read_to_string(self.folder.join(format!("{name}.log"))).unwrap_or_default();
                return Err(Failure::Failed(format!("`{name}` has stopped, with {status}\n{log}")));
            }
        }
        Ok(())
    }
}

impl Drop for LocalGroup {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|(_, child)| _ = child.kill());
        self.children.iter_mut().for_each(|(_, child)| _ = child.wait());
    }
}
