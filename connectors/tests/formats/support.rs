//! Declares inputs in a few words, and reads sources into lines of text.

use std::num::NonZeroUsize;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use tappet_connectors::{FileSource, Location, ReadOptions, open};
use tappet_events::wait::thread_waker;
use tappet_events::{Block, Disorder, InputField, InputSpec, Source, SourceError, Type, json};
pub use tappet_seeds::Random;

pub const T: &str = "2024-01-01T00:00:00Z";

pub fn ty(text: &str) -> Type {
    match text {
        "int" => Type::Int,
        "float" => Type::Float,
        "bool" => Type::Bool,
        "text" => Type::Text,
        "time" => Type::Time,
        "duration" => Type::Duration,
        _ => ty(text.strip_suffix('?').expect("a known type")).optional(),
    }
}

/// An input from `name:type` or `name:type:from`, between spaces. It is timed if the first is `time`.
pub fn spec(fields: &str) -> InputSpec {
    let timed = fields.starts_with("time:");
    let all = if timed { fields.to_owned() } else { format!("time:time {fields}") };
    let parts: Vec<Vec<_>> = all.split_whitespace().map(|field| field.split(':').collect()).collect();
    let how = |parts: &Vec<&str>| InputField { from: parts.get(2).map(|it| it.to_string()), ..InputField::default() };
    InputSpec {
        name: "events".to_owned(),
        event: Type::record(parts.iter().map(|parts| (parts[0], ty(parts[1])))),
        fields: parts.iter().map(how).collect(),
        timed,
        disorder: Disorder::Late(0),
        early: None,
        live: false,
        zone: None,
        year: None,
        matching: None,
    }
}

/// An untimed input with fields of any type.
pub fn spec_of(fields: Vec<(&str, Type)>) -> InputSpec {
    let how = vec![InputField::default(); fields.len() + 1];
    InputSpec { event: Type::record([("time", Type::Time)].into_iter().chain(fields)), fields: how, ..spec("") }
}

pub fn options(change: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    change(&mut options);
    options
}

/// The next block. It polls again only when it is woken, so a lost wake-up fails the test.
pub fn next(source: &mut FileSource) -> Result<Option<Block>, SourceError> {
    let waker = thread_waker();
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Poll::Ready(next) = source.poll(&waker) {
            return next;
        }
        thread::park_timeout(deadline.saturating_duration_since(Instant::now()));
        assert!(Instant::now() < deadline, "the source never woke its poller");
    }
}

/// All that a source gave.
#[derive(Debug, Default, PartialEq)]
pub struct Read {
    /// An event's values between spaces, or `! LINE KIND FIELD: CAUSE` for a reject.
    pub items: Vec<String>,
    /// The line and the text of each item.
    pub origins: Vec<(u64, String)>,
    pub error: Option<String>,
    pub skipped: u64,
    pub notices: Vec<String>,
}

impl Read {
    pub fn add(&mut self, block: &Block, specs: &[InputSpec]) {
        let mut taken = vec![0; specs.len()];
        let mut rejects = block.rejects.iter().peekable();
        for event in 0..=block.len() {
            while let Some((_, reject)) = rejects.next_if(|(before, _)| *before == event) {
                let field = reject.field.as_ref().map(|field| format!(" {field}")).unwrap_or_default();
                self.items.push(format!("! {} {}{field}: {}", reject.place.line, reject.kind, reject.cause));
                self.origins.push((reject.place.line, reject.record.clone().unwrap()));
            }
            if event == block.len() {
                break;
            }
            let input = block.arrival.get(event).map_or(0, |input| usize::from(*input));
            let (spec, row) = (&specs[input], block.rows[input].row(taken[input]));
            taken[input] += 1;
            let fields = spec.event.fields().iter().enumerate().skip(usize::from(!spec.timed));
            let values = fields.map(|(index, field)| {
                json::plain_text(&field.ty, &row.skip(spec.event.field_offset(index)).to_value(&field.ty))
            });
            let name = (specs.len() > 1).then(|| spec.name.clone());
            self.items.push(name.into_iter().chain(values).collect::<Vec<_>>().join(" "));
            self.origins.push((block.origin.place(event).line, block.origin.text(event).unwrap()));
        }
    }

