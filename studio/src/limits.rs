//! What keeps the studio's memory, disk and threads bounded.

use std::time::Duration;

/// A program, or a file that it uses.
pub const PROGRAM_BYTES_MAX: usize = 1 << 20;
/// A path in the folder.
pub const PATH_BYTES_MAX: usize = 4_096;
/// A request's JSON.
pub const BODY_BYTES_MAX: usize = 4 << 20;
/// The longest wait for a body of JSON, or for more of a sample.
pub const BODY_TIME_MAX: Duration = Duration::from_secs(30);
/// One client's requests in hand.
pub const REQUESTS_MAX: usize = 32;
/// Those of them that are being worked on.
pub const THREADS_MAX: usize = 4;

/// The files in a listing.
pub const LISTED_MAX: usize = 2_000;
/// The entries that a listing looks at.
pub const VISITED_MAX: usize = 50_000;
/// The levels of folders that a listing goes down.
pub const LISTING_DEPTH_MAX: usize = 8;

/// A sample that is dropped on `tappet studio`.
pub const SAMPLE_BYTES_MAX: u64 = 4 << 30;
/// All the samples of one client of `tappet serve`.
pub const UPLOAD_BYTES_MAX: u64 = 256 << 20;
pub const UPLOADS_MAX: usize = 64;
/// The samples that one run reads.
pub const SAMPLES_MAX: usize = 64;

/// One client's runs in the debugger. A new one ends the oldest.
pub const SESSIONS_MAX: usize = 2;
/// What each of them records, and its program's state.
pub const TRACE_BYTES_MAX: u64 = 1 << 30;
/// The same for a client of `tappet serve`.
pub const SERVED_TRACE_BYTES_MAX: u64 = 256 << 20;

/// The processor time of one run of a program's tests.
pub const TEST_SECONDS_MAX: u64 = 30;
/// The memory of that run.
pub const TEST_BYTES_MAX: u64 = 4 << 30;

/// The nodes of the local cluster.
pub const NODES_MAX: usize = 8;
/// The requests that are being passed on to the target, followers included.
pub const PROXIED_MAX: usize = 64;
/// The events a second of a load.
pub const RATE_MAX: u64 = 1_000_000;
/// What a load takes from the start of each sample, shared among them.
pub const LOAD_EVENTS_MAX: usize = 200_000;
pub const LOAD_BYTES_MAX: usize = 64 << 20;
