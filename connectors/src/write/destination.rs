//! Where a sink's bytes go, compressed if the file's name asks for it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use flate2::write::GzEncoder;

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

fn create_file(path: PathBuf) -> io::Result<Box<dyn Finish>> {
    let file = File::create(&path)?;
    Ok(match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("gz") => Box::new(Packed(GzEncoder::new(file, flate2::Compression::default()))),
        Some("zst" | "zstd") => Box::new(Packed(zstd::Encoder::new(file, 0)?)),
        _ => Box::new(file),
    })
}

impl Outlet {
    pub fn open(destination: Destination) -> io::Result<Outlet> {
        let (name, writer): (String, io::Result<Box<dyn Finish>>) = match destination {
            Destination::File(path) => (path.display().to_string(), create_file(path)),
            Destination::Stdout => ("to standard output".to_owned(), Ok(Box::new(io::stdout()))),
            Destination::Writer(writer) => ("the output".to_owned(), Ok(Box::new(writer))),
        };
        Ok(Outlet { writer: BufWriter::with_capacity(64 << 10, writer.map_err(|error| named(&name, error))?), name })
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
