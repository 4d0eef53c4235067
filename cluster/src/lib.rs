//! Nodes, the links between them, launching, and the driver.

pub mod daemon;
pub mod driver;
pub mod file;
pub mod job;
pub mod launch;
pub mod link;
pub mod roster;
pub mod status;
