//! Sockets, brokers and webhooks, as sources and sinks.
//!
//! This crate is internal: only the API of `tappet` is public.
