//! Who may call: tokens, and the checks that keep web pages away from a server on loopback.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};

use crate::listener::Connection;
use crate::tokens::{self, Grant, Unreadable, Watched};
use crate::{Code, Refusal};

/// The client of a server that has no file of tokens.
pub const LOCAL_CLIENT: &str = "local";

#[derive(Clone)]
pub struct Guard(Arc<Keys>);

enum Keys {
    Open,
    /// The digest of the only token.
    One(String),
    File(Watched),
}

/// Who made a request. [`Guard::private`] adds it as an extension.
#[derive(Clone)]
pub struct Caller {
    /// None for a token that only reads metrics.
    pub client: Option<String>,
    digest: Option<String>,
}

impl Guard {
    /// Lets in any program on this machine, but no web page of another origin.
    pub fn open() -> Guard {
        Guard(Arc::new(Keys::Open))
    }

    pub fn with_token(secret: &str) -> Guard {
        Guard(Arc::new(Keys::One(tokens::digest(secret))))
    }

    pub fn with_tokens(path: &Path) -> Result<Guard, String> {
        Ok(Guard(Arc::new(Keys::File(Watched::open(path)?))))
    }

    /// For routes that hold nothing of any client's: only `Host` is checked.
    pub fn public(&self, routes: Router) -> Router {
        let check = async |State(guard): State<Guard>, request: Request, next: Next| {
            with_safe_headers(match guard.check_host(&request) {
                Ok(()) => next.run(request).await,
                Err(refusal) => refusal.into_response(),
            })
        };
        routes.layer(middleware::from_fn_with_state(self.clone(), check))
    }

    /// Checks `Host`, `Origin` and the token.
    pub fn private(&self, routes: Router) -> Router {
        let check = async |State(guard): State<Guard>, mut request: Request, next: Next| {
            with_safe_headers(match guard.admit(&request) {
                Ok(caller) => {
                    request.extensions_mut().insert(caller);
                    next.run(request).await
                }
                Err(refusal) => refusal.into_response(),
            })
        };
        routes.layer(middleware::from_fn_with_state(self.clone(), check))
    }

    /// Fails if the caller's token has been revoked since it was let in.
    pub(crate) fn confirm(&self, caller: &Caller) -> Result<(), Refusal> {
        self.identify(caller.digest.clone()).map(drop)
    }

    /// Whether the server has several clients, who must not learn of one another.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(*self.0, Keys::File(_))
    }

    fn admit(&self, request: &Request) -> Result<Caller, Refusal> {
        self.check_host(request)?;
        check_origin(request)?;
        let credentials = text(request, "authorization").and_then(|value| value.split_once(' '));
        let secret = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        self.identify(secret.map(|(_, secret)| tokens::digest(secret.trim())))
    }

    fn identify(&self, digest: Option<String>) -> Result<Caller, Refusal> {
        let local = || Grant::Client(LOCAL_CLIENT.to_owned());
        let grant = match (&*self.0, &digest) {
            (Keys::Open, _) => Some(local()),
            (_, None) => return Err(Refusal::new(Code::Unauthorized, "this service needs a token")),
            (Keys::One(only), Some(digest)) => (only == digest).then(local),
            (Keys::File(file), Some(digest)) => file
                .find(digest)
                .map_err(|Unreadable| Refusal::new(Code::Unavailable, "the service cannot read its tokens"))?,
        };
        match grant {
            Some(Grant::Client(name)) => Ok(Caller { client: Some(name), digest }),
            Some(Grant::Metrics) => Ok(Caller { client: None, digest }),
            None => Err(Refusal::new(Code::Unauthorized, "the token is unknown, or has been revoked")),
        }
    }

    /// A page can make its own host name resolve to loopback, and is then of the server's origin. Only `Host` shows it.
    fn check_host(&self, request: &Request) -> Result<(), Refusal> {
        let on_loopback = request.extensions().get::<Arc<Connection>>().is_none_or(|it| it.server.on_loopback);
        let passes = match *self.0 {
            // It may stand behind a proxy with any name.
            Keys::File(_) => true,
            Keys::One(_) if !on_loopback => true,
            Keys::One(_) | Keys::Open => on_loopback && text(request, "host").is_some_and(names_loopback),
        };
        let message = "this server answers only to `localhost` or a loopback address, and `Host` names another";
        if passes { Ok(()) } else { Err(Refusal::new(Code::Forbidden, message)) }
    }
}

/// A header that is not text is empty, which passes no check.
fn text<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

pub(crate) fn names_loopback(authority: &str) -> bool {
    let Ok(authority) = authority.parse::<Authority>() else { return false };
    let host = authority.host().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// A page can set neither of these headers. Programs other than browsers send none.
fn check_origin(request: &Request) -> Result<(), Refusal> {
    let is_own = |origin: &str| {
        let hosts = origin.split_once("://").zip(text(request, "host"));
        hosts.is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
    };
    let passes = match text(request, "sec-fetch-site") {
        // It holds also behind a proxy that rewrites `Host`.
        Some("same-origin") => true,
        None | Some("none") => text(request, "origin").is_none_or(is_own),
        Some(_) => false,
    };
    if passes { Ok(()) } else { Err(Refusal::new(Code::Forbidden, "a page of another origin may not use this server")) }
}

/// Answers hold users' text, which a browser must not take for a page or keep.
fn with_safe_headers(mut response: Response) -> Response {
    let headers = [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
