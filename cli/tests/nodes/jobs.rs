//! Job processes, with the test as their driver.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tappet::internal::cluster::file::Cluster;
use tappet::internal::cluster::link::{LinkId, Peer};
use tappet::internal::cluster::roster::{Roster, RosterEvent};

use crate::{Site, freeze, is_dead, signal, until};

struct Driver {
    roster: Roster,
    /// Each job process, and whether it is draining.
    joined: BTreeMap<LinkId, (Peer, bool)>,
    absences: Vec<String>,
}

impl Driver {
    fn new(site: &Site, nodes: usize) -> Driver {
        let roster = Roster::new(Cluster::read(&site.path("c.toml")).unwrap(), "test").unwrap();
        let mut driver = Driver { roster, joined: BTreeMap::new(), absences: Vec::new() };
        driver.until(|driver| driver.joined.len() == nodes);
        driver
    }

    #[track_caller]
    fn until(&mut self, is_done: impl Fn(&mut Driver) -> bool) {
        until(|| {
            let mut events = Vec::new();
            self.roster.poll(Some(Duration::ZERO), &mut events).unwrap();
            for event in events {
                match event {
                    RosterEvent::Joined { link, peer, draining } => drop(self.joined.insert(link, (peer, draining))),
                    RosterEvent::Left { link, .. } => drop(self.joined.remove(&link).unwrap()),
                    RosterEvent::Draining { link, draining } => self.joined.get_mut(&link).unwrap().1 = draining,
                    RosterEvent::Absent { reason, .. } => self.absences.push(reason),
                    RosterEvent::Frame { .. } => {}
                }
            }
            is_done(self)
        });
    }

    fn peer(&self) -> Peer {
        self.joined.values().next().unwrap().0.clone()
    }

    fn draining(&self) -> Vec<&str> {
        self.joined.values().filter(|(_, draining)| *draining).map(|(peer, _)| peer.name.as_str()).collect()
    }
}

fn job_pid(site: &Site) -> i64 {
    site.status()[0]["jobs"][0]["pid"].as_i64().unwrap()
}

#[test]
fn a_crashed_job_is_replaced_and_spares_its_node() {
    let site = Site::local(1);
    site.edit(|text| format!("encrypt = true\n{text}"));
    site.tappet("cluster up c.toml").exits(0);
    let (pids, mut driver) = (site.pids(), Driver::new(&site, 1));
    let first = driver.peer();
    signal(job_pid(&site), libc::SIGKILL);
    driver.until(|driver| driver.joined.values().any(|(peer, _)| *peer != first));
    assert_eq!((driver.joined.len(), site.pids()), (1, pids));
    assert!(site.read("c.logs/node1.log").contains("SIGKILL"));
}

#[test]
fn a_job_process_ends_with_its_driver_even_when_frozen() {
    let site = Site::running(1);
    let driver = Driver::new(&site, 1);
    let pid = job_pid(&site);
    freeze(pid);
    drop(driver);
    until(|| is_dead(pid) && site.status()[0]["jobs"][0].is_null());
}

#[test]
fn a_job_process_ends_with_its_node_and_returns_with_it() {
    let site = Site::running(1);
    let mut driver = Driver::new(&site, 1);
    for ending in [libc::SIGKILL, libc::SIGTERM] {
        let pid = job_pid(&site);
        signal(site.pids()[0], ending);
        until(|| is_dead(pid));
        driver.absences.clear();
        driver.until(|driver| driver.joined.is_empty() && !driver.absences.is_empty());
        assert!(driver.absences[0].contains("`node1`"));
        site.tappet("cluster up c.toml").exits(0);
        driver.until(|driver| driver.joined.len() == 1);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_job_process_freezes_with_its_node() {
    let site = Site::running(1);
    let (mut driver, node) = (Driver::new(&site, 1), site.pids()[0]);
    let link = *driver.joined.keys().next().unwrap();
    freeze(node);
    std::thread::sleep(Duration::from_millis(10));

    // Only what fits in the system's buffers can go unless the job process reads.
    driver.roster.endpoint().send(link, &vec![0; 128 << 20]);
    let start = Instant::now();
    driver.until(|_| start.elapsed() > Duration::from_millis(500));
    let backlog = driver.roster.endpoint().backlog(link);
    signal(node, libc::SIGCONT);
    assert!(backlog >= 64 << 20, "{backlog}");
    driver.until(|driver| driver.roster.endpoint().backlog(link) < backlog);
}

#[test]
fn drivers_hear_of_drains_and_of_changes_to_the_file() {
    let site = Site::running(2);
    let both = site.read("c.toml");
    let only_first = both[..both.rfind("[[node]]").unwrap()].to_owned();
    site.edit(|_| only_first.clone());
    let mut driver = Driver::new(&site, 1);
    site.edit(|_| both.clone());
    driver.until(|driver| driver.joined.len() == 2);

    site.tappet("cluster drain c.toml --node node1").exits(0).says("is drained");
    driver.until(|driver| driver.draining() == ["node1"]);
    assert_eq!(Driver::new(&site, 2).draining(), ["node1"]);
    assert_eq!(site.status()[0]["draining"], true);
    site.tappet("cluster drain c.toml --node node1 --undo").exits(0);
    driver.until(|driver| driver.draining().is_empty());

    site.edit(|_| only_first);
    driver.until(|driver| driver.draining() == ["node2"]);
    site.edit(|_| both);
    driver.until(|driver| driver.draining().is_empty());
}
