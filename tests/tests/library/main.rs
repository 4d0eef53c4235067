//! The library's operators and summaries against naive models, and its functions against known values.

mod events;
mod functions;
mod harness;
mod joins;
mod limits;
mod model;
mod refusals;
mod streams;
mod summaries;
mod top;
mod windows;