    /// Each item is as expected. A reject need only start so.
    #[track_caller]
    pub fn has(&self, expected: &[&str]) -> &Read {
        let fits = |(item, expected): (&String, &&str)| {
            item == expected || expected.starts_with("! ") && item.starts_with(expected)
        };
        assert!(self.items.len() == expected.len() && self.items.iter().zip(expected).all(fits), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn is(&self, expected: &[&str]) -> &Read {
        assert_eq!(self.error, None);
        self.has(expected)
    }

    #[track_caller]
    pub fn fails(&self, part: &str) {
        assert!(self.error.as_ref().is_some_and(|error| error.contains(part)), "{self:#?}");
    }
}

pub fn start(location: Location, specs: &[InputSpec], options: &ReadOptions) -> Result<FileSource, SourceError> {
    open(location, &specs.iter().enumerate().collect::<Vec<_>>(), options)
}

pub fn read_once(location: Location, specs: &[InputSpec], options: &ReadOptions) -> Read {
    let mut read = Read::default();
    let mut source = match start(location, specs, options) {
        Ok(source) => source,
        Err(error) => return Read { error: Some(error.0), ..read },
    };
    loop {
        match next(&mut source) {
            Ok(Some(block)) => read.add(&block, specs),
            end => {
                let progress = source.progress();
                let mut notices = progress.take_notices();
                notices.sort();
                return Read { error: end.err().map(|it| it.0), skipped: progress.skipped_lines(), notices, ..read };
            }
        }
    }
}

pub fn file(name: &str, bytes: impl AsRef<[u8]>) -> Location {
    Location::Bytes { name: name.to_owned(), bytes: bytes.as_ref().to_vec() }
}

pub fn pipe(name: &str, bytes: impl AsRef<[u8]>) -> Location {
    Location::Reader { name: name.to_owned(), reader: Box::new(std::io::Cursor::new(bytes.as_ref().to_vec())) }
}

/// Reads `bytes` as a file and as a pipe, in chunks of several sizes, and insists on one result.
#[track_caller]
pub fn read_with(name: &str, bytes: impl AsRef<[u8]>, specs: &[InputSpec], options: &ReadOptions) -> Read {
    let whole = read_once(file(name, &bytes), specs, options);
    for (chunk_bytes, threads, piped) in [(1, 2, false), (7, 1, true), (61, 3, false), (1, 1, true), (4096, 2, true)] {
        let mut options = options.clone();
        options.chunk_bytes = NonZeroUsize::new(chunk_bytes).unwrap();
        options.threads = NonZeroUsize::new(threads).unwrap();
        let location = if piped { pipe(name, &bytes) } else { file(name, &bytes) };
        assert_eq!(read_once(location, specs, &options), whole, "chunks of {chunk_bytes}, piped: {piped}");
    }
    whole
}

#[track_caller]
pub fn read(name: &str, bytes: impl AsRef<[u8]>, fields: &str) -> Read {
    read_with(name, bytes, &[spec(fields)], &ReadOptions::default())
}

/// Of any number of digits.
pub fn some_int(random: &mut Random) -> i64 {
    random.word() as i64 >> random.below(64)
}

pub fn some_text(random: &mut Random) -> String {
    let awkward = ['"', '\\', '\n', '\t', '\u{1}', '\0', ',', ';', ' ', 'é', '日', '😀', '/', '{', ']', '\u{7f}'];
    let odds = random.pick(&[2, 10, 1000]);
    let length = random.below(24);
    (0..length)
        .map(|_| if random.below(odds) == 0 { random.pick(&awkward) } else { random.pick(&['a', 'Z', '7']) })
        .collect()
}
