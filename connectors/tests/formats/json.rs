use std::sync::Arc;

use tappet_connectors::ReadOptions;
use tappet_events::{InputSpec, Type, Value};

use crate::support::*;

fn values(ty: &str, values: &[&str]) -> Read {
    read("x.jsonl", values.iter().map(|value| format!("{{\"v\":{value}}}\n")).collect::<String>(), &format!("v:{ty}"))
}

#[test]
fn ints_are_exact_or_rejected() {
    let (min, max) = ("-9223372036854775808", "9223372036854775807");
    values(
        "int",
        &["9007199254740993", min, max, "12.0", "9.007199254740993e15", "\" 42 \"", "\"1,234\"", "-0", "0e999"],
    )
    .is(&["9007199254740993", min, max, "12", "9007199254740993", "42", "1234", "0", "0"]);
    values("int", &["9223372036854775808", "1.5", "1e99999999999999999999", "true", "null", "[1]", "\"\"", "01"]).is(
        &[
            "! 1 invalid v: \"9223372036854775808\" does not fit in an int",
            "! 2 invalid v: expected an int, found \"1.5\"; declare the field as `float`",
            "! 3 invalid v: \"1e99999999999999999999\" does not fit",
            "! 4 invalid v: expected an int, found true",
            "! 5 invalid v: it is null; declare the field `int?`",
            "! 6 invalid v: expected an int, found an array",
            "! 7 invalid v: expected an int, found \"\"",
            "! 8 malformed: bad JSON at character 7: expected `,` or `}`, found \"1}\"",
        ],
    );
}

#[test]
fn other_scalars_are_read_as_they_are_meant() {
    values("float?", &["1", "\"2.5\"", "\"n/a\"", "\"\"", "1e999", "NaN", "\"12 kg\""]).is(&[
        "1.0",
        "2.5",
        "null",
        "null",
        "! 5 invalid v: \"1e999\" is too large",
        "! 6 malformed",
        "! 7 invalid",
    ]);
    values("bool", &["true", "\"No\"", "1", "2"]).is(&["true", "false", "true", "! 4 invalid v: expected true or"]);
    values("text", &["1.50", "\"\\ud83d\"", "{}"]).is(&["1.50", "! 2 malformed", "! 3 invalid v: expected text"]);
    values("duration", &["\"1h30m\"", "\"PT5M\"", "\"01:00:30\"", "\"90 seconds\"", "5", "\"10:30\""]).is(&[
        "90m",
        "5m",
        "3630s",
        "90s",
        "! 5 invalid v: 5 has no unit",
        "! 6 invalid",
    ]);
}

#[test]
fn a_reject_has_its_line_and_text_and_the_rest_goes_on() {
    let text =
        "{\"a\":1}\r\n\n  \n{\"a\":\n// note\n{\"a\":2,\"a\":3}\n{\"A\":4}\n{\"b\":1}\n{\"a\":5}{\"a\":6}\n{\"a\":7}";
    let read = read("x.jsonl", text, "a:int");
    read.is(&[
        "1",
        "! 4 malformed: the JSON is cut short",
        "! 5 malformed: expected a JSON object",
        "! 6 invalid a: it appears twice",
        "! 7 invalid a: it is missing; did you mean `from \"A\"`?",
        "! 8 invalid a: it is missing; declare the field `int?`",
        "! 9 malformed: bad JSON at character 8: expected the end of the record",
        "7",
    ]);
    assert_eq!(read.origins[..2], [(1, "{\"a\":1}".to_owned()), (4, "{\"a\":".to_owned())]);
    assert_eq!(read.origins[7].0, 10);
}

#[test]
fn a_bad_first_line_does_not_hide_the_format() {
    for first in ["oops", "oops, not JSON", "{\"a\":", "```json", "[2024] started"] {
        read("stdin", format!("{first}\n{{\"a\":1}}\n{{\"a\":2}}\n"), "a:int").is(&["! 1 malformed", "1", "2"]);
    }
    read("stdin", "", "a:int").is(&[]);
}

#[test]
fn paths_reach_into_objects_and_arrays() {
    let text = r#"{"g":{"at":[1,[2,3]],"a.b":4}}
{"g.at.0":5}
{"g":null}
{"g":{"at":{"0":6}}}"#;
    read("x", text, r#"x:int?:g.at.0 y:int?:g.at[1][1] z:int?:g["a.b"] again:text?:g.at[0]"#).is(&[
        "1 3 4 1",
        "5 null null null",
        "null null null null",
        "6 null null 6",
    ]);
}

