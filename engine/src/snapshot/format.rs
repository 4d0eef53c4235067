//! Format 1 of a snapshot's bytes. The order and types of the fields here are that format.

use std::marker::PhantomData;

use rkyv::api::high::HighSerializer;
use rkyv::rancor::Error;
use rkyv::rend::{i64_le, u32_le};
use rkyv::string::ArchivedString;
use rkyv::util::AlignedVec;
use rkyv::vec::{ArchivedVec, VecResolver};
use rkyv::{Archive, Place, Serialize};
use tappet_events::Step;
use xxhash_rust::xxh3::xxh3_64;

use super::section::{Bytes, Field, Label, Names, Section};

const MAGIC: &[u8; 4] = b"TPSN";
const VERSION: u32 = 1;
/// The magic, the version, and the xxh3 of all that follows.
const HEADER_BYTES: usize = 16;
const ALIGNMENT: usize = 8;

#[derive(Archive, Serialize)]
struct Stored<'a> {
    now: i64,
    entry: u64,
    sections: Vec<StoredSection<'a>>,
}

#[derive(Archive, Serialize)]
struct StoredSection<'a> {
    machine: String,
    state_names: Vec<String>,
    keys: Column<'a>,
    states: Values<'a, u32_le>,
    variables: Vec<Column<'a>>,
    deadlines: Vec<Values<'a, i64_le>>,
    spent: Values<'a, u32_le>,
    shared: Vec<Column<'a>>,
}

#[derive(Archive, Serialize)]
struct Column<'a> {
    name: String,
    ty: String,
    bytes: Values<'a, u8>,
}

/// It is archived as a `Vec<T>`, whose elements the draft writes straight into the archive.
struct Values<'a, T>(&'a Draft<'a>, Field, PhantomData<T>);

impl<T: rkyv::Portable> Archive for Values<'_, T> {
    type Archived = ArchivedVec<T>;
    type Resolver = (usize, VecResolver);

    fn resolve(&self, (length, resolver): Self::Resolver, out: Place<Self::Archived>) {
        ArchivedVec::resolve_from_len(length, resolver, out);
    }
}

impl<T: rkyv::Portable, A> Serialize<HighSerializer<Vec<u8>, A, Error>> for Values<'_, T> {
    fn serialize(&self, serializer: &mut HighSerializer<Vec<u8>, A, Error>) -> Result<Self::Resolver, Error> {
        let (Values(draft, field, _), out) = (self, &mut serializer.writer);
        let start = out.len().next_multiple_of(align_of::<T>());
        out.resize(start, 0);
        (draft.append)(*field, out);
        Ok(((out.len() - start) / size_of::<T>(), VecResolver::from_pos(start)))
    }
}

type Append<'a> = Box<dyn Fn(Field, &mut Vec<u8>) + 'a>;

/// A section that is yet to be written.
pub struct Draft<'a> {
    names: Names,
    append: Append<'a>,
}

impl<'a> Draft<'a> {
    /// `append` adds one column's bytes.
    pub fn new(names: Names, append: impl Fn(Field, &mut Vec<u8>) + 'a) -> Draft<'a> {
        Draft { names, append: Box::new(append) }
    }

    fn values<T>(&self, field: Field) -> Values<'_, T> {
        Values(self, field, PhantomData)
    }

    fn stored(&self) -> StoredSection<'_> {
        let names = &self.names;
        let column =
            |(name, ty): &Label, field| Column { name: name.clone(), ty: ty.clone(), bytes: self.values(field) };
        let columns = |labels: &[Label], field: fn(usize) -> Field| {
            labels.iter().enumerate().map(|(index, label)| column(label, field(index))).collect()
        };
        StoredSection {
            machine: names.machine.clone(),
            state_names: names.states.clone(),
            keys: column(&names.key, Field::Keys),
            states: self.values(Field::States),
            variables: columns(&names.variables, Field::Variable),
            deadlines: (0..names.timers).map(|timer| self.values(Field::Deadlines(timer))).collect(),
            spent: self.values(Field::Spent),
            shared: columns(&names.shared, Field::Shared),
        }
    }
}

