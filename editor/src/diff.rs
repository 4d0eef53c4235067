//! The small edits that turn one text into another, so that an editor keeps its cursor and its folds.

use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::position::{Positions, Range};

/// After this long the edits are coarser, but still right.
const SEARCH_TIME_MAX: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize)]
pub struct TextEdit {
    #[serde(flatten)]
    pub range: Range,
    pub insert: String,
}

pub fn edits(old: &str, new: &str) -> Vec<TextEdit> {
    let [old_lines, new_lines] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let (positions, mut edits, mut at) = (Positions::of(old), Vec::new(), 0);
    let deadline = Some(Instant::now() + SEARCH_TIME_MAX);
    for change in capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline) {
        let (tag, removed, inserted) = change.as_tag_tuple();
        let removed = &old[at..at + old_lines[removed].iter().map(|line| line.len()).sum::<usize>()];
        if tag != DiffTag::Equal {
            let inserted = new_lines[inserted].concat();
            // A place inside a CRLF has no line and column.
            let splits_break =
                |at: usize| usize::from(removed[..at].ends_with('\r') && removed[at..].starts_with('\n'));
            let head = common(removed.chars(), inserted.chars());
            let head = head - splits_break(head);
            let tail = common(removed[head..].chars().rev(), inserted[head..].chars().rev());
            let tail = tail.saturating_sub(splits_break(removed.len() - tail));
            let range = positions.range(at + head..at + removed.len() - tail);
            edits.push(TextEdit { range, insert: inserted[head..inserted.len() - tail].to_owned() });
        }
        at += removed.len();
    }
    edits
}

/// The bytes that both start with.
fn common(first: impl Iterator<Item = char>, second: impl Iterator<Item = char>) -> usize {
    first.zip(second).take_while(|(a, b)| a == b).map(|(each, _)| each.len_utf8()).sum()
}
