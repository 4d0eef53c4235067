//! A language server on standard input and output.

mod answers;
mod uri;
mod wire;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde::Deserialize;
use serde_json::{Value, json};
use tappet_language::Loader;

use self::wire::{Code, Error, Message};
use crate::position::{Point, Positions};
use crate::{Document, Refusal};

/// The most messages that are read before they are handled.
const MESSAGES_AHEAD_MAX: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    New,
    Serving,
    ShutDown,
}

/// Serves until the client says `exit`. It is an error if the client did not ask for `shutdown` first.
///
/// `loader` reads the files that a program uses. The editor's text of one that is open comes before it.
pub fn serve(loader: Loader<'_>) -> Result<(), String> {
    let (sender, messages) = mpsc::sync_channel(MESSAGES_AHEAD_MAX);
    let read = move || {
        let mut input = io::stdin().lock();
        std::iter::from_fn(|| wire::read(&mut input).transpose()).try_for_each(|message| sender.send(message).ok())
    };
    // It is never joined, as it may be waiting for input that does not come.
    thread::Builder::new()
        .name("lsp-read".into())
        .spawn(read)
        .map_err(|error| format!("cannot start a thread: {error}"))?;
    let mut server = Server { loader, phase: Phase::New, open: BTreeMap::new() };
    server.run(&messages, &mut io::stdout().lock()).map_err(|error| format!("cannot talk to the editor: {error}"))?;
    match server.phase {
        Phase::ShutDown => Ok(()),
        _ => Err("the editor went away without asking for a shutdown".into()),
    }
}

fn publish(output: &mut impl Write, uri: &str, diagnostics: Value) -> io::Result<()> {
    wire::notify(output, "textDocument/publishDiagnostics", json!({ "uri": uri, "diagnostics": diagnostics }))
}

struct Server<'a> {
    loader: Loader<'a>,
    phase: Phase,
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
    fn run(&mut self, messages: &Receiver<io::Result<Message>>, output: &mut impl Write) -> io::Result<()> {
        let mut is_stale = false;
        loop {
            let waiting = messages.try_recv().ok();
            // Any open program may use the file that changed. Checking waits until the typing has been caught up with.
            if waiting.is_none() && self.phase == Phase::Serving && std::mem::take(&mut is_stale) {
                for uri in self.open.keys() {
                    let diagnostics = self.with_document(uri, |document| answers::diagnostics(document, uri));
                    publish(output, uri, diagnostics.unwrap_or_else(|_| json!([])))?;
                }
            }
            let Some(message) = waiting.or_else(|| messages.recv().ok()) else { return Ok(()) };
            match message? {
                Message::Request { id, method, parameters } => {
                    wire::respond(output, id, self.handle(&method, parameters))?;
                }
                Message::Notification { method, .. } if method == "exit" => return Ok(()),
                Message::Notification { method, parameters } if self.phase == Phase::Serving => {
                    is_stale |= method.starts_with("textDocument/did") || method == "workspace/didChangeWatchedFiles";
                    if let Some(closed) = self.note(&method, parameters) {
                        publish(output, &closed, json!([]))?;
                    }
                }
                Message::Malformed(id, error) => wire::respond(output, id, Err(error))?,
                Message::Notification { .. } | Message::Response => {}
            }
        }
    }

    fn handle(&mut self, method: &str, parameters: Value) -> Result<Value, Error> {
        let (next, result) = match (self.phase, method) {
            (Phase::New, "initialize") => (Phase::Serving, answers::introduction()),
            (Phase::New, _) => return Err(Error(Code::NotInitialized, "`initialize` must come first".into())),
            (Phase::Serving, "initialize") => {
                return Err(Error(Code::InvalidRequest, "the server is initialized already".into()));
            }
            (Phase::Serving, "shutdown") => (Phase::ShutDown, Value::Null),
            (Phase::Serving, _) => return self.answer(method, parameters),
            (Phase::ShutDown, _) => return Err(Error(Code::InvalidRequest, "the server has shut down".into())),
        };
        self.phase = next;
        Ok(result)
    }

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

    fn answer(&self, method: &str, parameters: Value) -> Result<Value, Error> {
        type Answer = fn(&Document<'_>, &str, std::ops::Range<u32>) -> Result<Value, Refusal>;
        let answer: Answer = match method {
            "textDocument/completion" => answers::completion,
            "textDocument/hover" => answers::hover,
            "textDocument/definition" => answers::definition,
            "textDocument/formatting" => answers::formatting,
            "textDocument/codeAction" => answers::fixes,
            _ => return Err(Error(Code::MethodNotFound, format!("there is no `{method}`"))),
        };
        let Parameters { text_document: TextDocument { uri, .. }, position, range, .. } =
            serde_json::from_value(parameters).map_err(|error| Error(Code::InvalidParameters, error.to_string()))?;
        let (start, end) =
            range.map_or((position.unwrap_or_default(), position.unwrap_or_default()), |it| (it.start, it.end));
        let outcome = self.with_document(&uri, |document| {
            let positions = Positions::of(document.text);
            answer(document, &uri, positions.units(positions.byte_of(start))..positions.units(positions.byte_of(end)))
        });
        outcome.map_err(|refusal| Error(Code::RequestFailed, refusal))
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
