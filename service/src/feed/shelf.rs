//! The files of one feed: plain lines, written and checked in chunks. None is kept open.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use memchr::{memchr, memchr_iter};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;
use crate::files::{self, At, Series};

/// A chunk ends with the first line that passes this.
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Chunk {
    pub first_id: u64,
    /// With the ids after its lines that were skipped.
    pub lines: u64,
    /// A file is numbered by its first id.
    pub file: u64,
    offset: u64,
    pub bytes: u64,
    checksum: u64,
}

impl Chunk {
    fn end(&self) -> u64 {
        self.offset + self.bytes
    }

    /// None if its file has been removed.
    pub fn read(&self, series: &Series) -> Result<Option<Vec<u8>>, Error> {
        let (path, mut text) = (series.path(self.file), vec![0; self.bytes as usize]);
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.and_then(|file| file.read_exact_at(&mut text, self.offset)).at("read", &path)?,
        }
        if xxh3_64(&text) != self.checksum {
            return Err(files::damaged(&path, format!("the lines from id {} fail their checksum", self.first_id)));
        }
        Ok(Some(text))
    }
}

/// Writes whole lines after `last`, or in a new file if that one has reached `file_bytes`. It does not sync.
///
/// It gives at least one chunk.
pub fn write(series: &Series, last: Option<Chunk>, file_bytes: u64, id: u64, text: &[u8]) -> Result<Vec<Chunk>, Error> {
    if last.is_none() {
        files::make_folder(&series.folder)?;
    }
    let (file, start) = last.filter(|last| last.end() < file_bytes).map_or((id, 0), |last| (last.file, last.end()));
    let path = series.path(file);
    let opened = File::options().write(true).create(true).truncate(start == 0).open(&path);
    opened.and_then(|file| file.write_all_at(text, start)).at("write", &path)?;

    let (mut chunks, mut rest, mut first_id, mut offset) = (Vec::new(), text, id, start);
    while !rest.is_empty() || chunks.is_empty() {
        let end = rest.get(CHUNK_BYTES..).and_then(|beyond| memchr(b'\n', beyond));
        let part = rest.split_off(..end.map_or(rest.len(), |end| CHUNK_BYTES + end + 1)).expect("it is within");
        let (lines, bytes) = (memchr_iter(b'\n', part).count() as u64, part.len() as u64);
        chunks.push(Chunk { first_id, lines, file, offset, bytes, checksum: xxh3_64(part) });
        (first_id, offset) = (first_id + lines, offset + bytes);
    }
    Ok(chunks)
}

/// Cuts the files back to `chunks`, and drops the chunks whose files have been trimmed since.
pub fn reconcile(series: &Series, chunks: &mut VecDeque<Chunk>) -> Result<(), Error> {
    let ends: Vec<Chunk> =
        chunks.make_contiguous().chunk_by(|a, b| a.file == b.file).map(|it| it[it.len() - 1]).collect();
    let length = |chunk: &Chunk| fs::metadata(series.path(chunk.file)).ok().map(|metadata| metadata.len());
    let lost = ends.iter().rfind(|end| length(end).is_none_or(|length| length < end.end()));
    if let Some(lost) = lost {
        let fate = if length(lost).is_some() { "is cut short" } else { "has been trimmed or lost" };
        let (path, first) = (series.path(lost.file), lost.first_id + lost.lines);
        tracing::warn!("{} {fate}, so this feed now starts at id {first}", path.display());
        chunks.retain(|chunk| chunk.file > lost.file);
    }
    for number in series.numbers()? {
        let path = series.path(number);
        match ends.iter().find(|end| end.file == number && lost.is_none_or(|lost| number > lost.file)) {
            None => files::remove(&path)?,
            Some(end) if length(end) == Some(end.end()) => {}
            Some(end) => {
                File::options().write(true).open(&path).and_then(|it| it.set_len(end.end())).at("write", &path)?
            }
        }
    }
    Ok(())
}

/// Makes files durable, but for any that have been trimmed meanwhile.
pub fn sync(series: &Series, numbers: &[u64]) -> Result<(), Error> {
    for path in numbers.iter().map(|&number| series.path(number)) {
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            opened => opened.and_then(|file| file.sync_data()).at("write", &path)?,
        }
    }
    if numbers.is_empty() || !series.folder.is_dir() { Ok(()) } else { files::sync_folder(&series.folder) }
}
