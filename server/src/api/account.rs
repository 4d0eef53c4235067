//! Each client's share of the server, so that none can take another's.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use axum::Extension;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tappet_service::{Client, Error};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::{task, time};

use super::Api;
use crate::listener::Connection;
use crate::{Caller, Code, Limits, Refusal};

/// The bodies of the greatest size that one client may have in memory.
const BODIES_MAX: usize = 4;
/// The threads that one client's deployments and look-ups may hold.
const BLOCKING_MAX: usize = 4;

#[derive(Default)]
pub struct Accounts(Mutex<HashMap<String, Arc<Account>>>);

pub struct Account {
    pub client: Client,
    pub limits: Limits,
    requests: Mutex<Allowance>,
    bytes: Mutex<Allowance>,
    connections: Arc<Semaphore>,
    followers: Arc<Semaphore>,
    /// In KiB, since a request can take at most 2³² permits.
    bodies: Semaphore,
    blocking: Arc<Semaphore>,
    responses: Mutex<BTreeMap<u16, u64>>,
}

pub struct Usage {
    pub connections: usize,
    pub followers: usize,
    /// By status.
    pub responses: BTreeMap<u16, u64>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It grows at a steady rate, up to one second's worth. It may be overdrawn once, so any one request can pass.
struct Allowance {
    per_second: f64,
    balance: f64,
    updated: Instant,
}

impl Allowance {
    fn new(per_second: u64, now: Instant) -> Allowance {
        Allowance { per_second: per_second as f64, balance: per_second as f64, updated: now }
    }

    /// The error is the number of seconds to wait.
    fn spend(&mut self, amount: usize, now: Instant) -> Result<(), u64> {
        let earned = now.saturating_duration_since(self.updated).as_secs_f64() * self.per_second;
        (self.balance, self.updated) = ((self.balance + earned).min(self.per_second), now.max(self.updated));
        if self.balance < 1.0 {
            return Err(((1.0 - self.balance) / self.per_second).ceil() as u64);
        }
        self.balance -= amount as f64;
        Ok(())
    }
}

impl Accounts {
    pub fn usage(&self, name: &str) -> Option<Usage> {
        let account = lock(&self.0).get(name)?.clone();
        let responses = lock(&account.responses).clone();
        Some(Usage {
            connections: account.limits.client_connections_max - account.connections.available_permits(),
            followers: account.limits.followers_max - account.followers.available_permits(),
            responses,
        })
    }
}

async fn find(api: &Api, name: String) -> Result<Arc<Account>, Refusal> {
    if let Some(account) = lock(&api.accounts.0).get(&name) {
        return Ok(account.clone());
    }
    let (service, opened) = (api.service.clone(), name.clone());
    let client = on_thread(move || service.client(&opened)).await?;
    Ok(lock(&api.accounts.0).entry(name).or_insert_with(|| Arc::new(Account::new(client, api.limits))).clone())
}

pub async fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Refusal> {
    let crashed = |_| Refusal::new(Code::Unavailable, "the request crashed; this is a fault in Tappet");
    Ok(task::spawn_blocking(work).await.map_err(crashed)??)
}

/// Counts a request against its client, and adds the client's [`Account`] to it.
pub async fn admit(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Extension(connection): Extension<Arc<Connection>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let Some(name) = caller.client else {
        return match request.uri().path() {
            "/metrics" => Ok(next.run(request).await),
            _ => Err(Refusal::new(Code::Forbidden, "this token only reads `/metrics`")),
        };
    };
    let account = find(&api, name).await?;
    request.extensions_mut().insert(account.clone());
    let response = if let Err(refusal) = account.connect(&connection) {
        refusal.and_close()
    } else if let Err(refusal) = spend(&account.requests, 1, "requests") {
        refusal.into_response()
    } else {
        next.run(request).await
    };
    *lock(&account.responses).entry(response.status().as_u16()).or_default() += 1;
    Ok(response)
}

fn spend(allowance: &Mutex<Allowance>, amount: usize, unit: &str) -> Result<(), Refusal> {
    let mut allowance = lock(allowance);
    allowance.spend(amount, Instant::now()).map_err(|seconds| {
        let message = format!("a client may send {} {unit} a second", allowance.per_second);
        Refusal { retry_seconds: Some(seconds), ..Refusal::new(Code::RateLimited, message) }
    })
}

fn take(places: &Arc<Semaphore>, most: usize, what: &str) -> Result<OwnedSemaphorePermit, Refusal> {
    let refuse = |_| Refusal::new(Code::RateLimited, format!("a client may have {most} {what} at once"));
    places.clone().try_acquire_owned().map_err(refuse)
}

impl Account {
    fn new(client: Client, limits: Limits) -> Account {
        Account {
            client,
            limits,
            requests: Mutex::new(Allowance::new(limits.requests_per_second, Instant::now())),
            bytes: Mutex::new(Allowance::new(limits.bytes_per_second, Instant::now())),
            connections: Arc::new(Semaphore::new(limits.client_connections_max)),
            followers: Arc::new(Semaphore::new(limits.followers_max)),
            bodies: Semaphore::new(BODIES_MAX * limits.body_bytes_max.div_ceil(1024)),
            blocking: Arc::new(Semaphore::new(BLOCKING_MAX)),
            responses: Mutex::default(),
        }
    }

    fn connect(&self, connection: &Connection) -> Result<(), Refusal> {
        if connection.place.get().is_none() {
            let _ = connection.place.set(take(&self.connections, self.limits.client_connections_max, "connections")?);
        }
        Ok(())
    }

    pub fn add_follower(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        take(&self.followers, self.limits.followers_max, "followers")
    }

    pub fn spend_bytes(&self, count: usize) -> Result<(), Refusal> {
        spend(&self.bytes, count, "bytes")
    }

    /// Waits until the client may hold a body of this size.
    pub async fn reserve(&self, bytes: usize) -> Result<SemaphorePermit<'_>, Refusal> {
        let reserving = self.bodies.acquire_many(bytes.div_ceil(1024) as u32);
        Ok(self.in_time(reserving).await?.expect("it is never closed"))
    }

    /// Runs a call that blocks.
    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Client) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (place, client) = (self.in_time(self.blocking.clone().acquire_owned()).await?, self.client.clone());
        on_thread(move || {
            // The thread is taken until the work ends, even if the caller has hung up.
            let _place = place;
            work(&client)
        })
        .await
    }

    /// Waits until all that has been acknowledged has run.
    pub async fn catch_up(&self) -> Result<(), Refusal> {
        Ok(self.in_time(self.client.processed(self.client.position())).await??)
    }

    /// Waits for something that the client's own earlier requests hold up.
    pub async fn in_time<T>(&self, wait: impl Future<Output = T>) -> Result<T, Refusal> {
        time::timeout(self.limits.timeout, wait).await.map_err(|_| Error::Busy.into())
    }
}

/// The account of whoever made a request.
pub struct Own(pub Arc<Account>);

impl<S: Sync> FromRequestParts<S> for Own {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Own, Refusal> {
        let account = parts.extensions.get().cloned();
        account.map(Own).ok_or_else(|| Refusal::new(Code::Forbidden, "this needs a client's token"))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_allowance_keeps_one_second_and_says_how_long_a_debt_takes() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut allowance = Allowance::new(2, start);
        assert_eq!([(); 3].map(|()| allowance.spend(1, at(60))), [Ok(()), Ok(()), Err(1)]);
        assert_eq!(allowance.spend(11, at(61)), Ok(()));
        assert_eq!(allowance.spend(1, at(61)), Err(5));
        assert_eq!(allowance.spend(1, at(66)), Ok(()));
    }
}
