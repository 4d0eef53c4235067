//! Tappet is a complex event processing engine: rules are state machines, compiled to native code.
//!
//! A [`Compiler`] turns `.flow` text into a [`Program`], and supplies its `extern fn`s. A [`Run`] of the
//! program takes serde events and gives [`Results`].
//!
//! ```
//! use serde::Deserialize;
//! use serde_json::json;
//!
//! const RULES: &str = r#"
//!     event Login { time: time, user: text, address: text }
//!     extern fn is_blocked(address: text) -> bool
//!
//!     input logins: Login
//!     output alerts = logins | filter(is_blocked(.address)) | by .user | throttle(1m)
//! "#;
//!
//! #[derive(Debug, PartialEq, Deserialize)]
//! struct Alert {
//!     user: String,
//! }
//!
//! let program = tappet::Compiler::new()
//!     .function("is_blocked", |address: &str| address.starts_with("203.0.113."))
//!     .compile_text("rules.flow", RULES)?;
//!
//! let mut run = program.start()?;
//! run.send("logins", &json!({ "time": "2024-01-01T09:00:00Z", "user": "ada", "address": "192.0.2.1" }))?;
//! run.send("logins", &json!({ "time": "2024-01-01T09:00:05Z", "user": "eve", "address": "203.0.113.7" }))?;
//!
//! let alerts: Vec<Alert> = run.finish()?.events("alerts")?;
//! assert_eq!(alerts, [Alert { user: "eve".into() }]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`trust`] runs the same programs on a group of replicas, some of which may lie.
//!
//! This is the one public crate: those that it depends on may change in any release.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod compiler;
mod function;
#[doc(hidden)]
pub mod internal;
mod program;
mod run;
pub mod trust;

pub use compiler::{CompileError, Compiler};
pub use function::Function;
pub use program::{Program, TestOutcome};
pub use run::{Output, Reject, RejectKind, Results, Run, RunError, RunOptions};

/// Runs the manual's example.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;
