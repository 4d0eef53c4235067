//! The debugger's routes. `web/src/api/debug.ts` describes them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread;

use axum::extract::Path;
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tappet::internal::events::time::parse_duration;
use tappet::internal::{self, Until};
use tappet_debugger::views::{Found, Overview};
use tappet_debugger::{Breakpoint, STACK_BYTES, Sample, Scope, Session, Trace};
use tappet_server::{Code, Refusal};

use crate::desk::{Desk, Own, lock};
use crate::limits::{SERVED_TRACE_BYTES_MAX, SESSIONS_MAX, TRACE_BYTES_MAX};
use crate::request::{Answer, Body, Parameters, failed, invalid};
use crate::samples::{self, Choice};
use crate::source::Source;

const USUAL_ROWS: usize = 100;
const USUAL_BUCKETS: usize = 300;

/// One client's sessions, the oldest first.
#[derive(Default)]
pub struct Sessions(Mutex<VecDeque<Arc<Debugged>>>);

struct Debugged {
    id: String,
    source: Source,
    session: Session,
}

#[derive(Deserialize)]
struct Start {
    #[serde(flatten)]
    source: Source,
    samples: Vec<Choice>,
    until: Option<String>,
}

#[derive(Serialize)]
struct Described {
    id: String,
    #[serde(flatten)]
    overview: Overview,
}

/// The parameters of all the questions. Each takes some.
#[derive(Deserialize)]
struct Question {
    stream: Option<usize>,
    index: Option<usize>,
    step: Option<usize>,
    node: Option<usize>,
    key: Option<String>,
    field: Option<String>,
    search: Option<String>,
    name: Option<String>,
    offset: Option<usize>,
    limit: Option<usize>,
    buckets: Option<usize>,
}

#[derive(Deserialize)]
struct Seek {
    from: Option<usize>,
    #[serde(default)]
    backwards: bool,
    breakpoints: Vec<Breakpoint>,
}

impl Question {
    fn page(&self) -> (usize, usize) {
        (self.offset.unwrap_or(0), self.limit.unwrap_or(USUAL_ROWS))
    }

    fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    fn stream(&self) -> Result<usize, String> {
        needed(self.stream, "stream")
    }
}

fn needed<T>(parameter: Option<T>, name: &str) -> Result<T, String> {
    parameter.ok_or_else(|| format!("this needs the parameter `{name}`"))
}

pub fn routes() -> Router {
    let questions = Router::new()
        .route("/", get(describe).delete(end))
        .route("/events", question(|run, it| run.events(it.stream()?, it.key(), it.step, it.page())))
        .route("/rejects", question(|run, it| Ok(run.rejects(it.page()))))
        .route(
            "/plot",
            question(|run, it| {
                run.plot(it.stream()?, it.field.as_deref(), it.key(), it.buckets.unwrap_or(USUAL_BUCKETS))
            }),
        )
        .route("/step", question(|run, it| run.step(needed(it.step, "step")?, it.node, it.key(), it.page().0)))
        .route("/keys", question(|run, it| Ok(run.keys(it.search.as_deref().unwrap_or_default()))))
        .route("/turns", question(|run, it| Ok(run.turns(it.node, it.key(), it.page()))))
        .route("/why", question(|run, it| Ok(run.why(needed(it.key(), "key")?))))
        .route("/causes", question(|run, it| run.causes(it.stream()?, needed(it.index, "index")?)))
        .route("/seek", post(seek))
        .route("/test", get(test_block));
    Router::new().route("/studio/debug", post(start)).nest("/studio/debug/{id}", questions)
}

