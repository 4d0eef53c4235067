//! Taking a post.

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use serde::Deserialize;
use tappet::internal::connectors::InputFormat;
use tappet_service::{Error, Post, Receipt};

use super::account::Own;
use super::request::{Name, Parameters, header, invalid, read_body};
use crate::{Code, Refusal};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    decimal: Option<String>,
    #[serde(default)]
    more: bool,
}

pub async fn post(
    Own(account): Own,
    Name(stream): Name,
    Parameters(reading): Parameters<Reading>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Receipt>, Refusal> {
    let format = header(&headers, "content-type")?.map_or(Ok(None), format_of)?;
    let decimal = reading.decimal.map(|name| name.parse()).transpose().map_err(invalid)?;
    let idempotency_key = header(&headers, "idempotency-key")?.map(str::to_owned);
    let (bytes, _room) = read_body(&account, &headers, body).await?;
    let post = Post { stream, format, decimal, bytes, idempotency_key, more: reading.more };
    let taking = async {
        loop {
            match account.client.post(post.clone()) {
                Err(Error::Busy) => account.client.room().await,
                taken => return taken,
            }
        }
    };
    Ok(Json(account.in_time(taking).await??.durable().await?))
}

/// None leaves it to the content.
fn format_of(content_type: &str) -> Result<Option<InputFormat>, Refusal> {
    let content_type = content_type.to_ascii_lowercase();
    let mut parts = content_type.split(';').map(str::trim);
    let format = match parts.next().unwrap_or_default() {
        "application/x-ndjson" | "application/jsonl" | "application/x-jsonlines" => Some(InputFormat::JsonLines),
        "application/json" => Some(InputFormat::Json),
        "text/csv" => Some(InputFormat::Csv),
        "text/tab-separated-values" => Some(InputFormat::Tsv),
        // Clients such as curl send the last two unless they are told otherwise.
        "" | "text/plain" | "application/octet-stream" | "application/x-www-form-urlencoded" => None,
        other => {
            let known = "application/x-ndjson, application/json, text/csv, text/tab-separated-values or text/plain";
            return Err(Refusal::new(Code::UnsupportedMediaType, format!("events are {known}, not {other}")));
        }
    };
    match parts.find_map(|part| part.strip_prefix("charset=")).map(|name| name.trim_matches('"')) {
        None | Some("utf-8" | "utf8" | "us-ascii") => Ok(format),
        Some(other) => Err(Refusal::new(Code::UnsupportedMediaType, format!("events are UTF-8, not {other}"))),
    }
}
