//! Starting, asking, draining and stopping the nodes of a cluster, here or over ssh.

pub mod local;
mod ssh;
mod survey;

use std::collections::BTreeMap;
use std::process::ExitStatus;
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use ssh::{Host, Kit};
pub use survey::Condition;
use survey::ask;

use crate::daemon::messages::Request;
use crate::file::{Cluster, Node};
use crate::status::Status;

const RECHECK_INTERVAL: Duration = Duration::from_millis(20);
/// How long a first look waits for a node, where a silent one gets a second chance.
const GLANCE: Duration = Duration::from_secs(3);
const HOSTS_AT_ONCE: usize = 16;

/// What came of a command for each node, in the order given.
pub type Outcomes<T> = Vec<Result<T, String>>;

pub struct Running {
    pub pid: u32,
    pub was_up: bool,
    /// The files that had to be copied to its host.
    pub copied: Vec<&'static str>,
}

pub enum Stopped {
    Already,
    OnRequest,
    /// It would not answer.
    Killed,
}

pub fn status(cluster: &Cluster, nodes: &[&Node], patience: Duration) -> Result<Vec<Condition>, String> {
    ask(cluster, nodes, &Request::Status, patience)
}

/// Starts those of `nodes` that are down, and waits until they answer.
pub fn up(cluster: &Cluster, nodes: &[&Node], patience: Duration) -> Result<Outcomes<Running>, String> {
    let before = status(cluster, nodes, patience.min(GLANCE))?;
    let kit = OnceLock::new();
    let launches = on_hosts(nodes, |index, node| match (&before[index], &node.ssh) {
        (Condition::Up(_), _) => Ok(Vec::new()),
        (Condition::Refused(reason), _) => Err(reason.clone()),
        (_, None) => local::start(cluster, node).map(|()| Vec::new()),
        (_, Some(destination)) => {
            let host = Host { cluster, destination };
            let copied = host.equip(kit.get_or_init(|| Kit::gather(cluster)).as_ref()?)?;
            host.start(node).map(|()| copied)
        }
    });
    let is_settled = |condition: &Condition| matches!(condition, Condition::Up(_) | Condition::Refused(_));
    let mut after = wait(cluster, &succeeded(nodes, &launches), patience, is_settled)?.into_iter();
    let outcomes = launches.into_iter().zip(before).map(|(copied, before)| {
        let copied = copied?;
        let pid = answer(after.next().expect("one for each launch"))?.pid;
        Ok(Running { pid, was_up: matches!(before, Condition::Up(status) if status.pid == pid), copied })
    });
    Ok(outcomes.collect())
}

/// Stops `nodes` and their jobs, and waits until their ports are free.
pub fn down(cluster: &Cluster, nodes: &[&Node], patience: Duration) -> Result<Outcomes<Stopped>, String> {
    let before = ask(cluster, nodes, &Request::Stop, patience.min(GLANCE))?;
    let stops = on_hosts(nodes, |index, node| {
        let problem = match &before[index] {
            Condition::Up(_) => return Ok(Stopped::OnRequest),
            Condition::Down(_) if local::pid(cluster, node).is_none() => return Ok(Stopped::Already),
            other => other.problem().unwrap_or_default(),
        };
        let killed = match &node.ssh {
            Some(destination) => Host { cluster, destination }.kill(node),
            None => local::kill(cluster, node),
        };
        killed.map(|()| Stopped::Killed).map_err(|error| format!("{problem}, and it cannot be killed: {error}"))
    });
    let is_down = |condition: &Condition| matches!(condition, Condition::Down(_));
    let mut after = wait(cluster, &succeeded(nodes, &stops), patience, is_down)?.into_iter();
    let outcomes = stops.into_iter().map(|stop| {
        let stop = stop?;
        if is_down(&after.next().expect("one for each stop")) { Ok(stop) } else { Err("it has not stopped".into()) }
    });
    Ok(outcomes.collect())
}

/// Asks the drivers of the node's jobs to move its slices elsewhere, or lets them bring some back.
pub fn set_draining(cluster: &Cluster, node: &Node, draining: bool, patience: Duration) -> Result<Status, String> {
    answer(ask(cluster, &[node], &Request::Drain(draining), patience)?.remove(0))
}

/// Waits until the node holds no slices, and gives its last status, which has some if time ran out.
pub fn wait_until_empty(cluster: &Cluster, node: &Node, patience: Duration) -> Result<Status, String> {
    let is_settled = |condition: &Condition| match condition {
        Condition::Up(status) => status.slices().next().is_none() || !status.draining,
        _ => true,
    };
    answer(wait(cluster, &[node], patience, is_settled)?.remove(0))
}

fn answer(condition: Condition) -> Result<Status, String> {
    match condition {
        Condition::Up(status) => Ok(status),
        other => Err(other.problem().unwrap_or_default().into()),
    }
}

fn succeeded<'a, T>(nodes: &[&'a Node], outcomes: &Outcomes<T>) -> Vec<&'a Node> {
    nodes.iter().zip(outcomes).filter(|(_, outcome)| outcome.is_ok()).map(|(&node, _)| node).collect()
}

/// Asks until every node's condition is settled, or time runs out.
fn wait(
    cluster: &Cluster,
    nodes: &[&Node],
    patience: Duration,
    is_settled: impl Fn(&Condition) -> bool,
) -> Result<Vec<Condition>, String> {
    let start = Instant::now();
    loop {
        let conditions = status(cluster, nodes, patience.saturating_sub(start.elapsed()).max(GLANCE.min(patience)))?;
        if conditions.iter().all(&is_settled) || start.elapsed() >= patience {
            return Ok(conditions);
        }
        thread::sleep(RECHECK_INTERVAL);
    }
}

/// Does `work` for each node. Hosts go in parallel, and the nodes of one host in turn, as they share its files.
fn on_hosts<T: Send>(nodes: &[&Node], work: impl Fn(usize, &Node) -> T + Sync) -> Vec<T> {
    let mut hosts: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, node) in nodes.iter().enumerate() {
        hosts.entry(&node.ssh).or_default().push(index);
    }
    let threads = hosts.len().min(HOSTS_AT_ONCE);
    let (hosts, results) = (Mutex::new(hosts.into_values()), Mutex::new(BTreeMap::new()));
    let next_host = || hosts.lock().expect("no holder panics").next();
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                for index in std::iter::from_fn(next_host).flatten() {
                    let result = work(index, nodes[index]);
                    results.lock().expect("no holder panics").insert(index, result);
                }
            });
        }
    });
    results.into_inner().expect("no holder panics").into_values().collect()
}

/// Why a process failed, from its standard error.
fn last_words(errors: &[u8], status: ExitStatus) -> String {
    match String::from_utf8_lossy(errors).trim() {
        "" => format!("it ended without a word ({status})"),
        words => words.strip_prefix("error: ").unwrap_or(words).into(),
    }
}
