//! What an editor asks of a program: diagnostics, types, completion, its graph and edits to it.
//!
//! This crate is internal: only the API of `tappet` is public.
