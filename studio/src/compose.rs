//! The routes that read and change a program's text.

use axum::routing::{MethodRouter, post};
use axum::{Extension, Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tappet_editor::{Document, Edit, Edited};

use crate::desk::Own;
use crate::request::{Answer, Body, unfit};
use crate::source::Source;
use crate::testing;

pub fn routes() -> Router {
    Router::new()
        .route("/studio/analyse", question(|document, Nothing {}| document.analyse()))
        .route("/studio/complete", question(|document, At { offset }| document.complete(offset)))
        .route("/studio/hover", question(|document, At { offset }| document.hover(offset)))
        .route("/studio/definition", question(|document, At { offset }| document.definition(offset)))
        .route("/studio/format", question(|document, Nothing {}| Ok(Edited { edits: document.format()?, node: None })))
        .route("/studio/edit", question(|document, Change { edit }| document.edit(&edit)))
        .route("/studio/test", post(testing::run))
        .route("/studio/deployment", post(deployment))
}

#[derive(Deserialize)]
struct Question<T> {
    #[serde(flatten)]
    source: Source,
    #[serde(flatten)]
    rest: T,
}

#[derive(Deserialize)]
struct Nothing {}

#[derive(Deserialize)]
struct At {
    offset: u32,
}

#[derive(Deserialize)]
struct Change {
    edit: Edit,
}

/// A route whose body is a `Source` with the fields of `T`.
fn question<T, A>(answer: fn(&Document<'_>, T) -> Result<A, String>) -> MethodRouter
where
    T: DeserializeOwned + Send + 'static,
    A: Serialize + Send + 'static,
{
    post(async move |Extension(desk): Own, Body(Question { source, rest }): Body<Question<T>>| {
        desk.work(move |desk| source.with_document(desk, |document| answer(document, rest))?.map_err(unfit))
            .await
            .map(Json)
    })
}

async fn deployment(Extension(desk): Own, Body(source): Body<Source>) -> Answer<Value> {
    let (_, recipe) = desk.work(move |desk| source.lower(desk)).await?;
    let object = |pairs: &[(String, String)]| -> Map<_, _> {
        pairs.iter().map(|(name, text)| (name.clone(), text.as_str().into())).collect()
    };
    let ((file, source), used) = recipe.files.split_first().expect("a recipe starts with its program");
    Ok(Json(json!({ "file": file, "source": source, "files": object(used), "params": object(&recipe.params) })))
}
