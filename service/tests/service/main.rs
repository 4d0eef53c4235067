//! The service through its own API, on real folders, sockets and brokers.

mod connectors;
mod fixture;
mod isolation;
mod journal;
mod limits;
mod recovery;
mod replacing;
mod streams;
mod support;
mod time;
