//! An event's body: its stream's name and its fields, each labelled, as a producer does not know the rules' types.
//!
//! It is a byte for the name's length, the name, and then for each field that is not null: four bytes of a hash of its
//! name, a byte for its type, its length in base 128, and its value. `time` travels beside the body, and `producer`
//! comes from the MAC, so neither is in it.

use std::sync::Arc;

use tappet_events::{InputSpec, Row, Rows, Type, Value, wire};

/// The field that always holds the name of the producer that sent the event.
pub const PRODUCER: &str = "producer";

const INT: u8 = 0;
const FLOAT: u8 = 1;

struct Column {
    name: Arc<str>,
    ty: Type,
    tag: [u8; 4],
    kind: u8,
    /// Its first word in a row.
    offset: usize,
    is_producer: bool,
    default: Option<Value>,
}

/// How the events of one input are written as bodies and read back.
pub struct Codec {
    stream: String,
    columns: Vec<Column>,
    width: usize,
}

fn kind_of(ty: &Type) -> u8 {
    let scalars = [Type::Int, Type::Float, Type::Bool, Type::Text, Type::Time, Type::Duration];
    let other = || blake3::hash(ty.to_string().as_bytes()).as_bytes()[0] | 0x80;
    scalars.iter().position(|scalar| scalar == ty).map_or_else(other, |kind| kind as u8)
}

/// The input as a producer reads it, whose data need not say who the producer is.
pub fn as_produced(spec: &InputSpec) -> InputSpec {
    let mut spec = spec.clone();
    if let Some(index) = spec.event.field_index(PRODUCER).filter(|&index| spec.event.fields()[index].ty == Type::Text) {
        spec.fields[index].default.get_or_insert(Value::text(""));
    }
    spec
}

/// The name of a body's stream, and its fields.
pub fn split(body: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&length, rest) = body.split_first()?;
    rest.split_at_checked(length.into())
}

/// Takes one field: its tag, its kind and its value.
fn take_field<'a>(fields: &mut &'a [u8]) -> Option<([u8; 4], u8, &'a [u8])> {
    let (&[a, b, c, d, kind], mut rest) = fields.split_first_chunk()?;
    let mut length = 0;
    for shift in [0, 7, 14, 21] {
        let byte = *rest.split_off_first()?;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            let value;
            (value, *fields) = rest.split_at_checked(length)?;
            return Some(([a, b, c, d], kind, value));
        }
    }
    None
}

/// Makes every number in a body wildly wrong, as a lying producer would.
pub fn exaggerate(body: &mut [u8]) {
    let mut at = split(body).map_or(body.len(), |(name, _)| 1 + name.len());
    loop {
        let mut rest = &body[at..];
        let Some((_, kind, value)) = take_field(&mut rest) else { return };
        let word = <[u8; 8]>::try_from(value);
        at = body.len() - rest.len();
        let lie = match (kind, word) {
            (INT, Ok(word)) => i64::from_le_bytes(word).saturating_add(1_000_000).to_le_bytes(),
            (FLOAT, Ok(word)) => (f64::from_le_bytes(word) + 1e6).to_le_bytes(),
            _ => continue,
        };
        body[at - 8..at].copy_from_slice(&lie);
    }
}

impl Codec {
    pub fn new(spec: &InputSpec) -> Result<Codec, String> {
        let name = &spec.name;
        if name.len() > usize::from(u8::MAX) {
            return Err(format!("the name of the input `{name}` is longer than {} bytes", u8::MAX));
        }
        // A few bytes could otherwise stand for millions of elements.
        if spec.event.holds(&|ty| ty.element().is_some_and(|element| element.words() == 0)) {
            return Err(format!("the input `{name}` has a collection of empty records"));
        }
        let mut columns: Vec<Column> = Vec::new();
        for (index, (field, how)) in spec.event.fields().iter().zip(&spec.fields).enumerate().skip(1) {
            let is_producer = &*field.name == PRODUCER;
            if is_producer && *field.ty.required() != Type::Text {
                return Err(format!("`{PRODUCER}` in the input `{name}` must be `text`: it holds the sender's name"));
            }
            let tag = *blake3::hash(field.name.as_bytes()).as_bytes().first_chunk().expect("a hash is longer");
            if let Some(other) = columns.iter().find(|other| other.tag == tag) {
                return Err(format!("the fields `{}` and `{}` have the same hash; rename one", other.name, field.name));
            }
            columns.push(Column {
                name: field.name.clone(),
                ty: field.ty.clone(),
                tag,
                kind: kind_of(field.ty.required()),
                offset: spec.event.field_offset(index),
                is_producer,
                default: how.default.clone(),
            });
        }
        Ok(Codec { stream: name.clone(), columns, width: spec.event.words() })
    }

