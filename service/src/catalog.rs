//! The programs that a client has, as its runner last left them. Any thread can read it.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use crate::definition::Definition;
use crate::feed::Feeds;
use crate::wait::lock;
use crate::{Error, Limits, NodeStatus, ProgramInfo, ProgramSource, ProgramStatus, StreamStatus};

#[derive(Default)]
pub struct Catalog {
    pub programs: BTreeMap<String, Arc<Listed>>,
    /// Each stream that is read, with the number of its readers.
    pub streams: BTreeMap<String, (usize, StreamStatus)>,
}

/// One version of one program.
pub struct Listed {
    pub name: String,
    pub version: u64,
    /// The position of its deployment.
    pub deployed: u64,
    pub definition: Arc<Definition>,
    pub feeds: Arc<Feeds>,
    pub status: Mutex<ProgramStatus>,
    /// A driver keeps this fresh, even while the runner waits for it.
    pub nodes: Arc<Mutex<Vec<NodeStatus>>>,
    pub is_unwanted: Arc<AtomicBool>,
}

impl Catalog {
    pub fn insert(&mut self, listed: Arc<Listed>) {
        for stream in listed.definition.streams() {
            let fresh = || (0, StreamStatus { name: stream.to_owned(), ..StreamStatus::default() });
            self.streams.entry(stream.to_owned()).or_insert_with(fresh).0 += 1;
        }
        self.remove(&listed.name);
        self.programs.insert(listed.name.clone(), listed);
    }

    pub fn remove(&mut self, name: &str) {
        let Some(old) = self.programs.remove(name) else { return };
        for stream in old.definition.streams() {
            let (readers, _) = self.streams.get_mut(stream).expect("a program's streams are listed");
            *readers -= 1;
            if *readers == 0 {
                self.streams.remove(stream);
            }
        }
    }

    /// Whether `new` may be deployed as `name`.
    pub fn check_room(&self, name: &str, new: &Definition, limits: &Limits) -> Result<(), Error> {
        let old = self.programs.get(name);
        if old.is_none() && self.programs.len() >= limits.programs_max {
            return Err(Error::Limit(format!("a client may have at most {} programs", limits.programs_max)));
        }
        let added = new.streams().filter(|stream| !self.streams.contains_key(*stream)).count();
        let is_freed = |stream: &&str| self.streams[*stream].0 == 1 && new.streams().all(|kept| kept != *stream);
        let freed = old.map_or(0, |old| old.definition.streams().filter(is_freed).count());
        if added > freed && self.streams.len() + added - freed > limits.streams_max {
            return Err(Error::Limit(format!("a client's programs may read at most {} streams", limits.streams_max)));
        }
        Ok(())
    }
}

impl Listed {
    pub fn new(name: &str, (version, deployed): (u64, u64), definition: Arc<Definition>, feeds: Arc<Feeds>) -> Listed {
        let status = Mutex::new(ProgramStatus { name: name.to_owned(), version, ..ProgramStatus::default() });
        let (nodes, is_unwanted) = Default::default();
        Listed { name: name.to_owned(), version, deployed, definition, feeds, status, nodes, is_unwanted }
    }

    pub fn failure(&self) -> Option<String> {
        lock(&self.status).failure.clone()
    }

    pub fn status(&self) -> ProgramStatus {
        let nodes = lock(&self.nodes).clone();
        ProgramStatus { nodes, ..lock(&self.status).clone() }
    }

    pub fn info(&self) -> ProgramInfo {
        ProgramInfo {
            name: self.name.clone(),
            version: self.version,
            inputs: self.definition.streams().map(str::to_owned).collect(),
            outputs: self.definition.program().outputs.iter().map(|output| output.name.clone()).collect(),
            record: self.definition.record,
            failure: self.failure(),
        }
    }

    pub fn source(&self) -> ProgramSource {
        let recipe = &self.definition.recipe;
        let mut files = recipe.files.iter().cloned();
        let (file, source) = files.next().expect("a recipe that compiles has a program");
        let params = recipe.params.iter().cloned().collect();
        ProgramSource { info: self.info(), file, source, files: files.collect(), params }
    }
}
