//! What a node says of itself.

use serde::{Deserialize, Serialize};

/// A copy of a slice that a job process holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    pub stage: String,
    pub slice: u32,
    /// `primary` or `secondary`.
    pub role: String,
    /// `active`, `passive` or `rebuilding`.
    pub mode: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    pub pid: u32,
    pub slices: Vec<Slice>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub draining: bool,
    pub jobs: Vec<Job>,
}

impl Status {
    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.jobs.iter().flat_map(|job| &job.slices)
    }
}
