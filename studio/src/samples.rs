//! Data files: taking one in, inferring its declaration, and opening it for a program's inputs.

use std::fs::File;
use std::io::{ErrorKind, Write};

use axum::body::Body;
use axum::http::StatusCode;
use axum::routing::{delete, get, post};
use axum::{Extension, Json, Router};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tappet::internal::connectors::{self, FileSource, Location, ReadOptions};
use tappet::internal::ir;
use tappet_server::{Code, Refusal};
use tokio::{task, time};

use crate::desk::{Desk, Own};
use crate::files::listing;
use crate::folder::{Draft, trouble};
use crate::limits::{BODY_TIME_MAX, SAMPLE_BYTES_MAX, SAMPLES_MAX, UPLOAD_BYTES_MAX, UPLOADS_MAX};
use crate::request::{Answer, AtPath, Parameters, invalid};

/// Where dropped files are kept.
pub const FOLDER: &str = "samples/";
const NAME_BYTES_MAX: usize = 200;
/// The most samples that get one name with a number.
const NUMBERS_MAX: usize = 1_000;

pub fn routes() -> Router {
    let list = async |Extension(desk): Own| desk.work(|desk| Ok(Json(listing(desk)))).await;
    let infer = async |Extension(desk): Own, Parameters(AtPath { path }): Parameters<AtPath>| {
        desk.work(move |desk| described(desk, path)).await
    };
    Router::new()
        .route("/studio/files", get(list))
        .route("/studio/samples", post(upload))
        .route("/studio/infer", post(infer))
}

/// Only for uploads to a service. The studio removes none of a user's own files.
pub fn removal() -> Router {
    let remove = async |Extension(desk): Own, Parameters(AtPath { path }): Parameters<AtPath>| {
        desk.work(move |desk| desk.folder.remove(&path)).await.map(|()| StatusCode::NO_CONTENT)
    };
    Router::new().route("/studio/samples", delete(remove))
}

#[derive(Serialize)]
struct Sample {
    path: String,
    bytes: u64,
    declaration: Option<String>,
    problem: Option<String>,
}

fn described(desk: &Desk, path: String) -> Answer<Sample> {
    let held = desk.folder.existing(&path)?;
    let bytes = held.file.metadata().map_err(|error| trouble("read", &path, &error))?.len();
    let inferred = connectors::infer(Location::Named { name: path.clone(), path: held.place }, &ReadOptions::default());
    let (declaration, problem) = (inferred.clone().ok(), inferred.err().map(|error| error.0));
    Ok(Json(Sample { path, bytes, declaration, problem }))
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

async fn upload(Extension(desk): Own, Parameters(Named { name }): Parameters<Named>, body: Body) -> Answer<Sample> {
    if name.is_empty() || name.len() > NAME_BYTES_MAX || name.starts_with('.') || name.contains(['/', '\\']) {
        return Err(invalid(format!(
            "a sample's name has 1 to {NAME_BYTES_MAX} bytes, no slash, and no dot at its start"
        )));
    }
    let (_uploading, path) = (desk.uploading.lock().await, format!("{FOLDER}{name}"));
    let (room, mut draft) = task::block_in_place(|| Ok::<_, Refusal>((room(&desk)?, desk.folder.draft(&path)?)))?;
    let (mut chunks, mut hasher) = (body.into_data_stream(), blake3::Hasher::new());
    let too_slow = |_| Refusal::new(Code::Timeout, "the sample came too slowly, and was not kept");
    while let Some(chunk) = time::timeout(BODY_TIME_MAX, chunks.next()).await.map_err(too_slow)? {
        let chunk = chunk.map_err(|_| invalid("the sample was cut short, and was not kept"))?;
        if hasher.update(&chunk).count() > room {
            return Err(Refusal::new(Code::TooLarge, format!("there is room for a sample of at most {room} bytes")));
        }
        task::block_in_place(|| draft.file.write_all(&chunk)).map_err(|error| trouble("write", &path, &error))?;
    }
    let path = task::block_in_place(|| keep(&desk, draft, &name, &hasher))?;
    desk.work(move |desk| described(desk, path)).await
}

fn room(desk: &Desk) -> Result<u64, Refusal> {
    if !desk.is_served {
        return Ok(SAMPLE_BYTES_MAX);
    }
    match listing(desk).files {
        kept if kept.len() >= UPLOADS_MAX => {
            Err(Refusal::new(Code::Limit, format!("a client may keep {UPLOADS_MAX} samples")))
        }
        kept => Ok(UPLOAD_BYTES_MAX.saturating_sub(kept.iter().map(|file| file.bytes).sum())),
    }
}

/// Gives the draft the first name that is free, unless one on the way has the same bytes.
fn keep(desk: &Desk, mut draft: Draft, name: &str, content: &blake3::Hasher) -> Result<String, Refusal> {
    let (stem, extensions) = name.split_at(name.find('.').unwrap_or(name.len()));
    let is_same = |file: File| {
        file.metadata().is_ok_and(|metadata| metadata.len() == content.count())
            && blake3::Hasher::new().update_reader(file).is_ok_and(|old| old.finalize() == content.finalize())
    };
    for number in 1..=NUMBERS_MAX {
        let name = if number == 1 { name.to_owned() } else { format!("{stem}-{number}{extensions}") };
        let (path, place) = (format!("{FOLDER}{name}"), draft.file.path().with_file_name(name));
        draft.file = match draft.file.persist_noclobber(place) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => taken.file,
            Err(refused) => return Err(trouble("write", &path, &refused.error)),
        };
        if desk.folder.existing(&path).is_ok_and(|held| is_same(held.file)) {
            return Ok(path);
        }
    }
    Err(Refusal::new(Code::Limit, format!("there are already {NUMBERS_MAX} samples with that name")))
}

/// A sample, and the input that it feeds.
#[derive(Deserialize)]
pub struct Choice {
    pub path: String,
    #[serde(default)]
    pub input: Option<String>,
}

/// Starts to read each sample. One that names no input feeds all those that no other names.
pub fn open(desk: &Desk, program: &ir::Program, choices: &[Choice]) -> Result<Vec<FileSource>, Refusal> {
    if !(1..=SAMPLES_MAX).contains(&choices.len()) {
        return Err(invalid(format!("choose from 1 to {SAMPLES_MAX} samples")));
    }
    let is_named = |name: &str| choices.iter().any(|choice| choice.input.as_deref() == Some(name));
    let opened = choices.iter().map(|Choice { path, input }| {
        let mut inputs: Vec<_> = program.inputs.iter().map(|input| &input.spec).enumerate().collect();
        inputs.retain(|(_, spec)| input.as_ref().map_or_else(|| !is_named(&spec.name), |name| *name == spec.name));
        match input {
            Some(name) if inputs.is_empty() => return Err(invalid(format!("the program has no input `{name}`"))),
            None if inputs.is_empty() => return Err(invalid(format!("the program has no input left for {path}"))),
            _ => {}
        }
        // A source opens a regular file at once, and never again unless it follows it.
        let held = desk.folder.existing(path)?;
        let location = Location::Named { name: path.clone(), path: held.place };
        connectors::open(location, &inputs, &ReadOptions::default()).map_err(|error| invalid(error.0))
    });
    opened.collect()
}
