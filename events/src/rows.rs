//! Flat typed rows: what sources give, stages exchange and sinks read.

use crate::{Type, Value, text, wire};

/// Rows of one width, each a record laid out as [`Type::words`] describes.
///
/// Long text is an offset into the heap. A collection is the offset and byte length of its
/// [`wire`] form in the heap; a length of zero is the empty collection. Nothing is a pointer, so
/// rows can be sent as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    /// The words in each row.
    pub width: usize,
    pub words: Vec<u64>,
    pub heap: Vec<u8>,
}

/// One value within [`Rows`]. `words` starts at the value and may run on past it.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub words: &'a [u64],
    pub heap: &'a [u8],
}

impl Rows {
    pub fn new(width: usize) -> Rows {
        Rows { width, words: Vec::new(), heap: Vec::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.words.len().checked_div(self.width).unwrap_or(0)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.heap.clear();
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        Row { words: &self.words[index * self.width..][..self.width], heap: &self.heap }
    }

    /// Appends the words of one text field.
    #[inline]
    pub fn push_text(&mut self, text: &str) {
        let words = text::store(text.as_bytes(), &mut self.heap);
        self.words.extend_from_slice(&words);
    }

    /// Appends the words of `value`, which must fit `ty`: a whole row, or one field of it.
    pub fn push_value(&mut self, ty: &Type, value: &Value) {
        match (ty, value) {
            (_, Value::Null) => self.words.resize(self.words.len() + ty.words(), 0),
            (Type::Optional(inner), _) => {
                self.words.push(1);
                self.push_value(inner, value);
            }
            (_, Value::Text(text)) => self.push_text(text),
            (_, Value::Wide(number)) => self.words.extend([*number as u64, (number >> 64) as u64]),
            (_, Value::Record(values)) => {
                ty.fields().iter().zip(values).for_each(|(field, value)| self.push_value(&field.ty, value));
            }
            (_, Value::List(_) | Value::Set(_) | Value::Map(_)) => {
                let start = self.heap.len();
                wire::put(ty, value, &mut self.heap);
                self.words.extend([start as u64, (self.heap.len() - start) as u64]);
            }
            _ => self.words.push(value.to_word()),
        }
    }

    /// Appends a copy of `row`, a value of `ty` in other rows.
    pub fn push_row(&mut self, ty: &Type, row: Row<'_>) {
        if row.heap.is_empty() {
            return self.words.extend_from_slice(&row.words[..ty.words()]);
        }
        match ty {
            Type::Text => {
                let words = text::store(row.text(), &mut self.heap);
                self.words.extend_from_slice(&words);
            }
            Type::Optional(inner) => {
                self.words.push(row.words[0]);
                self.push_row(inner, row.skip(1));
            }
            Type::Record(fields) => {
                let mut at = 0;
                for field in fields.iter() {
                    self.push_row(&field.ty, row.skip(at));
                    at += field.ty.words();
                }
            }
            _ if ty.element().is_some() => {
                self.words.extend([self.heap.len() as u64, row.words[1]]);
                self.heap.extend_from_slice(row.collection());
            }
            _ => self.words.extend_from_slice(&row.words[..ty.words()]),
        }
    }
}

impl<'a> Row<'a> {
    /// The value that starts `words` further on.
    #[inline]
    pub fn skip(self, words: usize) -> Row<'a> {
        Row { words: &self.words[words..], heap: self.heap }
    }

    /// An event's `time`.
    #[inline]
    pub fn time(self) -> i64 {
        self.words[0] as i64
    }

    /// The UTF-8 bytes of a text.
    #[inline]
    pub fn text(self) -> &'a [u8] {
        text::bytes(self.words, self.heap)
    }

    /// The wire form of a collection, or no bytes if it is empty.
    #[inline]
    pub fn collection(self) -> &'a [u8] {
        &self.heap[self.words[0] as usize..][..self.words[1] as usize]
    }

    pub fn to_value(self, ty: &Type) -> Value {
        match ty {
            Type::Text => Value::text(str::from_utf8(self.text()).expect("rows hold UTF-8")),
            Type::Wide => Value::Wide(i128::from(self.words[0]) | i128::from(self.words[1]) << 64),
            Type::Optional(_) if self.words[0] == 0 => Value::Null,
            Type::Optional(inner) => self.skip(1).to_value(inner),
            Type::Record(fields) => {
                let mut rest = self;
                let values = fields.iter().map(|field| {
                    let value = rest.to_value(&field.ty);
                    rest = rest.skip(field.ty.words());
                    value
                });
                Value::Record(values.collect())
            }
            Type::List(_) | Type::Queue(_) | Type::Set(_) | Type::Map(..) => match self.collection() {
                [] => Value::zero(ty),
                mut bytes => wire::take(ty, &mut bytes).expect("rows hold well-formed collections"),
            },
            scalar => Value::from_word(scalar, self.words[0]),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_nested_value_survives_rows_a_copy_and_the_wire() {
        let ty = Type::record([
            ("time", Type::Time),
            ("absent", Type::Text.optional()),
            ("name", Type::Text.optional()),
            ("totals", Type::Map(Arc::new(Type::Text), Arc::new(Type::List(Arc::new(Type::Wide))))),
        ]);
        let totals = Value::Map([(Value::text("é"), Value::List([Value::Wide(-1 << 70)].into()))].into());
        let value = Value::Record(vec![Value::Time(-5), Value::Null, Value::text("a text that is not inline"), totals]);
        let (mut rows, mut copy, mut bytes) = (Rows::new(ty.words()), Rows::new(ty.words()), Vec::new());
        rows.push_value(&ty, &value);
        rows.push_value(&ty, &value);
        copy.push_row(&ty, rows.row(1));
        assert_eq!(copy.row(0).to_value(&ty), value);

        wire::put(&ty, &value, &mut bytes);
        assert_eq!(wire::take(&ty, &mut &bytes[..]), Ok(value));
        for length in 0..bytes.len() {
            assert_eq!(wire::take(&ty, &mut &bytes[..length]), Err(wire::Malformed));
        }
    }
}
