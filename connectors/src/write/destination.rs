//! Where a sink's bytes go, compressed if the file's name asks for it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use tappet_events::{Mark, Position};

use super::Tracked;

pub enum Destination {
    /// It is compressed if its name ends in `.gz` or `.zst`.
    File(PathBuf),
    Stdout,
    Writer(Box<dyn Write + Send>),
}

/// A buffered writer whose errors name it.
pub struct Outlet {
    name: String,
    writer: BufWriter<Box<dyn Finish>>,
}

trait Finish: Write + Send {
    fn finish(&mut self) -> io::Result<()> {
        self.flush()
    }

    fn mark(&mut self) -> io::Result<Mark> {
        Err(io::Error::other("it was not opened for checkpoints"))
    }
}

impl Finish for Tracked {
    fn finish(&mut self) -> io::Result<()> {
        self.trim().and_then(|()| self.flush())
    }

    fn mark(&mut self) -> io::Result<Mark> {
        Tracked::mark(self)
    }
}

impl Finish for File {}
impl Finish for io::Stdout {}
impl Finish for Box<dyn Write + Send> {}

/// A compressor that is not flushed until the end, so that its bytes do not depend on when a run pauses.
struct Packed<E>(E);

impl<E: Write> Write for Packed<E> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Packed<GzEncoder<File>> {
    fn finish(&mut self) -> io::Result<()> {
        self.0.try_finish()
    }
}

impl Finish for Packed<zstd::Encoder<'static, File>> {
    fn finish(&mut self) -> io::Result<()> {
        self.0.do_finish()
    }
}

fn named(name: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {name}: {error}"))
}

enum Compression {
    Gzip,
    Zstd,
}

fn compression(path: &Path) -> Option<Compression> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "gz" => Some(Compression::Gzip),
        "zst" | "zstd" => Some(Compression::Zstd),
        _ => None,
    }
}

pub fn is_compressed(path: &Path) -> bool {
    compression(path).is_some()
}

fn create_file(path: PathBuf) -> io::Result<Box<dyn Finish>> {
    let file = File::create(&path)?;
    Ok(match compression(&path) {
        Some(Compression::Gzip) => Box::new(Packed(GzEncoder::new(file, flate2::Compression::default()))),
        Some(Compression::Zstd) => Box::new(Packed(zstd::Encoder::new(file, 0)?)),
        None => Box::new(file),
    })
}

impl Destination {
    /// As it reads after "cannot write".
    fn name(&self) -> String {
        match self {
            Destination::File(path) => path.display().to_string(),
            Destination::Stdout => "to standard output".to_owned(),
            Destination::Writer(_) => "the output".to_owned(),
        }
    }
}

impl Outlet {
    pub fn open(destination: Destination) -> io::Result<Outlet> {
        let name = destination.name();
        let writer = match destination {
            Destination::File(path) => create_file(path).map_err(|error| named(&name, error))?,
            Destination::Stdout => Box::new(io::stdout()),
            Destination::Writer(writer) => Box::new(writer),
        };
        Ok(Outlet::new(name, writer))
    }

    pub fn open_tracked(destination: Destination, from: Option<&Position>) -> io::Result<Outlet> {
        Ok(Outlet::new(destination.name(), Box::new(Tracked::open(destination, from)?)))
    }

    fn new(name: String, writer: Box<dyn Finish>) -> Outlet {
        Outlet { name, writer: BufWriter::with_capacity(64 << 10, writer) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn mark(&mut self) -> io::Result<Mark> {
        self.flush()?;
        self.writer.get_mut().mark().map_err(|error| named(&self.name, error))
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.flush()?;
        self.writer.get_mut().finish().map_err(|error| named(&self.name, error))
    }
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| named(&self.name, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| named(&self.name, error))
    }
}
