//! Where rejected records go: the first few to standard error, and all to `--rejects`.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use indicatif::ProgressBar;
use tappet::internal::connectors::{Tracked, printable, write_reject};
use tappet::internal::engine::checkpoint::Marker;
use tappet::internal::events::{Position, Reject};

use crate::console;

pub const SHOWN_MAX: u64 = 10;

pub struct Rejects {
    file: Option<(String, BufWriter<Tracked>)>,
    left_to_show: u64,
    bar: ProgressBar,
}

impl Rejects {
    /// A strict run shows none here, because its one reject is its error.
    pub fn create(path: Option<&Path>, from: Option<&Position>, strict: bool, bar: ProgressBar) -> io::Result<Rejects> {
        let open = |path: &Path| {
            let writer = Tracked::open(super::destination(path), from)?;
            io::Result::Ok((path.display().to_string(), BufWriter::new(writer)))
        };
        Ok(Rejects { file: path.map(open).transpose()?, left_to_show: if strict { 0 } else { SHOWN_MAX }, bar })
    }

    pub fn add(&mut self, reject: &Reject) -> io::Result<()> {
        if self.left_to_show > 0 {
            self.left_to_show -= 1;
            self.bar.suspend(|| console::labelled("rejected", console::YELLOW, &printable(&reject.to_string())));
        }
        match &mut self.file {
            Some((name, file)) => {
                let mut line = Vec::new();
                write_reject(reject, &mut line);
                file.write_all(&line).map_err(|error| named(name, error))
            }
            None => Ok(()),
        }
    }

    /// What a checkpoint asks for the file's position, if there is a file.
    pub fn marker(rejects: &Arc<Mutex<Rejects>>) -> Option<Marker> {
        rejects.lock().expect("no holder panics").file.as_ref()?;
        let rejects = rejects.clone();
        Some(Box::new(move || {
            let mut rejects = rejects.lock().expect("no holder panics");
            let (name, file) = rejects.file.as_mut().expect("it has a file");
            file.flush().and_then(|()| file.get_mut().mark()).map_err(|error| named(name, error))
        }))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), |(name, file)| file.flush().map_err(|error| named(name, error)))
    }
}

fn named(name: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {name}: {error}"))
}
