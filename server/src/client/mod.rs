//! A blocking client of the API. Each call makes one attempt.

mod error;
mod following;

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use axum::http::{Request, Response, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::json;
use tappet::internal::connectors::{DecimalMark, InputFormat};
use tappet_service::{
    ClientStatus, Deployed, Deployment, Feed, KeyState, Post, ProgramInfo, ProgramSource, Receipt, Start,
};
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

pub use error::ClientError;
pub use following::Following;

use crate::api::{Instances, Programs};
use crate::guard::names_loopback;
use crate::listener::{certificates, provider};

/// Longer than a service keeps a request waiting, unless it is set otherwise.
const SILENCE_MAX: Duration = Duration::from_secs(90);
const ANSWER_BYTES_MAX: u64 = 256 << 20;

pub type Answer = Response<Box<dyn Read + Send>>;

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
    token: Option<String>,
}

fn escaped(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}

fn roots(authority: Option<&Path>) -> Result<RootCerts, String> {
    let found = authority.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), certificates)?;
    Ok(found.iter().map(|certificate| Certificate::from_der(certificate).to_owned()).into())
}

impl Client {
    /// With `authority`, only the certificates of that PEM file are trusted, and not the system's.
    pub fn new(url: &str, token: Option<String>, authority: Option<&Path>) -> Result<Client, String> {
        let url = url.trim_end_matches('/');
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        // It is not quoted, since it may hold a password.
        let is_plain = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains(['@', '?', '#']);
        let uri = url.parse().ok().filter(is_plain).ok_or("a service's URL is `http://HOST:PORT` or `https://…`")?;
        if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err("a token is one word, as `tappet token add` prints it".to_owned());
        }
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("tappet/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_per_read(Some(SILENCE_MAX))
            .timeout_per_write(Some(SILENCE_MAX));
        if uri.authority().is_some_and(|authority| names_loopback(authority.as_str())) {
            config = config.proxy(None);
        }
        if uri.scheme_str() == Some("https") {
            let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider());
            config = config.tls_config(tls.root_certs(roots(authority)?).build());
        }
        Ok(Client { agent: config.build().new_agent(), url, token })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Any request, with this client's token. Every status is an answer. `target` is a path and its query.
    pub fn raw(
        &self,
        method: &str,
        target: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Answer, ClientError> {
        let mut request = Request::builder().method(method).uri(format!("{}{target}", self.url));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let answer = match body.is_empty() && !matches!(method, "POST" | "PUT") {
            true => request.body(()).map(|request| self.agent.run(request)),
            false => request.body(body).map(|request| self.agent.run(request)),
        };
        let answer = answer.unwrap_or_else(|error| Err(error.into()));
        let answer = answer.map_err(|error| ClientError::of_transport(&self.url, error))?;
        Ok(answer.map(|body| Box::new(body.into_reader()) as _))
    }

    fn ask(&self, method: &str, target: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Answer, ClientError> {
        let answer = self.raw(method, target, headers, body)?;
        if answer.status().is_success() { Ok(answer) } else { Err(ClientError::of_answer(&self.url, answer)) }
    }

    fn decode<T: DeserializeOwned>(&self, answer: Answer) -> Result<T, ClientError> {
        let mut bytes = Vec::new();
        let read = answer.into_body().take(ANSWER_BYTES_MAX).read_to_end(&mut bytes);
        read.map_err(|error| ClientError::cut_off(&self.url, &error))?;
        serde_json::from_slice(&bytes)
            .map_err(|error| ClientError::Other(format!("{} does not answer as a Tappet service: {error}", self.url)))
    }

    fn fetch<T: DeserializeOwned>(&self, target: &str) -> Result<T, ClientError> {
        self.decode(self.ask("GET", target, &[], &[])?)
    }

    pub fn deploy(&self, name: &str, deployment: &Deployment) -> Result<Deployed, ClientError> {
        let Deployment { file, source, files, params, record, reset, dry_run } = deployment;
        let body = json!({ "file": file, "source": source, "files": files, "params": params, "record": record });
        let target = format!("/v1/programs/{}?dry_run={dry_run}&reset={reset}", escaped(name));
        self.decode(self.ask("PUT", &target, &[("content-type", "application/json")], body.to_string().as_bytes())?)
    }

    pub fn list(&self) -> Result<Vec<ProgramInfo>, ClientError> {
        self.fetch("/v1/programs").map(|Programs { programs }| programs)
    }

    pub fn get(&self, name: &str) -> Result<ProgramSource, ClientError> {
        self.fetch(&format!("/v1/programs/{}", escaped(name)))
    }

    pub fn remove(&self, name: &str) -> Result<(), ClientError> {
        self.ask("DELETE", &format!("/v1/programs/{}", escaped(name)), &[], &[]).map(drop)
    }

    pub fn status(&self, program: Option<&str>) -> Result<ClientStatus, ClientError> {
        let only = program.map(|name| format!("?program={}", escaped(name)));
        self.fetch(&format!("/v1/status{}", only.unwrap_or_default()))
    }

    pub fn key_state(&self, name: &str, key: &str, machine: Option<&str>) -> Result<Vec<KeyState>, ClientError> {
        let machine = machine.map(|machine| format!("&machine={}", escaped(machine))).unwrap_or_default();
        let target = format!("/v1/programs/{}/state?key={}{machine}", escaped(name), escaped(key));
        self.fetch(&target).map(|Instances { instances }| instances)
    }

    pub fn post(&self, post: &Post) -> Result<Receipt, ClientError> {
        let content_type = match post.format {
            Some(InputFormat::JsonLines) => "application/x-ndjson",
            Some(InputFormat::Json) => "application/json",
            Some(InputFormat::Csv) => "text/csv",
            Some(InputFormat::Tsv) => "text/tab-separated-values",
            _ => "text/plain",
        };
        let mut headers = vec![("content-type", content_type)];
        headers.extend(post.idempotency_key.as_deref().map(|key| ("idempotency-key", key)));
        let query = match post.decimal {
            Some(DecimalMark::Point) => "&decimal=point",
            Some(DecimalMark::Comma) => "&decimal=comma",
            None => "",
        };
        let target = format!("/v1/streams/{}/events?more={}{query}", escaped(&post.stream), post.more);
        self.decode(self.ask("POST", &target, &headers, &post.bytes)?)
    }

    pub fn follow(&self, name: &str, feed: Feed, output: Option<&str>, start: Start) -> Result<Following, ClientError> {
        let answer = self.ask("GET", &feed_target(name, feed, output, start), &[], &[])?;
        Ok(Following::new(&self.url, answer.into_body(), start))
    }

    /// The lines that a feed has once every acknowledged post has run. Reading fails if they are cut short.
    pub fn download(
        &self,
        name: &str,
        feed: Feed,
        output: Option<&str>,
        start: Start,
    ) -> Result<Box<dyn Read + Send>, ClientError> {
        self.ask("GET", &(feed_target(name, feed, output, start) + "&follow=false"), &[], &[]).map(Answer::into_body)
    }
}

fn feed_target(name: &str, feed: Feed, output: Option<&str>, start: Start) -> String {
    let feed = match feed {
        Feed::Outputs => "outputs",
        Feed::Rejects => "rejects",
        Feed::Recording => "recording",
    };
    let start = match start {
        Start::Oldest => "from=start".to_owned(),
        Start::Next => "from=now".to_owned(),
        Start::After(id) => format!("after={id}"),
    };
    let output = output.map(|output| format!("&output={}", escaped(output))).unwrap_or_default();
    format!("/v1/programs/{}/{feed}?{start}{output}", escaped(name))
}
