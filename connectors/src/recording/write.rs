//! Turns entries into lines.

use tappet_events::json::{write_float, write_int, write_text};
use tappet_events::time::{duration_text, write_time};
use tappet_events::{Entry, InputSpec, Reject, Row, Rows, Type, Value};

use super::{SIGNATURE, VERSION};

pub struct Recorder {
    /// The start of each input's lines, and the type of its events.
    inputs: Vec<(Vec<u8>, Type)>,
    now: i64,
}

impl Recorder {
    /// `now` is the clock before the first entry that it will be given.
    pub fn new<'a>(inputs: impl IntoIterator<Item = &'a InputSpec>, now: i64) -> Recorder {
        let input = |spec: &InputSpec| {
            let mut start = b"{\"input\":".to_vec();
            write_text(spec.name.as_bytes(), &mut start);
            (start, spec.event.clone())
        };
        Recorder { inputs: inputs.into_iter().map(input).collect(), now }
    }

    /// Appends the line with which a recording starts.
    pub fn header(out: &mut Vec<u8>) {
        out.extend_from_slice(format!("{{\"{SIGNATURE}\":{VERSION}}}\n").as_bytes());
    }

    /// Appends the lines of an entry that leaves the clock at `now`.
    pub fn add(&mut self, now: i64, entry: Entry<'_>, out: &mut Vec<u8>) {
        let before = std::mem::replace(&mut self.now, now);
        if now > before && !matches!(entry, Entry::Event { .. }) {
            out.extend_from_slice(b"{\"tick\":");
            write_quoted_time(now, out);
            out.extend_from_slice(b"}\n");
        }
        match entry {
            Entry::Event { input, row } => {
                let (start, ty) = &self.inputs[input];
                out.extend_from_slice(start);
                if now != before.max(row.time()) {
                    out.extend_from_slice(b",\"now\":");
                    write_quoted_time(now, out);
                }
                out.extend_from_slice(b",\"event\":");
                write_row(ty, row, out);
            }
            Entry::Reject(reject) => write_reject(reject, out),
            Entry::End => out.extend_from_slice(b"{\"end\":true"),
            Entry::Tick => return,
        }
        out.extend_from_slice(b"}\n");
    }
}

fn write_quoted_time(time: i64, out: &mut Vec<u8>) {
    out.push(b'"');
    write_time(time, out);
    out.push(b'"');
}

fn write_reject(reject: &Reject, out: &mut Vec<u8>) {
    out.extend_from_slice(format!("{{\"reject\":\"{}\",\"line\":{}", reject.kind, reject.place.line).as_bytes());
    let texts = [
        ("file", Some(&*reject.place.file)),
        ("stream", reject.stream.as_deref()),
        ("field", reject.field.as_deref()),
        ("cause", Some(&*reject.cause)),
        ("record", reject.record.as_deref()),
    ];
    for (name, text) in texts.into_iter().filter_map(|(name, text)| Some((name, text?))) {
        out.extend_from_slice(format!(",\"{name}\":").as_bytes());
        write_text(text.as_bytes(), out);
    }
}

fn write_row(ty: &Type, row: Row<'_>, out: &mut Vec<u8>) {
    let word = || row.words[0];
    match ty {
        Type::Int => write_int(word() as i64, out),
        Type::Bool => out.extend_from_slice(if word() != 0 { b"true" } else { b"false" }),
        Type::Float => match f64::from_bits(word()) {
            number if number.is_finite() => write_float(number, out),
            number => write_text(number.to_string().as_bytes(), out),
        },
        Type::Text => write_text(row.text(), out),
        Type::Time => write_quoted_time(word() as i64, out),
        Type::Duration => write_text(duration_text(word() as i64).as_bytes(), out),
        Type::Optional(_) if word() == 0 => out.extend_from_slice(b"null"),
        Type::Optional(inner) => write_row(inner, row.skip(1), out),
        Type::Record(fields) => {
            let mut rest = row;
            write_each(*b"{}", fields.iter(), out, |field, out| {
                write_text(field.name.as_bytes(), out);
                out.push(b':');
                write_row(&field.ty, rest, out);
                rest = rest.skip(field.ty.words());
            });
        }
        _ => match (row.to_value(ty), ty) {
            (Value::Map(entries), Type::Map(keys, values)) => write_each(*b"[]", &entries, out, |(key, value), out| {
                write_each(*b"[]", [(keys, key), (values, value)], out, |(ty, value), out| write_value(ty, value, out));
            }),
            (Value::List(items), Type::List(element) | Type::Queue(element)) => {
                write_each(*b"[]", &items, out, |item, out| write_value(element, item, out));
            }
            (Value::Set(items), Type::Set(element)) => {
                write_each(*b"[]", &items, out, |item, out| write_value(element, item, out));
            }
            _ => unreachable!("no event holds a {ty}"),
        },
    }
}

fn write_value(ty: &Type, value: &Value, out: &mut Vec<u8>) {
    let mut rows = Rows::new(ty.words());
    rows.push_value(ty, value);
    write_row(ty, Row { words: &rows.words, heap: &rows.heap }, out);
}

fn write_each<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        write(item, out);
    }
    out.push(close);
}
