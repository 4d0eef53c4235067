use crate::check;

#[test]
fn arithmetic() {
    check(
        "",
        &[
            ("1 + seven * 2 - -3", "18"),
            ("seven / 2", "3.5"),
            ("[seven // 2, -seven // 2, seven // -2, -seven // -2]", "[3,-4,-4,3]"),
            ("[seven % 3, -seven % 3, seven % -3, -seven % -3]", "[1,2,-2,-1]"),
            ("[seven // half, -7.25 // half, -7.25 % half, 7.25 % -half]", "[14.0,-15.0,0.25,-0.25]"),
            ("seven + half", "7.5"),
            ("[abs(-seven), abs(seven), min(seven, 3, 5), max(zero, seven)]", "[7,7,3,7]"),
            ("[abs(-0.0 * half), max(half, 2), float(seven)]", "[0.0,2.0,7.0]"),
            ("[int(-half * 5), int(yes), 0x1f, 1_000, -9223372036854775808]", "[-2,1,31,1000,-9223372036854775808]"),
            ("[1e3 * half, 2.5e-1]", "[500.0,0.25]"),
            ("9223372036854775807 + seven", "fault: overflow"),
            ("abs(-9223372036854775808 + zero)", "fault: overflow"),
            ("(-9223372036854775808 + zero) // -1", "fault: overflow"),
            ("int(1e19 * seven)", "fault: overflow"),
            ("seven // zero", "fault: division by zero"),
            ("half / zero", "fault: division by zero"),
        ],
    );
}

#[test]
fn times_and_durations() {
    check(
        "",
        &[
            ("noon + span", "\"2024-01-01T12:01:30Z\""),
            ("text(noon - (noon - 1h30m))", "\"90m\""),
            (
                "\"{span * 2} {2 * span} {span * half} {span / 4} {span // 4} {-span}\"",
                "\"3m 3m 45s 22500ms 22500ms -90s\"",
            ),
            ("text(1s * (half - 0.2))", "\"300ms\""),
            ("span / 1m", "1.5"),
            ("span // 1m", "1"),
            ("\"{span % 1m} {noon % 1d}\"", "\"30s 12h\""),
            ("noon > time(\"2024-01-01T00:00:00Z\")", "true"),
        ],
    );
}

#[test]
fn null_spreads_but_equality_sees_it() {
    check(
        "",
        &[
            ("[none + 1, three + 1, 1 + three * three, -none, max(none, 1), abs(three)]", "[null,4,10,null,null,3]"),
            ("[none < 1, three < 4, none in numbers, three in numbers]", "[null,true,null,true]"),
            (
                "[none == null, three == null, none == 1, none != 1, three == 3, none == none]",
                "[true,false,false,true,true,true]",
            ),
            ("[none ?? 1, three ?? 1, none ?? none ?? 2, seven ?? 1]", "[1,3,2,7]"),
            ("none ?? half", "0.5"),
            ("none ?? 1 + 1 == 2", "true"),
            ("three ?? seven // zero", "3"),
            ("let r = if no { { a: { b: 1 } } } else { null }; { r.a.b, ..r }", "{\"b\":null,\"a\":null}"),
            ("if let x = three { x + 1 } else { 0 }", "4"),
            ("if let x = none { x + 1 } else { 0 }", "0"),
            ("[sqrt(none), sqrt(three + 1)]", "[null,2.0]"),
            ("\"{none}\"", "\"null\""),
            ("text(none)", "null"),
        ],
    );
}

#[test]
fn logic_follows_sql_as_a_value_and_as_a_guard() {
    let values = [
        ("maybe_yes", Some(true)),
        ("maybe_no", Some(false)),
        ("unknown", None),
        ("yes", Some(true)),
        ("no", Some(false)),
    ];
    let mut cases = Vec::new();
    for (operator, decisive) in [("and", false), ("or", true)] {
        for (left, a) in values {
            let (mut forms, mut expected) = (Vec::new(), Vec::new());
            for (right, b) in values {
                let truth = if a == Some(decisive) || b == Some(decisive) { Some(decisive) } else { a.and(b) };
                let test = format!("({left} {operator} {right})");
                forms.push(format!("{test}, not {test}, if {test} {{ true }} else {{ false }}, if not {test} {{ true }} else {{ false }}"));
                expected.extend([truth, truth.map(|it| !it), Some(truth == Some(true)), Some(truth == Some(false))]);
            }
            cases.push((format!("[{}]", forms.join(", ")), serde_json::to_string(&expected).unwrap()));
        }
    }
    cases.push(("[no and 1 // zero == 0, yes or 1 // zero == 0, not seven == 7]".into(), "[false,true,false]".into()));
    check("", &cases.iter().map(|(body, expected)| (&**body, &**expected)).collect::<Vec<_>>());
}

