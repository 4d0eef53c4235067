//! Events as flat columns: a nested record's fields get dotted names, and outputs share those that they both have.

use tappet_events::{Row, Type, json};

use super::scalars::{self, TimeWriter};
use super::{OutputSpec, by_index};

pub struct Columns {
    pub names: Vec<String>,
    /// For each output, at its index, what it has in each column.
    pub cells: Vec<Vec<Cell>>,
}

#[derive(Clone, Default)]
pub enum Cell {
    #[default]
    Absent,
    /// The output's name.
    Stream(String),
    Field(Field),
}

#[derive(Clone)]
pub struct Field {
    /// Without its `?`.
    pub ty: Type,
    offset: usize,
    /// The innermost flag that says whether it is there. Those within a null are all zero.
    flag: Option<usize>,
    times: TimeWriter,
}

fn flatten(name: String, ty: &Type, offset: usize, flag: Option<usize>, out: &mut Vec<(String, Cell)>) {
    match ty {
        Type::Optional(inner) => flatten(name, inner, offset + 1, Some(offset), out),
        Type::Record(fields) => {
            for (index, field) in fields.iter().enumerate() {
                let name = if name.is_empty() { field.name.to_string() } else { format!("{name}.{}", field.name) };
                flatten(name, &field.ty, offset + ty.field_offset(index), flag, out);
            }
        }
        _ => out.push((name, Cell::Field(Field { ty: ty.clone(), offset, flag, times: TimeWriter::default() }))),
    }
}

impl Columns {
    pub fn new(outputs: &[OutputSpec]) -> Columns {
        let flat = |output: &OutputSpec| {
            let mut cells = Vec::new();
            flatten(String::new(), &output.event, 0, None, &mut cells);
            if outputs.len() > 1 {
                cells.insert(1, ("stream".to_owned(), Cell::Stream(output.name.clone())));
            }
            cells
        };
        let mut names = Vec::new();
        for (name, _) in outputs.iter().flat_map(flat) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let cells = by_index(outputs, |output| {
            let own = flat(output);
            let cell = |name| own.iter().find(|(own, _)| own == name).map(|(_, cell)| cell.clone());
            names.iter().map(|name| cell(name).unwrap_or_default()).collect()
        });
        Columns { names, cells }
    }
}

impl Cell {
    pub fn ty(&self) -> Option<&Type> {
        match self {
            Cell::Absent => None,
            Cell::Stream(_) => Some(&Type::Text),
            Cell::Field(field) => Some(&field.ty),
        }
    }

    /// Whether it can hold users' text.
    #[inline]
    pub fn is_free_text(&self) -> bool {
        self.ty().is_some_and(|ty| *ty == Type::Text || ty.element().is_some())
    }

    /// Appends the value as a `{hole}` in a text shows it. False if there is none.
    #[inline]
    pub fn write(&mut self, row: Row<'_>, out: &mut Vec<u8>) -> bool {
        match self {
            Cell::Absent => return false,
            Cell::Stream(name) => out.extend_from_slice(name.as_bytes()),
            Cell::Field(field) if field.flag.is_some_and(|flag| row.words[flag] == 0) => return false,
            Cell::Field(Field { ty, offset, times, .. }) => {
                let (value, word) = (row.skip(*offset), row.words[*offset]);
                match ty {
                    Type::Int => scalars::write_int(word as i64, out),
                    Type::Float if f64::from_bits(word).is_finite() => json::write_float(f64::from_bits(word), out),
                    Type::Bool => out.extend_from_slice(if word != 0 { b"true" } else { b"false" }),
                    Type::Text => out.extend_from_slice(value.text()),
                    Type::Time => times.write(word as i64, out),
                    _ => out.extend_from_slice(json::plain_text(ty, &value.to_value(ty)).as_bytes()),
                }
            }
        }
        true
    }
}
