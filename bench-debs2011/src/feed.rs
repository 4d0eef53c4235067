//! Generated events as typed blocks, which the engine and the baselines both read.

use std::sync::Arc;
use std::task::{Poll, Waker};

use tappet::internal::events::{Block, Origin, Place, Row, Rows, Source, SourceError, text};

use crate::Name;

pub const BLOCK_EVENTS: u64 = 4096;

/// Appends the next event to the rows of its input, and says which input that is.
pub type Generator = Box<dyn FnMut(&mut [Rows]) -> usize + Send>;

pub type Blocks = Box<dyn Iterator<Item = Block> + Send>;

/// Cuts `events` events into blocks, as they are asked for. `widths` has the words in a row of each input.
pub fn generate(widths: &'static [usize], mut generator: Generator, events: u64) -> Blocks {
    let origin: Arc<dyn Origin> = Arc::new(Generated);
    Box::new((0..events).step_by(BLOCK_EVENTS as usize).map(move |first| {
        let mut rows: Vec<_> = widths.iter().map(|&width| Rows::new(width)).collect();
        let mut arrival: Vec<_> = (0..BLOCK_EVENTS.min(events - first)).map(|_| generator(&mut rows) as u16).collect();
        if widths.len() == 1 {
            arrival = Vec::new();
        }
        rows.iter_mut().for_each(|rows| rows.words.shrink_to_fit());
        Block { rows: rows.into_iter().map(Arc::new).collect(), arrival, rejects: Vec::new(), origin: origin.clone() }
    }))
}

/// Visits a block's events in arrival order, each with its input.
#[inline]
pub fn for_each_row<'a>(block: &'a Block, mut visit: impl FnMut(usize, Row<'a>)) {
    if let [rows] = &block.rows[..] {
        return rows.words.chunks_exact(rows.width).for_each(|words| visit(0, Row { words, heap: &rows.heap }));
    }
    let mut next = vec![0; block.rows.len()];
    for input in block.arrival.iter().map(|&input| usize::from(input)) {
        visit(input, block.rows[input].row(next[input]));
        next[input] += 1;
    }
}

/// The text that starts at this word of a row.
#[inline]
pub fn name_at(row: Row<'_>, word: usize) -> Name {
    match [row.words[word], row.words[word + 1]] {
        words if words[1] & text::LONG == 0 => Name::Short(words),
        _ => Name::new(row.skip(word).text()),
    }
}

/// Appends a row: the numbers `before` a text, the text, and the numbers `after` it.
pub fn push_row(rows: &mut Rows, before: &[i64], name: Option<&Name>, after: &[i64]) {
    rows.words.extend(before.iter().map(|&number| number as u64));
    if let Some(name) = name {
        let words = text::store(name.bytes(), &mut rows.heap);
        rows.words.extend(words);
    }
    rows.words.extend(after.iter().map(|&number| number as u64));
}

/// Feeds all of a program's inputs.
pub struct BlockSource {
    inputs: Vec<usize>,
    blocks: Blocks,
}

impl BlockSource {
    pub fn new(inputs: usize, blocks: Blocks) -> BlockSource {
        BlockSource { inputs: (0..inputs).collect(), blocks }
    }
}

impl Source for BlockSource {
    fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    fn poll(&mut self, _: &Waker) -> Poll<Result<Option<Block>, SourceError>> {
        Poll::Ready(Ok(self.blocks.next()))
    }
}

struct Generated;

impl Origin for Generated {
    fn place(&self, event: usize) -> Place {
        Place { file: "generated block".into(), line: event as u64 + 1 }
    }

    fn text(&self, _: usize) -> Option<String> {
        None
    }
}
