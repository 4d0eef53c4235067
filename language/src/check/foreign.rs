//! What this language has for the names that people bring from others.

use super::names::Kind;

/// The name that can simply take the place of `name`.
pub fn our_name(kind: Kind, name: &str) -> Option<&'static str> {
    Some(match kind {
        Kind::Type => match name.to_lowercase().as_str() {
            "string" | "str" | "varchar" => "text",
            "integer" | "long" | "i64" | "i32" | "u64" | "u32" => "int",
            "double" | "number" | "real" | "f64" | "f32" => "float",
            "boolean" => "bool",
            "timestamp" | "datetime" | "date" => "time",
            _ => return None,
        },
        Kind::Value => match name {
            "None" | "nil" | "NULL" | "undefined" => "null",
            _ => return None,
        },
        Kind::Callable => match name.to_lowercase().as_str() {
            "avg" | "average" => "mean",
            "std" | "stdev" => "stddev",
            "append" => "push",
            "length" | "size" => "len",
            "to_lowercase" | "lowercase" | "to_lower" => "lower",
            "to_uppercase" | "uppercase" | "to_upper" => "upper",
            "substring" | "substr" => "slice",
            "strip" => "trim",
            _ => return None,
        },
    })
}

/// What to write for a call that takes more than another name.
pub fn advice(name: &str) -> Option<&'static str> {
    Some(match name.to_lowercase().as_str() {
        "where" | "having" => "`filter(test)` keeps some events",
        "select" | "project" => "`map({ … })` picks and computes fields",
        "group_by" | "key_by" | "partition_by" => "`| by .field` gives a stream its key",
        "union" => "`merge(a, b)` makes one stream of several",
        "window" => "the windows are `sliding`, `tumbling`, `hopping`, `session` and `recent`",
        "percentile" => "the 95th percentile is `quantile(x, 0.95)`",
        "count_distinct" | "unique" => "the summary `distinct(x)` counts different values",
        "sort" | "sort_by" | "sort_by_key" | "order_by" => {
            "`sorted(items)` and `sorted_by(items, f)` give a sorted list"
        }
        "reverse" => "`reversed(items)` gives a reversed list",
        "str" | "string" | "to_string" => "`text(x)` or \"{x}\" makes text of a value",
        "parse_int" | "to_int" => "`int(x)` converts a number or reads text",
        "parse_float" | "to_float" => "`float(x)` converts a number or reads text",
        "parse_time" | "strptime" => "`time(s, format)` reads a time from text",
        "format_time" | "strftime" => "`format(t, \"%Y-%m-%d\")` writes a time",
        "seconds" | "minutes" | "hours" | "total_seconds" => {
            "`span / 1s` is a length in seconds, and `n * 1s` a duration"
        }
        "coalesce" | "ifnull" | "unwrap_or" | "unwrap" => "`a ?? b` gives `b` when `a` is null",
        "is_null" | "is_none" | "is_some" => "compare with `== null` or `!= null`",
        "regex" | "is_match" | "like" => "`matches(s, 'pattern')` tests a regular expression",
        "now" => "`now` is a value, and takes no parentheses",
        _ => return None,
    })
}
