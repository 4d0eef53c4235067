//! What one client works with. No route can reach another's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use tappet_server::{Caller, Code, Refusal};
use tokio::sync::Semaphore;

use crate::debug::Sessions;
use crate::folder::Folder;
use crate::limits::{REQUESTS_MAX, SAMPLE_BYTES_MAX, THREADS_MAX, UPLOAD_BYTES_MAX};
use crate::request::{failed, on_thread};

/// A handler's argument: the desk of whoever made the request.
pub type Own = Extension<Arc<Desk>>;

pub struct Desk {
    /// The user's own, or under `tappet serve` a temporary one for uploads.
    pub folder: Folder,
    /// Whether this is a client of `tappet serve`, which shares the machine.
    pub is_served: bool,
    /// Held while a sample comes in, so that its room and its name stay free.
    pub uploading: tokio::sync::Mutex<()>,
    /// Held while its tests run.
    pub testing: Mutex<()>,
    pub sessions: Sessions,
    requests: Semaphore,
    threads: Arc<Semaphore>,
}

impl Desk {
    fn new(folder: Folder, is_served: bool) -> Arc<Desk> {
        Arc::new(Desk {
            folder,
            is_served,
            uploading: Default::default(),
            testing: Default::default(),
            sessions: Sessions::default(),
            requests: Semaphore::new(REQUESTS_MAX),
            threads: Arc::new(Semaphore::new(THREADS_MAX)),
        })
    }

    /// Runs work that blocks, on one of this client's threads.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Desk>,
        work: impl FnOnce(&Desk) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (thread, desk) = (self.threads.clone().acquire_owned().await, self.clone());
        on_thread(move || {
            // It is taken until the work ends, even if the page has hung up.
            let _thread = thread;
            work(&desk)
        })
        .await
    }
}

pub enum Desks {
    Local(Arc<Desk>),
    /// By client.
    Served(Mutex<HashMap<String, Arc<Desk>>>),
}

impl Desks {
    pub fn local(folder: Folder) -> Desks {
        Desks::Local(Desk::new(folder, false))
    }

    pub fn served() -> Desks {
        Desks::Served(Mutex::default())
    }

    pub fn sample_bytes_max(&self) -> u64 {
        if matches!(self, Desks::Local(_)) { SAMPLE_BYTES_MAX } else { UPLOAD_BYTES_MAX }
    }

    fn of(&self, client: String) -> Result<Arc<Desk>, Refusal> {
        let mut desks = match self {
            Desks::Local(desk) => return Ok(desk.clone()),
            Desks::Served(desks) => lock(desks),
        };
        // The system clears out old temporary folders, and a service runs for longer than that takes.
        if let Some(desk) = desks.get(&client).filter(|desk| desk.folder.root().exists()) {
            return Ok(desk.clone());
        }
        let folder =
            Folder::temporary().map_err(|error| failed(format!("cannot make a folder for samples: {error}")))?;
        Ok(desks.entry(client).insert_entry(Desk::new(folder, true)).get().clone())
    }
}

/// Adds the caller's desk to a request.
pub async fn seat(
    State(desks): State<Arc<Desks>>,
    Extension(caller): Extension<Caller>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let desk =
        desks.of(caller.client.ok_or_else(|| Refusal::new(Code::Forbidden, "this needs a client's token"))?)?;
    let too_many = |_| Refusal::new(Code::RateLimited, format!("the studio takes {REQUESTS_MAX} requests at once"));
    let _place = desk.requests.try_acquire().map_err(too_many)?;
    request.extensions_mut().insert(desk.clone());
    Ok(next.run(request).await)
}

/// What the studio locks stays usable after a request has crashed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn a_client_whose_folder_was_cleared_out_gets_another() {
    let desks = Desks::served();
    let desk = || desks.of("ada".to_owned()).unwrap();
    let first = desk();
    assert!(Arc::ptr_eq(&first, &desk()));
    std::fs::remove_dir(first.folder.root()).unwrap();
    desk().folder.draft("samples/a.csv").unwrap();
}
