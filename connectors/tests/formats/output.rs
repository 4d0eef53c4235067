use std::sync::Arc;

use tappet_connectors::{Destination, Location, OutputFormat, OutputSpec, ReadOptions, create};
use tappet_events::{EventRef, Rows, Sink, Type, Value, json, time};

use crate::support::*;

fn output(index: usize, name: &str, event: Type) -> OutputSpec {
    OutputSpec { index, name: name.to_owned(), event }
}

fn event(values: impl IntoIterator<Item = Value>) -> Value {
    Value::Record([Value::Time(time::parse_time(T).unwrap())].into_iter().chain(values).collect())
}

/// Writes `events`, each with the position of its output, in batches of two sizes, and insists on one result.
fn write(name: &str, format: Option<OutputFormat>, outputs: &[OutputSpec], events: &[(usize, Value)]) -> Vec<u8> {
    let mut rows = Rows::new(1);
    let mut places = Vec::new();
    for (output, value) in events {
        places.push((rows.words.len() as u32, outputs[*output].index as u32));
        rows.push_value(&outputs[*output].event, value);
    }
    let events: Vec<_> = places.into_iter().map(|(offset, stream)| EventRef { rows: &rows, offset, stream }).collect();
    let [single, whole] = [1, usize::MAX].map(|batch| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let mut sink = create(Destination::File(path.clone()), outputs, format).unwrap();
        let mut encoders = [sink.encoder(), sink.encoder()];
        for (number, batch) in events.chunks(batch).enumerate() {
            let mut bytes = Vec::new();
            encoders[number % 2].encode(batch, &mut bytes);
            sink.write(&bytes).and_then(|()| sink.flush()).unwrap();
        }
        sink.finish().unwrap();
        std::fs::read(path).unwrap()
    });
    assert_eq!(single, whole);
    whole
}

fn text(format: &str, outputs: &[OutputSpec], events: &[(usize, Value)]) -> String {
    String::from_utf8(write("out", format.parse().ok(), outputs, events)).unwrap().replace(T, "T")
}

fn value(ty: &Type, random: &mut Random) -> Value {
    match ty {
        Type::Optional(_) if random.below(3) == 0 => Value::Null,
        Type::Optional(inner) => value(inner, random),
        Type::Int => Value::Int(some_int(random)),
        Type::Duration => Value::Duration(some_int(random)),
        Type::Float => Value::Float(if random.below(9) == 0 { f64::NAN } else { some_int(random) as f64 / 1e3 }),
        Type::Bool => Value::Bool(random.below(2) == 0),
        Type::Text => Value::text(&some_text(random)),
        Type::Time if random.below(50) == 0 => Value::Time(random.pick(&[i64::MIN, i64::MIN + 1, i64::MAX, 0, -1])),
        Type::Time => Value::Time(some_int(random) / 10i64.pow(random.pick(&[0, 3, 6, 9])) * random.pick(&[1, 1, -1])),
        Type::Record(fields) => Value::Record(fields.iter().map(|field| value(&field.ty, random)).collect()),
        _ => Value::List((0..random.below(3)).map(|_| value(ty.element().unwrap(), random)).collect()),
    }
}

#[test]
fn json_lines_spell_every_value_the_one_way() {
    let inner = Type::record([("at", ty("time?")), ("none", Type::unit().optional()), ("n", ty("int"))]);
    let event = Type::record([
        ("time", ty("time")),
        ("a_name_that_is_longer_than_the_thirty_two_bytes_of_one_step_or_even_two", ty("int?")),
        ("text", ty("text")),
        ("inner", inner.clone().optional()),
        ("list", Type::List(Arc::new(inner))),
        ("wait", ty("duration")),
        ("ratio", ty("float?")),
        ("ok", ty("bool")),
        ("last", Type::unit()),
    ]);
    let mut random = Random(5);
    let mut events: Vec<_> = (0..4000).map(|_| (0, value(&event, &mut random))).collect();
    let expected = |events: &[(usize, Value)], ty| {
        events.iter().map(|(_, it)| json::value_text(ty, it) + "\n").collect::<String>()
    };
    assert_eq!(text("jsonl", &[output(2, "out", event.clone())], &events), expected(&events, &event));

    // Times within one minute, and every length of int, take the short ways.
    let event = spec("time:time n:int").event;
    let near = |random: &mut Random| {
        let (unit, digits) = (10i64.pow(random.below(10) as u32), 10usize.pow(random.below(10) as u32));
        Value::Record(vec![
            Value::Time(random.below(70_000_000_000) / unit * unit),
            Value::Int(random.below(digits) as i64),
        ])
    };
    events = (0..4000).map(|_| (0, near(&mut random))).collect();
    assert_eq!(text("jsonl", &[output(0, "out", event.clone())], &events), expected(&events, &event));
}

