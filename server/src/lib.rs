//! The HTTP API of the service, and its client.
//!
//! This crate is internal: only the API of `tappet` is public.
