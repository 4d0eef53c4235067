//! Sources, sinks and `infer`, through the crate's API.

mod against_serde;
mod infer;
mod json;
mod output;
mod saved;
mod streaming;
mod support;
mod tables;
mod times;
