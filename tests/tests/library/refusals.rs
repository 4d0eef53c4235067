//! Constant arguments that cannot work are compile errors, at the program's own line.

use tappet::Compiler;

use crate::events::DECLARATIONS;

#[test]
fn bad_constants_are_refused_where_they_are_written() {
    let line = format!("case.flow:{}:", DECLARATIONS.lines().count() + 1);
    for (pipe, cause) in [
        ("sliding(0s, count())", "the span must be longer than zero"),
        ("recent(0, count())", "at least 1"),
        ("tumbling(-1s, count())", "the period must be a duration longer than zero"),
        ("tumbling(10, count())", "the period must be a duration"),
        (r#"tumbling(day("Berlin"), count())"#, r#"did you mean "Europe/Berlin"?"#),
        ("hopping(0s, 1s, count())", "the span must be longer than zero"),
        ("hopping(1s, 0s, count())", "`every` must be longer than zero"),
        ("hopping(1d, 1ms, count())", "more than 100000 windows"),
        ("map({ v: start_of(.time, 0s) })", "a period must be longer than zero"),
        ("session(0s, count())", "the gap must be longer than zero"),
        ("join(samples, 0s)", "`within` must be longer than zero"),
        ("left_join(samples, -1s)", "`within` must be longer than zero"),
        ("dedupe(0s)", "longer than zero"),
        ("throttle(0s)", "longer than zero"),
        ("silence(0s)", "longer than zero"),
        ("top(0, .k, .n)", "at least 1"),
        ("top(3, .k, .s)", "a score must be"),
        ("running(sum(.s))", "`sum` needs an int, a float or a duration"),
        ("running(mean(.time))", "`mean` needs"),
        ("running(stddev(.s))", "`stddev` needs"),
        ("running(median(.s))", "`median` needs"),
        ("running(quantile(.x, 95))", "the 95th percentile is 0.95"),
        ("running(trimmed_mean(.x, 0.5))", "less than 0.5"),
        ("filter(matches(.s, '(a'))", "unclosed group"),
        (r"filter(matches(.s, '(\w{100}){100}'))", "is too large"),
        ("map({ v: capture(.s, '(a)', 2) })", "has no group 2"),
        (r#"map({ v: capture(.s, '(?<a>.)', "b") })"#, r#"has no group named "b""#),
        ("map({ v: replace_matches(.s, '(a)', '$x') })", "write `$1`"),
        (r#"map({ v: hour(.time, "Mars/Olympus") })"#, "is not a time zone"),
        (r#"map({ v: hour(.time, "Etc/Unknown") })"#, "is not a time zone"),
        (r#"map({ v: format(.time, "%!") })"#, "is not a time format"),
        (r#"map({ v: time(.s, "%H:%M") })"#, "cannot read a time"),
        (r#"filter(.time > time("2024-13-01"))"#, "is not a time"),
        (r#"filter(.shift > duration("soon"))"#, "is not a duration"),
        (r#"map({ v: format(.time, "yyyy-MM-dd") })"#, "is not a time format"),
        ("map({ v: format(.x, 99) })", "from 0 to 30"),
        ("map({ v: cell(.x, .x, 0) })", "at least 1 metre"),
        ("map({ v: distance(.x, .x, 151.2, -33.9) })", "latitude comes before longitude"),
        ("filter(inside(.x, .x, [{ lat: 0, lon: 0 }, { lat: 1, lon: 1 }]))", "at least 3 corners"),
    ] {
        let text = format!("{DECLARATIONS}output out = samples | {pipe}");
        let Err(error) = Compiler::new().compile_text("case.flow", &text) else { panic!("{pipe} compiles") };
        let error = error.to_string();
        assert!(error.contains(cause) && error.contains(&line), "{pipe}:\n{error}");
    }
}
