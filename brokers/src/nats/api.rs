//! One connection to NATS, and the JetStream requests that are made over it.

use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, RequestErrorKind};
use base64::Engine;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::background::ANSWER_WITHIN;
use crate::{Address, Error, Result, tls};

/// A cluster drops requests while it elects a leader, so this is how long the loss of one can pause things.
const REPLY_WITHIN: Duration = Duration::from_secs(5);
const NO_SUCH_MESSAGE: u32 = 10037;

/// It is of no more use once it has been broken, even if the client gets through again.
#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    broken: watch::Receiver<Option<Error>>,
}

#[derive(Deserialize)]
pub struct ApiError {
    pub code: u32,
    #[serde(default)]
    pub err_code: u32,
    #[serde(default)]
    pub description: String,
}

impl From<ApiError> for Error {
    fn from(ApiError { code, description, .. }: ApiError) -> Error {
        let message = format!("JetStream says: {description}");
        if code >= 500 { Error::transient(message) } else { Error::refused(message) }
    }
}

#[derive(Deserialize)]
pub struct StreamInfo {
    pub config: StreamConfig,
    pub state: StreamState,
}

#[derive(Deserialize)]
pub struct StreamConfig {
    pub name: String,
    pub retention: String,
}

#[derive(Deserialize)]
pub struct StreamState {
    pub messages: u64,
    pub first_seq: u64,
    pub first_ts: String,
    pub last_seq: u64,
}

fn login(address: &Address) -> Result<ConnectOptions> {
    let options = ConnectOptions::new();
    Ok(if let Some((user, password)) = address.text("user").zip(address.secret("password")?) {
        options.user_and_password(user.to_owned(), password)
    } else if let Some(token) = address.secret("token")? {
        options.token(token)
    } else if let Some(seed) = address.secret("nkey")? {
        options.nkey(seed)
    } else if let Some(file) = address.file("creds")? {
        let unreadable = |_| Error::refused("the file of `creds` does not hold a JWT and a seed");
        options.credentials(&String::from_utf8_lossy(&file)).map_err(unreadable)?
    } else {
        options
    })
}

impl Connection {
    pub async fn open(address: &Address) -> Result<Connection> {
        let (breaker, broken) = watch::channel(None);
        let mut options = login(address)?
            .name("tappet")
            .connection_timeout(ANSWER_WITHIN)
            .request_timeout(None)
            .ping_interval(Duration::from_secs(10))
            .max_reconnects(address.hosts.len())
            .event_callback(move |event| {
                let error = match event {
                    Event::Disconnected | Event::Closed => Some(Error::transient("the connection was lost")),
                    // A missing permission is reported this way, and the request is never answered.
                    Event::ServerError(error) => Some(Error::refused(error)),
                    _ => None,
                };
                breaker.send_if_modified(|first: &mut Option<Error>| {
                    first.is_none() && error.map(|e| first.insert(e)).is_some()
                });
                async {}
            });
        if address.uses_tls() {
            options = options.require_tls(true).tls_client_config(tls::client(address)?);
        }
        let servers: Vec<String> = address.hosts.iter().map(|host| format!("nats://{host}")).collect();
        let client = options.connect(servers).await.map_err(|error| match error.kind() {
            ConnectErrorKind::Authentication => Error::refused("the `nkey` or `creds` cannot sign"),
            ConnectErrorKind::AuthorizationViolation => Error::refused("the server refused the login"),
            ConnectErrorKind::Tls | ConnectErrorKind::ServerParse | ConnectErrorKind::Configuration => {
                Error::refused(error)
            }
            _ if error.to_string().contains("ertificate") => Error::refused(error),
            _ => Error::transient(error),
        })?;
        Ok(Connection { client, broken })
    }

    /// Awaits an answer, unless the connection breaks or the server takes too long.
    pub async fn answer<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut broken = self.broken.clone();
        tokio::select! {
            biased;
            answer = timeout(REPLY_WITHIN, work) => answer.map_err(|_| Error::transient("JetStream does not answer")),
            error = async { broken.wait_for(Option::is_some).await.ok().and_then(|error| error.clone()) } => {
                Err(error.unwrap_or_else(|| Error::transient("the connection was lost")))
            }
        }
    }

    async fn try_call<T: DeserializeOwned>(&self, call: &str, body: Value) -> Result<std::result::Result<T, ApiError>> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request = self.client.request(format!("$JS.API.{call}"), body.into());
        let reply = self.answer(request).await?.map_err(|error| match error.kind() {
            RequestErrorKind::NoResponders => Error::refused("JetStream is not enabled, or not ready"),
            _ => Error::transient(error),
        })?;
        let odd = |error| Error::transient(format!("cannot understand JetStream's answer to {call}: {error}"));
        let mut reply: Value = serde_json::from_slice(&reply.payload).map_err(odd)?;
        match reply.get_mut("error") {
            Some(error) => serde_json::from_value(error.take()).map(Err).map_err(odd),
            None => serde_json::from_value(reply).map(Ok).map_err(odd),
        }
    }

    pub async fn call<T: DeserializeOwned>(&self, call: &str, body: Value) -> Result<T> {
        Ok(self.try_call(call, body).await??)
    }

    /// The one stream that stores a subject.
    pub async fn find_stream(&self, subject: &str) -> Result<StreamInfo> {
        #[derive(Deserialize)]
        struct Names {
            streams: Option<Vec<String>>,
        }
        let names: Names = self.call("STREAM.NAMES", json!({ "subject": subject })).await?;
        match &names.streams.unwrap_or_default()[..] {
            [name] => self.stream(name).await,
            [] => Err(Error::refused("no stream stores this subject; create one, as with `nats stream add`")),
            names => Err(Error::refused(format!("the subject spans several streams: {}", names.join(", ")))),
        }
    }

    pub async fn stream(&self, name: &str) -> Result<StreamInfo> {
        self.call(&format!("STREAM.INFO.{name}"), json!({})).await
    }

    /// The sequence and the id of a subject's last message.
    pub async fn last_message(&self, stream: &str, subject: &str) -> Result<Option<(u64, Option<String>)>> {
        #[derive(Deserialize)]
        struct Found {
            message: Stored,
        }
        #[derive(Deserialize)]
        struct Stored {
            seq: u64,
            #[serde(default)]
            hdrs: String,
        }
        match self.try_call(&format!("STREAM.MSG.GET.{stream}"), json!({ "last_by_subj": subject })).await? {
            Ok(Found { message }) => {
                let headers = base64::engine::general_purpose::STANDARD.decode(message.hdrs).unwrap_or_default();
                let headers = String::from_utf8_lossy(&headers);
                let id = headers.lines().find_map(|line| line.strip_prefix("Nats-Msg-Id:"));
                Ok(Some((message.seq, id.map(|id| id.trim().to_owned()))))
            }
            Err(error) if error.err_code == NO_SUCH_MESSAGE => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
