//! The processes of Byzantine mode: replicas, producers and consumers.
//!
//! This crate is internal: only the API of `tappet` is public.