#[test]
fn text() {
    check(
        "",
        &[
            (r#""{word}: {seven + 1} \{x\} {[half]}""#, r#""tappet: 8 {x} [0.5]""#),
            (r#""{if yes { "a{seven}" } else { '}' }}""#, r#""a7""#),
            (r#""\u{e9}\t\"" + word + '\d{2}'"#, r#""é\t\"tappet\\d{2}""#),
            (r#"["app" in word, "x" not in word, word.starts_with("ta"), word < "u"]"#, "[true,true,true,true]"),
            ("[word.len(), len(word), len(numbers)]", "[6,6,3]"),
        ],
    );
}

#[test]
fn records() {
    check(
        "event Point { x: float, y: float, note: text? }",
        &[
            ("let r = { seven, a: 1 }; { r.a, ..r, a: 2, word }", r#"{"a":2,"seven":7,"word":"tappet"}"#),
            ("{ a: seven, b: half } == { b: 0.5, a: 7.0 }", "true"),
            ("[{ a: 1, b: seven } < { a: 1, b: 8 }, { a: none } < { a: 0 }]", "[true,true]"),
            ("let p: Point = { y: seven, x: half }; p", r#"{"x":0.5,"y":7.0,"note":null}"#),
            ("let wide = { x: 1, y: seven, z: 3 }; let p: { y: int } = wide; p", r#"{"y":7}"#),
            ("{ time: seven, state: 1, end: 2, key: 3, if: 4 }.if", "4"),
            ("[{ a: seven, b: null }, { a: half, b: word }]", r#"[{"a":7.0,"b":null},{"a":0.5,"b":"tappet"}]"#),
        ],
    );
}

#[test]
fn lists_are_read() {
    check(
        "fn is_odd(n: int) -> bool { n % 2 == 1 }",
        &[
            (
                "[numbers[0], numbers[3], numbers[-1], numbers[none], numbers.back(), numbers.first()]",
                "[3,null,null,null,2,3]",
            ),
            (
                "[numbers.sorted(), numbers.reversed(), numbers.sorted_by(-.), sorted(numbers)]",
                "[[1,2,3],[2,1,3],[3,2,1],[1,2,3]]",
            ),
            (
                "[numbers.map(. * seven), numbers.filter(is_odd), numbers.filter((n) => n > none)]",
                "[[21,7,14],[3,1],[]]",
            ),
            ("numbers.map({ n: ., odd: is_odd(.) }).sorted_by(.odd).map(.n)", "[2,3,1]"),
            (
                "[numbers.any(. > 2), numbers.all(. > 2), numbers.all(. > 0), numbers.is_empty()]",
                "[true,false,true,false]",
            ),
            (
                "[numbers.sum(), numbers.min(), numbers.max(), [none, three].sum(), [none, three].min(), [none].max()]",
                "[6,1,3,3,3,null]",
            ),
            (
                "[seven in [1, 7], seven in [1, 2, 3, 4, 5, 6, 7, 8], half in [1, 2, 3, 4, 5, 6, 7], seven in []]",
                "[true,true,false,false]",
            ),
            ("[none in [1, null], three in [1, null]]", "[true,false]"),
            ("[range(seven - 4), range(5, seven), range(seven, 5)]", "[[0,1,2],[5,6],[]]"),
            ("let floats: list<float> = numbers; floats", "[3.0,1.0,2.0]"),
            ("numbers.map((a) => numbers.filter(. < a).len())", "[2,0,1]"),
        ],
    );
}