async fn start(Extension(desk): Own, Body(Start { source, samples, until }): Body<Start>) -> Answer<Described> {
    let begin = move |desk: &Desk| {
        let duration = |text: String| {
            let duration = parse_duration(text.trim().trim_start_matches('+')).filter(|duration| *duration >= 0);
            duration
                .map(Until::After)
                .ok_or_else(|| invalid(format!("`until` is `{text}`, and not a duration such as 5m")))
        };
        let (until, program) = (until.map(duration).transpose()?, source.compile(desk)?);
        let files = samples::open(desk, internal::executable(&program).program(), &samples)?;
        let sources = files.into_iter().map(|file| Box::new(file) as _).collect();
        let bytes_max = if desk.is_served { SERVED_TRACE_BYTES_MAX } else { TRACE_BYTES_MAX };
        let session = Session::start(program, Sample { sources, until, bytes_max }).map_err(invalid)?;
        // A page from before a restart must not find another run under its id.
        let id = format!("{:016x}", getrandom::u64().map_err(|error| failed(error.to_string()))?);
        let described = Described { id: id.clone(), overview: session.trace().overview() };
        let mut sessions = lock(&desk.sessions.0);
        sessions.push_back(Arc::new(Debugged { id, source, session }));
        let oldest = if sessions.len() > SESSIONS_MAX { sessions.pop_front() } else { None };
        // Ending a run can take a while, and other requests wait for the lock.
        drop((sessions, oldest));
        Ok(described)
    };
    desk.work(begin).await.map(Json)
}

/// Asks something of a session, on a thread with the stack that the interpreter needs.
async fn ask<T: Send + 'static>(
    desk: Arc<Desk>,
    id: String,
    answer: impl FnOnce(&Desk, &Debugged) -> Result<T, String> + Send + 'static,
) -> Answer<T> {
    let found = lock(&desk.sessions.0).iter().find(|debugged| debugged.id == id).cloned();
    let debugged = found.ok_or_else(|| Refusal::new(Code::NotFound, "this run has ended; run the sample again"))?;
    let work = move |desk: &Desk| {
        thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || answer(desk, &debugged));
            let outcome = thread.map_err(|error| failed(format!("cannot start a thread: {error}")))?.join();
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(invalid)
        })
    };
    desk.work(work).await.map(Json)
}

fn question<T: Serialize + Send + 'static>(answer: fn(&Trace, Question) -> Result<T, String>) -> MethodRouter {
    get(async move |Extension(desk): Own, Path(id): Path<String>, Parameters(question): Parameters<Question>| {
        ask(desk, id, move |_, debugged| answer(&debugged.session.trace(), question)).await
    })
}

async fn describe(Extension(desk): Own, Path(id): Path<String>) -> Answer<Described> {
    ask(desk, id, |_, it| Ok(Described { id: it.id.clone(), overview: it.session.trace().overview() })).await
}

async fn end(Extension(desk): Own, Path(id): Path<String>) -> Answer<Value> {
    let end = move |desk: &Desk| {
        let mut sessions = lock(&desk.sessions.0);
        let ended = sessions.iter().position(|debugged| debugged.id == id).and_then(|at| sessions.remove(at));
        drop((sessions, ended));
        Ok(Json(json!({})))
    };
    desk.work(end).await
}

async fn seek(Extension(desk): Own, Path(id): Path<String>, Body(seek): Body<Seek>) -> Answer<Found> {
    ask(desk, id, move |_, it| it.session.trace().seek(seek.from, seek.backwards, &seek.breakpoints)).await
}

async fn test_block(
    Extension(desk): Own,
    Path(id): Path<String>,
    Parameters(it): Parameters<Question>,
) -> Answer<Value> {
    let write = move |desk: &Desk, Debugged { source, session, .. }: &Debugged| {
        let scope = match (it.stream.zip(it.index), it.key(), it.step) {
            (Some((stream, index)), ..) => Scope::Event { stream, index },
            (_, Some(key), _) => Scope::Key(key),
            (_, _, Some(step)) => Scope::Step(step),
            _ => return Err("a test needs `stream` and `index`, or `key`, or `step`".to_owned()),
        };
        let compile = |test: &str| {
            let source = Source { text: format!("{}\n{test}", source.text), ..source.clone() };
            source.compile(desk).map_err(|refusal| refusal.message)
        };
        let text = session.trace().test_block(needed(it.name.as_deref(), "name")?, scope, compile)?;
        Ok(json!({ "text": text }))
    };
    ask(desk, id, write).await
}
