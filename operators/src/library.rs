//! The library's source, which is in scope in every program.

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../library/", $name)))),*]
    };
}

/// The name and text of each file.
pub const LIBRARY: &[(&str, &str)] = files![
    "maths.flow",
    "text.flow",
    "calendar.flow",
    "geography.flow",
    "lists.flow",
    "streams.flow",
    "sliding.flow",
    "windows.flow",
    "joins.flow",
    "top.flow",
    "exact.flow",
    "totals.flow",
    "values.flow",
    "quantiles.flow",
];
