//! Programs as rules, on a whole group that runs in memory; and the files that a group keeps.

mod differential;
mod files;
mod harness;
mod refusals;
