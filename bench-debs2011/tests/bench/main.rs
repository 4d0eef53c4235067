//! `trivia.flow` against the official set, the scorer and the scoreboard; and each workload against its baselines.

mod games;
mod official;
mod rules;
mod support;
mod workloads;
