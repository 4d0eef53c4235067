//! The library's source, which is in scope in every program.

/// The name and text of each file.
pub const LIBRARY: &[(&str, &str)] = &[("functions.flow", include_str!("../library/functions.flow"))];