/// The bytes of a snapshot. A good guess at their number saves moving them as they grow.
pub fn write(step: Step, drafts: &[Draft<'_>], expected_bytes: usize) -> Vec<u8> {
    const NAMES_BYTES: usize = 4096;
    let mut bytes = Vec::with_capacity(expected_bytes + NAMES_BYTES);
    bytes.extend([&MAGIC[..], &VERSION.to_le_bytes(), &[0; 8]].concat());
    let stored = Stored { now: step.now, entry: step.entry, sections: drafts.iter().map(Draft::stored).collect() };
    let mut bytes = rkyv::api::high::to_bytes_in::<_, Error>(&stored, bytes).expect("columns always serialise");
    let checksum = xxh3_64(&bytes[HEADER_BYTES..]);
    bytes[8..HEADER_BYTES].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// Checks `bytes`, and gives `look` their archive and the address that it has for their start.
fn open<T>(bytes: &[u8], look: impl FnOnce(&ArchivedStored<'static>, usize) -> T) -> Result<(Step, T), String> {
    let Some((header, body)) = bytes.split_at_checked(HEADER_BYTES).filter(|_| bytes.starts_with(MAGIC)) else {
        return Err("these bytes are not a snapshot".to_owned());
    };
    let version = u32::from_le_bytes(header[4..8].try_into().expect("four bytes"));
    if version != VERSION {
        return Err(format!("it has format version {version}, and this release reads version {VERSION}"));
    }
    if header[8..] != xxh3_64(body).to_le_bytes() {
        return Err("it is damaged or cut short: the checksum does not match".to_owned());
    }
    let mut copy = AlignedVec::<ALIGNMENT>::new();
    if !body.as_ptr().addr().is_multiple_of(ALIGNMENT) {
        copy.extend_from_slice(body);
    }
    let body = if copy.is_empty() { body } else { &copy };
    let stored =
        rkyv::access::<ArchivedStored<'static>, Error>(body).map_err(|error| format!("it is damaged: {error}"))?;
    let step = Step { now: stored.now.into(), entry: stored.entry.into() };
    Ok((step, look(stored, body.as_ptr().addr().wrapping_sub(HEADER_BYTES))))
}

pub fn verify(bytes: &[u8]) -> Result<Step, String> {
    open(bytes, |_, _| ()).map(|(step, ())| step)
}

pub fn read(bytes: &Bytes) -> Result<(Step, Vec<Section>), String> {
    open(bytes, |stored, start| {
        let reader = Reader { bytes, start };
        stored.sections.iter().map(|section| reader.section(section)).collect()
    })
}

/// Turns what an archive points at into views of the bytes that hold it.
struct Reader<'a> {
    bytes: &'a Bytes,
    start: usize,
}

impl Reader<'_> {
    fn view<T>(&self, values: &[T]) -> Bytes {
        let offset = if values.is_empty() { 0 } else { values.as_ptr().addr().wrapping_sub(self.start) };
        self.bytes.part(offset, size_of_val(values))
    }

    fn section(&self, section: &ArchivedStoredSection<'_>) -> Section {
        let label = |column: &ArchivedColumn<'_>| (column.name.to_string(), column.ty.to_string());
        let views = |columns: &[ArchivedColumn<'_>]| columns.iter().map(|column| self.view(&column.bytes)).collect();
        Section {
            names: Names {
                machine: section.machine.to_string(),
                states: section.state_names.iter().map(ArchivedString::to_string).collect(),
                key: label(&section.keys),
                variables: section.variables.iter().map(label).collect(),
                timers: section.deadlines.len(),
                shared: section.shared.iter().map(label).collect(),
            },
            keys: self.view(&section.keys.bytes),
            states: self.view(&section.states),
            variables: views(&section.variables),
            deadlines: section.deadlines.iter().map(|column| self.view(column)).collect(),
            spent: self.view(&section.spent),
            shared: views(&section.shared),
        }
    }
}
