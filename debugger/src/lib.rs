//! Steps through a run on a sample, and explains its outputs.
//!
//! This crate is internal: only the API of `tappet` is public.