#[test]
fn defaults_fill_what_is_missing() {
    let mut spec = spec("a:int b:text c:int?");
    let defaults = [Value::Int(1), Value::text("a default that is not inline"), Value::Int(3)];
    spec.fields[1..].iter_mut().zip(defaults).for_each(|(field, default)| field.default = Some(default));
    read_with("x", "{}\n{\"a\":null,\"b\":\"\",\"c\":null}", &[spec], &ReadOptions::default())
        .is(&["1 a default that is not inline 3", "1  null"]);
}

#[test]
fn an_optional_field_spelt_otherwise_is_noticed() {
    let read = read("x", "{\"id\":1,\"City\":\"Oslo\"}", "id:int city:text?");
    assert_eq!(read.notices, ["x: \"City\" is not read into `city`, as names in JSON must match exactly; see `from`"]);
    assert!(crate::support::read("x", "{\"E\":1,\"e\":2}", "e:int?").is(&["2"]).notices.is_empty());
}

#[test]
fn records_and_collections_nest() {
    let point = Type::record([("x", Type::Int), ("label", ty("text?"))]);
    let specs = [spec_of(vec![
        ("at", point.clone().optional()),
        ("path", Type::List(Arc::new(point)).optional()),
        ("tags", Type::Set(Arc::new(Type::Text)).optional()),
        ("seen", Type::Map(Arc::new(Type::Int), Arc::new(Type::Time)).optional()),
    ])];
    let text = r#"{"at":{"x":1},"path":[{"x":2,"label":"b"}],"tags":["z","a","z"],"seen":{"10":1704067200}}
{"at":null,"path":[]}
{"at":{"label":"no x"}}
{"path":[{"x":1},{"x":"y"}]}
{"at":5}"#;
    read_with("x", text, &specs, &ReadOptions::default()).is(&[
        r#"{"x":1,"label":null} [{"x":2,"label":"b"}] ["a","z"] {"10":"2024-01-01T00:00:00Z"}"#,
        "null [] null null",
        "! 3 invalid at.x: it is missing",
        "! 4 invalid path: at index 1: in `x`: expected an int, found \"y\"",
        "! 5 invalid at: expected an object, found 5",
    ]);
    read_with("x.csv", "at.x,at.label,path,tags,seen\n1,,,\"[\"\"a\"\"]\",\n,,[],,\n", &specs, &ReadOptions::default())
        .is(&[r#"{"x":1,"label":null} null ["a"] null"#, "null [] null null"]);
}

#[test]
fn a_stream_field_tells_inputs_apart() {
    let named = |name: &str, fields| InputSpec { name: name.to_owned(), ..spec(fields) };
    let specs = [named("a", "n:int"), named("b", "word:text")];
    let text = "{\"stream\":\"b\",\"word\":\"x\"}\n{\"n\":1,\"stream\":\"a\"}\n{\"stream\":\"c\"}\n{\"n\":2}\n{\"stream\":\"c\"";
    read_with("x", text, &specs, &ReadOptions::default()).is(&[
        "b x",
        "a 1",
        "! 3 invalid stream: expected the name of an input (`a`, `b`), found \"c\"",
        "! 4 invalid stream: expected the name of an input (`a`, `b`), found none",
        "! 5 malformed",
    ]);
    read_with("x", "n,Stream,word\n,b,x\n1,a,\n", &specs, &ReadOptions::default()).is(&["b x", "a 1"]);
    read_with("x", "n,word\n1,x\n", &specs, &ReadOptions::default()).fails("no column `stream`");
}

#[test]
fn documents_are_found_by_their_content() {
    for text in [
        "[{\"a\":1},{\"a\":2}]",
        "\n[\n  {\n    \"a\": 1\n  },\n  {\"a\": 2, \"s\": \"]}\\\"\\\\\"}\n]\n",
        "{\n \"a\": 1\n}\n{\n \"a\": 2\n}",
        "[{\"a\":1}]\n[]\n[{\"a\":2}]",
        "{\"links\":[{\"b\":0},{},{}],\"data\":{\"rows\":[{\"a\":1},{\"a\":2}]},\"count\":2}",
        "{\"page\":[{\"a\":1}]}\n{\"page\":[{\"a\":2}]}",
    ] {
        read("stdin", text, "a:int").is(&["1", "2"]);
    }
    read("x.json", "{\"type\":\"FeatureCollection\",\"features\":[]}", "a:int").is(&[]);
    read("x.json", "{\"a\":1,\"items\":[{\"a\":5}]}\n{\"a\":2}", "a:int").is(&["1", "2"]);
    let at = |path: &str| options(|it| it.records = Some(path.to_owned()));
    let text = "{\"a\":0,\"r\":[{\"x\":[{\"a\":9}]},{\"x\":[{\"a\":1}]}]}";
    read_with("x", text, &[spec("a:int")], &at("r[1].x")).is(&["1"]);
    read_with("x", text, &[spec("a:int")], &at("rows")).fails("no array of records at \"rows\"");
}

#[test]
fn a_bad_element_is_rejected_and_a_broken_document_is_an_error() {
    read("x", "[{\"a\":1},\n7,\n{\"a\":x},\n{\"a\":2}]", "a:int").is(&["1", "! 2 malformed", "! 3 malformed", "2"]);
    read("x", "[{\"a\":1},\n{\"a\":\n2", "a:int").has(&["1"]).fails("x:2: the JSON is cut short");
    read("x", "[{\"a\":1}\n", "a:int").has(&["1"]).fails("cut short: expected `,` or `]`");
    read("x", "[{\"a\":1},\n]", "a:int").has(&["1"]).fails("x:2: bad JSON: expected a value");
    read("x", "[{\"a\":1},{\"a\n}]", "a:int").has(&["1"]).fails("x:1: bad JSON: a string has no closing quote");
}

#[test]
fn long_and_deep_records_are_rejected_alone() {
    let limits = options(|it| (it.record_bytes_max, it.nesting_max) = (40, 3));
    let padded = |length: usize| format!("{{\"a\":1,\"pad\":\"{}\"}}", "x".repeat(length - 16));
    let records = [padded(40), padded(41), padded(900), "{\"b\":[[]],\"a\":2}".into(), "{\"b\":[[[]]],\"a\":3}".into()];
    let too_long = |line| format!("! {line} malformed: the record is longer than 40 bytes; see `--max-record`");
    for text in [records.join("\r\n"), format!("[{}]", records.join(",\n"))] {
        read_with("x", text, &[spec("a:int")], &limits).is(&[
            "1",
            &too_long(2),
            &too_long(3),
            "2",
            "! 5 malformed: the JSON is nested more than 3 levels",
        ]);
    }
    let deepest = format!("{{\"a\":{}", "[".repeat(100_000));
    let lists = spec_of(vec![("a", Type::List(Arc::new(Type::Int)))]);
    read_once(file("x", deepest), &[lists], &options(|it| it.nesting_max = 1000)).is(&["! 1 malformed"]);
    read_once(file("x", ""), &[spec("a:int")], &options(|it| it.nesting_max = 1001)).fails("from 1 to 1000");
}

#[test]
fn short_records_of_a_wide_type_do_not_take_memory_without_bound() {
    let wide = Type::record((0..600).map(|index| (format!("f{index}"), ty("text?")))).optional();
    let lists = spec_of(vec![("a", Type::List(Arc::new(wide.clone())))]);
    read_once(
        file("x", format!("{{\"a\":[{}null]}}\n{{\"a\":[null]}}", "null,".repeat(10_000))),
        &[lists],
        &options(|_| {}),
    )
    .is(&["! 1 invalid a: with its null and missing values it would take more than 134217728 bytes", "[null]"]);

    let mut source = start(file("x", "{}\n".repeat(10_000)), &[spec_of(vec![("a", wide)])], &options(|_| {})).unwrap();
    let events = next(&mut source).unwrap().unwrap().len();
    assert!((1..4_000).contains(&events), "{events}");
}

#[test]
fn a_name_that_comes_twice_in_a_collection_is_rejected() {
    let lists = spec_of(vec![("a", Type::List(Arc::new(Type::record([("n", Type::Int)]))))]);
    let text = "{\"a\":[{\"n\":1,\"m\":2,\"m\":3}]}\n{\"a\":[{\"n\":1,\"n\":2}]}";
    read_with("x", text, &[lists], &options(|_| {}))
        .is(&["[{\"n\":1}]", "! 2 invalid a: at index 0: `n` appears twice"]);
}

/// A copy of the name for each array would be 25 GB.
#[test]
fn the_records_are_found_among_many_arrays_under_a_long_name() {
    let text = format!("{{\"{}\":{{{}\"rows\":[{{\"a\":1}}]}}}}", "x".repeat(400_000), "\"b\":[],".repeat(60_000));
    read_once(file("x", text), &[spec("a:int")], &options(|_| {})).is(&["1"]);
}
