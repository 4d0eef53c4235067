//! The DEBS 2011 challenge's scorer, the workloads with their baselines, and the harness of `tappet bench`.
//!
//! A baseline does the same work as the program beside it, and is as fast as careful Rust can make it.
//! Contenders whose outputs differ get no figures. The engine knows nothing of this crate,
//! which is internal: only the API of `tappet` is public.

pub mod checksum;
pub mod feed;
pub mod game;
pub mod harness;
mod load;
pub mod monitoring;
mod name;
pub mod out;
pub mod plot;
mod random;
pub mod scoreboard;
pub mod transfer;
pub mod workloads;

pub use load::Load;
pub use name::Name;
pub use random::SplitMix64;
