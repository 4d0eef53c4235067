//! Any bytes as a file of records: JSON Lines, JSON, CSV, TSV, log lines, compressed files and recordings.
//!
//! The first three bytes choose the check, the input's declaration and the options.

#![no_main]

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::thread;

use libfuzzer_sys::fuzz_target;
use serde_json::Value as Json;
use tappet_connectors::{
    BufferReader, InputFormat, JsonDecoder, MessageReader, ReadOptions, Recording, Stated, infer, split,
};
use tappet_events::wait::thread_waker;
use tappet_events::{InputSpec, Rows, Source, Type, Value, json};
use tappet_fuzz::formats::{Read, file, pipe, read_once, spec, spec_of};
use tappet_fuzz::{seeds, watchdog};

const CUT: u8 = 0;
const SERDE: u8 = 1;
const INFER: u8 = 2;
const SENT: u8 = 3;
const RECORDING: u8 = 4;

const NAMES: [&str; 4] = ["x", "x.json", "x.jsonl", "x.tsv"];
const LOG: &str = r"^(?<time>\w+ +\d+ [\d:]+) \S+ \w+\[(?<id>\d+)\]: (?<name>.*)";
const OBJECT: &str = r#"{"id":7,"name":"é\u00e9\ud83d\ude00\n","ratio":-1.5e3,"ok":true,"place":{"city":"Oslo"},"list":[1,2],"tags":{"a":[0.5,null]}}"#;
const TABLE: &str = "ID;Name;ratio;ok;place.city;list\r\n1;\"a\"\"\nb\";1.234,5;yes;Oslo;[1,2]\n2;c;1,234;n;;[]\n";
/// `id,name\n1,a\n`, in a block that is not compressed.
const GZIP: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x0c\0\xf3\xffid,name\n1,a\n\0\0\0\0\x0c\0\0\0";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd\x20\x0c\x61\0\0id,name\n1,a\n";

static SPECS: LazyLock<[InputSpec; 4]> = LazyLock::new(|| {
    let list = |element| Type::List(Arc::new(element));
    let tags = Type::Map(Arc::new(Type::Text), Arc::new(list(Type::Float.optional())));
    let place = Type::record([("city", Type::Text.optional())]);
    let nested = [("id", Type::Int), ("place", place), ("list", list(Type::Int)), ("tags", tags)];
    let zone = Some("Europe/Berlin".to_owned());
    [
        spec("id:int name:text ratio:float? ok:bool? city:text?:place.city second:int?:list[1]"),
        spec_of(nested.map(|(name, ty)| (name, ty.optional())).into()),
        InputSpec { zone, year: Some(2024), ..spec("time:time price:float? symbol:text?") },
        InputSpec { matching: Some(LOG.to_owned()), year: Some(2024), ..spec("time:time id:int name:text") },
    ]
});

fuzz_target!(init: seeds::plant("records", first_inputs()), |data: &[u8]| {
    watchdog::reset();
    let &[check, choice, size, ref bytes @ ..] = data else { return };
    let (spec, name) = (&SPECS[usize::from(choice % 4)], NAMES[usize::from(choice / 4 % 4)]);
    match check {
        CUT => check_cuts(name, bytes, spec, choice / 16, size),
        SERDE => check_against_serde(bytes),
        INFER => check_inference(name, bytes),
        SENT => check_sent(name, bytes, spec),
        RECORDING => read_recording(bytes),
        _ => {}
    }
});

fn first_inputs() -> Vec<Vec<u8>> {
    let wide: Vec<u8> = TABLE.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("{OBJECT}\n{OBJECT}\n"),
        format!("{{\"rows\": [\n{OBJECT},\n{OBJECT}]}}"),
        TABLE.to_owned(),
        TABLE.replace(';', "\t"),
    ];
    let own = texts.map(Vec::from).into_iter().chain([wide, GZIP.into(), ZSTD.into()]);
    let mut samples: Vec<_> = own.flat_map(|bytes| [(0, bytes.clone()), (1, bytes)]).collect();
    for (choice, extension) in [(2, "csv"), (2, "json"), (2, "jsonl"), (3, "log")] {
        samples.extend(seeds::files(&["examples"], extension).into_iter().map(|bytes| (choice, bytes)));
    }
    let mut inputs = vec![
        seeds::tagged(&[SERDE, 0, 0], OBJECT),
        seeds::tagged(
            &[RECORDING, 0, 0],
            "{\"tappet_recording\":1}\n{\"tick\":\"2024-01-01T00:00:00Z\"}\n{\"input\":\"events\",\"event\":{\"time\":\"2024-01-01T00:00:01Z\",\"id\":1,\"place\":null,\"list\":[1],\"tags\":[[\"a\",[\"NaN\"]]]}}\n",
        ),
        seeds::tagged(&[RECORDING, 0, 0], seeds::file("cli/tests/live/version-1/recording.jsonl")),
    ];
    for (choice, bytes) in samples {
        inputs.extend([CUT, INFER, SENT].map(|check| seeds::tagged(&[check, choice, 7], &bytes)));
    }
    inputs
}

