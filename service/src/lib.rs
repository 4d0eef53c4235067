//! The standing service: durable streams, and the programs that run on them.
//!
//! This crate is internal: only the API of `tappet` is public.
