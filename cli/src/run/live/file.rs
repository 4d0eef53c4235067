//! A file or pipe of a live run. To resume, it is read again and cut into the blocks that the journal tells of.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use tappet::internal::engine::checkpoint::put_row;
use tappet::internal::events::wait::{park_until, thread_waker};
use tappet::internal::events::{Block, InputSpec, Origin, Place, Reject, Row, Type};
use tappet::internal::operators::memory::Shape;
use tappet::internal::{Rows, RunError, Source};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::entry::FilePosition;

/// How long a followed file may lack records that an earlier run had read from it.
const STALL_MAX: Duration = Duration::from_secs(10);

pub struct FileReader {
    source: Box<dyn Source>,
    types: Vec<Type>,
    /// For the digest, which only a run with checkpoints keeps.
    shapes: Option<Vec<Shape>>,
    /// A block of which only a part has been given.
    rest: Option<Cursor>,
    pub is_live: bool,
    pub position: FilePosition,
    /// Where the checkpoint was, until it has been read that far again.
    pub covered: Option<FilePosition>,
}

struct Cursor {
    block: Block,
    event: usize,
    reject: usize,
    rows: Vec<usize>,
}

enum Record<'a> {
    Event { slot: usize, row: Row<'a>, origin: &'a Arc<dyn Origin>, number: usize },
    Reject(&'a Reject),
}

impl Cursor {
    fn new(block: Block) -> Cursor {
        Cursor { rows: vec![0; block.rows.len()], block, event: 0, reject: 0 }
    }

    fn left(&self) -> usize {
        records(&self.block) - self.event - self.reject
    }

    fn next(&mut self) -> Record<'_> {
        if let Some((_, reject)) = self.block.rejects.get(self.reject).filter(|(before, _)| *before <= self.event) {
            self.reject += 1;
            return Record::Reject(reject);
        }
        let (slot, number) = (self.block.arrival.get(self.event).map_or(0, |&slot| slot.into()), self.event);
        (self.event, self.rows[slot]) = (number + 1, self.rows[slot] + 1);
        Record::Event { slot, row: self.block.rows[slot].row(self.rows[slot] - 1), origin: &self.block.origin, number }
    }
}

/// Records of several blocks, on their way to being one.
#[derive(Default)]
struct Copy {
    rows: Vec<Rows>,
    arrival: Vec<u16>,
    rejects: Vec<(usize, Reject)>,
    origins: Origins,
}

/// For each event, where it came from and its number there.
#[derive(Default)]
struct Origins(Vec<(Arc<dyn Origin>, usize)>);

impl Origin for Origins {
    fn place(&self, event: usize) -> Place {
        self.0[event].0.place(self.0[event].1)
    }

    fn text(&self, event: usize) -> Option<String> {
        self.0[event].0.text(self.0[event].1)
    }
}

impl Copy {
    fn new(types: &[Type]) -> Copy {
        Copy { rows: types.iter().map(|ty| Rows::new(ty.words())).collect(), ..Copy::default() }
    }

    fn add(&mut self, types: &[Type], record: Record<'_>) {
        match record {
            Record::Reject(reject) => self.rejects.push((self.arrival.len(), reject.clone())),
            Record::Event { slot, row, origin, number } => {
                self.rows[slot].push_row(&types[slot], row);
                self.arrival.push(slot as u16);
                self.origins.0.push((origin.clone(), number));
            }
        }
    }

    fn into_block(self) -> Block {
        let rows = self.rows.into_iter().map(Arc::new).collect();
        Block { rows, arrival: self.arrival, rejects: self.rejects, origin: Arc::new(self.origins) }
    }
}

pub fn records(block: &Block) -> usize {
    block.len() + block.rejects.len()
}

fn changed(how: &str) -> RunError {
    let advice = "give the same input from its start, or use another `--state` folder";
    RunError::Checkpoint(format!("the input has changed: {how}\n{advice}"))
}

