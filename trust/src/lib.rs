//! Byzantine mode without I/O: contexts, voting and agreement, and their simulator.
//!
//! This crate is internal: only the API of `tappet` is public.
