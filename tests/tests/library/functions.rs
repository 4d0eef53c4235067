//! Functions against known values. `<<…>>` marks an argument that is tried as a constant, which the
//! compiler folds, and as a value that is known only at run time.

use tappet::internal::events::{Value, json};
use tappet::internal::operators::LIBRARY;
use tappet::internal::operators::functions::library_function;

use crate::harness::{ENGINES, Outcome, compile, run};

fn constant(expression: &str) -> String {
    expression.replace("<<", "(").replace(">>", ")")
}

fn variable(expression: &str) -> String {
    expression.replace("<<", "[").replace(">>", "][.zero]")
}

fn outcomes(expressions: impl Iterator<Item = String>) -> [Outcome; 2] {
    let fields: String = expressions.enumerate().map(|(index, code)| format!("  v{index}: {code},\n")).collect();
    let program =
        compile(&format!("event E {{ time: time, zero: int }}\ninput e: E\noutput o = e | map({{\n{fields}}})"));
    ENGINES.map(|engine| run(&program, engine, &[Value::Record(vec![Value::Time(0), Value::Int(0)])], |_| ()))
}

/// Each case is an expression and its value as a text's hole shows it.
fn check(cases: &[(&str, &str)]) {
    for spelling in [constant, variable] {
        for outcome in outcomes(cases.iter().map(|(expression, _)| spelling(expression))) {
            assert_eq!(outcome.rejects, []);
            let found = outcome.ty.fields().iter().zip(&outcome.rows[0]).skip(1);
            for ((expression, expected), (field, value)) in cases.iter().zip(found) {
                assert_eq!(json::plain_text(&field.ty, value), *expected, "{}", spelling(expression));
            }
        }
    }
}

#[test]
fn every_declaration_has_its_function() {
    let declarations = LIBRARY.iter().flat_map(|(_, text)| text.lines()).filter_map(|l| l.strip_prefix("extern fn "));
    for declaration in declarations {
        let linked = declaration.split_once(" from \"").map(|(_, name)| name.trim_end_matches('"'));
        assert!(library_function(linked.or(declaration.split('(').next()).unwrap()).is_some(), "{declaration}");
    }
}

#[test]
fn arithmetic() {
    check(&[
        (
            "[sqrt(<<16>>), pow(<<2>>, 10), exp(<<0>>), ln(<<1>>) + log(<<1>>), log2(<<8>>), log10(<<1000>>)]",
            "[4.0,1024.0,1.0,0.0,3.0,3.0]",
        ),
        ("[sin(<<pi / 2>>), cos(<<pi>>), round(tan(<<pi / 4>>), 9), hypot(<<3>>, 4)]", "[1.0,-1.0,1.0,5.0]"),
        ("[asin(<<1>>) / pi, acos(<<-1>>) / pi, atan(<<1>>) / pi, atan2(<<1>>, -1) / pi]", "[0.5,1.0,0.25,0.75]"),
        ("[degrees(<<pi>>), radians(<<90>>) / pi]", "[180.0,0.5]"),
        ("[floor(<<-1.5>>), ceil(<<-1.5>>), round(<<-2.5>>), round(<<2.5>>), round(<<2.4>>)]", "[-2,-1,-3,3,2]"),
        ("[floor(<<9007199254740993>>), ceil(<<7>>), round(<<7>>)]", "[9007199254740993,7,7]"),
        (
            "[round(<<3.14159>>, 2), round(<<1250>>, -2), round(<<-0.001>>, 1), round(<<0.1>>, 999)]",
            "[3.14,1300.0,0.0,0.1]",
        ),
        (
            "[round(<<1e300>>, 20) == 1e300, round(<<5.0>>, -999) == 0.0, round(<<1e-310>>, 999) > 0.0]",
            "[true,true,true]",
        ),
        ("[is_nan(sqrt(<<-1>>)), is_nan(<<1.0>>), is_finite(ln(<<0>>)), is_finite(<<1>>)]", "[true,false,false,true]"),
        ("[clamp(<<5>>, 1, 3), clamp(<<0>>, 1, 3), clamp(<<2>>, 1, 3)]", "[3,1,2]"),
        ("[1, -9223372036854775807 - 1, 2].sorted_by((n) => descending(n))", "[2,1,-9223372036854775808]"),
        ("sqrt(float(<<\"none\">>))", "null"),
    ]);
}