/// Events, lines and rejects do not depend on how the bytes are cut into chunks.
fn check_cuts(name: &str, bytes: &[u8], spec: &InputSpec, choice: u8, size: u8) {
    let mut options = ReadOptions::default();
    match choice {
        1 => options.record_bytes_max = 40,
        2 => options.nesting_max = 2,
        3 => options.encoding = Some("shift_jis".to_owned()),
        4 => options.records = Some("rows".to_owned()),
        5 => options.format = Some(InputFormat::Csv),
        _ => {}
    }
    let read = |options: &ReadOptions| {
        let location = if size < 128 { file(name, bytes) } else { pipe(name, bytes) };
        // Which of two notices on one topic is kept depends on the chunks.
        Read { notices: Vec::new(), ..read_once(location, std::slice::from_ref(spec), options) }
    };
    let whole = read(&options);
    options.chunk_bytes = NonZeroUsize::MIN.saturating_add(usize::from(size % 128));
    assert_eq!(read(&options), whole);
}

/// An object is read only if serde_json reads it, with the same values, and is refused only for its fields.
fn check_against_serde(bytes: &[u8]) {
    let spec = spec("id:int? name:text? ratio:float? ok:bool?");
    let mut rows = Rows::new(spec.event.words());
    let outcome = JsonDecoder::new(&spec).unwrap().decode(bytes, &mut rows);
    let is_json = str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
    assert!(is_json || outcome.is_err(), "it is not JSON, but was read");
    let Ok(Json::Object(members)) = serde_json::from_slice(bytes) else { return };
    if let Err(cause) = outcome {
        return assert!(cause.starts_with("field `"), "it is JSON, but: {cause}");
    }
    let Value::Record(values) = rows.row(0).to_value(&spec.event) else { panic!("an event is a record") };
    for (field, found) in spec.event.fields().iter().zip(&values).skip(1) {
        let expected = match (field.ty.required(), members.get(&*field.name).unwrap_or(&Json::Null)) {
            (_, Json::Null) => Value::Null,
            (Type::Int, Json::Number(number)) if number.is_i64() => Value::Int(number.as_i64().unwrap()),
            (Type::Float, Json::Number(number)) => Value::Float(number.as_f64().unwrap()),
            (Type::Bool, Json::Bool(truth)) => Value::Bool(*truth),
            (Type::Text, Json::String(text)) => {
                assert_eq!(serde_json::from_str::<String>(&json::value_text(&field.ty, found)).unwrap(), *text);
                Value::text(text)
            }
            _ => continue,
        };
        assert_eq!(*found, expected, "in `{}`", field.name);
    }
}

/// Whatever `infer` writes compiles.
fn check_inference(name: &str, bytes: &[u8]) {
    let Ok(text) = infer(file(name, bytes), &ReadOptions::default()) else { return };
    if let Err(error) = tappet::Compiler::new().compile_text("inferred.flow", &text) {
        panic!("{text}\n{error}");
    }
}

/// As a broker's messages, and as pieces that `tappet send` posts, which give the events that the file does.
fn check_sent(name: &str, bytes: &[u8], spec: &InputSpec) {
    let (options, specs) = (ReadOptions::default(), std::slice::from_ref(spec));
    let messages = (1..).zip(bytes.split(|&byte| byte == 0));
    let block = MessageReader::new("topic", &[spec], &options).unwrap().read(&"topic".into(), messages);
    assert!(block.rejects.iter().all(|(before, _)| *before <= block.len()));

    let (mut reader, mut posted) = (BufferReader::new(spec).unwrap(), Read::default());
    let outcome = split(file(name, bytes), spec, &options, &mut |piece| {
        let stated = Stated { format: Some(piece.format), decimal: piece.decimal };
        reader.read(name, &[piece.head, piece.records].concat(), stated, &mut |mut block| {
            block.rejects.clear();
            posted.add(&block, specs);
        });
        true
    });
    let whole = read_once(file(name, bytes), specs, &options);
    if outcome.is_ok() && whole.error.is_none() && !whole.items.iter().any(|item| item.starts_with("! ")) {
        assert_eq!(posted.items, whole.items);
    }
}

fn read_recording(bytes: &[u8]) {
    let (spec, waker) = (&SPECS[1], thread_waker());
    let Ok(mut recording) = Recording::open(file("x", bytes), vec![spec.clone()]) else { return };
    loop {
        match recording.poll(&waker) {
            Poll::Pending => thread::park(),
            Poll::Ready(Ok(Some(block))) => {
                let rows = &block.rows[0];
                assert!((0..rows.len()).all(|row| rows.row(row).to_value(&spec.event).fits(&spec.event)));
            }
            Poll::Ready(_) => return,
        }
    }
}
