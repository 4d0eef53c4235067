//! Deploying programs, and looking at them.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use tappet_service::{ClientStatus, Deployed, Deployment, KeyState, ProgramInfo, ProgramSource};

use super::Api;
use super::account::{Own, on_thread};
use super::request::{Name, Nothing, Parameters, invalid, read_body};
use crate::{Code, Refusal};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sources {
    source: String,
    #[serde(default)]
    file: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    params: BTreeMap<String, String>,
    #[serde(default)]
    record: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manner {
    dry_run: bool,
    reset: bool,
}

pub async fn deploy(
    Own(account): Own,
    Name(name): Name,
    Parameters(Manner { dry_run, reset }): Parameters<Manner>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Deployed>), Refusal> {
    let (bytes, _room) = read_body(&account, &headers, body).await?;
    let Sources { source, file, files, params, record } = serde_json::from_slice(&bytes)
        .map_err(|error| invalid(format!("the body must be JSON such as {{\"source\": \"…\"}}: {error}")))?;
    let deployment = Deployment { file, source, files, params, record, reset, dry_run };
    let deployed = account.call(move |client| client.deploy(&name, &deployment)).await?;
    Ok((if dry_run || deployed.plan.replaces { StatusCode::OK } else { StatusCode::CREATED }, Json(deployed)))
}

#[derive(Serialize, Deserialize)]
pub struct Programs {
    pub programs: Vec<ProgramInfo>,
}

pub async fn list(
    State(api): State<Arc<Api>>,
    Own(account): Own,
    _: Parameters<Nothing>,
) -> Result<Json<Programs>, Refusal> {
    // A replay may not have come to every deployment yet.
    if !api.service.is_ready() {
        account.catch_up().await?;
    }
    Ok(Json(Programs { programs: account.client.list() }))
}

pub async fn get(Own(account): Own, Name(name): Name, _: Parameters<Nothing>) -> Result<Json<ProgramSource>, Refusal> {
    Ok(Json(account.client.get(&name)?))
}

pub async fn remove(Own(account): Own, Name(name): Name, _: Parameters<Nothing>) -> Result<StatusCode, Refusal> {
    account.call(move |client| client.remove(&name)).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Key {
    key: String,
    machine: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Instances {
    pub instances: Vec<KeyState>,
}

pub async fn key_state(
    Own(account): Own,
    Name(name): Name,
    Parameters(Key { key, machine }): Parameters<Key>,
) -> Result<Json<Instances>, Refusal> {
    let instances = account.call(move |client| client.key_state(&name, &key, machine.as_deref())).await?;
    Ok(Json(Instances { instances }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Only {
    program: Option<String>,
}

pub async fn status(Own(account): Own, Parameters(only): Parameters<Only>) -> Result<Json<ClientStatus>, Refusal> {
    // Not through `call`: a monitor must get its answer while deployments wait behind a slow program.
    let mut status = on_thread(move || Ok(account.client.status())).await?;
    if let Some(name) = only.program {
        status.programs.retain(|program| program.name == name);
        if status.programs.is_empty() {
            return Err(Refusal::new(Code::NotFound, format!("there is no program `{name}`")));
        }
    }
    Ok(Json(status))
}
