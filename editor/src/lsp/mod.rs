//! A language server on standard input and output.

mod answers;
mod uri;

use std::collections::BTreeMap;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tappet_language::Loader;

use crate::position::{Point, Positions};
use crate::{Document, Refusal};

/// Serves until the client says `exit`. It is an error if the client did not ask for `shutdown` first.
///
/// `loader` reads the files that a program uses. The editor's text of one that is open comes before it.
pub fn serve(loader: Loader<'_>) -> Result<(), String> {
    let (connection, threads) = Connection::stdio();
    let outcome = run(&connection, loader);
    drop(connection);
    // After a failure the reading thread may be waiting for input that never comes.
    outcome.and_then(|was_shut_down| {
        threads.join().map_err(|error| format!("cannot talk to the editor: {error}"))?;
        if was_shut_down { Ok(()) } else { Err("the editor went away without asking for a shutdown".into()) }
    })
}

fn run(connection: &Connection, loader: Loader<'_>) -> Result<bool, String> {
    let failed = |error: &dyn std::fmt::Display| format!("cannot talk to the editor: {error}");
    let (id, _) = connection.initialize_start().map_err(|error| failed(&error))?;
    connection.initialize_finish(id, answers::introduction()).map_err(|error| failed(&error))?;
    let send = |message: Message| connection.sender.send(message).map_err(|error| failed(&error));
    let (mut server, mut is_shut_down, mut is_stale) = (Server { loader, open: BTreeMap::new() }, false, false);
    for message in &connection.receiver {
        match message {
            Message::Request(Request { id, .. }) if is_shut_down => {
                send(
                    Response::new_err(id, ErrorCode::InvalidRequest as i32, "the server has shut down".into()).into(),
                )?;
            }
            Message::Request(Request { id, method, .. }) if method == "shutdown" => {
                is_shut_down = true;
                send(Response::new_ok(id, ()).into())?;
            }
            Message::Request(request) => send(server.answer(request).into())?,
            Message::Notification(Notification { method, .. }) if method == "exit" => break,
            Message::Notification(Notification { method, params }) => {
                is_stale |= method.starts_with("textDocument/did") || method == "workspace/didChangeWatchedFiles";
                if let Some(closed) = server.note(&method, params) {
                    send(published(&closed, json!([])))?;
                }
            }
            Message::Response(_) => {}
        }
        // Any open program may use the file that changed. Checking waits until the typing has been caught up with.
        if is_stale && !is_shut_down && connection.receiver.is_empty() {
            is_stale = false;
            for uri in server.open.keys() {
                let diagnostics = server.with_document(uri, |document| answers::diagnostics(document, uri));
                send(published(uri, diagnostics.unwrap_or_else(|_| json!([]))))?;
            }
        }
    }
    Ok(is_shut_down)
}

fn published(uri: &str, diagnostics: Value) -> Message {
    Notification::new("textDocument/publishDiagnostics".into(), json!({ "uri": uri, "diagnostics": diagnostics }))
        .into()
}

struct Server<'a> {
    loader: Loader<'a>,
    /// The text of each open document, by its URI.
    open: BTreeMap<String, String>,
}

/// All that the requests and notifications that are handled can hold.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameters {
    text_document: TextDocument,
    position: Option<Point>,
    range: Option<Span>,
    #[serde(default)]
    content_changes: Vec<Change>,
}

#[derive(Deserialize)]
struct TextDocument {
    uri: String,
    text: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
struct Span {
    start: Point,
    end: Point,
}

#[derive(Deserialize)]
struct Change {
    range: Option<Span>,
    text: String,
}

impl Server<'_> {
    /// Gives the URI of a document that was closed.
    fn note(&mut self, method: &str, parameters: Value) -> Option<String> {
        let Parameters { text_document: TextDocument { uri, text }, content_changes, .. } =
            serde_json::from_value(parameters).ok()?;
        match method {
            "textDocument/didOpen" => drop(self.open.insert(uri, text?)),
            "textDocument/didClose" => return self.open.remove(&uri).map(|_| uri),
            "textDocument/didChange" => {
                let text = self.open.get_mut(&uri)?;
                for change in content_changes {
                    let positions = Positions::of(text);
                    let range = change.range.map(|it| (positions.byte_of(it.start), positions.byte_of(it.end)));
                    let (start, end) = range.unwrap_or((0, text.len()));
                    text.replace_range(start..end.max(start), &change.text);
                }
            }
            _ => {}
        }
        None
    }

    fn answer(&self, Request { id, method, params }: Request) -> Response {
        type Answer = fn(&Document<'_>, &str, std::ops::Range<u32>) -> Result<Value, Refusal>;
        let answer: Answer = match method.as_str() {
            "textDocument/completion" => answers::completion,
            "textDocument/hover" => answers::hover,
            "textDocument/definition" => answers::definition,
            "textDocument/formatting" => answers::formatting,
            "textDocument/codeAction" => answers::fixes,
            _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("there is no `{method}`")),
        };
        let Parameters { text_document: TextDocument { uri, .. }, position, range, .. } =
            match serde_json::from_value(params) {
                Ok(parameters) => parameters,
                Err(error) => return Response::new_err(id, ErrorCode::InvalidParams as i32, error.to_string()),
            };
        let (start, end) =
            range.map_or((position.unwrap_or_default(), position.unwrap_or_default()), |it| (it.start, it.end));
        let outcome = self.with_document(&uri, |document| {
            let positions = Positions::of(document.text);
            answer(document, &uri, positions.units(positions.byte_of(start))..positions.units(positions.byte_of(end)))
        });
        match outcome {
            Ok(result) => Response::new_ok(id, result),
            Err(refusal) => Response::new_err(id, ErrorCode::RequestFailed as i32, refusal),
        }
    }

    fn with_document<T>(
        &self,
        uri: &str,
        work: impl FnOnce(&Document<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let text = self.open.get(uri).ok_or_else(|| format!("{uri} is not open"))?;
        let loader = |user: &str, written: &str| {
            let mut file = (self.loader)(user, written)?;
            if let Some((_, text)) = self.open.iter().find(|(uri, _)| uri::path(uri) == file.name) {
                file.text.clone_from(text);
            }
            Ok(file)
        };
        work(&Document { name: &uri::path(uri), text, loader: &loader, params: &[] })
    }
}
