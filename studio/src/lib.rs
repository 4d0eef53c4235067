//! The studio: its page, and the routes behind it.
//!
//! This crate is internal: only the API of `tappet` is public.
