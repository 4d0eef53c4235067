//! Patterns: against a naive model, rule by rule, under faults, at scale, and when they are ill-formed.

mod agreement;
mod cost;
mod faults;
mod form;
mod harness;
mod model;
mod refusals;
mod rules;
