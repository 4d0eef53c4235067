//! Listing the folder, and reading and saving its programs.

use std::collections::VecDeque;
use std::fs;

use axum::routing::get;
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tappet_server::Refusal;

use crate::desk::{Desk, Own};
use crate::limits::{LISTED_MAX, LISTING_DEPTH_MAX, VISITED_MAX};
use crate::request::{Answer, AtPath, Body, Parameters, invalid};
use crate::samples;

const DATA_EXTENSIONS: [&str; 9] = ["csv", "tsv", "json", "jsonl", "ndjson", "log", "txt", "gz", "zst"];
/// Tools fill these with files that are not the user's.
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "target"];

pub fn routes() -> Router {
    Router::new().route("/studio/file", get(read).put(save))
}

#[derive(Serialize)]
pub struct Listing {
    pub files: Vec<Entry>,
    cut_short: bool,
}

#[derive(Serialize)]
pub struct Entry {
    path: String,
    kind: &'static str,
    pub bytes: u64,
}

/// Nearer files come first when there are too many. Links to folders are not followed.
pub fn listing(desk: &Desk) -> Listing {
    let (mut listing, mut visited) = (Listing { files: Vec::new(), cut_short: false }, 0);
    let mut folders = VecDeque::from([String::new()]);
    'folders: while let Some(folder) = folders.pop_front() {
        for entry in fs::read_dir(desk.folder.root().join(&folder)).into_iter().flatten().flatten() {
            visited += 1;
            if visited > VISITED_MAX || listing.files.len() == LISTED_MAX {
                listing.cut_short = true;
                break 'folders;
            }
            let Some(name) = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.')) else {
                continue;
            };
            let path = format!("{folder}{name}");
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_too_deep = path.matches('/').count() >= LISTING_DEPTH_MAX;
                folders.extend((!is_too_deep && !SKIPPED_FOLDERS.contains(&&*name)).then(|| path + "/"));
                continue;
            }
            let kind = match name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default() {
                extension if extension == "flow" && !desk.is_served => "program",
                extension if DATA_EXTENSIONS.contains(&&*extension) || folder == samples::FOLDER => "sample",
                _ => continue,
            };
            listing.files.extend(desk.folder.length(&path).map(|bytes| Entry { path, kind, bytes }));
        }
    }
    listing.files.sort_by(|a, b| a.path.cmp(&b.path));
    listing
}

fn check_is_program(path: &str) -> Result<(), Refusal> {
    if path.ends_with(".flow") { Ok(()) } else { Err(invalid(format!("{path} is not a `.flow` file"))) }
}

async fn read(Extension(desk): Own, Parameters(AtPath { path }): Parameters<AtPath>) -> Answer<Value> {
    check_is_program(&path)?;
    let (text, version) = desk.work(move |desk| desk.folder.read(&path)).await?;
    Ok(Json(json!({ "text": text, "version": version })))
}

#[derive(Deserialize)]
struct Save {
    text: String,
    version: Option<String>,
}

async fn save(
    Extension(desk): Own,
    Parameters(AtPath { path }): Parameters<AtPath>,
    Body(save): Body<Save>,
) -> Answer<Value> {
    check_is_program(&path)?;
    let version = desk.work(move |desk| desk.folder.save(&path, &save.text, save.version.as_deref())).await?;
    Ok(Json(json!({ "version": version })))
}
