//! All of one client's state at one position of its journal, in one file.
//!
//! The file is a magic, a version, some blobs that each follow their length, and the xxh3 of all that. The first blob
//! is the manifest, in postcard, whose order of fields is part of the format. Then comes each running program's snapshot.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tappet::internal::Snapshot;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::entry::{SourceName, SourceState};
use crate::feed::SavedLog;
use crate::files::{self, At, Series};
use crate::keys::Key;
use crate::{Error, journal};

const MAGIC: &[u8; 4] = b"TPSC";
const VERSION: u32 = 1;

#[derive(Default)]
pub struct Checkpoint {
    pub manifest: Manifest,
    /// One for each program that has a sequencer, in order.
    pub snapshots: Vec<Snapshot>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The last entry that it covers.
    pub position: u64,
    pub keys: Vec<(Key, u64)>,
    pub sources: BTreeMap<SourceName, SourceState>,
    /// The streams whose last post said that another follows.
    pub awaited: Vec<String>,
    pub libraries: Vec<Vec<(String, String)>>,
    pub programs: Vec<SavedProgram>,
    /// By name, also for programs that have been removed.
    pub feeds: BTreeMap<String, [SavedLog; 3]>,
    /// No feed that has been forgotten had a higher id.
    pub forgotten_id: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SavedProgram {
    pub name: String,
    pub version: u64,
    pub deployed: u64,
    /// Without its library, which is given by its index.
    pub recipe: Vec<u8>,
    pub library: usize,
    pub record: bool,
    /// For each input, what its times without a year or an offset go on from.
    pub last_times: Vec<Vec<Option<i64>>>,
    /// Its sequencer, or why it failed.
    pub life: Result<Vec<u8>, String>,
}

/// The last two checkpoints, and the journal from the older one on.
pub struct Store {
    series: Series,
    /// The number and position of the newest.
    newest: (u64, u64),
}

impl Store {
    /// Also gives the newest checkpoint that is whole, which is empty at the beginning.
    pub fn open(folder: &Path) -> Result<(Store, Checkpoint), Error> {
        let series = Series { folder: folder.to_owned(), prefix: "checkpoint-" };
        let (mut found, mut damaged) = ((0, Checkpoint::default()), Vec::new());
        for number in series.numbers()?.into_iter().rev() {
            let path = series.path(number);
            match read(fs::read(&path).at("read", &path)?.into(), &path)? {
                Some(checkpoint) => {
                    found = (number, checkpoint);
                    break;
                }
                None => damaged.push(path),
            }
        }
        let (number, checkpoint) = found;
        if journal::first(folder)? > checkpoint.manifest.position + 1 {
            let path = damaged.last().map_or(folder, |path| path);
            return Err(files::damaged(path, "no whole checkpoint reaches the start of the journal"));
        }
        for path in damaged {
            tracing::warn!("{} is damaged; replaying the journal from further back", path.display());
            files::remove(&path)?;
        }
        Ok((Store { series, newest: (number, checkpoint.manifest.position) }, checkpoint))
    }

    /// Adds a checkpoint, whole or not at all, and drops what neither it nor the one before needs.
    pub fn commit(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        let ((older, older_position), position) = (self.newest, checkpoint.manifest.position);
        files::write_whole(&self.series.path(older + 1), |file| write(checkpoint, BufWriter::new(file)))?;
        self.newest = (older + 1, position);
        let mut spent = self.series.numbers()?.into_iter().filter(|&number| number < older);
        spent.try_for_each(|number| files::remove(&self.series.path(number)))?;
        journal::trim(&self.series.folder, older_position)
    }

    /// With the journal's.
    pub fn bytes(&self) -> Result<u64, Error> {
        Ok(self.series.bytes()? + journal::bytes(&self.series.folder)?)
    }
}

fn write(Checkpoint { manifest, snapshots }: Checkpoint, mut out: impl Write) -> io::Result<()> {
    let mut hasher = Xxh3::new();
    let mut put = |bytes: &[u8]| {
        hasher.update(bytes);
        out.write_all(bytes)
    };
    put(MAGIC)?;
    put(&VERSION.to_le_bytes())?;
    let manifest = postcard::to_stdvec(&manifest).expect("a manifest always serialises");
    for blob in [manifest].into_iter().chain(snapshots.into_iter().map(|snapshot| snapshot.to_bytes())) {
        put(&(blob.len() as u64).to_le_bytes())?;
        put(&blob)?;
    }
    out.write_all(&hasher.digest().to_le_bytes())?;
    out.flush()
}

/// None if it is damaged.
fn read(bytes: Bytes, path: &Path) -> Result<Option<Checkpoint>, Error> {
    let whole = bytes.split_last_chunk().filter(|(rest, checksum)| xxh3_64(rest) == u64::from_le_bytes(**checksum));
    let Some((version, mut rest)) = whole.and_then(|(rest, _)| rest.strip_prefix(MAGIC)?.split_first_chunk()) else {
        return Ok(None);
    };
    if u32::from_le_bytes(*version) != VERSION {
        return Err(files::later_version(path, u32::from_le_bytes(*version)));
    }
    let mut blob = || {
        let length = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
        rest.split_off(..usize::try_from(length).ok()?)
    };
    let flaw = |cause: &dyn std::fmt::Display| files::damaged(path, cause);
    let manifest: Manifest = postcard::from_bytes(blob().unwrap_or_default()).map_err(|error| flaw(&error))?;
    let running = manifest.programs.iter().filter(|program| program.life.is_ok());
    let snapshots = running.map(|_| Snapshot::accept(bytes.slice_ref(blob().unwrap_or_default())));
    let snapshots = snapshots.collect::<Result<_, _>>().map_err(|error| flaw(&error))?;
    Ok(Some(Checkpoint { manifest, snapshots }))
}
