//! The page and its files, from the binary.

use std::borrow::Cow;
use std::path::PathBuf;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tappet_server::{Code, Refusal, new_secret};

use crate::request::failed;

static BUNDLE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));
const INDEX: &str = "index.html";

/// It holds nothing of any client's, so it needs no token. `bundle` is a folder to read in place of the built-in files.
pub fn page(bundle: Option<PathBuf>) -> Router {
    Router::new().route("/", get(index)).route("/assets/{name}", get(asset)).with_state(bundle)
}

fn file(bundle: Option<PathBuf>, name: &str) -> Result<Cow<'static, [u8]>, Refusal> {
    let found = match bundle {
        Some(_) if name.starts_with('.') || name.contains('/') => None,
        Some(folder) => std::fs::read(folder.join(name)).ok().map(Cow::Owned),
        None => BUNDLE.iter().find(|(known, _)| *known == name).map(|&(_, bytes)| Cow::Borrowed(bytes)),
    };
    found.ok_or_else(|| Refusal::new(Code::NotFound, "the page has no such file"))
}

async fn index(State(bundle): State<Option<PathBuf>>) -> Result<Response, Refusal> {
    let secret = new_secret().map_err(|error| failed(error.to_string()))?;
    let nonce = &blake3::hash(secret.as_bytes()).to_hex()[..32];
    let html = String::from_utf8_lossy(&file(bundle, INDEX)?).replace("__NONCE__", nonce);
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self' data:; font-src 'self'; \
         connect-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let headers = [
        ("content-type", "text/html; charset=utf-8"),
        ("content-security-policy", &policy),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-opener-policy", "same-origin"),
    ];
    Ok((headers, html).into_response())
}

async fn asset(State(bundle): State<Option<PathBuf>>, Path(name): Path<String>) -> Result<Response, Refusal> {
    let content_type = match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "woff2" => "font/woff2",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"),
    ];
    Ok((headers, file(bundle, &name)?).into_response())
}