impl FileReader {
    pub fn new(source: Box<dyn Source>, specs: &[&InputSpec], is_checked: bool) -> FileReader {
        FileReader {
            is_live: source.is_live() || specs.iter().any(|spec| spec.live),
            source,
            types: specs.iter().map(|spec| spec.event.clone()).collect(),
            shapes: is_checked.then(|| specs.iter().map(|spec| Shape::of(&spec.event)).collect()),
            rest: None,
            position: FilePosition::default(),
            covered: None,
        }
    }

    /// The next records, at most `most`, or `None` at the end.
    pub fn poll(&mut self, waker: &Waker, most: usize) -> Result<Poll<Option<Block>>, RunError> {
        let mut cursor = match self.rest.take() {
            Some(rest) => rest,
            None => match self.source.poll(waker).map_err(|error| RunError::Source(error.0))? {
                Poll::Ready(Some(block)) if records(&block) > most => Cursor::new(block),
                Poll::Ready(Some(block)) if self.shapes.is_some() => {
                    self.pass(&mut Cursor::new(block.clone()), records(&block), None);
                    return Ok(Poll::Ready(Some(block)));
                }
                polled => return Ok(polled),
            },
        };
        let (count, mut copy) = (cursor.left().min(most), Copy::new(&self.types));
        self.pass(&mut cursor, count, Some(&mut copy));
        self.rest = (cursor.left() > 0).then_some(cursor);
        Ok(Poll::Ready(Some(copy.into_block())))
    }

    /// Reads and drops what the checkpoint covers.
    pub fn catch_up(&mut self) -> Result<(), RunError> {
        self.covered.take().map_or(Ok(()), |covered| self.read_to(covered, None))
    }

    /// The records from here to `position`, as one block.
    pub fn repeat(&mut self, position: FilePosition) -> Result<Block, RunError> {
        let mut copy = Copy::new(&self.types);
        self.read_to(position, Some(&mut copy)).map(|()| copy.into_block())
    }

    fn read_to(&mut self, position: FilePosition, mut copy: Option<&mut Copy>) -> Result<(), RunError> {
        while self.position.records < position.records {
            let mut cursor = self.rest.take().map_or_else(|| self.wait_for_block().map(Cursor::new), Ok)?;
            let count = (cursor.left() as u64).min(position.records - self.position.records);
            self.pass(&mut cursor, count as usize, copy.as_deref_mut());
            self.rest = (cursor.left() > 0).then_some(cursor);
        }
        if self.position == position { Ok(()) } else { Err(changed("it differs from what the run had read")) }
    }

    fn wait_for_block(&mut self) -> Result<Block, RunError> {
        // A followed file never ends, so only time can show that it has lost records.
        let (waker, limit) = (thread_waker(), self.source.is_live().then(|| Instant::now() + STALL_MAX));
        loop {
            match self.source.poll(&waker).map_err(|error| RunError::Source(error.0))? {
                Poll::Ready(block) => return block.ok_or_else(|| changed("it ends before what the run had read")),
                Poll::Pending if limit.is_some_and(|limit| Instant::now() >= limit) => {
                    return Err(changed("a followed file lacks records that the run had read, as after a rotation"));
                }
                Poll::Pending => park_until(limit),
            }
        }
    }

    /// Moves the position past `count` records.
    fn pass(&mut self, cursor: &mut Cursor, count: usize, mut copy: Option<&mut Copy>) {
        let mut bytes = Vec::new();
        for _ in 0..count {
            let record = cursor.next();
            bytes.clear();
            match (&record, &self.shapes) {
                (Record::Event { slot, row, .. }, Some(shapes)) => {
                    bytes.extend((*slot as u16).to_le_bytes());
                    put_row(&shapes[*slot], *row, &mut bytes);
                }
                (Record::Reject(reject), _) => bytes.extend(reject.record.as_deref().unwrap_or("").as_bytes()),
                _ => {}
            }
            let FilePosition { records, digest } = self.position;
            self.position = FilePosition { records: records + 1, digest: xxh3_64_with_seed(&bytes, digest) };
            if let Some(copy) = &mut copy {
                copy.add(&self.types, record);
            }
        }
    }
}
