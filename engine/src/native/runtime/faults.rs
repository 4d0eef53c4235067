//! Faults as rows, so that they travel like events and are put in order at the sinks.

use tappet_events::{Reject, Row, Rows, Step};
use tappet_language::ir::{PlaceId, Program};

use crate::native::order::path_bytes;
use crate::outlet::fault_reject;

/// The step, node, place and path; then the cause, key and record as text, empty where there is none.
pub const WIDTH: usize = 11;

pub fn empty() -> Rows {
    Rows::new(WIDTH)
}

/// `path` is a position in the heap of `rows`.
pub fn push(rows: &mut Rows, step: Step, node: usize, place: PlaceId, path: u64, reject: &Reject) {
    rows.words.extend([step.now as u64, step.entry, node as u64, place.into(), path]);
    rows.push_text(&reject.cause);
    rows.push_text(reject.key.as_deref().unwrap_or_default());
    rows.push_text(reject.record.as_deref().unwrap_or_default());
}

/// The faults in `chunks`: by step, then by node, and then as they happened in it.
pub fn in_order<'a>(program: &Program, chunks: impl Iterator<Item = &'a Rows>) -> Vec<(Step, Reject)> {
    let step = |row: Row<'_>| Step { now: row.words[0] as i64, entry: row.words[1] };
    let mut rows: Vec<Row<'_>> = chunks.flat_map(|rows| (0..rows.len()).map(|index| rows.row(index))).collect();
    rows.sort_by_key(|row| (step(*row), row.words[2], path_bytes(row.heap, row.words[4])));
    let reject = |row: Row<'_>| {
        let text = |at: usize| String::from_utf8_lossy(row.skip(at).text()).into_owned();
        let (node, place) = (program.nodes[row.words[2] as usize].name(), &program.places[row.words[3] as usize]);
        let mut reject = fault_reject(node, place.clone(), text(5), step(row).now, None, None);
        [reject.key, reject.record] = [7, 9].map(|at| Some(text(at)).filter(|text| !text.is_empty()));
        (step(row), reject)
    };
    rows.into_iter().map(reject).collect()
}
