//! Finds a `matching` for the usual kinds of log.

use regex::Regex;

/// The lines that a `matching` is chosen by.
const LINES_MAX: usize = 500;

/// Apache's and nginx's.
const ACCESS: &str = r#"^(?<address>\S+) \S+ \S+ \[(?<time>[^\]]+)\] "(?<request>.*?)" (?<status>\d+) (?<bytes>\S+)"#;

/// How a line starts. One with an offset comes before the same without, which would take the offset for text.
const TIMES: [&str; 6] = [
    r"^(?<time>\d{4}-\d\d-\d\dT\S+)",
    r"^(?<time>\d{4}.\d\d.\d\d \d\S+ (?:[+-]\d\d:?\d\d|UTC))",
    r"^(?<time>\d{4}.\d\d.\d\d \d\S+)",
    r"^(?<time>\d\d?[/.]\d\d?[/.]\d{4} \d\S+(?: [AP]M)?)",
    r"^(?<time>\w{3} +\d+ \d\d:\S+)",
    r"^\[(?<time>[^\]]*\d:\d\d[^\]]*)\]",
];

/// What follows the time, from the most fields to the fewest.
const RESTS: [&str; 3] = [
    r" +\[?(?<level>TRACE|DEBUG|INFO|NOTICE|WARNING|WARN|ERROR|CRITICAL|FATAL)\]?:? +(?<message>.*)",
    r" (?<host>\S+) (?<process>[^\s\[:]+)(?:\[(?<pid>\d+)\])?: (?<message>.*)",
    r" (?<message>.*)",
];

pub fn lines(text: &[u8]) -> impl Iterator<Item = String> {
    let lines = text.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.filter(|line| !line.trim_ascii().is_empty()).map(crate::read::to_text)
}

/// The expression that matches most of the first lines, if that is a quarter of them. The rest may be stack traces.
pub fn matching(text: &[u8]) -> Option<Regex> {
    let lines: Vec<_> = lines(text).take(LINES_MAX).collect();
    let best = |patterns: Vec<String>| {
        let expressions = patterns.into_iter().map(|pattern| Regex::new(&pattern).expect("the patterns are sound"));
        let counted = expressions.map(|it| (lines.iter().filter(|line| it.is_match(line)).count(), it));
        counted.rev().max_by_key(|(count, _)| *count).filter(|(count, _)| *count > 0 && 4 * count >= lines.len())
    };
    let timed = || {
        let (_, time) = best(TIMES.map(str::to_owned).into())?;
        best(RESTS.map(|rest| format!("{time}{rest}")).into())
    };
    best(vec![ACCESS.to_owned()]).or_else(timed).map(|(_, expression)| expression)
}
