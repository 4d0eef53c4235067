//! A writer that knows how far it has got, and can go on from there in another process.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tappet_events::{Mark, Position};
use xxhash_rust::xxh3::Xxh3;

use super::Destination;

/// It does not buffer or compress. A regular file is put back to a position; anything else just goes on.
pub struct Tracked {
    target: Target,
    bytes: u64,
    checksum: Box<Xxh3>,
}

enum Target {
    File {
        path: PathBuf,
        file: File,
        /// It may hold more than the position. That stays until the run has shown that it can go on.
        has_tail: bool,
    },
    Stream(Box<dyn Write + Send>),
}

impl Tracked {
    /// Without a position it empties a file that is there. With one it checks the file, and changes nothing yet.
    pub fn open(destination: Destination, from: Option<&Position>) -> io::Result<Tracked> {
        let stream: Box<dyn Write + Send> = match destination {
            Destination::File(path) => {
                let opened = match path.metadata() {
                    Ok(metadata) if !metadata.is_file() => File::create(&path).map(Err),
                    _ => Tracked::open_file(&path, from).map(Ok),
                };
                let action = if from.is_some() { "resume" } else { "write" };
                let named = |error: io::Error| format!("cannot {action} {}: {error}", path.display());
                match opened.map_err(|error| io::Error::new(error.kind(), named(error)))? {
                    Ok(tracked) => return Ok(tracked),
                    Err(device) => Box::new(device),
                }
            }
            Destination::Stdout => Box::new(io::stdout()),
            Destination::Writer(writer) => writer,
        };
        let bytes = from.map_or(0, |position| position.bytes);
        Ok(Tracked { target: Target::Stream(stream), bytes, checksum: Box::default() })
    }

    fn open_file(path: &Path, from: Option<&Position>) -> io::Result<Tracked> {
        let (bytes, mut checksum) = (from.map_or(0, |position| position.bytes), Box::<Xxh3>::default());
        let mut file =
            File::options().read(bytes > 0).write(true).create(bytes == 0).truncate(from.is_none()).open(path)?;
        if let Some(position) = from.filter(|_| bytes > 0) {
            let mut hashing = Hashing(&mut checksum);
            let found = io::copy(&mut BufReader::with_capacity(1 << 20, (&file).take(bytes)), &mut hashing)?;
            let flaw = match found < bytes {
                true => Some(format!("it has {found} bytes, and the checkpoint had written {bytes}")),
                false => (checksum.digest() != position.checksum)
                    .then(|| format!("its first {bytes} bytes are not those that the checkpoint had written")),
            };
            if let Some(flaw) = flaw {
                return Err(io::Error::other(format!("{flaw}\nput the file back, or use another `--state` folder")));
            }
            file.seek(SeekFrom::Start(bytes))?;
        }
        let target = Target::File { path: path.to_owned(), file, has_tail: from.is_some() };
        Ok(Tracked { target, bytes, checksum })
    }

    /// Drops what an earlier run wrote past the position.
    pub(super) fn trim(&mut self) -> io::Result<()> {
        if let Target::File { file, has_tail: has_tail @ true, .. } = &mut self.target {
            file.set_len(self.bytes)?;
            *has_tail = false;
        }
        Ok(())
    }

    pub fn mark(&mut self) -> io::Result<Mark> {
        self.trim()?;
        self.flush()?;
        let file = match &self.target {
            Target::File { path, file, .. } => Some((path.clone(), file.try_clone()?)),
            Target::Stream(_) => None,
        };
        Ok(Mark {
            position: Position { bytes: self.bytes, checksum: self.checksum.digest(), framing: Vec::new() },
            file,
        })
    }
}

impl Write for Tracked {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.trim()?;
        let written = match &mut self.target {
            Target::File { file, .. } => {
                file.write(bytes).inspect(|&written| self.checksum.update(&bytes[..written]))?
            }
            Target::Stream(stream) => stream.write(bytes)?,
        };
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.target {
            Target::File { .. } => Ok(()),
            Target::Stream(stream) => stream.flush(),
        }
    }
}

struct Hashing<'a>(&'a mut Xxh3);

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