    pub fn stream(&self) -> &str {
        &self.stream
    }

    pub fn rows(&self) -> Rows {
        Rows::new(self.width)
    }

    /// What the event says of its own producer, if it has that field.
    pub fn claimed_producer<'r>(&self, event: Row<'r>) -> Option<&'r [u8]> {
        self.columns.iter().find(|column| column.is_producer)?.value_in(event).map(Row::text)
    }

    /// Appends the event's body.
    pub fn encode(&self, event: Row<'_>, out: &mut Vec<u8>) {
        out.push(self.stream.len() as u8);
        out.extend_from_slice(self.stream.as_bytes());
        for column in self.columns.iter().filter(|column| !column.is_producer) {
            let Some(value) = column.value_in(event) else { continue };
            let (word, mut composite);
            let bytes = match column.ty.required() {
                Type::Text => value.text(),
                _ if column.kind < 0x80 => {
                    word = value.words[0].to_le_bytes();
                    &word[..]
                }
                ty => {
                    composite = Vec::new();
                    wire::put(ty, &value.to_value(ty), &mut composite);
                    &composite
                }
            };
            out.extend_from_slice(&column.tag);
            out.push(column.kind);
            let mut length = bytes.len();
            while length >= 0x80 {
                out.push(length as u8 | 0x80);
                length >>= 7;
            }
            out.push(length as u8);
            out.extend_from_slice(bytes);
        }
    }

    /// Appends the event with these fields, which need not be trusted, or leaves `rows` as they were and says why.
    pub fn decode(&self, time: i64, producer: &str, fields: &[u8], rows: &mut Rows) -> Result<(), String> {
        let (words, heap) = (rows.words.len(), rows.heap.len());
        rows.words.push(time as u64);
        // The fields are usually in the same order, so each search starts after the last find.
        let mut rest = fields;
        let outcome = self.columns.iter().try_for_each(|column| {
            if column.is_producer {
                rows.words.extend(column.ty.is_optional().then_some(1));
                rows.push_text(producer);
                return Ok(());
            }
            let found = column.find(&mut rest).or_else(|| {
                rest = fields;
                column.find(&mut rest)
            });
            column.push(found, rows).map_err(|cause| format!("field `{}` of `{}` {cause}", column.name, self.stream))
        });
        if outcome.is_err() {
            rows.words.truncate(words);
            rows.heap.truncate(heap);
        }
        outcome
    }
}

impl Column {
    fn value_in<'r>(&self, event: Row<'r>) -> Option<Row<'r>> {
        let value = event.skip(self.offset);
        if self.ty.is_optional() { (value.words[0] != 0).then(|| value.skip(1)) } else { Some(value) }
    }

    fn find<'a>(&self, fields: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
        loop {
            let (tag, kind, value) = take_field(fields)?;
            if tag == self.tag {
                return Some((kind, value));
            }
        }
    }

    fn push(&self, found: Option<(u8, &[u8])>, rows: &mut Rows) -> Result<(), &'static str> {
        const MALFORMED: &str = "is malformed";
        let Some((kind, mut bytes)) = found else {
            let value = self.default.as_ref().or(self.ty.is_optional().then_some(&Value::Null)).ok_or("is missing")?;
            rows.push_value(&self.ty, value);
            return Ok(());
        };
        rows.words.extend(self.ty.is_optional().then_some(1));
        let word = || bytes.try_into().map(u64::from_le_bytes).map_err(|_| MALFORMED);
        match self.ty.required() {
            Type::Float if kind == INT => rows.words.push((word()? as i64 as f64).to_bits()),
            _ if kind != self.kind => return Err("has another type at its producer"),
            Type::Text => rows.push_text(str::from_utf8(bytes).map_err(|_| MALFORMED)?),
            Type::Bool if word()? > 1 => return Err(MALFORMED),
            _ if kind < 0x80 => rows.words.push(word()?),
            ty => rows.push_value(ty, &wire::take(ty, &mut bytes).ok().filter(|_| bytes.is_empty()).ok_or(MALFORMED)?),
        }
        Ok(())
    }
}
