//! Pipes that are slow or endless, and files that grow.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::mpsc;

use tappet_connectors::{FileSource, Location, ReadOptions};

use crate::support::*;

/// The next `count` items, without waiting for any more.
fn take(source: &mut FileSource, count: usize) -> Read {
    let mut read = Read::default();
    while read.items.len() < count {
        read.add(&next(source).unwrap().unwrap(), &[spec("n:int")]);
    }
    read
}

fn start_pipe(reader: impl io::Read + Send + 'static, options: &ReadOptions) -> FileSource {
    start(Location::Reader { name: "pipe".to_owned(), reader: Box::new(reader) }, &[spec("n:int")], options).unwrap()
}

#[test]
fn each_record_of_a_slow_pipe_is_handed_on_at_once() {
    for writes in [
        ["{\"n\":1}\n{\"n\"", ":2}\n"],
        ["n\n1\n", "2\n"],
        ["k;n\r\n\"a\";1\r\n", "b;2\r\n"],
        ["[{\"n\":1}", ",{\"n\":2}"],
        ["{\n\"n\":1\n}\n", "{\n\"n\":2\n}"],
    ] {
        let (reader, mut writer) = io::pipe().unwrap();
        let mut source = start_pipe(reader, &ReadOptions::default());
        for (text, item) in writes.into_iter().zip(["1", "2"]) {
            writer.write_all(text.as_bytes()).unwrap();
            take(&mut source, 1).is(&[item]);
        }
        // The writer is still open, so the reader is still waiting.
        drop(source);
    }
}

/// Lines without end. It says when it is dropped, and how many bytes it gave.
struct Endless(usize, mpsc::Sender<usize>);

impl io::Read for Endless {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        out.iter_mut().zip(self.0..).for_each(|(byte, at)| *byte = b"{\"n\":1}\n"[at % 8]);
        self.0 += out.len();
        Ok(out.len())
    }
}

impl Drop for Endless {
    fn drop(&mut self) {
        self.1.send(self.0).unwrap();
    }
}

#[test]
fn reading_keeps_only_a_little_ahead_and_stops_when_the_source_is_dropped() {
    let (sender, dropped) = mpsc::channel();
    let mut source = start_pipe(Endless(0, sender), &options(|it| it.chunk_bytes = 800.try_into().unwrap()));
    let taken = take(&mut source, 20_000).items.len() * 8;
    drop(source);
    assert!(dropped.recv().unwrap() <= taken + 10 * 800);
}

#[test]
fn a_failed_read_comes_after_the_records_before_it() {
    struct Failing;
    impl io::Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the disk is on fire"))
        }
    }
    let reader = Box::new(io::Read::chain(&b"n\n1\n2\n3"[..], Failing));
    read_once(Location::Reader { name: "x".to_owned(), reader }, &[spec("n:int")], &ReadOptions::default())
        .has(&["1", "2"])
        .fails("x:4: the disk is on fire");
}

#[test]
fn progress_counts_the_bytes_of_the_file_itself() {
    let packed = crate::saved::gzip("n\n1\n".as_bytes());
    let mut source = start(file("x", &packed), &[spec("n:int")], &ReadOptions::default()).unwrap();
    while next(&mut source).unwrap().is_some() {}
    let (progress, size) = (source.progress(), packed.len() as u64);
    assert_eq!((progress.bytes_read(), progress.bytes_total()), (size, Some(size)));
}

#[test]
fn a_followed_file_is_read_as_it_grows_is_truncated_and_is_rotated() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("live.csv");
    let mut writer = File::create(&path).unwrap();
    let mut source = start(Location::File(path.clone()), &[spec("n:int")], &options(|it| it.follow = true)).unwrap();
    writer.write_all(b"n\n1\n2").unwrap();
    take(&mut source, 1).is(&["1"]);
    writer.write_all(b"2\n").unwrap();
    take(&mut source, 1).is(&["22"]);

    // It ends up longer than it was, so its length does not give the truncation away.
    let mut writer = File::create(&path).unwrap();
    writer.write_all(b"other,n\nx,3\n").unwrap();
    assert_eq!(take(&mut source, 1).is(&["3"]).origins[0].0, 2);

    fs::rename(&path, folder.path().join("live.csv.1")).unwrap();
    let mut successor = File::create(&path).unwrap();
    writer.write_all(b"x,4\n").unwrap();
    successor.write_all(b"n\n5\n").unwrap();
    take(&mut source, 2).is(&["4", "5"]);
    assert_eq!(source.progress().take_notices().len(), 2);
}
