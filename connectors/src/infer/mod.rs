//! Writes the declarations that fit a sample, and tries them on it.

mod declare;
mod log;
mod names;
mod sample;
mod seen;
mod trial;

use std::collections::BTreeSet;

use tappet_events::SourceError;

use declare::{Declaration, SplitTime};
use sample::Sample;
use seen::Seen;

use crate::json::Tree;
use crate::{Location, ReadOptions};

/// The most inputs that a `stream` field is taken to tell apart.
const STREAMS_MAX: usize = 32;

/// The text of an `event` and an `input` that read `location`, or several if its records name their `stream`.
///
/// Comments in it say what had to be assumed.
pub fn infer(location: Location, options: &ReadOptions) -> Result<String, SourceError> {
    let sample = Sample::take(location, options)?;
    let streams = streams(&sample)?;
    let mut declarations = Vec::new();
    for stream in &streams {
        let belongs = |record: &Tree| stream_of(record) == Some(stream);
        declarations.push(declare(&sample, stream.clone(), &belongs, Some("stream"))?);
    }
    if streams.is_empty() {
        declarations.push(declare(&sample, names::input_name(sample.name()), &|_| true, None)?);
    }
    let mut text = trial::run(&sample, &mut declarations)?;
    text.push_str(&declarations.iter().map(Declaration::text).collect::<Vec<_>>().join("\n"));
    Ok(text)
}

fn declare(
    sample: &Sample,
    name: String,
    belongs: &dyn Fn(&Tree) -> bool,
    tag: Option<&str>,
) -> Result<Declaration, SourceError> {
    let survey = |counts: &dyn Fn(&Tree) -> bool, split: Option<&SplitTime>| {
        let mut seen = Seen::default();
        sample.each_record(&mut |record| {
            let joined = split.map(|split| split.join(record));
            let record = joined.as_ref().unwrap_or(record);
            if belongs(record) && counts(record) {
                seen.add(record, sample.has_cells());
            }
        })?;
        Ok(Declaration::new(name.clone(), &seen, sample.has_cells(), tag).matching(sample.matching()))
    };
    let mut declaration: Declaration = survey(&|_| true, None)?;
    if declaration.is_empty() {
        return Err(SourceError(format!("{}: there are no records with fields to learn from", sample.name())));
    }
    let mut split = declaration.split_time.clone();
    if let Some(columns) = &split {
        match survey(&|_| true, Some(columns))? {
            joined if joined.takes_time_from(&columns.name()) => declaration = joined,
            _ => split = None,
        }
    }
    // A row of units or totals is rejected for its time, so it has no say in the other columns' types.
    match declaration.time_test() {
        Some(has_time) => survey(&has_time, split.as_ref()),
        None => Ok(declaration),
    }
}

fn stream_of(record: &Tree) -> Option<&str> {
    match record.get("stream")? {
        Tree::Text(name) => str::from_utf8(name).ok(),
        _ => None,
    }
}

/// The values of `stream`, if they can name inputs and their records have different fields.
fn streams(sample: &Sample) -> Result<Vec<String>, SourceError> {
    let mut streams: Vec<(String, BTreeSet<String>)> = Vec::new();
    let mut sound = true;
    sample.each_record(&mut |record| {
        let name = stream_of(record).filter(|name| names::can_name_input(name));
        sound &= name.is_some() && streams.len() <= STREAMS_MAX;
        let (true, Some(name)) = (sound, name) else { return };
        let fields = match streams.iter().position(|(known, _)| known == name) {
            Some(known) => &mut streams[known].1,
            None => &mut streams.push_mut((name.to_owned(), BTreeSet::new())).1,
        };
        for (field, value) in record.members() {
            if *value != Tree::Null && !fields.contains(field) {
                fields.insert(field.clone());
            }
        }
    })?;
    let events: BTreeSet<_> = streams.iter().map(|(name, _)| names::event_name(name)).collect();
    let differ = streams.windows(2).any(|pair| pair[0].1 != pair[1].1) && events.len() == streams.len();
    Ok(streams.into_iter().filter(|_| sound && differ).map(|(name, _)| name).collect())
}
