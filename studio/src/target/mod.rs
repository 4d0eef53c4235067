//! Where programs are deployed: a service of the studio's own, the same on a local cluster, or a remote one.

mod embedded;
mod load;
mod nodes;
mod proxy;
mod tape;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::routing::{get, post, put};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tappet::internal::group;
use tappet_server::{Client, Code, Refusal};

use self::embedded::Embedded;
use self::load::Load;
pub use self::proxy::{PREFIX, proxy};
use self::tape::Tape;
use crate::desk::{Own, lock};
use crate::limits::{NODES_MAX, RATE_MAX};
use crate::request::{Answer, Body, failed, invalid, on_thread};
use crate::samples;
use crate::source::Source;

/// How long a replica has to answer.
const GROUP_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Choice {
    Embedded,
    Cluster { nodes: usize },
    Remote,
}

pub struct Targets {
    remote: Option<Client>,
    current: Mutex<Current>,
}

/// The load is dropped first, as it sends to the service.
struct Current {
    choice: Choice,
    load: Option<Load>,
    /// None until it is needed, so that a studio that only edits starts nothing.
    embedded: Option<Embedded>,
    is_closed: bool,
}

impl Targets {
    pub fn new(remote: Option<Client>) -> Targets {
        let choice = if remote.is_some() { Choice::Remote } else { Choice::Embedded };
        Targets { remote, current: Mutex::new(Current { choice, load: None, embedded: None, is_closed: false }) }
    }

    pub fn close(&self) {
        let mut current = lock(&self.current);
        current.stop();
        current.is_closed = true;
    }

    fn client(&self) -> Result<Client, Refusal> {
        let mut current = lock(&self.current);
        match (&self.remote, current.choice) {
            (Some(remote), Choice::Remote) => Ok(remote.clone()),
            _ => Ok(current.embedded()?.client.clone()),
        }
    }

    /// Makes a change, and describes the target after it.
    async fn change(
        self: Arc<Self>,
        change: impl FnOnce(&mut Current) -> Result<(), Refusal> + Send + 'static,
    ) -> Answer<Value> {
        on_thread(move || {
            let mut current = lock(&self.current);
            change(&mut current)?;
            let kind = match current.choice {
                Choice::Embedded => "embedded",
                Choice::Cluster { .. } => "cluster",
                Choice::Remote => "remote",
            };
            let nodes = current.nodes().map(|nodes| nodes.describe()).unwrap_or_default();
            let (remote, load) = (self.remote.as_ref().map(Client::url), current.load.as_ref().map(Load::progress));
            Ok(Json(json!({ "kind": kind, "remote": remote, "nodes": nodes, "load": load })))
        })
        .await
    }
}

impl Current {
    fn stop(&mut self) {
        self.load = None;
        self.embedded = None;
    }

    fn embedded(&mut self) -> Result<&mut Embedded, Refusal> {
        let nodes = match self.choice {
            _ if self.is_closed => return Err(Refusal::new(Code::Stopping, "the studio is stopping")),
            Choice::Remote => {
                return Err(Refusal::new(Code::Conflict, "the studio does not do that to a remote service"));
            }
            Choice::Embedded => None,
            Choice::Cluster { nodes } => Some(nodes),
        };
        let embedded = self.embedded.take().map_or_else(|| Embedded::start(nodes), Ok).map_err(failed)?;
        Ok(self.embedded.insert(embedded))
    }

    fn nodes(&mut self) -> Result<&mut nodes::Nodes, Refusal> {
        let nodes = self.embedded.as_mut().and_then(|embedded| embedded.nodes.as_mut());
        nodes.ok_or_else(|| Refusal::new(Code::Conflict, "the target is not a cluster that the studio started"))
    }

    fn choose(&mut self, choice: Choice) -> Result<(), Refusal> {
        if choice != self.choice {
            self.stop();
            self.choice = choice;
        }
        match choice {
            Choice::Remote => Ok(()),
            _ => self.embedded().map(drop).inspect_err(|_| self.choice = Choice::Embedded),
        }
    }
}

type Shared = State<Arc<Targets>>;

pub fn routes(targets: Arc<Targets>, group: Option<PathBuf>) -> Router {
    let describe = async |State(targets): Shared| targets.change(|_| Ok(())).await;
    let kill = async |State(targets): Shared, Path(name): Path<String>| {
        targets.change(move |it| it.nodes()?.kill(&name)).await
    };
    let start = async |State(targets): Shared, Path(name): Path<String>| {
        targets.change(move |it| it.nodes()?.start(&name)).await
    };
    Router::new()
        .route("/studio/target", get(describe).put(choose))
        .route("/studio/nodes/{name}/kill", post(kill))
        .route("/studio/nodes/{name}/start", post(start))
        .route("/studio/load", put(start_load).patch(pace_load).delete(stop_load))
        .route("/studio/group", get(async move || group_status(group).await))
        .with_state(targets)
}

async fn choose(State(targets): Shared, Body(choice): Body<Choice>) -> Answer<Value> {
    match choice {
        Choice::Remote if targets.remote.is_none() => Err(invalid("there is no remote service; give `--server URL`")),
        Choice::Cluster { nodes } if !(2..=NODES_MAX).contains(&nodes) => {
            Err(invalid(format!("a local cluster has from 2 to {NODES_MAX} nodes")))
        }
        _ => targets.change(move |current| current.choose(choice)).await,
    }
}

#[derive(Deserialize)]
struct LoadChoice {
    source: Source,
    samples: Vec<samples::Choice>,
    rate: u64,
}

#[derive(Deserialize)]
struct Pace {
    rate: u64,
}

fn check_rate(rate: u64) -> Result<(), Refusal> {
    if (1..=RATE_MAX).contains(&rate) {
        Ok(())
    } else {
        Err(invalid(format!("a rate is from 1 to {RATE_MAX} events a second")))
    }
}

async fn start_load(State(targets): Shared, Extension(desk): Own, Body(choice): Body<LoadChoice>) -> Answer<Value> {
    let LoadChoice { source, samples, rate } = choice;
    check_rate(rate)?;
    let tape = desk.work(move |desk| {
        let program = source.lower(desk)?.0.program;
        Tape::record(&program, samples::open(desk, &program, &samples)?).map_err(invalid)
    });
    let tape = tape.await?;
    let start = move |current: &mut Current| {
        let client = current.embedded()?.client.clone();
        current.load = None;
        current.load = Some(Load::start(client, tape, rate).map_err(|error| failed(error.to_string()))?);
        Ok(())
    };
    targets.change(start).await
}

async fn pace_load(State(targets): Shared, Body(Pace { rate }): Body<Pace>) -> Answer<Value> {
    check_rate(rate)?;
    let none = || Refusal::new(Code::Conflict, "no load is running");
    targets.change(move |current| current.load.as_ref().map(|load| load.set_rate(rate)).ok_or_else(none)).await
}

async fn stop_load(State(targets): Shared) -> Answer<Value> {
    let stop = |current: &mut Current| {
        current.load = None;
        Ok(())
    };
    targets.change(stop).await
}

async fn group_status(file: Option<PathBuf>) -> Answer<group::status::Status> {
    let file = file.ok_or_else(|| Refusal::new(Code::NotFound, "there is no group to watch; give `--group FILE`"))?;
    on_thread(move || group::status::fetch(&file, GROUP_PATIENCE).map(Json).map_err(failed)).await
}