#[test]
fn lists() {
    check(&[
        ("[0, 2, 3, 9].map((n) => [1, 2, 2, 5].partition_point((item) => item < <<n>>))", "[0,1,3,4]"),
        ("[null, 1, 2].partition_point((item) => item < <<2>>)", "2"),
    ]);
}

#[test]
fn text() {
    check(&[
        (r#"[len(<<"héllo">>), find(<<"héllo">>, "l"), find(<<"a">>, "b")]"#, "[5,2,null]"),
        (r#"[upper(<<"straße">>), <<"ÉA">>.lower()]"#, r#"["STRASSE","éa"]"#),
        (r#"[trim(<<" a ">>), trim_start(<<" a ">>), trim_end(<<" a ">>)]"#, r#"["a","a "," a"]"#),
        (
            r#"["b" in <<"abc">>, starts_with(<<"abc">>, "b"), ends_with(<<"abc">>, "c"), <<"">>.is_empty()]"#,
            "[true,false,true,true]",
        ),
        (r#"[strip_prefix(<<"abc">>, "a"), strip_suffix(<<"abc">>, "a")]"#, r#"["bc",null]"#),
        (
            r#"[slice(<<"héllo">>, 1, 3), slice(<<"héllo">>, -4), slice(<<"abc">>, 2, 1), slice(<<"abc">>, -9, 9)]"#,
            r#"["él","éllo","","abc"]"#,
        ),
        (r#"slice(<<"abc">>, -9223372036854775807 - 1, 9223372036854775807)"#, "abc"),
        (
            r#"[replace(<<"a-b-c">>, "-", "+"), replace(<<"ab">>, "", "."), replace(<<"ab">>, "x", "y")]"#,
            r#"["a+b+c",".a.b.","ab"]"#,
        ),
        (
            r#"[split(<<"a,,b">>, ","), split(<<" a  b ">>), split(<<"é1">>, "")]"#,
            r#"[["a","","b"],["a","b"],["é","1"]]"#,
        ),
        (r#"join(["a", "", "b"], <<", ">>)"#, "a, , b"),
        (r#"[repeat(<<"ab">>, 2), repeat(<<"ab">>, -1), repeat(<<"">>, 9223372036854775807)]"#, r#"["abab","",""]"#),
        (
            r#"[pad_start(<<"7">>, 3, "0"), pad_end(<<"é">>, 4, "ab"), pad_end(<<"abc">>, 2), pad_end(<<"a">>, 3, "")]"#,
            r#"["007","éaba","abc","a"]"#,
        ),
    ]);
}

#[test]
fn regular_expressions() {
    check(&[
        (r#"[matches(<<"port 22">>, '\d+'), matches("port 22", <<'^\d'>>)]"#, "[true,false]"),
        (
            r#"[capture(<<"port 22">>, '\d+'), capture(<<"port 22">>, '(\w+) \d'), capture(<<"x">>, '(\d)')]"#,
            r#"["22","port",null]"#,
        ),
        (
            r#"[capture(<<"a=1">>, '(.)=(.)', 2), capture(<<"a=1">>, '(?<name>.)=', "name"), capture(<<"a">>, 'a(b)?', 1)]"#,
            r#"["1","a",null]"#,
        ),
        (r#"find_all(<<"1, 22 and 333">>, '\d+')"#, r#"["1","22","333"]"#),
        (r#"replace_matches(<<"a=1;b=2;">>, '(?<name>\w)=(\d)', '$2x$$${name}')"#, "1x$a;2x$b;"),
    ]);
}

#[test]
fn parsing_and_formatting() {
    check(&[
        (r#"[int(<<" -42 ">>), int(<<"4.2">>), int(<<"9223372036854775808">>)]"#, "[-42,null,null]"),
        (r#"[float(<<"1e3">>), float(<<"1,5">>)]"#, "[1000.0,null]"),
        (r#"duration(<<"1h30m">>)"#, "90m"),
        (r#"time(<<"2024-06-01T12:00:00+02:00">>, zone: "Asia/Tokyo")"#, "2024-06-01T10:00:00Z"),
        (r#"time(<<"2024-06-01 12:00">>, zone: "Europe/Berlin")"#, "2024-06-01T10:00:00Z"),
        (r#"time(<<"2024-06-01">>)"#, "2024-06-01T00:00:00Z"),
        (r#"time(<<"03/04/2024">>, "%d/%m/%Y", "America/New_York")"#, "2024-04-03T04:00:00Z"),
        (r#"time(<<"10/Oct/2000:13:55:36 -0700">>, "%d/%b/%Y:%T %z")"#, "2000-10-10T20:55:36Z"),
        (r#"[time(["2263-01-01"][.zero]), time(["soon"][.zero]), duration(["5"][.zero]) + .time]"#, "[null,null,null]"),
        ("format(<<-9007199254740993>>, 1)", "-9007199254740993.0"),
        (r#"format(time(<<"2024-06-01T10:00:00Z">>), "%a %-d %b %H:%M %Z", "Europe/Berlin")"#, "Sat 1 Jun 12:00 CEST"),
        (
            "[format(<<2.5>>, 0), format(<<0.125>>, 2), format(<<-0.001>>, 1), format(<<7>>, 2)]",
            r#"["3","0.13","0.0","7.00"]"#,
        ),
        ("[unix_ms(from_unix_seconds(<<-2>>)), unix_seconds(from_unix_ms(<<-1>>))]", "[-2000,-1]"),
    ]);
}

#[test]
fn calendar() {
    let parts = |zone: &str| {
        let names = ["year", "month", "day", "hour", "minute", "second", "weekday", "week", "day_of_year"];
        format!("[{}]", names.map(|name| format!(r#"{name}(time(<<"2023-12-31T23:45:10Z">>){zone})"#)).join(", "))
    };
    let bounds = |time: &str, period: &str| {
        format!(r#"[start_of(time(<<"{time}">>), {period}), end_of(time(<<"{time}">>), {period})]"#)
    };
    check(&[
        (&parts(""), "[2023,12,31,23,45,10,7,52,365]"),
        (&parts(r#", "Asia/Kathmandu""#), "[2024,1,1,5,30,10,1,1,1]"),
        (r#"date(time(<<"2024-03-01T02:00:00Z">>), "America/Chicago")"#, "2024-02-29"),
        (r#"time_of_day(time(<<"2024-03-31T01:30:00Z">>), "Europe/Berlin")"#, "210m"),
        (r#"hour(time(<<"2200-07-01T12:00:00Z">>), "europe/london")"#, "13"),
        (&bounds("1969-12-31T23:59:58Z", "5s"), r#"["1969-12-31T23:59:55Z","1970-01-01T00:00:00Z"]"#),
        // The clocks skip midnight; show it twice; go back across it; and skip a whole day.
        (
            &bounds("2018-11-04T12:00:00Z", r#"day("America/Sao_Paulo")"#),
            r#"["2018-11-04T03:00:00Z","2018-11-05T02:00:00Z"]"#,
        ),
        (
            &bounds("2023-11-05T05:30:00Z", r#"day("America/Havana")"#),
            r#"["2023-11-05T04:00:00Z","2023-11-06T05:00:00Z"]"#,
        ),
        (
            &bounds("2010-11-07T03:00:00Z", r#"day("America/St_Johns")"#),
            r#"["2010-11-07T02:30:00Z","2010-11-08T03:30:00Z"]"#,
        ),
        (
            &bounds("2011-12-30T09:00:00Z", r#"day("Pacific/Apia")"#),
            r#"["2011-12-29T10:00:00Z","2011-12-30T10:00:00Z"]"#,
        ),
        (r#"saturating_add(time(<<"2200-01-01">>), 100000d)"#, "2262-04-11T23:47:16.854775807Z"),
        (r#"saturating_add(time(<<"1700-01-01">>), -100000d)"#, "1677-09-21T00:12:43.145224192Z"),
        ("[has_passed(.time - 1ns), has_passed(.time), has_passed(.time + 1ns)]", "[true,true,false]"),
    ]);
}

#[test]
fn geography() {
    let notched =
        "[{ lat: 0, lon: 0 }, { lat: 0, lon: 4 }, { lat: 4, lon: 4 }, { lat: 1, lon: 2 }, { lat: 4, lon: 0 }]";
    let pacific = "[{ lat: -5, lon: 170 }, { lat: -5, lon: 190 }, { lat: 5, lon: 190 }, { lat: 5, lon: 170 }]";
    let tests = |points: &[&str], polygon| {
        format!("[{}]", Vec::from_iter(points.iter().map(|point| format!("inside({point}, {polygon})"))).join(", "))
    };
    check(&[
        // A degree of a great circle is 111,195 metres, and half of one is 20,015,114.
        ("[round(distance(<<0>>, 179.5, 0, -179.5)), round(distance(<<10>>, 20, -10, -160))]", "[111195,20015114]"),
        ("round(distance(<<51.5074>>, -0.1278, 48.8566, 2.3522) / 1000)", "344"),
        ("distance(<<12.3>>, 4.5, 12.3, 4.5)", "0.0"),
        // 18 rows of 10 degrees. The one north of the equator has 36 columns, and that at the pole has 3.
        (
            "[cell(<<5>>, 5, 1111950), cell(<<90>>, 179, 1111950), cell(<<-90>>, 180, 1111950)]",
            "[900000018,1700000002,0]",
        ),
        ("cell_center(<<900000018>>, 1111950).lon", "5.0"),
        (
            "distance(<<70.1>>, 25.3, cell_center(cell(70.1, 25.3, 500), 500).lat, cell_center(cell(70.1, 25.3, 500), 500).lon) < 360",
            "true",
        ),
        (
            &tests(&["<<0.5>>, 2", "<<3>>, 2", "<<1>>, 1", "<<1>>, -1", "<<5>>, 1"], notched),
            "[true,false,true,false,false]",
        ),
        (
            &tests(&["<<0>>, 175", "<<0>>, -175", "<<0>>, 0", "<<-5>>, 170", "<<5>>, 175"], pacific),
            "[true,true,false,true,false]",
        ),
    ]);
}

#[test]
fn what_cannot_be_worked_out_is_a_fault() {
    let big = r#"repeat(<<"ab">>, 100000)"#;
    for (expression, cause) in [
        (r#"repeat(<<"ab">>, 9223372036854775807)"#, "longer than 16777216 bytes"),
        (r#"pad_end(<<"a">>, 9223372036854775807)"#, "longer than 16777216 bytes"),
        (&format!(r#"replace({big}, "a", {big})"#), "longer than 16777216 bytes"),
        (&format!(r#"replace_matches({big}, "a", {big})"#), "longer than 16777216 bytes"),
        (&format!(r#"join(split(repeat(<<"a">>, 200), ""), {big})"#), "longer than 16777216 bytes"),
        (r#"split(repeat(<<"a">>, 1048577), "")"#, "more than 1048576 elements"),
        (r#"matches("a", <<"(\n">>)"#, r#""(\n" is not a regular expression"#),
        (r#"hour(.time, <<"Nowhere">>)"#, "is not a time zone"),
        (r#"format(.time, <<"%">>)"#, "is not a time format"),
        ("floor(<<1e19>>)", "overflow"),
        ("start_of(.time, <<-1s>>)", "a period must be longer than zero"),
        ("cell(<<91>>, 0, 500)", "a latitude is from -90 to 90"),
        ("distance(0, sqrt(<<-1>>), 0, 0)", "a longitude is from"),
        ("cell_center(<<-1>>, 500)", "is not a cell"),
    ] {
        for outcome in outcomes([variable(expression)].into_iter()) {
            assert!(outcome.rows.is_empty() && outcome.rejects[0].cause.contains(cause), "{:?}", outcome.rejects);
        }
    }
}