#[test]
fn outputs_that_share_a_sink_are_named_in_every_format() {
    let pair = Type::record([("x", Type::Int), ("y", ty("text?"))]);
    let outputs = [
        output(3, "a", spec("n:int stream:text").event),
        output(1, "b", spec_of(vec![("pair", pair.optional()), ("n", Type::Float)]).event),
    ];
    let events = [
        (0, event([Value::Int(-1), Value::text("日本 \u{1b}[2J")])),
        (1, event([Value::Record(vec![Value::Int(200), Value::Null]), Value::Float(0.5)])),
    ];
    let objects = [
        r#"{"time":"T","stream":"a","n":-1,"stream_":"日本 \u001b[2J"}"#,
        r#"{"time":"T","stream":"b","pair":{"x":200,"y":null},"n":0.5}"#,
    ];
    assert_eq!(text("jsonl", &outputs, &events), objects.join("\n") + "\n");
    assert_eq!(text("json", &outputs, &events), format!("[\n{}\n]\n", objects.join(",\n")));
    let csv = "time,stream,n,stream_,pair.x,pair.y\nT,a,-1,日本 \u{1b}[2J,,\nT,b,0.5,,200,\n";
    assert_eq!(text("csv", &outputs, &events), csv);
    assert_eq!(text("tsv", &outputs, &events), csv.replace(',', "\t"));
    let lines = "T stream=a n=-1 stream_=\"日本 \\u{1b}[2J\"\nT stream=b n=0.5 pair.x=200 pair.y=\n";
    assert_eq!(text("lines", &outputs, &events), lines);
    let table = [
        "time                  stream    n  stream_         pair.x  pair.y",
        "────────────────────  ──────  ───  ──────────────  ──────  ──────",
        "T  a        -1  日本 \\u{1b}[2J",
        "T  b       0.5                     200  null\n",
    ];
    assert_eq!(text("table", &outputs, &events), table.join("\n"));
    let sink = create(Destination::Writer(Box::new(Vec::new())), &outputs, None).unwrap();
    assert_eq!((sink.outputs(), sink.notices().len()), (&[3, 1][..], 1));
}

#[test]
fn no_events_are_still_a_sound_file() {
    let outputs = [output(0, "out", spec("n:int").event)];
    let texts = ["jsonl", "json", "csv", "lines", "table"].map(|format| text(format, &outputs, &[]));
    assert_eq!(texts, ["", "[]\n", "time,n\n", "", ""]);
}

#[test]
fn text_never_becomes_a_formula_and_numbers_stay_numbers() {
    let outputs = [output(0, "out", spec("v:text").event)];
    for (given, cell) in [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("+cmd|x", "'+cmd|x"),
        (" =1", "\"' =1\""),
        ("\t1", "\"'\t1\""),
        ("＝1", "'＝1"),
        ("a;=1", "\"a;=1\""),
        ("say \"=1\"", "\"say \"\"=1\"\"\""),
        ("-12.5", "-12.5"),
        ("-", "-"),
    ] {
        assert_eq!(text("csv", &outputs, &[(0, event([Value::text(given)]))]), format!("time,v\nT,{cell}\n"));
    }
    assert_eq!(text("lines", &outputs, &[(0, event([Value::text("a b\nc")]))]), "a b\\nc\n");
}

#[test]
fn what_is_written_reads_back_by_the_files_name() {
    let spec = spec("time:time n:int? text:text ok:bool wait:duration");
    let mut random = Random(6);
    let fields =
        |random: &mut Random| spec.event.fields()[1..].iter().map(|it| value(&it.ty, random)).collect::<Vec<_>>();
    let mut events: Vec<_> = (0..300).map(|_| (0, event(fields(&mut random)))).collect();
    events.retain(|(_, event)| !json::value_text(&spec.event, event).contains("\"text\":\"\\t"));
    let outputs = [output(0, "out", spec.event.clone())];
    let read_back = |name: &str| {
        let location = Location::Bytes { name: name.to_owned(), bytes: write(name, None, &outputs, &events) };
        read_once(location, std::slice::from_ref(&spec), &ReadOptions::default()).items
    };
    let expected = read_back("x.jsonl");
    assert!(expected.len() == events.len() && expected.iter().all(|item| item.starts_with(T)));
    for name in ["x.json", "x.csv", "x.tsv", "x.csv.gz", "x.jsonl.zst"] {
        assert_eq!(read_back(name), expected, "{name}");
    }
}

#[test]
fn a_long_table_is_written_as_it_goes_and_its_columns_grow() {
    let outputs = [output(0, "out", spec("n:int").event)];
    let events: Vec<_> = (0..150).map(|n| (0, event([Value::Int(n)]))).collect();
    let table = text("table", &outputs, &events);
    let lines: Vec<_> = table.lines().collect();
    assert_eq!([lines[2], lines[101], lines[102]], ["T   0", "T  99", "T  100"]);
}

#[test]
fn a_closed_pipe_keeps_its_kind() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut sink = create(Destination::Writer(Box::new(writer)), &[output(0, "out", spec("").event)], None).unwrap();
    let error = sink.write(b"{}\n").and_then(|()| sink.flush()).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::BrokenPipe);
}
