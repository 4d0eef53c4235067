//! What entries of the journal come to, once they are parsed: calls on each program's sequencer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tappet::internal::engine::sequencer::PARTITION_PATIENCE;
use tappet::internal::events::Block;

use super::readers::ReaderId;
use crate::entry::{SourceName, SourceState};

/// Every source that the client has had.
pub type Sources = BTreeMap<SourceName, SourceState>;

/// The streams whose last post said that another follows, each with when that was, until it is given up on.
pub type Awaited = BTreeMap<String, Option<Instant>>;

/// The posts to a stream, or one partition of a source.
#[derive(Clone)]
pub struct Lane {
    pub stream: Arc<str>,
    pub name: Arc<str>,
    pub patience: Duration,
}

pub enum Call {
    Push {
        reader: ReaderId,
        lane: Lane,
        block: Block,
        wall: i64,
    },
    /// Opens the lane if need be.
    SetBehind(Lane, bool),
    Close(Lane),
    Tick(i64),
    Interrupt(i64),
}

impl Lane {
    pub fn of_posts(stream: &str) -> Lane {
        let stream: Arc<str> = stream.into();
        Lane { name: stream.clone(), stream, patience: Duration::ZERO }
    }

    pub fn of_partition(source: &SourceName, partition: usize) -> Lane {
        let name = format!("{} {} {partition}", source.stream, source.identity).into();
        let patience = if source.is_awaited { PARTITION_PATIENCE } else { Duration::ZERO };
        Lane { stream: source.stream.as_str().into(), name, patience }
    }
}

impl Call {
    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        let Call::Push { block, .. } = self else { return 256 };
        let rows = block.rows.iter().map(|rows| rows.words.len() * 8 + rows.heap.len() + rows.len() * 32);
        256 * (1 + block.rejects.len()) + rows.sum::<usize>()
    }
}

/// The calls that give a program which reads `streams` the lanes that it must wait for.
pub fn opening<'a>(streams: impl Iterator<Item = &'a str>, sources: &Sources, awaited: &Awaited) -> Vec<Call> {
    let mut calls = Vec::new();
    for stream in streams {
        let before = calls.len();
        for (source, state) in sources.iter().filter(|(source, _)| source.stream == stream) {
            let call = |(partition, &is_behind)| Call::SetBehind(Lane::of_partition(source, partition), is_behind);
            calls.extend(state.behind.iter().enumerate().map(call));
        }
        // A stream that has a source is not expected to get posts, and has a lane for them only once it does.
        if calls.len() == before || awaited.contains_key(stream) {
            calls.push(Call::SetBehind(Lane::of_posts(stream), awaited.contains_key(stream)));
        }
    }
    calls
}

/// The calls for a start of the service. A source is behind until it says otherwise, and one that is gone is closed.
pub fn starting(sources: &mut Sources, attached: &[SourceName], wall: i64) -> Vec<Call> {
    let mut calls = vec![Call::Interrupt(wall)];
    attached.iter().for_each(|source| _ = sources.entry(source.clone()).or_default());
    for (source, state) in sources {
        let lanes = |count| (0..count).map(|partition| Lane::of_partition(source, partition));
        if attached.contains(source) {
            state.behind = vec![true; state.behind.len().max(1)];
            calls.extend(lanes(state.behind.len()).map(|lane| Call::SetBehind(lane, true)));
        } else {
            calls.extend(lanes(std::mem::take(&mut state.behind).len()).map(Call::Close));
        }
    }
    calls
}
