//! Nodes, the links between them, launching, and the driver.
//!
//! It gives `replication` its sockets and clocks, and runs the engine's slices where that places them. No message is
//! read from a link before both ends have shown the cluster's key. It knows nothing of file formats or brokers.
//!
//! This crate is internal: only the API of `tappet` is public.

pub mod daemon;
pub mod driver;
pub mod file;
pub mod job;
pub mod launch;
pub mod link;
pub mod roster;
pub mod status;
